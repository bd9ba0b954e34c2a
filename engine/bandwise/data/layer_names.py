"""Parse what a table's column or a stack's band holds, and when: B04_20210511, 20210511_B4, B2_1, NDVI, SCL."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

from bandwise.data.band_names import recognise
from bandwise.data.sentinel2 import MASK_NAMES
from bandwise.errors import InputError

INDEX_NAMES = ("ndvi", "evi", "ndbi", "mndwi", "rei")
# They describe the atmosphere, not the land.
ATMOSPHERIC = ("coastal", "nir09", "cirrus")
SAME_BANDS = {"swir16": "swir1", "swir22": "swir2"}
IGNORED_WORDS = re.compile(r"t\d\d[a-z]{3}|s2[a-d]?|l2a|sr|median|mean|\d\dm")
DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_./]?)(\d\d)\2(\d\d)(?:T\d{6})?(?!\d)")
HOW_TO_GIVE = "Give them with `dates`, as a list or as the first and the days between, as in 2019-02-06+30."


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


def date_in(text: str) -> date | None:
    """Return the first date in a text, written as 20210511 or 2021-05-11, or None."""
    for match in DATE.finditer(text):
        with suppress(ValueError):
            return date(int(match[1]), int(match[3]), int(match[4]))
    return None


def date_of(path: Path) -> date | None:
    """Return the date in a file's name, or else in that of one of the two folders above it, or None."""
    return next(filter(None, map(date_in, reversed(path.parts[-3:]))), None)


def given_dates(text: str, count: int, what: str) -> list[date]:
    """Parse `count` dates from a list, or from the first and the days between, as in 2019-02-06+30.

    `what` names the file that needs them in messages.
    """
    if not text.strip():
        raise InputError(f"{what} holds {count} steps in time but does not say their dates. {HOW_TO_GIVE}")
    first, _, step = text.partition("+")
    try:
        dates = [date.fromisoformat(part.strip()) for part in first.split(",")]
        if step:
            dates = [dates[0] + timedelta(max(int(step), 0) * number) for number in range(count)]
    except (ValueError, OverflowError) as error:
        raise InputError(f"'{text}' are not dates. {HOW_TO_GIVE}") from error
    if len(dates) != count:
        raise InputError(
            f"`dates` lists {len(dates)} dates, but {what} holds {count} steps in time. Give one for each."
        )
    return dates
