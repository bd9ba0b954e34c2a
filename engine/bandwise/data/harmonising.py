"""Bring the images of a dataset or a series to one unit, and refuse a scale or an offset that cannot be right."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from itertools import pairwise
from pathlib import Path

import numpy as np

from bandwise.core.assets import HUGE, PER_UNIT, Asset, declares_scale
from bandwise.core.calibration import Calibration, written
from bandwise.core.text import counted
from bandwise.data import fill, masks, offset_step
from bandwise.data.declarations import LANDSAT
from bandwise.data.describing import LEAST_LANDSAT, Description, greenness, levels_of, usual_scale
from bandwise.data.layer_names import INDEX_NAMES
from bandwise.data.offset_step import Darkness, listed
from bandwise.data.reader import to_physical
from bandwise.errors import InputError

# Atmospheric correction leaves water and shadow a little below 0, and no lower than this.
LEAST_REFLECTANCE = -0.02
# Among many chips, one may be all shadow.
TOLERATED_SHARE = 0.01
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
        images[place] = _with_offset(images[place], -offset_step.STEP)
    if as_reflectance or any(declares_scale(image.assets) for image in images):
        images = [_as_reflectance(image, as_reflectance) for image in images] if not given.scale else images
    if not as_reflectance:
        _check_brightness(images)
    return [image.assets for image in images], notes + remarks(images, with_clouds=not as_reflectance)


def calibrated(images: Sequence[Description], given: Calibration) -> list[Description]:
    """Put what the user gives in place of what the files declare, and refuse reflectance that is impossible.

    Where only some images state an offset, one that is given is for the others, and for those whose own is impossible.
    """
    if given.is_dated and (undated := next((image for image in images if not image.day), None)):
        raise InputError(
            f"`offset` applies from a date, but {undated.name} has no date in its name, as in scene_20220511.tif. "
            "Rename it, or give a plain number."
        )
    is_mixed, result = len({image.states_offset for image in images}) > 1, []
    for image in images:
        scaled, offset = _with_scale(image, given.scale), given.offset_on(image.day)
        keeps_own = offset is None or (is_mixed and image.states_offset and not _impossible(scaled))
        result.append(scaled if keeps_own or offset is None else _with_offset(scaled, offset))
    wrong = [image for image in result if _impossible(image)]
    if len(wrong) > TOLERATED_SHARE * len(result):
        raise InputError(_why_impossible(wrong, result, given))
    return result


def darkness(image: Description) -> Darkness:
    """Return the reflectance of an image's darkest pixels."""
    bands = [] if image.is_8_bit else [each for each in image.assets if each.wavelength and each.band in image.levels]
    dark = {asset.band: _reflectance(image, asset, image.levels[asset.band].dark) for asset in bands}
    green = image.greenness * _unit(image, bands[0]) if bands else 0.0
    return Darkness(image.name, image.day, dark, green, image.states_offset, _unit(image, bands[0]) if bands else 1)


def remarks(images: Sequence[Description], with_clouds: bool = True) -> list[str]:
    """Say what is read as nodata though no tag declares it, and what the masks do."""
    notes, filled = [], Counter[float]()
    for image in images:
        filled.update(image.filled)
    if filled:
        about = "" if all(image.is_exact for image in images) else "about "
        names = {value: f"{np.sign(value) * 3.4e38:g}" if abs(value) == HUGE else f"{value:.0f}" for value in filled}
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
    fills = [fill.USUAL_FILL if band in INDEX_NAMES else (0, *fill.USUAL_FILL) for band in bands]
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


def _takes_calibration(asset: Asset) -> bool:
    return not asset.is_mask and asset.band not in INDEX_NAMES


def _unit(image: Description, asset: Asset) -> float:
    """Return the reflectance of one stored unit."""
    return asset.scale if asset.scale < 1 else image.units[asset.band]


def _reflectance(image: Description, asset: Asset, stored: float) -> float:
    return (stored + asset.offset / asset.scale) * _unit(image, asset)


def _with_scale(image: Description, scale: float | None) -> Description:
    if scale is None:
        return image
    assets = [each.times(scale / each.scale) if _takes_calibration(each) else each for each in image.assets]
    exact = [each.model_copy(update={"scale": scale}) if _takes_calibration(each) else each for each in assets]
    return replace(image, assets=tuple(exact))


