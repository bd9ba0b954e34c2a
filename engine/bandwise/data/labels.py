"""Read label values on an image's grid, and turn them into a legend and class indices."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
from rasterio.enums import MaskFlags
from rasterio.io import DatasetReader

from bandwise.core.assets import Grid
from bandwise.core.dataset import Scene
from bandwise.core.legend import COLOUR, MAX_CLASSES, NO_VALUE, LabelReading, Legend, text_key
from bandwise.core.protocols import UNLABELLED
from bandwise.core.windows import Window
from bandwise.data import geography, vectors
from bandwise.data.rasters import grid_of, has_alpha, named_errors, open_raster, raster_window
from bandwise.errors import InputError

MOST_LABEL_VALUES = 1000


def read_values(path: Path, grid: Grid, window: Window, reading: LabelReading) -> np.ndarray:
    """Read the label value of each pixel of `grid` in the window, or NO_VALUE where there is none.

    Labels on another grid are sampled at the pixels' centres.
    """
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


def read_scene(scene: Scene, window: Window, reading: LabelReading) -> np.ndarray:
    """Read the label value of each pixel of a scene in the window, from all its label files."""
    assert scene.labels
    return read_values(scene.labels.path, scene.grid, window, reading)


def to_classes(values: np.ndarray, legend: Legend) -> np.ndarray:
    """Turn label values into the legend's class indices, and UNLABELLED where they are missing or ignored."""
    classes = np.full(values.shape, 0 if legend.positive else UNLABELLED, np.int8)
    for index, value in enumerate(legend.positive or legend.classes):
        classes[values == value] = 1 if legend.positive else index
    for value in (NO_VALUE, *legend.ignore):
        classes[values == value] = UNLABELLED
    return classes


def with_texts(reading: LabelReading, paths: Sequence[Path]) -> LabelReading:
    """Return `reading` with the names in its text field, numbered alphabetically across all the files."""
    files = [vectors.read_features(path, reading) for path in paths if vectors.is_vector(path)]
    if reading.field and not files:
        raise InputError(f"`label_field` is for vector labels, but {paths[0]} is a raster. Leave it out.")
    spellings = {text_key(text): text for file in reversed(files) for text in reversed(file.texts)}
    if spellings and (numeric := next((file for file in files if not file.texts), None)):
        raise InputError(
            f"The field {reading.field} holds names in some files but not in {numeric.path}. Make them alike."
        )
    return reading.model_copy(update={"texts": tuple(spellings[key] for key in sorted(spellings))})


def footprint(path: Path, reading: LabelReading) -> Grid:
    """Return a label raster's grid, or a grid over the box around a vector file's shapes."""
    if vectors.is_vector(path):
        return vectors.read_features(path, reading).footprint
    with open_raster(path) as raster:
        return grid_of(raster)


def remarks(paths: Sequence[Path], reading: LabelReading) -> list[str]:
    """Return notes for the user on what was repaired, skipped or assumed in the vector files among `paths`."""
    files = [vectors.load(path, reading) for path in paths if vectors.is_vector(path)]
    notes = [note for file in files for note in _file_remarks(file)]
    if not all(file.features.are_points for file in files):
        taken, other = ("unlabelled", "background") if reading.outside_is_unlabelled else ("background", "unlabelled")
        notes.append(f'Land outside the polygons is {taken}. If it is {other}, use `outside="{other}"`.')
    return notes


def census(found: np.ndarray, path: Path) -> dict[int, int]:
    """Count the pixels of each label value, and refuse a file that has too many values to be a map of classes."""
    values, counts = np.unique(found[found != NO_VALUE], return_counts=True)
    if len(values) > MOST_LABEL_VALUES:
        raise InputError(f"{path} holds over {MOST_LABEL_VALUES} different values, so it is not a map of classes.")
    return dict(zip(values.tolist(), counts.tolist(), strict=True))


