"""Read label values on an image's grid, and turn them into class indices."""

from pathlib import Path

import numpy as np
from rasterio.io import DatasetReader

from engine.core.dataset import Grid, Legend
from engine.core.errors import InputError
from engine.core.protocols import UNLABELLED
from engine.core.windows import Window
from engine.imagery import geography
from engine.imagery.rasters import grid_of, open_raster, raster_window

NO_VALUE = np.iinfo(np.int32).min


def read_values(path: Path, grid: Grid, window: Window, nodata_is_class: bool) -> np.ndarray:
    """The label value of each pixel of `grid` in the window, or NO_VALUE. Another grid is sampled at the centres."""
    with open_raster(path) as raster:
        own = grid_of(raster)
        if not (own.crs and grid.crs) or (own.crs, own.transform) == (grid.crs, grid.transform):
            inside = window.intersect(own.whole)
            values = np.full(window.shape, NO_VALUE, np.int32)
            if inside.area:
                values[inside.within(window)] = _read(raster, inside, nodata_is_class)
            return values
        needed = geography.carry(window, grid, own).grow(1).intersect(own.whole)
        if not needed.area:
            return np.full(window.shape, NO_VALUE, np.int32)
        return _sample(_read(raster, needed, nodata_is_class), own, needed, grid, window)


def to_classes(values: np.ndarray, legend: Legend) -> np.ndarray:
    classes = np.full(values.shape, 0 if legend.positive else UNLABELLED, np.int8)
    for index, value in enumerate(legend.positive or legend.classes):
        classes[values == value] = 1 if legend.positive else index
    for value in (NO_VALUE, *legend.ignore):
        classes[values == value] = UNLABELLED
    return classes


def _read(raster: DatasetReader, window: Window, nodata_is_class: bool) -> np.ndarray:
    if raster.count != 1:
        raise InputError(f"{raster.name} has {raster.count} bands, but labels need one band of class codes.")
    stored = raster.read(1, window=raster_window(window))
    missing = (
        np.isnan(stored)
        if nodata_is_class
        else np.isnan(stored) | (raster.read_masks(1, window=raster_window(window)) == 0)
    )
    if stored.dtype.kind == "f":
        stored = np.where(missing, 0, stored)
        if (fractional := stored[stored != stored.round()]).size:
            raise InputError(
                f"{raster.name} holds {fractional[0]:g}, but class codes are whole numbers. "
                "If it was resampled, resample it again by nearest neighbour."
            )
    return np.where(missing, NO_VALUE, stored.astype(np.int32))


def _sample(values: np.ndarray, source: Grid, held: Window, target: Grid, window: Window) -> np.ndarray:
    """Exact for every pixel, where GDAL's warper approximates in a way that depends on the window."""
    centres = np.mgrid[window.row : window.bottom, window.col : window.right] + 0.5
    rows, cols = geography.to_pixels(source, *geography.to_crs(target, centres[0], centres[1], source.crs), source.crs)
    bordered = np.pad(values, 1, constant_values=NO_VALUE)
    rows = (np.floor(rows.round(6)) - held.row + 1).clip(0, held.height + 1).astype(int)
    cols = (np.floor(cols.round(6)) - held.col + 1).clip(0, held.width + 1).astype(int)
    return bordered[rows, cols]
