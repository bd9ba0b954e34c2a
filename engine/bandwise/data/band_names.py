"""Find out which band of a file is which. Order is never assumed, and a number needs a sensor."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from rasterio.io import DatasetReader

from bandwise.core.assets import MASKS, Asset
from bandwise.core.configuration import Bands, check_band_names
from bandwise.core.wavelengths import (
    Numbering,
    names_for,
    nanometres_in,
    number_in,
    numbering_of,
    same_band,
    standard_name,
)
from bandwise.data import geography
from bandwise.data.dates import date_in
from bandwise.data.layer_names import LayerName, layer_named, parse_layers, with_dates
from bandwise.data.masks import mask_named
from bandwise.data.product_names import SENSOR_TAGS, product_numbering, product_stack
from bandwise.data.rasters import grid_of, has_alpha, named_errors
from bandwise.errors import InputError

HOW_TO_NAME = "as in blue,green,red,nir, or by their wavelengths, as in 490nm,560nm,665nm,842nm"
WAVELENGTH_TAG = re.compile(r"(?:cent(?:er|re|ral)_?)?wavelength(?:_nm|_um)?", re.IGNORECASE)
WAVELENGTH_IN_TEXT = re.compile(r"(?<![\d.-])\d+(?:\.\d+)? ?(?:nm|nanomet[a-z]+|[uµμ]m|micro[a-z]+)\b", re.IGNORECASE)
# A bare number below this is in micrometres.
MOST_MICROMETRES = 20
# A pixel size that is not Sentinel-2's, so that the numbers alone must tell the sensor.
OTHER_PIXEL_M = 1


def name_bands(raster: DatasetReader, given: Sequence[str] = ()) -> Bands:
    """Return the standard names of a file's bands and masks in its order: as `given`, or else as the file says.

    A given name that means nothing here, such as vv or the number of an unknown sensor's band, stays as it is.
    """
    if not given:
        return _named_by_file(raster)
    if len(given) != raster.count and not (has_alpha(raster) and len(given) == raster.count - 1):
        raise InputError(
            f"{raster.name} has {raster.count} bands, but {len(given)} were named ({','.join(given)}). "
            "Name every band, in the file's order."
        )
    names, described = standard_names(given, raster), _whole(_described(raster), len(given))
    if described and described != names and set(described) == set(names):
        raise InputError(
            f"{raster.name} describes its bands as {','.join(described)}, not {','.join(names)}. "
            "Leave out `bands` to use the file's own order."
        )
    return names


def name_layers(raster: DatasetReader, given: Sequence[str], dates: str, band: str = "") -> dict[int, LayerName]:
    """Name and date the layers of a series' file, by their numbers from 1. `band` is the one in the file's name.

    Names that are `given` repeat for each date of a stack. A layer that is no band, index or mask is left out.
    """
    days = [date_in(text or "") for text in raster.descriptions]
    described = _described(raster)
    layers = {name.layer for name in described.values()}
    is_described = bool(layers) and not any(map(number_in, layers))
    names = [mask_named(name) or name for name in standard_names(given, raster)]
    if band and (raster.count == 1 or (len(layers) < 2 and (any(days) or not given or band in names))):
        found = {place: LayerName(band, day, place) for place, day in enumerate(days)}
    elif is_described and set(names) <= layers:
        found = {place: name for place, name in described.items() if name.layer in (*(names or layers), *MASKS)}
    elif given:
        if raster.count % len(given):
            raise InputError(
                f"{raster.name} has {raster.count} bands, but {len(given)} were named. Name every band of one date, "
                "and its masks (scl, qa60), in the file's order."
            )
        found = {
            place: LayerName(names[place % len(names)], day, place // len(names)) for place, day in enumerate(days)
        }
    elif stack := _as_its_maker_stacks(raster):
        found = {place: LayerName(name, None, 0) for place, name in enumerate(stack)}
    else:
        raise _unnamed(raster, raster.count, described, " Or leave the file out.")
    require_wavelengths([name.layer for name in found.values()], raster.name)
    dated = with_dates(list(found.values()), dates, raster.name)
    return {place + 1: name for place, name in zip(found, dated, strict=True)}


def standard_names(given: Sequence[str], raster: DatasetReader) -> Bands:
    """Turn the user's names, numbers and wavelengths for a file's bands into standard names, where they have one."""
    texts = [text.strip().lower() for text in given]
    return _standard_names(tuple(texts), tuple((numbering_for(raster, texts) or {}).items()))


@lru_cache
def _standard_names(texts: tuple[str, ...], numbering: tuple[tuple[str, str], ...]) -> Bands:
    centres = {text: centre for text in texts if (centre := nanometres_in(text))}
    by_centre = dict(zip(centres, names_for(list(centres.values())), strict=True))
    check_band_names([text for text in texts if text not in centres and not layer_named(text, {})])
    names = [by_centre.get(text) or standard_name(text, dict(numbering)) or text for text in texts]
    # Such as green,green1: the user tells them apart, so they stay apart.
    names = [name if names.count(name) == 1 else text for name, text in zip(names, texts, strict=True)]
    check_band_names([name.replace(" ", "_") for name in names])
    return tuple(names)


def numbering_for(raster: DatasetReader, texts: Sequence[str]) -> Numbering | None:
    """Tell what the band numbers among some texts mean in a file, or return None if several sensors fit."""
    if not (numbers := {number for text in texts if (number := number_in(text))}):
        return None
    tags = {**raster.tags(), **raster.tags(ns="IMAGERY")}
    hints = [*(value for key, value in tags.items() if SENSOR_TAGS.search(key)), *filter(None, raster.descriptions[:1])]
    if told := product_numbering(Path(raster.name), numbers, hints) or numbering_of(texts, OTHER_PIXEL_M):
        return told
    grid = grid_of(raster)
    return numbering_of(texts, geography.pixel_size_m(grid) if grid.crs else None)


def require_wavelengths(names: Sequence[str], source: object) -> None:
    """Refuse names that are only the numbers of an unknown sensor's bands."""
    if numbers := [name.upper() for name in names if number_in(name)]:
        raise InputError(
            f"The meaning of {','.join(numbers)} differs from sensor to sensor, and {source} does not say which it is "
            f"from. Name the bands with `bands`, in their order, {HOW_TO_NAME}."
        )


