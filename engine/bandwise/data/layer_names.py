"""What a column of a table or a band of a stack holds, and when: B04_20210511, 20210511_B4, B2_1, NDVI, SCL."""

import re
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from bandwise.data.band_names import recognise
from bandwise.data.clouds import MASK_NAMES
from bandwise.data.dates import DATE, date_in, given_dates

INDEX_NAMES = ("ndvi", "evi", "ndbi", "mndwi", "rei")
# They describe the atmosphere, not the ground.
ATMOSPHERIC = ("coastal", "nir09", "cirrus")
SAME_BANDS = {"swir16": "swir1", "swir22": "swir2"}
IDLE_WORDS = re.compile(r"t\d\d[a-z]{3}|s2[a-d]?|l2a|sr|median|mean|\d\dm")


class LayerName(NamedTuple):
    """`step` is the number that Earth Engine adds to a name that repeats."""

    layer: str
    day: date | None
    step: int


def layer_named(word: str) -> str | None:
    key = re.sub(r"[\s_-]", "", word.lower())
    name = key if key in INDEX_NAMES else MASK_NAMES.get(key) or recognise(key)
    return SAME_BANDS.get(name or "", name)


def parse_layer(text: str | None) -> LayerName | None:
    words = [
        word for word in re.findall(r"[^\W_]+", DATE.sub(" ", text or "").lower()) if not IDLE_WORDS.fullmatch(word)
    ]
    # B1_1 is the second B1 and not B11, but swir_1 is one name.
    readings = [] if re.fullmatch(r"b\d+ \d+", " ".join(words)) else [(words, "0")]
    readings += [(words[:-1], words[-1]), (words[1:], words[0])] if len(words) > 1 else []
    for name, step in readings:
        if (number := re.fullmatch(r"t?(\d{1,4})", step)) and (layer := layer_named("".join(name))):
            return LayerName(layer, date_in(text or ""), int(number[1]))
    return None


def with_dates(names: Sequence[LayerName], given: str, what: str) -> list[LayerName]:
    """Names that repeat by number take the `given` dates."""
    steps = sorted({name.step for name in names if not name.day})
    if len(steps) < 2:
        return list(names)
    days = dict(zip(steps, given_dates(given, len(steps), what), strict=True))
    return [name if name.day else name._replace(day=days[name.step]) for name in names]