def _with_offset(image: Description, offset: float) -> Description:
    assets = list(image.assets)
    for place, asset in enumerate(assets):
        if not _takes_calibration(asset):
            continue
        if abs(offset) > 1 and image.units[asset.band] == 1:
            raise InputError(
                f"{image.name} holds reflectance of 0 to 1, which an offset of {offset:g} cannot apply to. "
                f"Leave out `offset`, or give it as reflectance, as in `offset={offset / PER_UNIT:g}`."
            )
        stored = round(offset / _unit(image, asset), 6) if abs(offset) < 1 else offset
        assets[place] = asset.model_copy(update={"offset": stored * asset.scale})
    return replace(image, assets=tuple(assets), states_offset=True)


def _as_reflectance(image: Description, each_band: bool) -> Description:
    if declares_scale(image.assets) and not each_band:
        return image
    is_plain = [not asset.is_mask and asset.scale == 1 for asset in image.assets]
    if each_band and image.is_8_bit and any(is_plain):
        raise InputError(
            f"{image.assets[0].path} is 8-bit, so it does not hold reflectance. Export it as 0 to 1, or times 10,000."
        )
    pairs = zip(image.assets, is_plain, strict=True)
    return replace(image, assets=tuple(each.times(image.units[each.band]) if plain else each for each, plain in pairs))


def _impossible(image: Description) -> Asset | None:
    """Return a band whose scale or offset has been applied to the pixels already, if there is one."""
    for asset in image.assets:
        if (asset.offset < 0 or asset.scale < 1) and asset.wavelength and (levels := image.levels.get(asset.band)):
            is_scaled = asset.scale <= 0.001 and image.units[asset.band] == 1
            if is_scaled or (asset.offset < 0 and _reflectance(image, asset, levels.low) < LEAST_REFLECTANCE):
                return asset
    return None


def _why_impossible(wrong: list[Description], images: list[Description], given: Calibration) -> str:
    image, asset = wrong[0], _impossible(wrong[0])
    assert asset
    names, levels = listed([each.name for each in wrong]), image.levels[asset.band]
    if image.units[asset.band] == 1 and asset.scale < 1:
        cause = "`scale` is" if given.scale else "its metadata declares a scale of"
        return (
            f"The values of {names} are reflectance of 0 to 1 already, though {cause} {asset.scale:g}. "
            "Use `scale=1` and `offset=0`."
        )
    offset = asset.offset / asset.scale
    found = (
        f"With an offset of {offset:g}, a third of the {asset.band} band of {names} has a reflectance below "
        f"{_reflectance(image, asset, levels.low):.2g}, which is impossible"
    )
    if given.offset_on(image.day) is not None:
        return f"{found}. Those pixels have no offset to take off. {_leave_out(wrong, images, offset)}"
    if asset.scale == LANDSAT.scale:
        return f"{found}. The pixels were scaled already. If they are times 10,000, use `scale=0.0001` and `offset=0`."
    remedy = _schedule(wrong, images)
    return f"{found}. The metadata declares an offset that was already taken off the pixels. {remedy}"


def _has_room(image: Description) -> bool:
    """Tell whether even an image's darkest pixels are possible with the offset that it has."""
    return min(darkness(image).dark.values(), default=0) >= offset_step.LEAST_RAISED - offset_step.STEP


def _leave_out(wrong: list[Description], images: list[Description], offset: float) -> str:
    last = max(each.day or date.max for each in wrong)
    later = [each.day for each in images if each.day and each.day > last and _has_room(each)]
    if not later:
        return "Leave out `offset`."
    return f'Leave out `offset`, or let it start later, as in `offset="{written([(min(later), offset)])}"`.'


def _schedule(wrong: list[Description], images: list[Description]) -> str:
    """Say how to cancel the offset, and leave it to those images whose darkest pixels show that they need it."""
    offsets = [min(asset.offset / asset.scale for asset in each.assets) for each in images]
    needed = [round(own, 4) if _has_room(each) else 0 for each, own in zip(images, offsets, strict=True)]
    if not any(needed) or not all(each.day for each in images):
        others = " for these, and add or map the others apart from them" if any(needed) else ""
        return f"Use `offset=0`{others}."
    ordered = sorted(dict(zip((each.day or date.min for each in images), map(float, needed), strict=True)).items())
    pieces = [piece for place, piece in enumerate(ordered) if not place or piece[1] != ordered[place - 1][1]]
    return f'Use `offset="{written([(date.min, pieces[0][1]), *pieces[1:]])}"`.'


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
