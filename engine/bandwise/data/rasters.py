"""Open rasters, and say where they lie."""

import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from affine import Affine
from rasterio.crs import CRS
from rasterio.enums import ColorInterp, Resampling
from rasterio.env import get_gdal_config, set_gdal_config
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window as RasterWindow

from bandwise.core.assets import Grid
from bandwise.core.windows import Window
from bandwise.errors import InputError

READ_SIDE = 1024
SMALLEST_CACHE, LARGEST_CACHE = 128 << 20, 640 << 20


# The warning filters belong to the whole process, so only one thread may swap them at a time.
_opening = threading.Lock()


def open_dataset(path: Path, mode: str = "r", **profile: Any) -> Any:
    """Call `rasterio.open` without its warning about missing georeferencing, which Bandwise does not need."""
    with _opening, warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        return rasterio.open(path, mode, **profile)


@contextmanager
def open_raster(path: Path, overviews: bool = True) -> Iterator[DatasetReader]:
    """Open a raster to read."""
    with named_errors(path):
        raster = open_dataset(path) if overviews else open_dataset(path, OVERVIEW_LEVEL="NONE")
    with raster:
        yield raster


@contextmanager
def named_errors(path: Path | str) -> Iterator[None]:
    """Turn GDAL's failure to read a file into an InputError that names it."""
    try:
        yield
    except RasterioError as error:
        raise InputError(
            f"{path} cannot be read as a raster ({error.__cause__ or error}). Replace it or leave it out."
        ) from error


def warped(raster: DatasetReader, grid: Grid, smooth: bool) -> WarpedVRT:
    """View a raster on another grid, bilinearly or by nearest neighbour. Without a nodata tag, 0 is nodata."""
    place = {"crs": grid.crs, "transform": Affine(*grid.transform), "height": grid.shape[0], "width": grid.shape[1]}
    nodata, resampling = raster.nodata or 0, Resampling.bilinear if smooth else Resampling.nearest
    return WarpedVRT(raster, src_nodata=nodata, nodata=nodata, resampling=resampling, **place)


@contextmanager
def streaming_cache(rasters: Sequence[DatasetReader], rows: int) -> Iterator[None]:
    """Limit GDAL's cache to what one pass over these rasters needs.

    It would take 5 % of all memory. A striped file needs one row of windows in it, or is decoded over and over.
    """
    striped = [raster for raster in rasters if raster.block_shapes[0][1] == raster.width]
    row_bytes = sum(raster.width * raster.count * np.dtype(raster.dtypes[0]).itemsize for raster in striped)
    # Not through rasterio.Env, which does not put the limit back when it is nested in another.
    usual = get_gdal_config("GDAL_CACHEMAX")
    set_gdal_config("GDAL_CACHEMAX", min(SMALLEST_CACHE + int(1.3 * rows * row_bytes), LARGEST_CACHE))
    try:
        yield
    finally:
        set_gdal_config("GDAL_CACHEMAX", usual)


def grid_of(raster: DatasetReader) -> Grid:
    """Return a raster's grid."""
    return Grid(shape=raster.shape, crs=crs_text(raster.crs), transform=raster.transform[:6])


def crs_text(crs: CRS | None) -> str | None:
    """Write a CRS as text, or return None for a local grid.

    A code is given only for an exact match, since a look-alike's datum can lie 100 m off.
    """
    return _crs_text(crs.to_wkt(version="WKT2_2019")) if crs else None


@lru_cache(maxsize=64)
def _crs_text(wkt: str) -> str | None:
    crs = CRS.from_wkt(wkt)
    if not (crs.is_geographic or crs.is_projected):
        return None
    code = crs.to_authority(confidence_threshold=100)
    return ":".join(code) if code else wkt


def raster_window(window: Window) -> RasterWindow:
    """Convert a window into rasterio's."""
    return RasterWindow(window.col, window.row, window.width, window.height)


def has_alpha(raster: DatasetReader) -> bool:
    """Tell whether the last of several bands is tagged alpha."""
    return raster.count > 1 and raster.colorinterp[-1] == ColorInterp.alpha
