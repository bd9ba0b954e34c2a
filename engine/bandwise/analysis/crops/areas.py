"""A crop map's hectares per class, adjusted for its errors where a probability sample allows it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from bandwise.analysis.crops.result import CropResult
from bandwise.core.legend import LabelReading, text_key
from bandwise.core.protocols import UNLABELLED
from bandwise.data import labels, sampling
from bandwise.data.places import Places
from bandwise.data.rasters import READ_SIDE
from bandwise.data.samples import classes_of
from bandwise.errors import InputError
from bandwise.metrics import accuracy, confusion
from bandwise.metrics.accuracy import AdjustedAreas, Margined
from bandwise.store.previews import Map

if TYPE_CHECKING:
    from bandwise.analysis.crops.assessment import Assessment

DECLARATION = (
    "Every place had a known chance of being drawn: at random, on a regular grid, or at random within each class of "
    "this very map. Roadside surveys and fields that were picked do not qualify."
)
NOT_ADJUSTED = (
    "Hectares count the mapped pixels, so they carry the map's errors. Adjusting them needs a probability sample."
)
UNSAMPLED = "Land that is unlike every sample still gets a class, and no score covers it."


@dataclass(frozen=True, eq=False, repr=False)
class CropAreas(CropResult):
    """The hectares that a map gives to each class, and perhaps the `adjusted` ones, which `note` explains."""

    map: Map
    adjusted: AdjustedAreas | None = None
    note: str = NOT_ADJUSTED

    @classmethod
    def adjusting(cls, mapped: Map, assessment: "Assessment", validation: Path | None) -> Self:
        """Adjust a map's areas by a probability sample: the points in `validation`, or else the study's own."""
        samples = assessment.split.samples
        if validation:
            places, truth, predicted = _validation(mapped, assessment, validation)
            basis = f"{len(places):,} samples of {validation.name}"
        else:
            places, predicted = samples.places, assessment.held_out.classes
            truth = np.where(assessment.split.folds.is_tested, samples.classes, UNLABELLED)
            basis = "the samples' held-out classes, which stand in for the map's"
        if not places.are_points:
            raise InputError(
                "Pixels that share a field are not a probability sample. Give independent points with `validation`."
            )
        if (truth == samples.untyped).any() or (assessment.study.ignore and not validation):
            raise InputError(
                "Adjusted areas need a class for every sample. Leave out `cropland` and `ignore`, or use `validation`."
            )
        matrix = confusion.count(np.where(predicted == UNLABELLED, UNLABELLED, truth), predicted, len(mapped.areas))
        for area, count in zip(mapped.areas, matrix.sum(0), strict=True):
            if area.pixels and count < accuracy.FEWEST_PER_CLASS:
                raise InputError(
                    f"Adjusted areas need {accuracy.FEWEST_PER_CLASS} samples in each mapped class, but {area.name} "
                    f"has {count}. Add more."
                )
        adjusted = accuracy.adjust_areas(matrix, np.array([area.hectares for area in mapped.areas], float))
        sentences = [
            f"Adjusted as in Olofsson et al. (2014), from {basis}; margins are half the 95 % interval.",
            f"Overall accuracy by area: {adjusted.accuracy.value:.1f} ± {adjusted.accuracy.margin:.1f}.",
        ]
        if validation:
            sentences += places.notes
        return cls(mapped, adjusted, " ".join(sentences))

    def to_frame(self) -> pd.DataFrame:
        """Return each class's pixels and hectares; and if adjusted, its area, precision and recall with margins."""
        table = self.map.to_frame()
        if found := self.adjusted:
            for name, each in (("adjusted_ha", found.area), ("precision", found.precision), ("recall", found.recall)):
                table[name], table[f"{name}_margin"] = each
        return table

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the areas, and if they are adjusted, the map's accuracy by area."""
        rows = [(area.name, area.code, f"{area.hectares or 0:,.1f}") for area in self.map.areas]
        mapped = pd.DataFrame(rows, columns=["class", "code", "mapped ha"])
        if not (found := self.adjusted):
            return {"Areas": mapped}
        mapped["adjusted ha"] = _written(found.area)
        by_area = mapped[["class"]].assign(PA=_written(found.recall), UA=_written(found.precision))
        return {"Areas": mapped, "Accuracy by area": by_area}

    @property
    def remarks(self) -> list[str]:
        """What the hectares count, and what they leave out."""
        said = [self.note, UNSAMPLED]
        if self.map.nodata_pixels:
            said.append(f"{self.map.nodata_pixels:,} pixels have no clear value in some band, and are nodata.")
        return said


def _written(values: Margined) -> list[str]:
    pairs = zip(values.value, values.margin, strict=True)
    return ["" if np.isnan(value) else f"{value:,.1f} ± {margin:,.1f}" for value, margin in pairs]


def _validation(mapped: Map, assessment: "Assessment", path: Path) -> tuple[Places, np.ndarray, np.ndarray]:
    """Read independent points, with their true classes and the map's."""
    assert assessment.dataset.samples
    samples, grid = assessment.split.samples, mapped.grid
    if not path.is_file():
        raise InputError(f"There is no file {path}. Give a table or points as `validation`.")
    places = sampling.places_on(grid, path, assessment.study.sample_reading)
    if not set(map(text_key, places.labels)) & set(map(text_key, samples.crops)):
        raise InputError(
            f"No sample of {path} is labelled {', '.join(samples.crops)}. Use the same labels as in training."
        )
    rows, cols = (part.astype(int) for part in places.pixels(grid))
    trained_rows, trained_cols = samples.places.pixels(grid)
    if (again := np.isin(rows + 1j * cols, trained_rows + 1j * trained_cols)).mean() > 0.5:
        raise InputError(
            f"{again.sum():,} samples of {path} were trained on. Leave out `validation` to use held-out classes."
        )
    predicted = np.full(len(places), UNLABELLED)
    for window in grid.whole.tiles(READ_SIDE):
        if (inside := window.holds(rows, cols)).any():
            classes = labels.to_classes(labels.read_values(mapped.path, grid, window, LabelReading()), samples.legend)
            predicted[inside] = classes[rows[inside] - window.row, cols[inside] - window.col]
    return places, classes_of(places.labels, samples.crops, assessment.dataset.samples.cropland), predicted
