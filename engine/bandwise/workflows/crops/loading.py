"""From a study's files to its samples and folds."""

from collections import Counter
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from bandwise.core.dataset import Grid
from bandwise.core.files import file_stamp
from bandwise.core.observations import Observations
from bandwise.core.protocols import Progress
from bandwise.core.readings import SampleReading, SeriesReading
from bandwise.crops import indices
from bandwise.crops.folds import Folds
from bandwise.crops.samples import Samples
from bandwise.crops.settings import CropSettings
from bandwise.data import sampling, vectors
from bandwise.data.csv_files import is_table
from bandwise.data.places import Places, cleaned
from bandwise.data.rasters import streaming_cache
from bandwise.data.series import Series
from bandwise.data.series_finding import find_series
from bandwise.data.tables import SampleTable, label_columns
from bandwise.errors import InputError
from bandwise.store import crop_files
from bandwise.store.workspace import Workspace
from bandwise.workflows.crops import kept
from bandwise.workflows.crops.request import Inputs, Study


def load(workspace: Workspace, study: Study, progress: Progress = lambda share: None) -> tuple[Samples, Folds]:
    if not (path := kept.samples_path(workspace, study.inputs)).exists():
        with streaming_cache([], 0):
            crop_files.write_samples(path, *_sample(study.inputs, progress))
    return _load(path, study.settings)


def series_of(inputs: Inputs) -> Series:
    files = kept.imagery_files(inputs)
    return _series(tuple(files), inputs.series_reading, tuple(map(file_stamp, files)))


def places_on(grid: Grid, path: Path, reading: SampleReading) -> Places:
    """A table's own observations are not used, so that samples and maps are made alike."""
    return cleaned(
        SampleTable.read(path, reading).places() if is_table(path) else sampling.label_places(path, reading, grid), grid
    )


def label_fields(path: Path, encoding: str | None) -> list[str]:
    """Empty for a raster."""
    if is_table(path):
        return label_columns(path, encoding)
    return vectors.fields(path, encoding) if vectors.is_vector(path) else []


def labels_in(path: Path, reading: SampleReading) -> list[str]:
    """The commonest first."""
    return _labels(path, reading, file_stamp(path))


@lru_cache(maxsize=8)
def _labels(path: Path, reading: SampleReading, stamp: object) -> list[str]:
    found = (
        SampleTable.read(path, reading).places().labels.tolist()
        if is_table(path)
        else sampling.labels_of(path, reading)
    )
    return [label for label, _ in Counter(found).most_common() if label]


def _sample(inputs: Inputs, progress: Progress) -> tuple[Places, Observations]:
    if inputs.series:
        series = series_of(inputs)
        places = places_on(series.grid, inputs.samples, inputs.sample_reading)
        if not places.located:
            raise InputError(f"{inputs.samples} has no coordinates to place it on the imagery. Add lon and lat.")
        places, observations = (
            replace(places, notes=(*series.notes, *places.notes)),
            sampling.observe(series, places, progress),
        )
    elif is_table(inputs.samples):
        table = SampleTable.read(inputs.samples, inputs.sample_reading)
        places = cleaned(table.places())
        observations = table.observations(inputs.series_reading).at(places.rows)
    else:
        raise InputError(
            f"{inputs.samples} is not a table of band values, so it needs imagery. Give that with --series."
        )
    seen = observations.seen
    places = places.without(~seen, "with no clear value in some band on any date")
    return replace(places, notes=(*places.notes, *indices.remarks(observations.layers))), observations.at(seen)


@lru_cache(maxsize=2)
def _load(path: Path, settings: CropSettings) -> tuple[Samples, Folds]:
    samples = Samples.of(*crop_files.read_samples(path), settings)
    return samples, Folds.of(samples)


@lru_cache(maxsize=2)
def _series(files: tuple[Path, ...], reading: SeriesReading, stamps: object) -> Series:
    return find_series(files, reading)
