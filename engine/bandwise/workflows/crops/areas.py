"""Hectares per class, adjusted for the map's errors where the samples allow it."""

from pathlib import Path

import numpy as np

from bandwise.core.legend import LabelReading, text_key
from bandwise.core.protocols import UNLABELLED
from bandwise.crops.samples import Samples, classes_of
from bandwise.data import labels
from bandwise.data.places import Places
from bandwise.data.rasters import READ_SIDE, grid_of, open_raster
from bandwise.errors import InputError
from bandwise.metrics import accuracy
from bandwise.metrics import confusion
from bandwise.store.database import Row
from bandwise.store.workspace import Workspace
from bandwise.workflows.crops import kept, loading, mapping
from bandwise.workflows.crops.request import Study

DECLARATION = (
    "Every place had a known chance of being drawn: at random, on a regular grid, or at random within each class of "
    "this very map. Roadside surveys and fields that were picked do not qualify."
)


def adjusted_areas(workspace: Workspace, study: Study, mapped: Row, validation: Path | None = None) -> Row:
    """Only for samples that the user declares a probability sample: those in `validation`, or else the study's own."""
    samples, folds = loading.load(workspace, study)
    if validation:
        places, truth, predicted = _validation(
            kept.map_folder(workspace, study) / mapping.CROPS, validation, study, samples
        )
        basis = f"{len(places):,} samples of {validation.name}"
    else:
        places, truth = samples.places, np.where(folds.is_tested, samples.classes, UNLABELLED)
        predicted, basis = np.array(mapped["held_out"]), "the samples' held-out classes, which stand in for the map's"
    if not places.are_points:
        raise InputError(
            "Pixels that share a field are not a probability sample. Give independent points with --validation."
        )
    if (truth == samples.untyped).any() or (samples.settings.ignore and not validation):
        raise InputError(
            "Adjusted areas need a class for every sample. Leave out --cropland and --ignore, or use --validation."
        )
    hectares = np.array([row["hectares"] for row in mapped["areas"]])
    matrix = confusion.count(np.where(predicted == UNLABELLED, UNLABELLED, truth), predicted, len(hectares))
    for name, count, area in zip(samples.names, matrix.sum(0), hectares, strict=True):
        if area and count < accuracy.FEWEST_PER_CLASS:
            raise InputError(
                f"Adjusted areas need {accuracy.FEWEST_PER_CLASS} samples in each mapped class, but {name} has "
                f"{count}. Add more."
            )
    found = accuracy.adjusted(matrix, hectares)
    columns = {
        key: confusion.listed(part)
        for name, score in (("adjusted_ha", "area"), ("ua", "ua"), ("pa", "pa"))
        for key, part in zip((name, f"{name}_margin"), found[score], strict=True)
    }
    method = f"Adjusted as in Olofsson et al. (2014), from {basis}; margins are half the 95 % interval."
    overall = f"Overall accuracy by area: {found['oa'].value:.1f} ± {found['oa'].margin:.1f}."
    return {
        "areas": [
            {**row, **{key: values[index] for key, values in columns.items()}}
            for index, row in enumerate(mapped["areas"])
        ],
        "area_note": " ".join([method, overall, *(places.notes if validation else ())]),
    }


def _validation(crops: Path, path: Path, study: Study, samples: Samples) -> tuple[Places, np.ndarray, np.ndarray]:
    with open_raster(crops) as raster:
        grid = grid_of(raster)
    places = loading.places_on(grid, path, study.inputs.sample_reading)
    if not places.located:
        raise InputError(f"{path} has no coordinates to place it on the map. Add lon and lat.")
    if not set(map(text_key, places.labels)) & set(map(text_key, samples.crops)):
        raise InputError(
            f"No sample of {path} is labelled {', '.join(samples.crops)}. Use the same labels as in training."
        )
    rows, cols = (part.astype(int) for part in places.pixels(grid))
    if (again := np.isin(rows + 1j * cols, np.dot([1, 1j], samples.places.pixels(grid)))).mean() > 0.5:
        raise InputError(
            f"{again.sum():,} samples of {path} were trained on. Leave out --validation to use held-out classes."
        )
    predicted = np.full(len(places), UNLABELLED)
    for window in grid.whole.tiles(READ_SIDE):
        if (inside := window.holds(rows, cols)).any():
            classes = labels.to_classes(labels.read_values(crops, grid, window, LabelReading()), samples.legend)
            predicted[inside] = classes[rows[inside] - window.row, cols[inside] - window.col]
    return places, classes_of(places.labels, samples.crops, samples.untyped_labels), predicted
