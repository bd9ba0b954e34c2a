"""Keep polygons in one piece across the antimeridian, and lay them on a grid that control points bend."""

import numpy as np
import shapely
from affine import Affine

from bandwise.core.assets import Grid
from bandwise.core.windows import Window
from bandwise.data import geography

# As shares of a turn of the Earth: how near the antimeridian a ring that jumps it stays, and how wide one area may be.
NEAR_ANTIMERIDIAN, WIDEST_AREA = 0.1, 0.25


def unbroken(geometries: np.ndarray, crs: str | None) -> np.ndarray:
    """Carry rings that jump from 179° to -179° on to 181°. As they are written, they would circle the Earth."""
    if not (turn := geography.turn(crs)):
        return geometries
    geometries = geometries.copy()
    west, _, east, _ = shapely.bounds(geometries).T
    for place in np.flatnonzero(east - west > turn / 2):
        corners = shapely.get_coordinates(geometries[place])
        from_edge = turn / 2 - np.abs(corners[:, 0])
        parts = shapely.bounds(shapely.get_parts(geometries[place]))
        if 0 < from_edge.max() < NEAR_ANTIMERIDIAN * turn and (parts[:, 2] - parts[:, 0] > turn / 2).any():
            corners[:, 0] %= turn
            geometries[place] = shapely.set_coordinates(shapely.force_2d(geometries[place]), corners)
    return geometries


def side_by_side(shapes: np.ndarray, crs: str | None) -> np.ndarray:
    """Bring the shapes of one area that lie on both sides of the antimeridian together, beyond 180°."""
    if not (turn := geography.turn(crs)) or not len(shapes):
        return shapes
    middles = _middles(shapes)
    is_divided = np.ptp(middles) > turn / 2 and np.ptp(middles % turn) < WIDEST_AREA * turn
    return _moved(shapes, middles % turn - middles) if is_divided else shapes


def search_boxes(grid: Grid, window: Window) -> np.ndarray:
    """Return the box around a window in the grid's CRS, and the same a turn of the Earth to either side."""
    west, south, east, north = geography.bounds(grid, window, grid.crs)
    shifts = np.unique(geography.turn(grid.crs) * np.array([-1, 0, 1]))
    return np.asarray(shapely.box(west + shifts, south, east + shifts, north))


def on_transform(shapes: np.ndarray, grid: Grid) -> np.ndarray:
    """Move shapes in the grid's CRS to where its transform alone puts them on the right pixels."""

    def straight(corners: np.ndarray) -> np.ndarray:
        rows, cols = geography.to_pixels(grid, corners[:, 0], corners[:, 1], grid.crs)
        return np.column_stack([cols, rows, np.ones(len(rows))]) @ np.reshape(grid.transform, (2, 3)).T

    if grid.control and grid.control.bend:
        return np.asarray(shapely.transform(shapes, straight))
    if not geography.turn(grid.crs) or not len(shapes):
        return shapes
    middles, (centre, _) = _middles(shapes), Affine(*grid.transform) @ grid.whole.centre[::-1]
    return _moved(shapes, geography.nearest_turn(middles, centre, grid.crs) - middles)


def _middles(shapes: np.ndarray) -> np.ndarray:
    return np.asarray(shapely.bounds(shapes)[:, ::2].mean(axis=1))


def _moved(shapes: np.ndarray, eastwards: np.ndarray) -> np.ndarray:
    if not eastwards.any():
        return shapes
    shifts = np.repeat(eastwards, shapely.get_num_coordinates(shapes))
    return np.asarray(shapely.transform(shapes, lambda corners: corners + np.outer(shifts, [1, 0])))
