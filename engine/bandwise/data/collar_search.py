"""Find out whether an image has a collar or a large gap that no tag declares, and of which value."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bandwise.core.assets import Asset, Grid
from bandwise.core.windows import Window
from bandwise.data import fill
from bandwise.data.rasters import READ_SIDE
from bandwise.data.reader import Reader

CORNER_SIDE = 256
# Saturation fades into its surroundings, and fill does not.
NEARLY_SATURATED, FEW_ON_RIM = 0.94, 0.25


class Collar(NamedTuple):
    """An image's `Asset.collar`, the pixels of each of its values, and whether it has black pixels that are data."""

    values: tuple[float, ...] | None
    pixels: Counter[float]
    has_black_data: bool = False


def find_collar(
    assets: Sequence[Asset], grid: Grid, seen: Sequence[float], is_declared: bool, only_corners: bool
) -> Collar:
    """Tell which of the values that were `seen` in every band at once form collars or gaps.

    An image whose gaps are declared has none other. One of which `only_corners` are read may have zeros anywhere.
    """
    if not (seen := [value for value in seen if not (value and is_declared)]):
        return Collar(None, Counter())
    whole, pixels, black = grid.whole, Counter[float](), 0
    rims = {value: np.zeros(2, int) for value in seen if value > 0}
    with Reader(assets, grid) as reader, reader.caching(READ_SIDE):
        for window in _corners(whole) if only_corners else whole.tiles(READ_SIDE):
            stored, empty = reader.stored(window)
            for value in seen:
                blank = (stored == value).all(0) & ~empty
                black += 0 if value else int(np.count_nonzero(blank))
                if is_declared:
                    continue
                if (found := fill.collars(blank, window, whole, partial(reader.blank, value=value))).any():
                    pixels[value] += int(np.count_nonzero(found))
                    if value in rims:
                        rims[value] += _rim(found, stored.max(0), value)
    for value, (beside, nearly) in rims.items():
        if nearly > FEW_ON_RIM * beside:
            del pixels[value]
    if only_corners:
        return Collar(tuple(sorted(map(float, {*pixels, *([] if is_declared else [0])}))), Counter())
    is_as_default = black == pixels[0] and not any(pixels)
    return Collar(None if is_as_default else tuple(sorted(map(float, pixels))), pixels, black > pixels[0])


def _corners(whole: Window) -> list[Window]:
    ends = [(row, col) for row in (0, whole.bottom - 1) for col in (0, whole.right - 1)]
    return [Window(row, col, 1, 1).grow(CORNER_SIDE).intersect(whole) for row, col in ends]


def _rim(found: np.ndarray, brightest: np.ndarray, value: float) -> np.ndarray:
    """Count the pixels that border the `found` ones, and those of them whose `brightest` band is nearly the value."""
    from scipy import ndimage  # Here, since most imagery has no collar.

    beside = brightest[ndimage.binary_dilation(found) & ~found] / value
    return np.array([beside.size, np.count_nonzero((beside >= NEARLY_SATURATED) & (beside <= 1))])
