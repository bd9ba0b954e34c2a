"""Parse what a table's column or a stack's band holds, and when: B04_20210511, 20210511_B4, B2_1, NDVI, SCL."""

import re
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from bandwise.data.band_names import recognise
from bandwise.data.clouds import MASK_NAMES
from bandwise.data.dates import DATE, date_in, given_dates

INDEX_NAMES = ("ndvi", "evi", "ndbi", "mndwi", "rei")
# They describe the atmosphere, not the land.
ATMOSPHERIC = ("coastal", "nir09", "cirrus")
SAME_BANDS = {"swir16": "swir1", "swir22": "swir2"}
IGNORED_WORDS = re.compile(r"t\d\d[a-z]{3}|s2[a-d]?|l2a|sr|median|mean|\d\dm")


class LayerName(NamedTuple):
    """A band, index or mask, and its date. `step` is the number that Earth Engine adds to a name that repeats."""

    layer: str
    day: date | None
    step: int


def layer_named(word: str) -> str | None:
    """Return the standard name of the band, index or mask that a word means, or None."""
    key = re.sub(r"[\s_-]", "", word.lower())
    name = key if key in INDEX_NAMES else MASK_NAMES.get(key) or recognise(key)
    return SAME_BANDS.get(name or "", name)


def parse_layer(text: str | None) -> LayerName | None:
    """Parse a column's name or a band's description, or return None if it names no band, index or mask."""
    undated = DATE.sub(" ", text or "").lower()
    words = [word for word in re.findall(r"[^\W_]+", undated) if not IGNORED_WORDS.fullmatch(word)]
    # B1_1 is the second B1 and not B11, but swir_1 is one name.
    readings = [] if re.fullmatch(r"b\d+ \d+", " ".join(words)) else [(words, "0")]
    if len(words) > 1:
        readings += [(words[:-1], words[-1]), (words[1:], words[0])]
    for name, step in readings:
        if (number := re.fullmatch(r"t?(\d{1,4})", step)) and (layer := layer_named("".join(name))):
            return LayerName(layer, date_in(text or ""), int(number[1]))
    return None


def with_dates(names: Sequence[LayerName], given: str, what: str) -> list[LayerName]:
    """Give the names that repeat by number the `given` dates. `what` names their source in messages."""
    steps = sorted({name.step for name in names if not name.day})
    if len(steps) < 2:
        return list(names)
    days = dict(zip(steps, given_dates(given, len(steps), what), strict=True))
    return [name if name.day else name._replace(day=days[name.step]) for name in names]
