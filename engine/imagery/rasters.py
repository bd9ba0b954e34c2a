"""Open rasters, and read pixels with their validity."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.windows import Window as RasterWindow

from engine.core.configuration import Bands
from engine.core.dataset import Grid
from engine.core.errors import InputError
from engine.core.protocols import Patch
from engine.core.windows import Window

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)

READ_SIDE = 1024


@contextmanager
def open_raster(path: Path) -> Iterator[DatasetReader]:
    try:
        with rasterio.open(path) as raster:
            yield raster
    except RasterioError as error:
        raise InputError(
            f"{path} cannot be read as a raster ({error.__cause__ or error}). Replace it or leave it out."
        ) from error


def grid_of(raster: DatasetReader) -> Grid:
    crs = raster.crs
    on_earth = crs and (crs.is_geographic or crs.is_projected)
    return Grid(shape=raster.shape, crs=crs.to_string() if on_earth else None, transform=raster.transform[:6])


def raster_window(window: Window) -> RasterWindow:
    return RasterWindow(window.col, window.row, window.width, window.height)


def has_alpha(raster: DatasetReader) -> bool:
    return raster.count > 1 and raster.colorinterp[-1] == ColorInterp.alpha


def read_patch(raster: DatasetReader, bands: Bands, window: Window) -> Patch:
    """`bands` names the file's bands in order. An alpha band left unnamed is a mask; a named one is data."""
    stored = raster.read(window=raster_window(window))
    data = stored[: len(bands)]
    valid = data.any(0) & ~_tagged_nodata(data, raster.nodata)
    if len(stored) > len(bands):
        valid &= stored[-1] > 0
    if raster.mask_flag_enums[0] == [MaskFlags.per_dataset]:
        valid &= raster.read_masks(1, window=raster_window(window)) > 0
    pixels = data.astype(np.float32)
    if not valid.all():
        pixels[:, ~valid] = 0
    return Patch(pixels, valid, bands)


def _tagged_nodata(data: np.ndarray, nodata: float | None) -> np.ndarray:
    missing = ~np.isfinite(data).all(0) if data.dtype.kind == "f" else np.zeros(data.shape[1:], bool)
    if not nodata:
        return missing
    # One band of an 8-bit image can reach the nodata value by saturating; in deeper images it is a gap.
    return missing | ((data == nodata).all(0) if data.dtype == np.uint8 else (data == nodata).any(0))
