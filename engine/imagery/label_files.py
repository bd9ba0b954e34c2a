"""A set of label files: where they lie, how they are read, and what classes they make."""

from collections.abc import Collection, Sequence
from pathlib import Path

from engine.core.dataset import Grid
from engine.core.errors import InputError
from engine.core.legend import MAX_CLASSES, LabelReading, Legend, text_key
from engine.imagery import vectors
from engine.imagery.rasters import grid_of, open_raster


def with_texts(reading: LabelReading, paths: Sequence[Path]) -> LabelReading:
    """Numbers the names in a text field alphabetically, across all the files."""
    files = [vectors.read_features(path, reading) for path in paths if vectors.is_vector(path)]
    if reading.field and not files:
        raise InputError(
            f"--label-field {reading.field} is for vector labels, but {paths[0]} is a raster. Leave it out."
        )
    spellings = {text_key(text): text for file in reversed(files) for text in reversed(file.texts)}
    if spellings and (numeric := next((file for file in files if not file.texts), None)):
        raise InputError(
            f"The field {reading.field} holds names in some files but not in {numeric.path}. Make them alike."
        )
    return reading.model_copy(update={"texts": tuple(spellings[key] for key in sorted(spellings))})


def footprint(path: Path, reading: LabelReading) -> Grid:
    if vectors.is_vector(path):
        return vectors.read_features(path, reading).footprint
    with open_raster(path) as raster:
        return grid_of(raster)


def remarks(paths: Sequence[Path], reading: LabelReading) -> list[str]:
    files = [vectors.read_features(path, reading) for path in paths if vectors.is_vector(path)]
    notes = [
        f"{file.path.name}: {file.repaired} invalid geometries repaired, {file.skipped} empty or linear ones skipped."
        for file in files
        if file.repaired or file.skipped
    ]
    notes += [
        f"{file.path.name} has no CRS, so its coordinates are taken as the image's." for file in files if not file.crs
    ]
    if not all(file.are_points for file in files):
        taken, other = ("unlabelled", "background") if reading.outside_is_unlabelled else ("background", "unlabelled")
        notes.append(f"Ground outside the polygons is {taken}. If it is {other}, pass --outside {other}.")
    return notes


def legend_for(
    values: Collection[int],
    positive: Sequence[int | str],
    ignore: Sequence[int | str],
    reading: LabelReading,
    path: Path,
) -> Legend:
    """For labels that hold `values`; `path` is one of their files."""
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
            f"The labels hold {len(found)} values; the limit is {MAX_CLASSES}. Merge some, or use --positive."
        )
    return Legend(**reading.model_dump(), positive=wanted, classes=() if wanted else found, ignore=ignored)


def _single_class_remedy(path: Path, reading: LabelReading) -> str:
    if vectors.is_vector(path):
        return (
            "Check that they lie on the imagery, name the class field with --label-field, or use --outside background."
        )
    with open_raster(path) as raster:
        if raster.nodata is None or reading.nodata_is_class:
            return "Label some background too, or ignore less."
        return f"They tag {raster.nodata:g} as nodata; if that is the background, pass --nodata-is-class."