def as_named_in(assets: Sequence[Asset], wanted: Bands, given: Sequence[str] = ()) -> tuple[Asset, ...]:
    """Call assets as a model calls the same bands, such as b02 for blue. `given` are the user's names for them."""
    present = [asset.band for asset in assets]
    numbers = {number for name in wanted if (number := number_in(name))}
    numbering = product_numbering(assets[0].path, numbers) or numbering_of(wanted, OTHER_PIXEL_M) or {}
    first = [asset.band for asset in assets if asset.path == assets[0].path and not asset.is_mask]
    texts = [text.strip().lower() for text in given if not mask_named(text)]
    as_given = dict(zip(texts, first, strict=True)) if len(texts) == len(first) else {}
    renamed = {
        own: name
        for name in wanted
        if name not in present and (own := as_given.get(name) or same_band(name, present, numbering))
        if own not in wanted
    }
    return tuple(asset.model_copy(update={"band": renamed.get(asset.band, asset.band)}) for asset in assets)


def _named_by_file(raster: DatasetReader) -> Bands:
    described = _described(raster)
    if names := _whole(described, raster.count) or _as_its_maker_stacks(raster):
        return names
    count = raster.count - 1 if has_alpha(raster) and _is_mask(raster) else raster.count
    if names := _whole(described, count):
        return names
    # GDAL tags any three 8-bit bands as red, green and blue, so a sensor's own numbers overrule those tags.
    only_counted = all(number_in(name.layer) in (None, f"b{place + 1}") for place, name in described.items())
    colours = tuple(filter(None, (standard_name(tag.name) for tag in raster.colorinterp[:count])))
    if only_counted and len(set(colours)) == count:
        return colours
    raise _unnamed(raster, count, described)


def _as_its_maker_stacks(raster: DatasetReader) -> Bands | None:
    """Return the bands of the product that a file is named as, unless its colour tags show another order."""
    stack = product_stack(Path(raster.name), raster.count)
    tagged = [standard_name(tag.name) for tag in raster.colorinterp]
    return stack if stack and all(tag in (None, band) for tag, band in zip(tagged, stack, strict=True)) else None


def _described(raster: DatasetReader) -> dict[int, LayerName]:
    """Parse what a file's descriptions and wavelengths say of its bands. Numbers of an unknown sensor stay numbers."""
    texts = [re.sub(r"\s*[(,].*", "", text or "") for text in raster.descriptions]
    found = parse_layers(texts)
    if unnamed := [place for place in range(raster.count) if place not in found or number_in(found[place].layer)]:
        centres = {place: centre for place in range(raster.count) if (centre := _centre(raster, place + 1))}
        distinct = list(dict.fromkeys(centres.values()))
        names = dict(zip(distinct, names_for(distinct), strict=True))
        for place in filter(centres.__contains__, unnamed):
            found[place] = found.get(place, LayerName("", None, 0))._replace(layer=names[centres[place]])
    numbering = numbering_for(raster, [name.layer for name in found.values()]) or {}
    return {
        place: name._replace(layer=standard_name(name.layer, numbering) or name.layer)
        for place, name in sorted(found.items())
    }


def _centre(raster: DatasetReader, index: int) -> float | None:
    """Return a band's wavelength in nanometres, from its tags or its description."""
    for key, value in {**raster.tags(index, ns="IMAGERY"), **raster.tags(index)}.items():
        if WAVELENGTH_TAG.fullmatch(key):
            is_small = re.fullmatch(r"[\d.]+", value) and float(value) < MOST_MICROMETRES
            return nanometres_in(f"{value}um" if is_small else value)
    written = WAVELENGTH_IN_TEXT.search(raster.descriptions[index - 1] or "")
    return nanometres_in(written[0]) if written else None


def _whole(described: dict[int, LayerName], count: int) -> Bands | None:
    """Return the names of a file's first bands if each means a different one, or else None."""
    names = tuple(name.layer for place, name in described.items() if place < count and not number_in(name.layer))
    return names if len(set(names)) == count else None


def _unnamed(raster: DatasetReader, count: int, described: dict[int, LayerName], more: str = "") -> InputError:
    numbers = dict.fromkeys(filter(None, (number_in(name.layer) for name in described.values())))
    differs = f"the meaning of {','.join(numbers).upper()} differs from sensor to sensor"
    doubt = differs if numbers else "their order is never assumed"
    return InputError(
        f"{raster.name} does not say what its {count} bands are, and {doubt}. "
        f"Name them with `bands` in the file's order, {HOW_TO_NAME}.{more}"
    )


def _is_mask(raster: DatasetReader) -> bool:
    """Tell a true alpha band, which has two values, from near-infrared, which many exports tag as alpha."""
    with named_errors(raster.name):
        sample = raster.read(raster.count, out_shape=(min(raster.height, 512), min(raster.width, 512)))
    return len(np.unique(sample)) <= 2
