"""Read label values on an image's grid, and turn them into class indices."""

from pathlib import Path

import numpy as np
from rasterio.enums import MaskFlags
from rasterio.io import DatasetReader

from engine.core.dataset import Grid
from engine.core.errors import InputError
from engine.core.legend import COLOUR, NO_VALUE, LabelReading, Legend
from engine.core.protocols import UNLABELLED
from engine.core.windows import Window
from engine.imagery import geography, vectors
from engine.imagery.rasters import grid_of, has_alpha, named_errors, open_raster, raster_window


def read_values(path: Path, grid: Grid, window: Window, reading: LabelReading) -> np.ndarray:
    """The label value of each pixel of `grid` in the window, or NO_VALUE. Another grid is sampled at the centres."""
    if vectors.is_vector(path):
        return vectors.load(path, reading).rasterise(grid, window)
    with open_raster(path) as raster:
        own = grid_of(raster)
        if not (own.crs and grid.crs) or (own.crs, own.transform) == (grid.crs, grid.transform):
            inside = window.intersect(own.whole)
            values = np.full(window.shape, NO_VALUE, np.int32)
            if inside.area:
                values[inside.within(window)] = _read(raster, inside, reading)
            return values
        needed = geography.carry(window, grid, own).grow(1).intersect(own.whole)
        if not needed.area:
            return np.full(window.shape, NO_VALUE, np.int32)
        return _sample(_read(raster, needed, reading), own, needed, grid, window)


def to_classes(values: np.ndarray, legend: Legend) -> np.ndarray:
    classes = np.full(values.shape, 0 if legend.positive else UNLABELLED, np.int8)
    for index, value in enumerate(legend.positive or legend.classes):
        classes[values == value] = 1 if legend.positive else index
    for value in (NO_VALUE, *legend.ignore):
        classes[values == value] = UNLABELLED
    return classes


def _read(raster: DatasetReader, window: Window, reading: LabelReading) -> np.ndarray:
    count, place = raster.count - has_alpha(raster), raster_window(window)
    if count not in (1, 3):
        raise InputError(
            f"{raster.name} has {raster.count} bands, but labels are one band of codes or three of colours."
        )
    with named_errors(raster.name):
        stored = raster.read(list(range(1, count + 1)), window=place)
    missing = np.isnan(stored[0])
    if not reading.nodata_is_class and raster.mask_flag_enums[0] != [MaskFlags.all_valid]:
        missing |= raster.dataset_mask(window=place) == 0
    if stored.dtype.kind == "f":
        stored = np.where(missing, 0, stored)
        if (fractional := stored[stored != stored.round()]).size:
            raise InputError(
                f"{raster.name} holds {fractional[0]:g}, but class codes are whole numbers. "
                "Threshold probabilities first, and resample classes by nearest neighbour."
            )
    return np.where(missing, NO_VALUE, _one_value(stored.astype(np.int32), raster.name))


def _one_value(bands: np.ndarray, path: str) -> np.ndarray:
    if (grey := (bands == bands[0]).all(0)).all():
        return bands[0]
    if bands.min() < 0 or bands.max() > 255:
        raise InputError(f"{path} has three bands that are not 8-bit colours, so it is not a map of classes.")
    return np.where(grey, bands[0], COLOUR | bands[0] << 16 | bands[1] << 8 | bands[2])


def _sample(values: np.ndarray, source: Grid, held: Window, target: Grid, window: Window) -> np.ndarray:
    """Exact for every pixel, where GDAL's warper approximates in a way that depends on the window."""
    centres = np.mgrid[window.row : window.bottom, window.col : window.right] + 0.5
    rows, cols = geography.to_pixels(source, *geography.to_crs(target, centres[0], centres[1], source.crs), source.crs)
    bordered = np.pad(values, 1, constant_values=NO_VALUE)
    rows = (np.floor(rows.round(6)) - held.row + 1).clip(0, held.height + 1).astype(int)
    cols = (np.floor(cols.round(6)) - held.col + 1).clip(0, held.width + 1).astype(int)
    return bordered[rows, cols]
