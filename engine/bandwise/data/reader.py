"""The one reader of imagery: it takes assets and a window, and returns physical values with their mask."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from affine import Affine
from rasterio.enums import MaskFlags
from rasterio.io import DatasetReader

from bandwise.core.assets import Asset, Grid, bands_of, dates_of
from bandwise.core.configuration import in_spectral_order
from bandwise.core.parallel import on_all_cores
from bandwise.core.protocols import Patch
from bandwise.core.windows import Shape, Window
from bandwise.data import geography, sentinel2
from bandwise.data.rasters import grid_of, has_alpha, named_errors, open_raster, raster_window, streaming_cache, warped

USUAL_SIDE, LARGEST_SIDE = 512, 1024
WINDOW_BYTES = 1 << 30


class Reader:
    """Reads assets on one grid. Bands on other grids are brought to it bilinearly, and masks by nearest neighbour.

    Inside a `with` block, the files of a single image stay open, so that GDAL need not decode a block twice.
    """

    def __init__(self, assets: Sequence[Asset], grid: Grid) -> None:
        self.assets, self.grid, self.dates = assets, grid, dates_of(assets)
        self.bands = in_spectral_order(sorted(bands_of(assets))) if self.dates else bands_of(assets)
        images: dict[int, dict[Path, list[Asset]]] = defaultdict(lambda: defaultdict(list))
        for asset in assets:
            images[asset.image][asset.path].append(asset)
        self._images = [images[number] for number in sorted(images)]
        self._named = {(asset.path, asset.index) for asset in assets}
        self._open: dict[Path, DatasetReader] = {}
        self._closing, self._lock = ExitStack(), threading.Lock()

    def __enter__(self) -> Self:
        if len(self._images) == 1:
            with ExitStack() as files:
                self._open = {path: files.enter_context(open_raster(path)) for path in self._images[0]}
                self._closing = files.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._open = {}
        self._closing.close()

    @property
    def shape(self) -> Shape:
        """The grid's height and width."""
        return self.grid.shape

    def read(self, window: Window) -> Patch:
        """Read a window of every band, and of every date if there are dates."""
        pixels = np.empty((len(self._images), len(self.bands), *window.shape), np.float32)
        if self.dates:
            on_all_cores(lambda number: self._fill(pixels[number], number, window), range(len(pixels)))
            return Patch.dated(pixels, self.bands, self.dates)
        is_black = self._fill(image := pixels[0], 0, window)
        valid = ~(is_black | np.isnan(image).any(0))
        if not valid.all():
            image[:, ~valid] = 0
        return Patch(image, valid, self.bands)

    def holding(self, window: Window) -> "HeldWindow":
        """Read a window once, for work that makes several reads inside it."""
        return HeldWindow(self.shape, window, self.read(window))

    def caching(self, rows: int) -> AbstractContextManager:
        """Size GDAL's cache for one pass in windows of this height."""
        return streaming_cache(list(self._open.values()), rows)

    def stored_windows(self) -> list[Window]:
        """Cover the grid with windows shaped like the files' blocks, so that none is decoded twice, memory allowing."""
        first = next(asset for asset in self.assets if not asset.is_mask)
        with self._opened(first.path) as raster:
            block, is_striped = max(raster.block_shapes[0]), raster.block_shapes[0][1] == raster.width
        height, width = self.shape
        pixels = WINDOW_BYTES // (4 * len(self._images) * len(self.bands))
        if is_striped:
            rows = max(min(pixels, USUAL_SIDE**2) // width, 1)
            return [Window(row, 0, rows, width).intersect(self.grid.whole) for row in range(0, height, rows)]
        side = LARGEST_SIDE if block > USUAL_SIDE else USUAL_SIDE
        while side**2 > pixels:
            side //= 2
        return self.grid.whole.tiles(side)

    def _fill(self, pixels: np.ndarray, image: int, window: Window) -> np.ndarray:
        """Fill (bands, H, W) with one image's values or NaN. Returns where it stores 0 in every band."""
        hidden, is_black, absent = np.zeros(window.shape, bool), np.ones(window.shape, bool), set(self.bands)
        for path, assets in self._images[image].items():
            bands, masks = [each for each in assets if not each.is_mask], [each for each in assets if each.is_mask]
            with self._opened(path) as raster, named_errors(path):
                own = grid_of(raster)
                if own != self.grid and not geography.carry(window, self.grid, own).intersect(own.whole).area:
                    continue
                if masks:
                    with self._on_grid(raster, own, window, smooth=False) as source:
                        for mask, values in zip(masks, _stored(source, masks, window), strict=True):
                            hidden |= sentinel2.unusable(mask.band, values)
                if not bands:
                    continue
                with self._on_grid(raster, own, window, smooth=True) as source:
                    stored, nodata = _stored(source, bands, window), source.nodata
                    empty = _declared_empty(source, stored, window, (path, raster.count) not in self._named)
            is_black &= ~stored.any(0)
            # One band of an 8-bit image can reach the nodata value by saturating, and one of any image can be 0.
            gaps = (nodata,) if nodata and stored.dtype != np.uint8 else ()
            for asset, values in zip(bands, stored, strict=True):
                plane = pixels[self.bands.index(asset.band)]
                to_physical(values, asset.scale, asset.offset, (*asset.fill, *gaps), plane)
                if empty.any():
                    np.copyto(plane, np.nan, where=empty)
                absent.discard(asset.band)
        pixels[[self.bands.index(band) for band in absent]] = np.nan
        if hidden.any():
            np.copyto(pixels, np.nan, where=hidden)
        return is_black

    @contextmanager
    def _opened(self, path: Path) -> Iterator[DatasetReader]:
        if self._open:
            with self._lock:
                yield self._open[path]
        else:
            with open_raster(path) as raster:
                yield raster

    def _on_grid(self, raster: DatasetReader, own: Grid, window: Window, smooth: bool) -> AbstractContextManager:
        aligned = own.crs == self.grid.crs and Affine(*own.transform).almost_equals(Affine(*self.grid.transform), 1e-12)
        if aligned and window.intersect(own.whole) == window:
            return nullcontext(raster)
        return warped(raster, self.grid, smooth)


@dataclass(frozen=True)
class HeldWindow:
    """Imagery of which one window is in memory."""

    shape: Shape
    window: Window
    patch: Patch

    def read(self, window: Window) -> Patch:
        """Return a part of the window that is held."""
        return self.patch.crop(*window.within(self.window))


def to_physical(stored: np.ndarray, scale: float, offset: float, fill: Sequence[float], out: np.ndarray) -> None:
    """Write stored numbers into `out` as physical values, with NaN for those that are missing."""
    out[...] = stored
    # In this order the same reflectance gives the very same floats, whatever offset it was stored with.
    if offset:
        out += offset / scale
    if scale != 1:
        out /= 1 / scale
    if fill or stored.dtype.kind == "f":
        np.copyto(out, np.nan, where=is_missing(stored, fill))


def is_missing(stored: np.ndarray, fill: Sequence[float]) -> np.ndarray:
    """Tell which stored numbers are not finite, or are among the `fill` values."""
    missing = ~np.isfinite(stored) if stored.dtype.kind == "f" else np.zeros(stored.shape, bool)
    for value in fill:
        if value >= 0 or stored.dtype.kind != "u":
            missing |= stored == value
    return missing


def _stored(raster: DatasetReader, assets: Sequence[Asset], window: Window) -> np.ndarray:
    return raster.read([asset.index for asset in assets], window=raster_window(window))


def _declared_empty(raster: DatasetReader, stored: np.ndarray, window: Window, last_is_unnamed: bool) -> np.ndarray:
    """Tell where a file says that it has no data. A band that is tagged alpha is a mask unless it has been named."""
    empty = np.zeros(window.shape, bool) if raster.nodata is None else (stored == raster.nodata).all(0)
    if last_is_unnamed and has_alpha(raster):
        empty |= raster.read(raster.count, window=raster_window(window)) <= 0
    if raster.mask_flag_enums[0] == [MaskFlags.per_dataset]:
        empty |= raster.read_masks(1, window=raster_window(window)) == 0
    return empty
