"""Judge any prediction raster against raster, polygon or point labels."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bandwise.core.assets import Grid
from bandwise.core.legend import LabelReading, Legend
from bandwise.core.protocols import UNLABELLED
from bandwise.core.windows import Window
from bandwise.data import geography, labels, vectors
from bandwise.data.pairing import pair
from bandwise.data.rasters import READ_SIDE
from bandwise.data.survey import census
from bandwise.errors import InputError
from bandwise.mapping.prediction_codes import PredictionRaster, agree, as_trained
from bandwise.metrics import blocks, bootstrap, confusion
from bandwise.metrics.blocks import BlockTallies


@dataclass(frozen=True)
class ScoreRequest:
    prediction: Path
    labels: Path
    positive: tuple[int | str, ...] = ()
    ignore: tuple[int | str, ...] = ()
    reading: LabelReading = LabelReading()  # noqa: RUF009
    predicted_positive: tuple[int, ...] = ()


@dataclass(frozen=True)
class Samples:
    """Label and predicted values at places whose `rows` and `cols` broadcast to their shape."""

    rows: np.ndarray
    cols: np.ndarray
    truth: np.ndarray
    predicted: np.ndarray


def score(request: ScoreRequest) -> dict[str, Any]:
    """Plain values, ready for JSON. Undefined scores are None."""
    prediction = PredictionRaster.open(request.prediction)
    reading = labels.with_texts(request.reading, [request.labels])
    footprint = labels.footprint(request.labels, reading)
    pair({request.prediction: prediction.grid}, {request.labels: footprint})
    true_values, predicted_values = Counter[int](), Counter[int]()
    for samples in _samples(prediction, request.labels, reading, footprint):
        true_values.update(census(samples.truth, request.labels))
        predicted_values.update(census(samples.predicted, request.prediction))
    positive, ignore, inherited = as_trained(prediction, set(true_values), reading, request.positive, request.ignore)
    legend = labels.legend_for(true_values, positive, ignore, reading, request.labels)
    legend, classes_of, remark = agree(prediction, set(predicted_values), legend, request.predicted_positive)

    side, counts, unpredicted = blocks.block_side(_common(prediction.grid, footprint).area), [], 0
    for samples in _samples(prediction, request.labels, reading, footprint):
        truth, predicted = labels.to_classes(samples.truth, legend), classes_of(samples.predicted)
        unpredicted += int(((truth != UNLABELLED) & (predicted == UNLABELLED)).sum())
        truth[predicted == UNLABELLED] = UNLABELLED
        counts.append(blocks.count_at(truth, predicted, legend.count, 0, samples.rows, samples.cols, side))
    if not len(merged := blocks.merge_counts(counts)):
        raise InputError(
            f"{request.prediction} is nodata wherever {request.labels} has labels, so nothing can be scored."
        )
    notes = [
        inherited,
        remark,
        *labels.remarks([request.labels], reading),
        *_points_outside(prediction.grid, request.labels, reading),
    ]
    notes += [f"{unpredicted:,} labelled pixels or points have no prediction, and are left out."] * bool(unpredicted)
    return {
        **_summary(BlockTallies.from_counts(merged, legend.count, side), legend),
        "notes": list(filter(None, notes)),
    }


def _summary(tallies: BlockTallies, legend: Legend) -> dict[str, Any]:
    pooled, draws = tallies.tallies[0].sum(0), bootstrap.draw_scores(tallies)
    (tn, tp, *_), (negatives, positives, *_), _ = pooled.astype(int).tolist()
    scores = confusion.scores(pooled)
    cells = {"tp": tp, "fp": negatives - tn, "fn": positives - tp, "tn": tn}
    return {
        **dict(zip(scores, confusion.listed(np.array(list(scores.values()))), strict=True)),
        **draws.columns(),
        **(cells if legend.count == 2 else dict.fromkeys(cells)),
        "scored": int(pooled[1].sum()),
        "class_iou": dict(zip(legend.names, confusion.listed(confusion.class_ious(pooled)), strict=True)),
    }


def _samples(prediction: PredictionRaster, path: Path, reading: LabelReading, footprint: Grid) -> Iterator[Samples]:
    if points := _points(path, reading):
        yield from _at_points(prediction, points)
        return
    # Ground outside polygons can be background, so it counts beyond their footprint too.
    extent = prediction.grid.whole if vectors.is_vector(path) else _common(prediction.grid, footprint)
    for window in extent.tiles(READ_SIDE):
        rows, cols = np.ogrid[window.row : window.bottom, window.col : window.right]
        yield Samples(rows, cols, labels.read_values(path, prediction.grid, window, reading), prediction.read(window))


def _at_points(prediction: PredictionRaster, points: vectors.VectorLabels) -> Iterator[Samples]:
    """Every point counts, also where several fall in one pixel."""
    rows, cols = map(np.floor, points.pixels(prediction.grid))
    for window in prediction.grid.whole.tiles(READ_SIDE):
        if (inside := window.holds(rows, cols)).any():
            row, col = rows[inside].astype(int), cols[inside].astype(int)
            yield Samples(row, col, points.values[inside], prediction.read(window)[row - window.row, col - window.col])


def _points(path: Path, reading: LabelReading) -> vectors.VectorLabels | None:
    return (
        vectors.load(path, reading)
        if vectors.is_vector(path) and vectors.read_features(path, reading).are_points
        else None
    )


def _points_outside(grid: Grid, path: Path, reading: LabelReading) -> list[str]:
    outside = int((~grid.whole.holds(*points.pixels(grid))).sum()) if (points := _points(path, reading)) else 0
    return [f"{outside:,} points lie outside the prediction, and are left out."] * bool(outside)


def _common(grid: Grid, other: Grid) -> Window:
    return geography.carry(other.whole, other, grid).intersect(grid.whole) if grid.crs and other.crs else grid.whole
