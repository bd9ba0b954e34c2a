"""Read a prediction raster, ours or another tool's, and match its codes with the labels'."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bandwise.core.assets import Grid
from bandwise.core.legend import MAX_CLASSES, LabelReading, Legend, text_key
from bandwise.core.protocols import UNLABELLED
from bandwise.core.windows import Window
from bandwise.data import labels
from bandwise.data.rasters import grid_of, open_raster
from bandwise.data.writing import LEGEND_TAG
from bandwise.errors import InputError

BINARY_NODATA = 255

ToClasses = Callable[[np.ndarray], np.ndarray]
Given = tuple[int | str, ...]


@dataclass(frozen=True)
class PredictionRaster:
    """`legend` is the one that Bandwise stored in it, if Bandwise made it."""

    path: Path
    grid: Grid
    legend: Legend | None

    @classmethod
    def open(cls, path: Path) -> "PredictionRaster":
        with open_raster(path) as raster:
            if raster.units[0] == "percent":
                raise InputError(f"{path} holds probabilities. Score the class raster that was written with it.")
            stored = raster.tags().get(LEGEND_TAG)
            return cls(path, grid_of(raster), Legend.model_validate_json(stored) if stored else None)

    def read(self, window: Window) -> np.ndarray:
        return labels.read_values(self.path, self.grid, window, LabelReading())


def as_trained(
    prediction: PredictionRaster, found: set[int], reading: LabelReading, positive: Given, ignore: Given
) -> tuple[Given, Given, str]:
    """Labels in the codes that our own prediction was trained on are read as they were then, unless told otherwise."""
    if not (own := prediction.legend) or positive or ignore or bool(own.texts) != bool(reading.texts):
        return positive, ignore, ""
    here = {text_key(reading.name(value)) if own.texts else value: value for value in found}
    wanted, ignored, classes = (
        tuple(here[key] for value in values if (key := text_key(own.name(value)) if own.texts else value) in here)
        for values in (own.positive, own.ignore, own.classes)
    )
    if not wanted and not (ignored and classes):
        return (), (), ""
    said = [
        f"{', '.join(map(reading.name, values))} {role}"
        for role, values in (("positive", wanted), ("ignored", ignored))
        if values
    ]
    return wanted, ignored, f"The labels are read as in training: {' and '.join(said)}."


def agree(
    prediction: PredictionRaster, found: set[int], legend: Legend, positive: tuple[int, ...]
) -> tuple[Legend, ToClasses, str]:
    """The legend to score by, the way from predicted values to its classes, and a sentence that says what was done."""
    own = prediction.legend
    if positive or (own and own.positive):
        return _binary(prediction, found, legend, positive or (1,))
    if own:
        return _multi_class(prediction, {code: _value(own, code, legend) for code in found}, legend)
    mapped = _mapped_values(legend)
    if mapped and found <= {0, 1, BINARY_NODATA} and 0 not in mapped and not found <= mapped:
        return _binary(prediction, found, legend, (1,) if 1 in found else (BINARY_NODATA,))
    if legend.texts:
        raise InputError(
            f"The labels are names but {prediction.path} holds numbers. Use a numeric --label-field, or pass "
            "--positive NAME with --predicted-positive VALUE."
        )
    return _multi_class(prediction, {code: code for code in found}, legend)


def _binary(
    prediction: PredictionRaster, found: set[int], legend: Legend, positive: tuple[int, ...]
) -> tuple[Legend, ToClasses, str]:
    if not _mapped_values(legend):
        raise InputError(
            f"{prediction.path} is binary, but the labels hold {', '.join(legend.names)}. "
            "Say which of them it maps with --positive."
        )
    if not set(positive) & found and len(found) > 1:
        raise InputError(
            f"{prediction.path} holds {_listed(found)}, and not {_listed(set(positive))}. Check --predicted-positive."
        )
    untagged_nodata = BINARY_NODATA not in positive and found - {0, 1} == {BINARY_NODATA}
    meaning = Legend(positive=positive, ignore=(BINARY_NODATA,) * untagged_nodata)
    remark = f"In the prediction, {_listed(set(positive))} is positive{' and 255 is nodata' * untagged_nodata}."
    return legend, lambda values: labels.to_classes(values, meaning), remark


def _multi_class(prediction: PredictionRaster, values: dict[int, int], legend: Legend) -> tuple[Legend, ToClasses, str]:
    """A predicted class that the labels lack or ignore is still an error wherever the truth is known."""
    predicted = set(values.values())
    if len(predicted) > 1 and not predicted & set(legend.positive or legend.classes[legend.classes[0] == 0 :]):
        raise InputError(
            f"{prediction.path} holds {_listed(predicted)}, which are not the labels' codes. "
            "Pass --positive for the labels and --predicted-positive for the prediction."
        )
    if not legend.positive:
        if len(classes := tuple(sorted(predicted | set(legend.classes)))) > MAX_CLASSES:
            raise InputError(
                f"{prediction.path} and the labels hold {len(classes)} values, so it is not a map of classes."
            )
        legend = legend.model_copy(update={"classes": classes})
    index = {
        code: value in legend.positive if legend.positive else legend.classes.index(value)
        for code, value in values.items()
    }

    def to_classes(codes: np.ndarray) -> np.ndarray:
        classes = np.full(codes.shape, UNLABELLED, np.int8)
        for code, place in index.items():
            classes[codes == code] = place
        return classes

    return legend, to_classes, "The prediction is read with the labels' own codes."


def _mapped_values(legend: Legend) -> set[int]:
    """The positive label values. One class beside 0 needs no saying."""
    return set(legend.positive or (legend.classes[1:] if legend.count == 2 and legend.classes[0] == 0 else ()))


def _value(own: Legend, code: int, legend: Legend) -> int:
    """Names are numbered anew for each set of labels, so they are matched as names."""
    value = own.classes[own.codes.index(code)] if code in own.codes else code
    if not own.texts or not value:
        return value
    known = [text_key(text) for text in legend.texts]
    return known.index(key) + 1 if (key := text_key(own.name(value))) in known else len(known) + value


def _listed(values: set[int]) -> str:
    return ", ".join(map(str, sorted(values)[:12]))
