"""A crop map's hectares per class, adjusted for its errors where a probability sample allows it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from bandwise.analysis.crops.result import CropResult
from bandwise.analysis.crops.validation import DRAW_ONE, Strata, Validation
from bandwise.core.legend import NON_CROPLAND, text_key
from bandwise.data.sorting import NO_MASK, OTHER_CROPS, Sorting, listing
from bandwise.errors import InputError
from bandwise.metrics import areas, confusion
from bandwise.metrics.accuracy import Estimate
from bandwise.metrics.areas import AdjustedAreas, Estimates
from bandwise.store.previews import Map

if TYPE_CHECKING:
    from bandwise.analysis.crops.assessment import Assessment

DECLARATION = (
    "Every place had a known chance of being drawn: at random, on a regular grid, or at random within each class of "
    "this very map. Roadside surveys and fields that were picked do not qualify."
)
MAPPED = "Hectares count the mapped pixels, so they carry the map's errors."
UNSAMPLED = "Land that is unlike every sample still gets a class, and no score covers it."


@dataclass(frozen=True, eq=False, repr=False)
class CropAreas(CropResult):
    """The hectares that a map gives to each class, and perhaps the `adjusted` ones, which `note` explains."""

    map: Map
    adjusted: AdjustedAreas | None = None
    note: str = MAPPED

    @classmethod
    def unadjusted(cls, mapped: Map) -> Self:
        """Give the areas of a study's map, and say how they could be adjusted."""
        return cls(mapped, note=f"{MAPPED} True areas need a probability sample. {DRAW_ONE}")

    @classmethod
    def adjusting(cls, mapped: Map, assessment: "Assessment", validation: Path | None) -> Self:
        """Adjust a map's areas by a probability sample: the points in `validation`, or else the study's own."""
        found, said = _by_points(mapped, assessment, validation) if validation else _by_own(mapped, assessment)
        (accuracy,), baseline = _written(found.accuracy), 100 * found.area.value.max() / found.area.value.sum()
        said.insert(1, f"Overall accuracy by area: {accuracy}, against a baseline of {baseline:.1f}.")
        if found.area.value[-1]:
            said.append(f"Crops that the map has no class for cover {_written(found.area)[-1]} ha.")
        own = {
            name: Estimates(*(each[:-1] for each in getattr(found, name))) for name in ("area", "precision", "recall")
        }
        return cls(mapped, found._replace(**own), " ".join(said))

    def to_frame(self) -> pd.DataFrame:
        """Return each class's pixels and hectares; and if adjusted, its area, precision and recall with intervals."""
        table = self.map.to_frame()
        if self._withholds_hectares:
            table["hectares"] = None
        if found := self.adjusted:
            for name, each in (("adjusted_ha", found.area), ("precision", found.precision), ("recall", found.recall)):
                table[name], table[f"{name}_low"], table[f"{name}_high"], table[f"{name}_margin"] = each
        return table

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the areas, and if they are adjusted, the map's accuracy by area."""
        rows = [(area.name, area.code, f"{area.hectares or 0:,.1f}") for area in self.map.areas]
        mapped = pd.DataFrame(rows, columns=["class", "code", "mapped ha"])
        if self._withholds_hectares:
            return {"Classes": mapped[["class", "code"]][1:]}
        if not (found := self.adjusted):
            return {"Areas": mapped}
        mapped["adjusted ha"] = _written(found.area)
        by_area = mapped[["class"]].assign(PA=_written(found.recall), UA=_written(found.precision))
        return {"Areas": mapped, "Accuracy by area": by_area}

    @property
    def remarks(self) -> list[str]:
        """What the hectares count, and what they leave out."""
        said = [NO_MASK] if self._withholds_hectares else [self.note, UNSAMPLED]
        if self.map.nodata_pixels:
            said.append(f"{self.map.nodata_pixels:,} pixels have no clear value in some band, and are nodata.")
        return said

    @property
    def _withholds_hectares(self) -> bool:
        return NO_MASK in self.map.notes and not self.adjusted