def legend_for(
    values: Collection[int],
    positive: Sequence[int | str],
    ignore: Sequence[int | str],
    reading: LabelReading,
    path: Path,
) -> Legend:
    """Make the legend for labels that hold `values`, or refuse them. `path` is one of their files, for messages."""
    reading = reading.for_values(values)
    wanted, ignored = reading.values(positive), reading.values(ignore)
    found = tuple(sorted(set(values) - set(ignored)))
    listing = ", ".join(map(reading.name, found[:MAX_CLASSES])) or "none"
    for value in wanted:
        if value in ignored:
            raise InputError(f"{reading.name(value)} is both positive and ignored. Make it one or the other.")
        if value not in found:
            raise InputError(f"The positive value {reading.name(value)} is not in the labels, which hold {listing}.")
    if len(found) < 2 or found == wanted:
        remedy = _single_class_remedy(path, reading)
        raise InputError(f"The labels leave a single class (values: {listing}), so any map would score 100. {remedy}")
    if not wanted and len(found) > MAX_CLASSES:
        raise InputError(
            f"The labels hold {len(found)} values; the limit is {MAX_CLASSES}. Merge some, or use `positive`."
        )
    return Legend(**reading.model_dump(), positive=wanted, classes=() if wanted else found, ignore=ignored)


def _read(raster: DatasetReader, window: Window, reading: LabelReading) -> np.ndarray:
    count = raster.count - 1 if has_alpha(raster) else raster.count
    place = raster_window(window)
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
    """Merge one band of codes, or three of colours, into one value a pixel."""
    if (grey := (bands == bands[0]).all(0)).all():
        return bands[0]
    if bands.min() < 0 or bands.max() > 255:
        raise InputError(f"{path} has three bands that are not 8-bit colours, so it is not a map of classes.")
    return np.where(grey, bands[0], COLOUR | bands[0] << 16 | bands[1] << 8 | bands[2])


def _sample(values: np.ndarray, source: Grid, read: Window, target: Grid, window: Window) -> np.ndarray:
    """Sample `values`, the window `read` of `source`, at the pixel centres of a window of `target`.

    This is exact for every pixel, where GDAL's warper approximates in a way that depends on the window.
    """
    centres = np.mgrid[window.row : window.bottom, window.col : window.right] + 0.5
    x, y = geography.to_crs(target, centres[0], centres[1], source.crs)
    rows, cols = geography.to_pixels(source, x, y, source.crs)
    bordered = np.pad(values, 1, constant_values=NO_VALUE)
    rows = (np.floor(rows.round(6)) - read.row + 1).clip(0, read.height + 1).astype(int)
    cols = (np.floor(cols.round(6)) - read.col + 1).clip(0, read.width + 1).astype(int)
    return bordered[rows, cols]


def _file_remarks(file: vectors.VectorLabels) -> Iterator[str]:
    features, name = file.features, file.features.path.name
    if features.repaired or features.skipped:
        repaired, skipped = features.repaired, features.skipped
        yield f"{name}: {repaired} invalid geometries repaired, {skipped} empty or linear ones skipped."
    if not features.crs:
        yield f"{name} has no CRS, so its coordinates are taken as the image's."
    if overlapping := file.count_overlapping():
        winner = "smaller polygon" if file.smaller_wins else "later polygon in the file"
        yield f"{name}: {overlapping:,} polygons overlap one of another value. There, the {winner} gives the label."


def _single_class_remedy(path: Path, reading: LabelReading) -> str:
    if vectors.is_vector(path):
        return (
            "Check that they lie on the imagery, name the class field with `label_field`, "
            'or use `outside="background"`.'
        )
    with open_raster(path) as raster:
        if raster.nodata is None or reading.nodata_is_class:
            return "Label some background too, or ignore less."
        return f"They tag {raster.nodata:g} as nodata; if that is the background, use `nodata_is_class=True`."
