"""Dated images as one masked stack on one grid, read a window at a time."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np
from affine import Affine
from rasterio.io import DatasetReader

from bandwise.core.dataset import Grid
from bandwise.core.observations import MISSING, NO_VALUES, Observations, pack
from bandwise.core.parallel import on_all_cores
from bandwise.core.windows import Shape, Window
from bandwise.data import clouds, geography
from bandwise.data.layer_names import INDEX_NAMES
from bandwise.data.rasters import named_errors, open_raster, raster_window, warped

USUAL_SIDE, LARGEST_SIDE = 512, 1024
WINDOW_BYTES = 512 << 20


class Plane(NamedTuple):
    """One band of one file, whose values × `scale` + `offset` are reflectance."""

    path: Path
    grid: Grid
    index: int  # type: ignore[assignment]
    scale: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class Acquisition:
    """`planes` holds its bands and its masks, by name."""

    name: str
    day: date
    planes: dict[str, Plane]

    def read(self, grid: Grid, window: Window) -> Iterator[tuple[str, np.ndarray, float | None]]:
        """Each plane's stored values, and their nodata value. Masks are never interpolated."""
        files = defaultdict(list)
        for name, plane in self.planes.items():
            files[plane.path, plane.grid].append(name)
        for (path, own), names in files.items():
            if not geography.carry(window, grid, own).intersect(own.whole).area:
                continue
            with open_raster(path) as raster, named_errors(path):
                for smooth in (True, False):
                    if part := [name for name in names if (name not in clouds.MASKS) == smooth]:
                        values = _read(raster, own, [self.planes[name].index for name in part], grid, window, smooth)
                        yield from zip(part, values, [raster.nodata] * len(part), strict=True)


@dataclass(frozen=True)
class Series:
    """`block` is the shape in which its files are stored."""

    acquisitions: list[Acquisition]
    layers: tuple[str, ...]
    grid: Grid
    block: Shape
    notes: list[str]

    @property
    def dates(self) -> tuple[date, ...]:
        return tuple(each.day for each in self.acquisitions)

    def windows(self) -> list[Window]:
        """Shaped like the files' blocks, so that none is decoded twice, as far as memory allows."""
        (height, width), whole = self.grid.shape, self.grid.whole
        pixels = WINDOW_BYTES // (2 * len(self.acquisitions) * len(self.layers))
        if self.block[1] >= width > self.block[0]:
            rows = max(min(pixels, USUAL_SIDE**2) // width, 1)
            return [Window(row, 0, rows, width).intersect(whole) for row in range(0, height, rows)]
        side = LARGEST_SIDE if max(self.block) > USUAL_SIDE else USUAL_SIDE
        while side**2 > pixels:
            side //= 2
        return whole.tiles(side)

    def read(self, window: Window) -> Observations:
        values = np.full((len(self.acquisitions), len(self.layers), *window.shape), MISSING, np.int16)

        def fill(number: int) -> None:
            acquisition, hidden = self.acquisitions[number], np.zeros(window.shape, bool)
            for name, stored, nodata in acquisition.read(self.grid, window):
                if name in clouds.MASKS:
                    hidden |= clouds.unusable(name, stored)
                else:
                    plane, missing = acquisition.planes[name], is_missing(name, stored, nodata)
                    values[number, self.layers.index(name)] = pack(stored, missing, plane.scale, plane.offset)
            np.copyto(values[number], MISSING, where=hidden)

        on_all_cores(fill, range(len(self.acquisitions)))
        return Observations(self.dates, self.layers, values.reshape(*values.shape[:2], -1))


def is_missing(layer: str, values: np.ndarray, nodata: float | None = None) -> np.ndarray:
    """An index can truly be 0. A band cannot."""
    marks = {*NO_VALUES, *([] if layer in INDEX_NAMES else [0]), *([] if nodata is None else [nodata])}
    missing = ~np.isfinite(values) if values.dtype.kind == "f" else np.zeros(values.shape, bool)
    for mark in marks:
        if mark >= 0 or values.dtype.kind != "u":
            missing |= values == mark
    return missing


def _read(raster: DatasetReader, own: Grid, bands: list[int], grid: Grid, window: Window, smooth: bool) -> np.ndarray:
    on_grid = own.crs == grid.crs and Affine(*own.transform).almost_equals(Affine(*grid.transform), 1e-12)
    on_grid = on_grid and window.intersect(own.whole) == window
    with nullcontext(raster) if on_grid else warped(raster, grid, smooth) as source:
        return source.read(bands, window=raster_window(window))
