"""Tell by its name whether a label is plainly a crop."""

import re
import unicodedata

# Words are without accents, and also match with an s or es at their end.
WORDS = """
    crop cropland arable cereal grain oilseed pulse legume vegetable cultivo
    wheat durum spelt barley rye oat triticale maize corn rice paddy sorghum millet teff fonio buckwheat quinoa
    soy soya soybean bean pea chickpea cowpea pigeonpea lentil lupin lupine gram vetch groundnut peanut
    rape rapeseed canola mustard sunflower safflower sesame flax linseed hemp cotton jute tobacco poppy hop
    potato cassava yam taro beet sugarbeet beetroot sugarcane turnip carrot onion garlic leek cabbage broccoli
    cauliflower lettuce spinach asparagus tomato pepper chilli chili cucumber pumpkin squash melon watermelon coriander
    strawberry strawberries pineapple alfalfa lucerne berseem
    vineyard grape orchard olive almond apple citrus banana coffee cocoa tea
    ble orge seigle avoine mais riz colza tournesol betterave luzerne vigne pois sorgho coton arachide manioc cereale
    trigo cebada centeno avena maiz arroz soja girasol algodon sorgo patata remolacha frijol vinedo
    milho cevada aveia algodao feijao girassol mandioca cana frumento grano orzo riso girasole soia
    raps rug byg rogge haver gerst
"""
# These are also found inside a longer word, as in Winterweizen or Vårhvede.
STEMS = re.compile(
    r"weizen|gerste|roggen|hafer|kartof|zuckerrub|sonnenblum|getreide|hvede|havre|majs|sukkerroe|tarwe|aardappel"
    r"|suikerbiet|triticale|wheat(?!grass)|barley|maize|sugar cane|pommes? de terre|小麦|玉米|水稻|大豆|棉花|油菜|花生"
    r"|(winter|vinter|sommer|zomer|var|silo|snij|korner|hybrid)(raps|byg|rug|gerst|mais|rogge)"
)
# With one of these, a label that names a crop is something else: "non-crop", "rye grass", "wild rice".
NOT_CROPS = re.compile(r"\b(non?|not|without|abandoned|former|wild|natural)\b|^fallow|\b(rye|cotton|orchard) grass")
CROPLAND = {"crop", "crops", "cropland", "croplands", "arable", "cultivated", "agriculture", "agricultural", "farmland"}
OF_CROPLAND = {"land", "area", "annual", "temporary", "irrigated", "rainfed", "unknown", "unspecified", "field"}


def is_plainly_a_crop(label: str) -> bool:
    """Tell whether a label names a crop or a group of crops, in English or one of several other languages."""
    words = _words(label)
    text, forms = " ".join(words), {word.removesuffix(ending) for word in words for ending in ("", "s", "es")}
    return not NOT_CROPS.search(text) and bool(STEMS.search(text) or forms.intersection(WORDS.split()))


def is_cropland_of_any_crop(label: str) -> bool:
    """Tell whether a label says only that the land is cropland."""
    words = set(_words(label))
    return bool(words & CROPLAND) and words <= CROPLAND | OF_CROPLAND


def _words(label: str) -> list[str]:
    apart = unicodedata.normalize("NFKD", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label))
    return re.findall(r"[^\W\d_]+", "".join(each for each in apart if not unicodedata.combining(each)).casefold())
