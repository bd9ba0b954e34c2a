"""Write rasters on a scene's grid, a window at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from rasterio.io import DatasetWriter

from engine.core.dataset import Grid, Legend
from engine.core.windows import Window
from engine.imagery.colours import class_colours
from engine.imagery.rasters import raster_window

ClassWriter = Callable[[Window, np.ndarray, np.ndarray], None]
"""Takes a window, its class indices, and which of them to keep."""


def create(path: Path, grid: Grid, count: int, dtype: str, nodata: float | None) -> DatasetWriter:
    return rasterio.open(
        path,
        "w",
        driver="GTiff",
        height=grid.shape[0],
        width=grid.shape[1],
        count=count,
        dtype=dtype,
        nodata=nodata,
        crs=grid.crs,
        transform=Affine(*grid.transform),
        photometric="minisblack",
        tiled=True,
        compress="deflate",
        zlevel=1,
        bigtiff="if_safer",
    )


@contextmanager
def class_raster(path: Path, grid: Grid, legend: Legend) -> Iterator[ClassWriter]:
    """The user's class codes, with a colour table where the type allows one. Unwritten pixels are nodata."""
    dtype, nodata = _code_type(legend.codes)
    codes = np.array(legend.codes, dtype)
    with create(path, grid, 1, dtype, nodata) as raster:
        if dtype != "int32":
            raster.write_colormap(1, dict(zip(legend.codes, class_colours(legend), strict=True)))

        def write(window: Window, classes: np.ndarray, keep: np.ndarray) -> None:
            values = codes[classes]
            values[~keep] = nodata
            raster.write(values, 1, window=raster_window(window))

        yield write


def _code_type(codes: tuple[int, ...]) -> tuple[str, int]:
    for dtype in ("uint8", "uint16"):
        if min(codes) >= 0 and max(codes) < np.iinfo(dtype).max:
            return dtype, np.iinfo(dtype).max
    return "int32", np.iinfo("int32").min
