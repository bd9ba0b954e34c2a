"""One pixel size for a dataset, since each of its results is stated at one."""

import math
from collections.abc import Sequence

from affine import Affine

from bandwise.core.assets import Grid
from bandwise.data import geography
from bandwise.errors import InputError

# Sizes this far apart are two resolutions. Latitude, and one sensor's angle of view, give less.
WIDEST_RATIO = 1.5
# An image that is finer than the dataset by less than this is left on its own grid.
SAME_RATIO = 1.05
# Chips this many pixels apart in one CRS are measured once.
NEAR = 4096
LISTED = 3


def coarser_grids(names: Sequence[str], grids: Sequence[Grid], gsd: float | None) -> dict[int, Grid]:
    """Refuse images of several resolutions, unless `gsd` is the coarsest. Then return the finer ones' new grids."""
    _check_world_files(names, grids)
    sizes = _measured(grids)
    if not sizes or (coarsest := max(sizes.values())) < WIDEST_RATIO * (finest := min(sizes.values())):
        return {}
    if gsd and coarsest / SAME_RATIO <= gsd <= coarsest * SAME_RATIO:
        return {index: _coarser(grids[index], gsd / size) for index, size in sizes.items() if size * SAME_RATIO < gsd}

    def listing(size: float) -> str:
        own = [names[index] for index, each in sizes.items() if size / SAME_RATIO <= each <= size * SAME_RATIO]
        return ", ".join(own[:LISTED]) + (f" and {len(own) - LISTED:,} more" if own[LISTED:] else "")

    raise InputError(
        f"The images' pixels measure {finest:g} m ({listing(finest)}) and {coarsest:g} m ({listing(coarsest)}), but a "
        f"dataset has one pixel size. Use `gsd={coarsest:g}` to read them all at {coarsest:g} m, or add each size as a "
        "dataset of its own."
    )


def _check_world_files(names: Sequence[str], grids: Sequence[Grid]) -> None:
    """Refuse several resolutions among images that have a transform but no CRS, and so no unit."""
    transforms = {name: Affine(*grid.transform) for name, grid in zip(names, grids, strict=True) if not grid.crs}
    sizes = [(abs(each.determinant) ** 0.5, name) for name, each in transforms.items() if (each.a, each.e) != (1, 1)]
    if sizes and max(sizes)[0] >= WIDEST_RATIO * min(sizes)[0]:
        (finest, fine), (coarsest, coarse) = min(sizes), max(sizes)
        raise InputError(
            f"The images' pixels measure {finest:g} ({fine}) and {coarsest:g} ({coarse}) by their transforms, but a "
            "dataset has one pixel size. Add each size as a dataset of its own."
        )


def _measured(grids: Sequence[Grid]) -> dict[int, float]:
    sizes, known = {}, dict[object, float]()
    for index, grid in enumerate(grids):
        if grid.crs:
            a, b, c, d, e, f = grid.transform
            reach = NEAR * math.hypot(a, d) or 1
            if (key := (grid.crs, grid.shape, a, b, d, e, c // reach, f // reach)) not in known:
                known[key] = geography.pixel_size_m(grid)
            sizes[index] = known[key]
    return sizes


def _coarser(grid: Grid, factor: float) -> Grid:
    height, width = (max(int(side / factor + 1e-6), 1) for side in grid.shape)
    return Grid(shape=(height, width), crs=grid.crs, transform=(Affine(*grid.transform) @ Affine.scale(factor))[:6])
