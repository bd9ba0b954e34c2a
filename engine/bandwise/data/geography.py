"""Where a grid lies on the Earth, and how large its pixels truly are."""

from functools import lru_cache

import numpy as np
from affine import Affine
from pyproj import Geod, Transformer

from bandwise.core.dataset import Grid
from bandwise.core.windows import Window

DEGREES = "EPSG:4326"
M2_PER_HECTARE = 10_000

Bounds = tuple[float, float, float, float]


@lru_cache
def transformer(source: str | None, target: str | None) -> Transformer:
    return Transformer.from_crs(source, target, always_xy=True)


def to_crs(grid: Grid, rows: np.ndarray, cols: np.ndarray, crs: str | None) -> tuple[np.ndarray, np.ndarray]:
    """x and y of fractional pixel positions; (0, 0) is the corner of the first pixel."""
    a, b, c, d, e, f = grid.transform
    x, y = a * cols + b * rows + c, d * cols + e * rows + f
    return (x, y) if crs == grid.crs else transformer(grid.crs, crs).transform(x, y)


def to_pixels(grid: Grid, x: np.ndarray, y: np.ndarray, crs: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Fractional rows and columns."""
    if crs != grid.crs:
        x, y = transformer(crs, grid.crs).transform(x, y)
    a, b, c, d, e, f = (~Affine(*grid.transform))[:6]
    return d * x + e * y + f, a * x + b * y + c


def bounds(grid: Grid, window: Window, crs: str | None) -> Bounds:
    """West, south, east and north."""
    x, y = to_crs(grid, *_lattice(window), crs)
    return float(x.min()), float(y.min()), float(x.max()), float(y.max())


def carry(window: Window, source: Grid, target: Grid) -> Window:
    """The pixels of `target` that a window of `source` touches."""
    rows, cols = to_pixels(target, *to_crs(source, *_lattice(window), target.crs), target.crs)
    if not (np.isfinite(rows).all() and np.isfinite(cols).all()):
        return Window(0, 0, 0, 0)
    rows, cols = rows.round(3), cols.round(3)
    edges = np.floor(rows.min()), np.floor(cols.min()), np.ceil(rows.max()), np.ceil(cols.max())
    return Window.between(*map(int, edges))


def overlapping(first: list[Grid], second: list[Grid], margin: int = 0) -> np.ndarray:
    """Which of the `first` grids, grown by `margin`, may touch which of the `second`."""
    one, other = _boxes(first, margin)[:, None], _boxes(second, 0)[None]
    alike = np.equal.outer([not grid.crs for grid in first], [not grid.crs for grid in second])
    return alike & ((one[..., :2] < other[..., 2:]) & (other[..., :2] < one[..., 2:])).all(-1)


def union(grids: list[Grid]) -> Grid:
    """The first grid, grown to hold the others."""
    first = grids[0]
    parts = [carry(grid.whole, grid, first) for grid in dict.fromkeys(grids)]
    top, left = min(part.row for part in parts), min(part.col for part in parts)
    shape = max(part.bottom for part in parts) - top, max(part.right for part in parts) - left
    return Grid(shape=shape, crs=first.crs, transform=(Affine(*first.transform) @ Affine.translation(left, top))[:6])


def pixel_area_m2(grid: Grid, window: Window | None = None) -> float:
    """On the ellipsoid, at the window's centre, so that degrees, feet and Web Mercator all give true metres."""
    row, col, height, width = window or grid.whole
    rows, cols = np.array([0, 0, 1, 1]) + row + height / 2, np.array([0, 1, 1, 0]) + col + width / 2
    return abs(Geod(ellps="WGS84").polygon_area_perimeter(*to_crs(grid, rows, cols, DEGREES))[0])


def pixel_size_m(grid: Grid) -> float:
    # Three figures hide a projection's scale error, so that 10 m in UTM reads as 10.
    return float(f"{pixel_area_m2(grid) ** 0.5:.3g}")


def _boxes(grids: list[Grid], margin: int) -> np.ndarray:
    """In degrees; or, with a world file but no CRS, in its own units. A bare chip lies nowhere."""
    return np.array(
        [
            bounds(grid, grid.whole.grow(margin), grid.crs and DEGREES)
            if grid.crs or any(grid.transform[2::3])
            else (np.nan,) * 4
            for grid in grids
        ]
    )


def _lattice(window: Window) -> tuple[np.ndarray, np.ndarray]:
    rows, cols = np.meshgrid(np.linspace(window.row, window.bottom, 5), np.linspace(window.col, window.right, 5))
    return rows.ravel(), cols.ravel()
