"""Bring the images of a dataset, a series or a table to one unit, and say how they are read."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from itertools import pairwise
from pathlib import Path

import numpy as np

from bandwise.core.assets import HUGE, PER_UNIT, Asset, declares_scale
from bandwise.core.calibration import Calibration
from bandwise.core.text import counted
from bandwise.data import fill, masks, offset_step
from bandwise.data.calibrating import calibrated, darkness, with_offset
from bandwise.data.declarations import LANDSAT
from bandwise.data.describing import LEAST_LANDSAT, Description, greenness, levels_of, usual_scale
from bandwise.data.layer_names import INDEX_NAMES
from bandwise.data.offset_step import listed
from bandwise.data.reader import to_physical
from bandwise.errors import InputError

WIDEST_BRIGHTNESS_RATIO = 20


def harmonised(
    images: Sequence[Description], given: Calibration, as_reflectance: bool = False
) -> tuple[list[tuple[Asset, ...]], list[str]]:
    """Return each image's assets in one unit, with what the user should know of their values.

    Images that declare no scale are read as stored, unless others declare one or they are wanted `as_reflectance`.
    """
    images = calibrated(images, given)
    raised, notes = offset_step.find_raised(list(map(darkness, images)), _is_one_place(images, as_reflectance), given)
    for place in raised:
        images[place] = with_offset(images[place], -offset_step.STEP)
    if as_reflectance or any(declares_scale(image.assets) for image in images):
        images = [_as_reflectance(image, given, as_reflectance) for image in images]
    if not as_reflectance:
        _check_brightness(images)
    return [image.assets for image in images], notes + remarks(images, with_clouds=not as_reflectance)


def remarks(images: Sequence[Description], with_clouds: bool = True) -> list[str]:
    """Say what is read as nodata though no tag declares it, and what the masks do."""
    notes, filled = [], Counter[float]()
    for image in images:
        filled.update(image.filled)
    if filled:
        about = "" if all(image.is_exact for image in images) else "about "
        names = {
            value: f"{np.sign(value) * 3.4e38:g}"
            if abs(value) == HUGE
            else f"{value:.{10 if value % 1 == 0 and abs(value) < 1e10 else 6}g}"
            for value in filled
        }
        counts = ", ".join(
            f"{about}{counted(count, 'pixel')} of {names[value]}" for value, count in filled.most_common()
        )
        notes.append(f"Fill that no tag declares is read as nodata: {counts}.")
    for mask in dict.fromkeys(mask for image in images for mask in image.empty_masks):
        empty = [image.name for image in images if mask in image.empty_masks]
        notes.append(f"{masks.TITLES.get(mask, mask)} is empty, and so masks no cloud, in {listed(empty)}.")
    used = {
        each.band: None
        for image in images
        for each in image.assets
        if each.is_mask and each.band not in image.empty_masks
    }
    if with_clouds and (titles := [masks.TITLES.get(mask, mask) for mask in used]):
        share = np.mean([100 if image.cloud is None else image.cloud for image in images])
        notes.append(f"Cloud and shadow, about {share:.0f} % of the pixels, are masked by {' and '.join(titles)}.")
    return notes


def table_reflectance(
    stored: np.ndarray,
    bands: Sequence[str],
    days: Sequence[date],
    given: Calibration,
    source: Path,
    landsat: bool = False,
) -> tuple[np.ndarray, list[str]]:
    """Turn a table's (dates, bands, samples) into reflectance, as a series' files are, with NaN for what is missing.

    It is rounded to Sentinel-2's own precision, so that every way of saving it agrees. `landsat` says that the columns
    are named as Landsat Collection 2's.
    """
    fills = _table_fills(stored, bands)
    known = np.stack([~fill.is_missing(stored[:, place], own) for place, own in enumerate(fills)], axis=1)
    overall = [levels_of(stored[:, place][known[:, place]]) for place in range(len(bands))]
    units = {band: usual_scale(own.typical) if own else 1 / PER_UNIT for band, own in zip(bands, overall, strict=True)}
    assets = [Asset(path=source, band=band) for band in bands]
    spectral = [own.typical for asset, own in zip(assets, overall, strict=True) if own and asset.wavelength]
    if landsat := landsat and min(spectral, default=0) >= LEAST_LANDSAT:
        scaling = {"scale": LANDSAT.scale, "offset": LANDSAT.offset}
        assets = [asset.model_copy(update=scaling) if asset.wavelength else asset for asset in assets]
    images = []
    for day, values, own in zip(days, stored, known, strict=True):
        levels = {band: found for place, band in enumerate(bands) if (found := levels_of(values[place][own[place]]))}
        green = greenness(dict(zip(bands, values, strict=True)), own.all(0))
        images.append(Description(str(day), tuple(assets), levels, units, day, states_offset=landsat, greenness=green))
    read, notes = harmonised(images, given, as_reflectance=True)
    physical = np.empty(stored.shape)
    for number, each in enumerate(read):
        for place, asset in enumerate(each):
            to_physical(stored[number, place], asset.scale, asset.offset, fills[place], physical[number, place])
    return np.rint(physical * PER_UNIT) / PER_UNIT, notes


def _table_fills(stored: np.ndarray, bands: Sequence[str]) -> list[tuple[float, ...]]:
    """List what stands for a missing value in each band of a table. An index can be 0, and -1 times 10,000."""
    spectral = [place for place, band in enumerate(bands) if band not in INDEX_NAMES]
    unusual = fill.unusual(stored[:, spectral].swapaxes(0, 1)) if spectral else []
    of_bands = (0, *fill.USUAL_FILL, *fill.RARER_FILL, *unusual)
    of_indices = tuple(value for value in of_bands if value not in (0, -1, -PER_UNIT))
    return [of_indices if band in INDEX_NAMES else of_bands for band in bands]


def _as_reflectance(image: Description, given: Calibration, each_band: bool) -> Description:
    if declares_scale(image.assets) and not each_band:
        return image
    is_plain = [
        not asset.is_mask and asset.scale == 1 and (asset.band in INDEX_NAMES or not given.scale)
        for asset in image.assets
    ]
    if each_band and image.is_8_bit and any(is_plain):
        raise InputError(
            f"{image.assets[0].path} is 8-bit, so it does not hold reflectance. Export it as 0 to 1, or times 10,000, "
            "or give its `scale`."
        )
    pairs = zip(image.assets, is_plain, strict=True)
    return replace(image, assets=tuple(each.times(image.units[each.band]) if plain else each for each, plain in pairs))


def _is_one_place(images: Sequence[Description], is_series: bool) -> bool:
    grid = images[0].grid
    return is_series or bool(grid and grid.crs and all(image.grid == grid for image in images))


def _check_brightness(images: Sequence[Description]) -> None:
    lit = []
    for image in images:
        sizes = [
            abs(image.levels[each.band].mean * each.scale + each.offset)
            for each in image.assets
            if each.band in image.levels
        ]
        lit += [(sum(sizes) / len(sizes), image.name)] if any(sizes) else []
    lit.sort()
    # Chips from water to snow span as much, but without a gap.
    has_gap = any(2 * upper > WIDEST_BRIGHTNESS_RATIO * lower for (lower, _), (upper, _) in pairwise(lit))
    if has_gap and lit[-1][0] > WIDEST_BRIGHTNESS_RATIO * lit[0][0]:
        (low, dark), (high, bright) = lit[0], lit[-1]
        raise InputError(
            f"{bright} averages {high:.4g} but {dark} averages {low:.4g}, so they cannot share "
            "one scaling. Export all images in the same units."
        )
