"""Rasters that are placed by ground control points or by rational polynomial coefficients (RPCs)."""

from functools import lru_cache
from typing import Any

import numpy as np
from affine import Affine
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.rpc import RPC
from rasterio.transform import RPCTransformer

from bandwise.core.assets import Grid
from bandwise.core.control import Control
from bandwise.core.windows import Shape

# Powers of the column and the row: the first three terms make a plane, the first six a quadratic, and all a cubic.
POWERS = ((0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2), (3, 0), (2, 1), (1, 2), (0, 3))
RPC_LATTICE = 9
# A polynomial soon runs wild outside its scene, so it is followed only this far from the centre, in half sides.
REACH = 1.25
NEGLIGIBLE_PIXELS = 1e-4
INVERSE_STEPS = 12


@lru_cache(maxsize=256)
def fitted_grid(shape: Shape, control: Control) -> Grid:
    """Place a raster by its control points as GDAL does, or else by its RPCs at the scene's mean height.

    With too few points, or points in a line, it has no CRS.
    """
    if control.points and control.crs:
        crs, (rows, cols, x, y, _), orders = control.crs, np.transpose(control.points), (6, 3)
    elif control.rpcs:
        crs, (rows, cols, x, y), orders = "EPSG:4326", _rpc_lattice(shape, control), (10, 3)
    else:
        return Grid(shape=shape, control=control)
    terms = _terms(shape, rows, cols)
    count = next((count for count in orders if np.linalg.matrix_rank(terms[:, :count], 1e-3) == count), 0)
    if not count or not np.isfinite([x, y]).all():
        return Grid(shape=shape, control=control)
    if CRS.from_user_input(crs).is_geographic:
        x = x + 360 * np.round((x[0] - x) / 360)
    plane = np.linalg.lstsq(np.column_stack([cols, rows, np.ones(len(x))]), np.column_stack([x, y]), rcond=None)[0]
    # Rounded, so that a scene has the same grid, and its dataset the same fingerprint, on every machine.
    size = np.abs(plane[:2]).max()
    if not size or (transform := Affine(*plane.T.round(9 - int(np.log10(size))).ravel().tolist())).is_degenerate:
        return Grid(shape=shape, control=control)
    misses = np.column_stack(~transform @ (x, y)) - np.column_stack([cols, rows])
    bend = np.linalg.lstsq(terms[:, :count], misses, rcond=None)[0].round(5) + 0.0
    if np.abs(bend).max() > NEGLIGIBLE_PIXELS:
        control = control.model_copy(update={"bend": tuple(map(tuple, bend.tolist()))})
    return Grid(shape=shape, crs=crs, transform=transform[:6], control=control)


def straightened(grid: Grid, rows: np.ndarray, cols: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns at which the grid's transform gives these pixel positions' true places."""
    if not (grid.control and grid.control.bend):
        return rows, cols
    moves = _terms(grid.shape, rows, cols)[..., : len(grid.control.bend)] @ np.array(grid.control.bend)
    return rows + moves[..., 1], cols + moves[..., 0]


def bent(grid: Grid, rows: np.ndarray, cols: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Undo `straightened`."""
    found_rows, found_cols = rows, cols
    for _ in range(INVERSE_STEPS if grid.control and grid.control.bend else 0):
        down, across = straightened(grid, found_rows, found_cols)
        found_rows, found_cols = found_rows + rows - down, found_cols + cols - across
    return found_rows, found_cols


def georeferencing(grid: Grid) -> dict[str, Any]:
    """Return the keywords of `rasterio.open` that place a new raster as the grid's own file is placed."""
    control, place = grid.control, {"crs": grid.crs, "transform": Affine(*grid.transform)}
    if not control:
        return place
    rpcs = RPC.from_gdal(dict(control.rpcs)) if control.rpcs else None
    if control.has_transform:
        return {**place, "rpcs": rpcs}
    points = [GroundControlPoint(*point, id=str(number)) for number, point in enumerate(control.points, 1)]
    return {"gcps": points, "crs": control.crs or CRS(), "rpcs": rpcs} if points else {"rpcs": rpcs}


def _rpc_lattice(shape: Shape, control: Control) -> np.ndarray:
    rpcs = RPC.from_gdal(dict(control.rpcs))
    rows, cols = (axis.ravel() for axis in np.meshgrid(*(np.linspace(0, side, RPC_LATTICE) for side in shape)))
    # By default GDAL stops a tenth of a pixel short.
    with RPCTransformer(rpcs, RPC_PIXEL_ERROR_THRESHOLD=1e-4) as transformer:
        return np.array([rows, cols, *transformer.xy(rows, cols, np.full(len(rows), rpcs.height_off), offset="ul")])


def _terms(shape: Shape, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    down, across = (np.clip(2 * at / side - 1, -REACH, REACH) for at, side in zip((rows, cols), shape, strict=True))
    return np.stack([across**first * down**second for first, second in POWERS], axis=-1)
