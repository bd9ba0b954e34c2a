"""Apply the scale and offset that the user gives, and refuse any that makes reflectance impossible."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from bandwise.core.assets import PER_UNIT, Asset
from bandwise.core.calibration import Calibration, written
from bandwise.data import offset_step
from bandwise.data.declarations import LANDSAT
from bandwise.data.describing import Description
from bandwise.data.layer_names import INDEX_NAMES
from bandwise.data.offset_step import Darkness, listed
from bandwise.errors import InputError

# Atmospheric correction leaves water and shadow a little below 0, and no lower than this.
LEAST_REFLECTANCE = -0.02
# Among many chips, one may be all shadow.
TOLERATED_SHARE = 0.01


def calibrated(images: Sequence[Description], given: Calibration) -> list[Description]:
    """Put what the user gives in place of what the files declare, and refuse reflectance that is impossible.

    An offset that an image states, and that is possible, stays if other images state none, or if the one that is given
    would take the darkest pixels of such an image below 0.
    """
    if given.is_dated and (undated := next((image for image in images if not image.day), None)):
        raise InputError(
            f"`offset` applies from a date, but {undated.name} has no date in its name, as in scene_20220511.tif. "
            "Rename it, or give a plain number."
        )
    own = [_with_scale(image, given.scale) for image in images]
    result = [each if (offset := given.offset_on(each.day)) is None else with_offset(each, offset) for each in own]
    is_sound = [each.states_offset and not _impossible(each) for each in own]
    if given.offset is not None and any(is_sound):
        pairs = list(zip(own, result, is_sound, strict=True))
        is_for_others = not all(each.states_offset for each in own)
        if is_for_others or any(sound and _has_room(old) and not _has_room(new) for old, new, sound in pairs):
            result = [old if sound else new for old, new, sound in pairs]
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


def with_offset(image: Description, offset: float) -> Description:
    """Replace an image's offset by one in stored units or, if it is between -1 and 1, in reflectance."""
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


def _with_scale(image: Description, scale: float | None) -> Description:
    if scale is None:
        return image
    assets = [each.times(scale / each.scale) if _takes_calibration(each) else each for each in image.assets]
    exact = [each.model_copy(update={"scale": scale}) if _takes_calibration(each) else each for each in assets]
    return replace(image, assets=tuple(exact))


def _takes_calibration(asset: Asset) -> bool:
    return not asset.is_mask and asset.band not in INDEX_NAMES


def _unit(image: Description, asset: Asset) -> float:
    """Return the reflectance of one stored unit."""
    return asset.scale if asset.scale < 1 else image.units[asset.band]


def _reflectance(image: Description, asset: Asset, stored: float) -> float:
    return (stored + asset.offset / asset.scale) * _unit(image, asset)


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
