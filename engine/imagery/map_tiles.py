"""XYZ tiles of a raster of any size, read from its overviews."""

import math
from functools import lru_cache
from pathlib import Path

import numpy as np
from rasterio.enums import Resampling

from engine.core.windows import Window
from engine.imagery import geography
from engine.imagery.map_frame import MERCATOR, MapFrame
from engine.imagery.rasters import open_raster, raster_window

SIDE = 256
HALF_WORLD_M = math.pi * 6378137
LATTICE = 17


def read_tile(path: Path, frame: MapFrame, zoom: int, x: int, y: int, fill: int) -> np.ndarray:
    """(bands, SIDE, SIDE) by nearest neighbour, with `fill` beyond the raster."""
    rows, cols = _positions(frame, zoom, x, y)
    inside = frame.window.holds(rows, cols)
    with open_raster(path) as raster:
        tile = np.full((raster.count, SIDE, SIDE), fill, raster.dtypes[0])
        if not inside.any():
            return tile
        step = max(math.hypot(rows[0, 1] - rows[0, 0], cols[0, 1] - cols[0, 0]), 1)
        rows, cols = rows[inside].astype(int), cols[inside].astype(int)
        window = Window.between(rows.min(), cols.min(), rows.max() + 1, cols.max() + 1)
        shape = math.ceil(window.height / step), math.ceil(window.width / step)
        values = raster.read(window=raster_window(window), out_shape=shape, resampling=Resampling.nearest)
    tile[:, inside] = values[
        :, (rows - window.row) * shape[0] // window.height, (cols - window.col) * shape[1] // window.width
    ]
    return tile


@lru_cache(maxsize=64)
def _positions(frame: MapFrame, zoom: int, x: int, y: int) -> tuple[np.ndarray, np.ndarray]:
    """The scene's row and column under each of the tile's pixels, transformed on a lattice and interpolated."""
    knots = np.linspace(0, 1, LATTICE)
    across, down = np.meshgrid((x + knots) / 2**zoom, (y + knots) / 2**zoom)
    rows, cols = down * SIDE, across * SIDE
    if frame.on_earth:
        # The far side of the Earth has no place in the scene's projection.
        with np.errstate(invalid="ignore"):
            rows, cols = geography.to_pixels(
                frame.grid, (2 * across - 1) * HALF_WORLD_M, (1 - 2 * down) * HALF_WORLD_M, MERCATOR
            )
    steps = (np.arange(SIDE) + 0.5) / SIDE * (LATTICE - 1)
    before, share = steps.astype(int), steps % 1

    def spread(lattice: np.ndarray) -> np.ndarray:
        lattice = np.where(np.isfinite(lattice), lattice, -1e9)
        lines = lattice[:, before] + np.diff(lattice)[:, before] * share
        return lines[before] + np.diff(lines, axis=0)[before] * share[:, None]

    return spread(rows), spread(cols)