def _written(values: Estimates) -> list[str]:
    triples = np.column_stack([values.value, values.low, values.high])
    return [format(Estimate(*confusion.listed(each)), ",.1f") for each in triples]


def _hectares(mapped: Map) -> np.ndarray:
    """Return each class's mapped area, and then 0 for the crops that it has no class for."""
    return np.array([*(area.hectares for area in mapped.areas), 0], float)


def _by_own(mapped: Map, assessment: "Assessment") -> tuple[AdjustedAreas, list[str]]:
    """Estimate from the study's own samples. The map was trained on them, so its classes cannot be their strata."""
    samples, is_tested = assessment.split.samples, assessment.split.folds.is_tested
    if not is_tested.all():
        raise InputError(f'With `split="random"` most samples have no held-out class. Use `split="blocks"`. {DRAW_ONE}')
    if samples.sorting.cropland or samples.sorting.ignore:
        raise InputError(f"Adjusted areas need a class for every sample, so none in `cropland` or `ignore`. {DRAW_ONE}")
    strata, held_out = Strata(mapped), assessment.held_out.classes
    on_map = np.where(strata.pixels[held_out] > 0, held_out, strata.pixels.argmax())
    Validation(assessment.study.samples.name, samples.places, on_map, False).check(strata, samples.classes, None)
    matrix = confusion.count(samples.classes, held_out, len(mapped.areas) + 1)
    basis = (
        f"Adjusted to the shares of the study's {len(held_out):,} samples, with 95 % intervals; accuracies are "
        "those of their held-out classes."
    )
    return areas.unstratified(matrix, _hectares(mapped).sum()), [basis]


def _by_points(mapped: Map, assessment: "Assessment", path: Path) -> tuple[AdjustedAreas, list[str]]:
    """Estimate from independent points, with the map's classes as their strata."""
    samples, strata = assessment.split.samples, Strata(mapped)
    points = Validation.read(path, strata, assessment.study.sample_reading, samples.patch.dates)
    truth, sorted_note = _true_classes(points, samples.sorting, len(mapped.areas))
    points.check(strata, truth, samples.places)
    matrix = confusion.count(truth, points.mapped, len(mapped.areas) + 1)
    for area, count in zip(mapped.areas, matrix.sum(0), strict=False):
        if count < min(area.pixels, areas.FEWEST_PER_STRATUM):
            remedy = "Label more of its points." if points.was_drawn else DRAW_ONE
            raise InputError(
                f"Adjusted areas need {areas.FEWEST_PER_STRATUM} samples in each mapped class, but {path.name} has "
                f"{count} in {area.name}. {remedy}"
            )
    basis = f"Adjusted as in Olofsson et al. (2014), from {len(truth):,} samples of {path.name}, with 95 % intervals."
    return areas.stratified(matrix, _hectares(mapped)), [basis, *sorted_note, *points.places.notes]


def _true_classes(points: Validation, sorting: Sorting, classes: int) -> tuple[np.ndarray, list[str]]:
    """Turn the points' labels into the map's `classes`, or one more for a crop that it lacks. New ones are noted."""
    found = np.unique(points.places.labels).tolist()
    if not set(map(text_key, found)) & set(map(text_key, sorting.crops)):
        raise InputError(
            f"No sample of {points.name} is labelled {', '.join(sorting.crops)}. Use the same labels as in training."
        )
    whole = sorting.with_rest(found)
    unclassed = set(map(text_key, (*whole.cropland, *whole.ignore)))
    if vague := [label for label in found if text_key(label) in unclassed]:
        raise InputError(
            f"Adjusted areas need a class for every point, but {points.name} has {listing(vague)}. Label those as a "
            f"crop, as '{OTHER_CROPS}' or as '{NON_CROPLAND}'."
        )
    new = [label for label in sorting.unsorted(found) if text_key(label) not in (NON_CROPLAND, OTHER_CROPS)]
    notes = [
        f"New labels, taken as {kind}: {listing(own)}."
        for kind, each in ((OTHER_CROPS, whole.other_crops), (NON_CROPLAND, whole.non_cropland))
        if (own := [label for label in new if label in each])
    ]
    return np.minimum(whole.classes(points.places.labels), classes), notes
