"""Parse what a table's column or a stack's band holds, and when: B04_20210511, 20210511_B4, B2_1, NDVI, SCL."""

import re
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

from bandwise.core.wavelengths import SENTINEL_2, Numbering, number_in, numbering_of, standard_name
from bandwise.data.dates import date_in, given_dates, without_dates
from bandwise.data.masks import mask_named
from bandwise.data.product_names import product_numbering
from bandwise.errors import InputError

INDEX_NAMES = ("ndvi", "evi", "ndbi", "mndwi", "rei")
# They do not hold the colour of the land.
NOT_COLOUR = ("pan", "thermal", "thermal1", "thermal2")
# Nor do the first three, which describe the atmosphere.
ATMOSPHERIC = ("coastal", "nir09", "cirrus", *NOT_COLOUR)
IGNORED_WORDS = re.compile(r"t\d\d[a-z]{3}|s2[a-d]?|l2a|l[coet]0\d|\d{6}|median|mean|\d\dm")


class LayerName(NamedTuple):
    """A band, index or mask, and its date. `step` is the number that Earth Engine adds to a name that repeats."""

    layer: str
    day: date | None
    step: int


def layer_named(word: str, numbering: Numbering = SENTINEL_2) -> str | None:
    """Return the standard name of the band, index or mask that a word means, or None."""
    key = re.sub(r"[\s_-]", "", word.lower())
    return key if key in INDEX_NAMES else mask_named(key) or standard_name(key, numbering)


def parse_layers(texts: Sequence[str | None]) -> dict[int, LayerName]:
    """Parse the texts that name a band, index or mask, by their places from 0.

    A band's number, such as b5 or srb5, is left for the caller, who may know the sensor.
    """
    readings = {place: found for place, text in enumerate(texts) if text and (found := _readings(text))}
    # Beside red_1, nir_2 is a repeat of nir. Elsewhere it is the second near-infrared band.
    repeats = any(found[0].step for found in readings.values())
    return {place: found[-1 if repeats else 0] for place, found in readings.items()}


def parse_layer(text: str | None) -> LayerName | None:
    """Parse one name, in which a number is Sentinel-2's, or return None if it names no band, index or mask."""
    name = parse_layers([text]).get(0)
    return name._replace(layer=layer) if name and (layer := layer_named(name.layer)) else None


def parse_columns(header: Sequence[str], path: Path) -> dict[int, LayerName]:
    """Parse the columns of a table that name a band, index or mask, by their places from 0."""
    found = parse_layers(header)
    words = sorted({name.layer for name in found.values() if number_in(name.layer)})
    numbering = product_numbering(path, {number_in(word) or "" for word in words}, header) or numbering_of(words)
    if words and not numbering:
        raise InputError(
            f"The meaning of {','.join(words).upper()} differs from sensor to sensor, and {path} does not say which it "
            "is from. Name the columns as in red_20210511, or put sentinel2, landsat8 or landsat7 in the file's name."
        )
    layers = {place: standard_name(name.layer, numbering or {}) or name.layer for place, name in found.items()}
    return {place: found[place]._replace(layer=layer) for place, layer in layers.items() if not number_in(layer)}


def with_dates(names: Sequence[LayerName], given: str, what: str) -> list[LayerName]:
    """Give the names that repeat by number the `given` dates. `what` names their source in messages."""
    steps = sorted({name.step for name in names if not name.day})
    if len(steps) < 2:
        return list(names)
    days = dict(zip(steps, given_dates(given, len(steps), what), strict=True))
    return [name if name.day else name._replace(day=days[name.step]) for name in names]


def _readings(text: str) -> list[LayerName]:
    """List the ways to read a text: as one name, and then as a name with a step."""
    words = [word for word in re.findall(r"[^\W_]+", without_dates(text).lower()) if not IGNORED_WORDS.fullmatch(word)]
    if not any(map(number_in, words)):
        words = [word for word in words if word != "sr"]
    # B1_1 is the second B1 and not B11, but swir_1 is one name.
    parts = [] if re.search(r"\d \d+$", " ".join(words)) else [(words, "0")]
    if len(words) > 1:
        parts += [(words[:-1], words[-1]), (words[1:], words[0])]
    found = []
    for name, step in parts:
        word, number = "".join(name), re.fullmatch(r"t?(\d{1,4})", step)
        if number and (layer := word if number_in(word) else layer_named(word)):
            found.append(LayerName(layer, date_in(text), int(number[1])))
    return found
