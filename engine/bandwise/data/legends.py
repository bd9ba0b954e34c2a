"""Decide which label values are classes, and which only fill the land that has no label."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from bandwise.core.legend import BACKGROUND, COLOUR, MAX_CLASSES, LabelReading, Legend
from bandwise.data import vectors
from bandwise.data.rasters import open_raster
from bandwise.errors import InputError

BYTE_FILL = 255
FILLS = frozenset({-99999, -32768, -32767, -9999, -999, -128, -99, -1, BYTE_FILL, 32767, 65535})
# Beside codes below the first, 255 is no class. Beside a few below the second, it could be one more grey.
SMALL_CODE, MODERATE_CODE, FEW_GREYS = 64, 100, 3
# As the one value beside 0 and 1, these are as often fill as a class.
DOUBTFUL_FILLS = frozenset({99, 127, 254, 999, 9999})
# JPEG, or smooth resampling, spreads a mask of 0 and 255 over at least this many greys.
MANY_GREYS, MID_GREY = 16, 128


def fill_among(values: Collection[int], named: Collection[int], reading: LabelReading, path: Path) -> tuple[int, ...]:
    """Return the label values that stand for no label, or refuse one that could as well be a class.

    The values that the user has `named`, as positive or ignored, are never among them.
    """
    codes = set(values) - FILLS
    if reading.nodata_is_class or reading.texts or any(value >= COLOUR for value in values):
        return ()
    if (last := max(codes, default=0)) in DOUBTFUL_FILLS.difference(named) and codes == {0, 1, last}:
        raise InputError(
            f"{path} holds {last} beside 0 and 1, so it could be a class or fill. "
            f"If it is unlabelled, use `ignore={last}`. If it is a class, use `nodata_is_class=True`."
        )
    found = sorted(FILLS.intersection(values).difference(named))
    return tuple(value for value in found if _is_fill(value, codes, set(values) - {value}, path))


def certain_fill(values: Collection[int], reading: LabelReading, path: Path) -> tuple[int, ...]:
    """Return the label values that stand for no label, leaving any that could as well be a class."""
    try:
        return fill_among(values, (), reading, path)
    except InputError:
        return fill_among(values, (BYTE_FILL, *DOUBTFUL_FILLS), reading, path)


def check_masks_agree(each_file: Iterable[Collection[int]], path: Path) -> None:
    """Refuse masks of 0 and 1 among masks of 0 and 255, whose 255 would be taken for fill."""
    kinds = {frozenset(values) - {BACKGROUND} for values in each_file} - {frozenset()}
    if kinds == {frozenset({1}), frozenset({BYTE_FILL})}:
        raise InputError(
            f"Some label files, beside {path.name}, hold 0 and 1, and the others 0 and 255. If both mark the class, "
            'use `positive="1,255"`. If 255 is unlabelled, use `ignore=255`.'
        )


def fill_remarks(fill: Sequence[int]) -> list[str]:
    """Say which values were taken for fill."""
    remedy = "If it is a class, use `nodata_is_class=True`."
    return [f"{value} in the labels is a usual fill value, and is taken as unlabelled. {remedy}" for value in fill]


def legend_for(
    values: Collection[int],
    positive: Sequence[int | str],
    ignore: Sequence[int | str],
    reading: LabelReading,
    path: Path,
) -> Legend:
    """Make the legend for labels that hold `values`, or refuse them. `path` is one of their files, for messages."""
    reading = reading.for_values(values)
    wanted, ignored = reading.values(positive), reading.values(ignore)
    found = tuple(sorted(set(values) - set(ignored)))
    listing = ", ".join(map(reading.name, found[:MAX_CLASSES])) or "none"
    for value in wanted:
        if value in ignored:
            raise InputError(f"{reading.name(value)} is both positive and ignored. Make it one or the other.")
        if value not in found:
            raise InputError(f"The positive value {reading.name(value)} is not in the labels, which hold {listing}.")
    if wanted == (BYTE_FILL,) and _is_blurred_mask(found, path):
        wanted = tuple(value for value in range(MID_GREY, BYTE_FILL + 1) if value not in ignored)
    if len(found) < 2 or found == wanted:
        remedy = _single_class_remedy(path, reading, FILLS.intersection(ignored, values))
        raise InputError(f"The labels leave a single class (values: {listing}), so any map would score 100. {remedy}")
    if not wanted and len(found) > MAX_CLASSES:
        raise InputError(
            f"The labels hold {len(found)} values; the limit is {MAX_CLASSES}. Merge some, or use `positive`."
        )
    return Legend(**reading.model_dump(), positive=wanted, classes=() if wanted else found, ignore=ignored)


def _is_blurred_mask(values: Collection[int], path: Path) -> bool:
    """Tell a mask of 0 and 255 whose edges were smoothed, by its many greys, some of them next to each end."""
    is_grey = len(values) >= MANY_GREYS and (min(values), max(values)) == (BACKGROUND, BYTE_FILL)
    near_white = sum(value > BYTE_FILL - MANY_GREYS for value in values)
    near_black = sum(value < MANY_GREYS for value in values)
    return is_grey and min(near_black, near_white) >= MANY_GREYS // 2 and not vectors.is_vector(path)


def _is_fill(value: int, codes: set[int], others: set[int], path: Path) -> bool:
    """Tell a usual fill value from a class by the `others` beside it, of which `codes` are no such value."""
    if not codes or (others == {BACKGROUND} and value > 0) or (value, others) == (-1, {1}):
        return False
    if value < 0:
        return min(codes) >= 0 or value < min(codes) - SMALL_CODE
    if value != BYTE_FILL:
        return True
    if max(codes) > BYTE_FILL or (vectors.is_vector(path) and max(codes) > 1):
        return False
    if codes == {BACKGROUND}:
        return False
    if max(codes) < SMALL_CODE or (max(codes) <= MODERATE_CODE and len(codes) > FEW_GREYS):
        return True
    step = BYTE_FILL / len(codes)
    if all(abs(code - place * step) <= len(codes) for place, code in enumerate(sorted(codes))):
        return False
    raise InputError(
        f"{path} holds 255 beside codes up to {max(codes)}, so it could be a class or fill. "
        "If it is unlabelled, use `ignore=255`. If it is a class, use `nodata_is_class=True`."
    )


def _single_class_remedy(path: Path, reading: LabelReading, fill: Collection[int]) -> str:
    if fill and not reading.nodata_is_class:
        return f"{min(fill)} is taken as unlabelled; if it is the background, use `nodata_is_class=True`."
    if vectors.is_vector(path):
        return (
            "Check that they lie on the imagery, name the class field with `label_field`, "
            'or use `outside="background"`.'
        )
    with open_raster(path) as raster:
        if raster.nodata is None or reading.nodata_is_class:
            return "Label some background too, or ignore less."
        return f"They tag {raster.nodata:g} as nodata; if that is the background, use `nodata_is_class=True`."
