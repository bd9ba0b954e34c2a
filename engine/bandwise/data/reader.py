"""An image as one stack of bands on one grid, whether it is one file or a file for each band."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from rasterio.enums import MaskFlags
from rasterio.io import DatasetReader

from bandwise.core.configuration import Bands
from bandwise.core.protocols import Patch
from bandwise.core.windows import Shape, Window
from bandwise.data.rasters import grid_of, named_errors, open_raster, raster_window, warped
from bandwise.data.sentinel2 import added_offset, product_of


@dataclass(frozen=True)
class OpenImage:
    """`bands` names the bands in order. An alpha band left unnamed is a mask; a named one is data."""

    rasters: Sequence[DatasetReader]
    bands: Bands
    offset: float
    lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def shape(self) -> Shape:
        return self.rasters[0].shape

    def read(self, window: Window) -> Patch:
        with self.lock:
            parts = [_read(raster, window, len(self.bands) // len(self.rasters)) for raster in self.rasters]
        pixels = np.concatenate([data for data, _ in parts], dtype=np.float32)
        valid = np.logical_and.reduce([pixels.any(0), *(valid for _, valid in parts)])
        if self.offset:
            pixels += self.offset
        if not valid.all():
            pixels[:, ~valid] = 0
        return Patch(pixels, valid, self.bands)

    def holding(self, window: Window) -> "HeldImage":
        return HeldImage(self.shape, window, self.read(window))


@dataclass(frozen=True)
class HeldImage:
    """An image of which one window is in memory, for work that stays inside that window."""

    shape: Shape
    window: Window
    patch: Patch

    def read(self, window: Window) -> Patch:
        return self.patch.crop(*window.within(self.window))


@contextmanager
def open_image(paths: Sequence[Path], bands: Bands) -> Iterator[OpenImage]:
    """Later files are brought bilinearly to the grid of the first."""
    with ExitStack() as stack:
        first, *others = (stack.enter_context(open_raster(path)) for path in paths)
        rasters = [first]
        for other in others:
            if (other.shape, other.transform, other.crs) != (first.shape, first.transform, first.crs):
                other = stack.enter_context(warped(other, grid_of(first), smooth=True))
            rasters.append(other)
        yield OpenImage(rasters, bands, added_offset(paths[0]))


def _read(raster: DatasetReader, window: Window, count: int) -> tuple[np.ndarray, np.ndarray]:
    with named_errors(raster.name):
        stored = raster.read(window=raster_window(window))
    data = stored[:count]
    valid = data.any(0) if raster.nodata == 0 or product_of(Path(raster.name)) else np.ones(window.shape, bool)
    if data.dtype.kind == "f":
        valid &= np.isfinite(data).all(0)
    if raster.nodata:
        # One band of an 8-bit image can reach the nodata value by saturating; in deeper images it is a gap.
        valid &= (data != raster.nodata).any(0) if data.dtype == np.uint8 else (data != raster.nodata).all(0)
    if len(stored) > count:
        valid &= stored[-1] > 0
    if raster.mask_flag_enums[0] == [MaskFlags.per_dataset]:
        valid &= raster.read_masks(1, window=raster_window(window)) > 0
    return data, valid
