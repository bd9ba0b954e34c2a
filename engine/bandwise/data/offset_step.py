"""Find the images that carry Sentinel-2's offset without saying so, from their darkest pixels.

Since 25 January 2022 its products store reflectance 0.1 higher. Water, shadow and green leaves are nearly black in some
band, so that shows as a step in the darkest pixels. Haze lifts them too, but by another amount on each date.
"""

from collections.abc import Sequence
from datetime import date
from statistics import median
from typing import NamedTuple

from bandwise.core.calibration import Calibration
from bandwise.data.sentinel2 import FIRST_DAY_WITH_OFFSET
from bandwise.errors import InputError

STEP = 0.1
# The darkest pixels of an image that carries the offset lie above this.
LEAST_RAISED = 0.085
# How far a step may be from STEP: to be certain from one date, to be certain from several, and to be suspect.
CLOSE, NEAR, FAR = 0.02, 0.035, 0.06
# Near-infrared lies this far above red in green vegetation, whose red is always dark.
GREEN = 0.2
VISIBLE = "blue", "green", "red"
MOST_LISTED = 6


class Darkness(NamedTuple):
    """The reflectance of an image's darkest pixels in each band, and how far near-infrared lies above red.

    `unit` is the reflectance of one stored unit.
    """

    name: str
    day: date | None
    dark: dict[str, float]
    greenness: float
    states_offset: bool
    unit: float

    @property
    def darkest(self) -> float:
        """The least of its bands."""
        return min(self.dark.values())


def find_raised(images: Sequence[Darkness], is_one_place: bool, given: Calibration) -> tuple[list[int], list[str]]:
    """Return the places of the images that certainly carry the offset, with a note. Refuse if it is in doubt."""
    measured = {place: image for place, image in enumerate(images) if image.dark}
    open_ = {place: image for place, image in measured.items() if not image.states_offset and _may_be_later(image)}
    settled = [image for place, image in measured.items() if place not in open_]
    high = {place: image for place, image in open_.items() if image.darkest >= LEAST_RAISED}
    if not high or given.offset is not None:
        return [], []
    plain = [image for place, image in open_.items() if place not in high]
    if not settled and not plain:
        return [], _all_high(list(high.values()))
    step = _usual(list(high.values())) - _usual(settled + plain)
    if not plain and all(image.day for image in high.values()):
        if _is_certain(list(high.values()), settled, step, is_one_place):
            note = (
                f"Took Sentinel-2's offset of 1,000 off {listed([each.name for each in high.values()])}: from "
                f"{FIRST_DAY_WITH_OFFSET} on, the darkest pixels are {step:.2f} brighter, and no file says why."
            )
            return list(high), [note]
        # Bare soil before the step, or haze after it, changes its height.
        is_likely = STEP - FAR < step < (STEP + FAR if len(high) == 1 else 2 * STEP + FAR)
        is_likely |= _has_bright_leaves(list(high.values())) and not _has_bright_leaves(settled)
        suspects = list(high.values()) if is_likely else []
    else:
        suspects = [image for image in high.values() if _has_step(image, settled + plain, NEAR)]
        suspects = [image for image in suspects if is_one_place or image.greenness >= GREEN]
        # A few such among plain ones are haze.
        is_common = 3 * len(suspects) >= len(open_) if is_one_place else 10 * len(suspects) >= len(open_)
        suspects = suspects if is_common and (len(suspects) > 1 or not is_one_place or len(open_) < 3) else []
    if suspects:
        raise InputError(_in_doubt(suspects, list(measured.values())))
    return [], []


def over_dates(images: Sequence[Darkness]) -> Darkness:
    """Return how dark a series gets on its clearer dates, and how green at most."""
    bands = dict.fromkeys(band for image in images for band in image.dark)
    dark, greenness = {band: _usual(images, band) for band in bands}, max(image.greenness for image in images)
    return images[-1]._replace(name="the series", dark=dark, greenness=greenness)


def listed(names: Sequence[str]) -> str:
    """List a few names, and count the rest."""
    more = f" and {len(names) - MOST_LISTED:,} more" if len(names) > MOST_LISTED else ""
    return ", ".join(names[:MOST_LISTED]) + more


def _may_be_later(image: Darkness) -> bool:
    return not image.day or image.day >= FIRST_DAY_WITH_OFFSET


def _usual(images: Sequence[Darkness], band: str | None = None) -> float:
    """Return how dark the clearer images get, in one band or in any."""
    ordered = sorted(image.dark[band] if band else image.darkest for image in images if not band or band in image.dark)
    return median(ordered[: (len(ordered) + 1) // 2])


def _has_step(image: Darkness, others: Sequence[Darkness], tolerance: float) -> bool:
    """Tell whether every visible band is brighter than usual by the step. The others change with the season."""
    bands = [band for band in VISIBLE if band in image.dark and band in others[0].dark]
    steps = [image.dark[band] - _usual(others, band) for band in bands] or [image.darkest - _usual(others)]
    return all(abs(step - STEP) <= tolerance for step in steps)


def _is_certain(later: Sequence[Darkness], earlier: Sequence[Darkness], step: float, is_one_place: bool) -> bool:
    if not is_one_place and not any(image.greenness >= GREEN for image in later):
        return False
    return abs(step - STEP) <= NEAR if len(later) > 1 else _has_step(later[0], earlier, CLOSE)


def _has_bright_leaves(images: Sequence[Darkness]) -> bool:
    """Tell whether green vegetation is seen, and is at its darkest as bright as the offset would make it."""
    green = [image.darkest for image in images if image.greenness >= GREEN]
    return bool(green) and LEAST_RAISED <= min(green) < STEP + FAR


def _all_high(images: Sequence[Darkness]) -> list[str]:
    """Remark on images that all seem to carry the offset. They agree with each other, and bare land is as bright."""
    if not _has_bright_leaves(images):
        return []
    return [
        "No pixel is darker than a reflectance of about 0.1, not even in vegetation. If this is Sentinel-2 from 2022 "
        "on that is not harmonised, use `offset=-1000`."
    ]


def _in_doubt(suspects: Sequence[Darkness], images: Sequence[Darkness]) -> str:
    found = (
        f"The darkest pixels of {listed([each.name for each in suspects])} are brighter than those of the other "
        "images, at a reflectance of about 0.1 or more. That is either Sentinel-2's offset of 1,000, or haze or "
        "brighter land."
    )
    if not all(image.day for image in images):
        return (
            f"{found} If it is the offset, put each image's date in its name, or declare the offset in those files, as "
            "with gdal_edit -scale 0.0001 -offset -0.1. If it is not, use `offset=0`."
        )
    raised = {each.day for each in suspects}
    # A later date that is brighter still is cloudy, and goes with its neighbours.
    decided = sorted({each.day for each in images if each.day and (each.day in raised or each.darkest < LEAST_RAISED)})
    changes = [
        day for day, before in zip(decided, [None, *decided], strict=False) if (day in raised) != (before in raised)
    ]
    schedule = ",".join(f"{-STEP / suspects[0].unit if day in raised else 0:g}@{day}" for day in changes)
    return f'{found} If it is the offset, use `offset="{schedule}"`. If it is not, use `offset=0`.'
