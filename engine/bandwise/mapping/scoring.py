"""Score any prediction raster against raster, polygon or point labels."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from bandwise.core.assets import Grid
from bandwise.core.legend import LabelReading, Legend
from bandwise.core.protocols import UNLABELLED
from bandwise.core.requests import ScoreRequest
from bandwise.core.runs import Scores
from bandwise.core.text import as_html
from bandwise.core.windows import Window
from bandwise.data import geography, labels, legends, vectors
from bandwise.data.pairing import pair
from bandwise.data.rasters import READ_SIDE
from bandwise.errors import InputError
from bandwise.mapping.prediction_codes import PredictionRaster, as_trained, match_codes
from bandwise.metrics import blocks, confusion
from bandwise.metrics.blocks import BlockTallies
from bandwise.metrics.scores import SCORES, from_counts

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class MapScore:
    """A map's scores against labels, as `score` returns them.

    `matrix` counts the pixels or points of each true class (rows) and predicted class (columns), in the order of
    `class_iou`. `notes` say how the files were read, and what was left out.
    """

    scores: Scores
    matrix: tuple[tuple[int, ...], ...]
    class_iou: dict[str, float | None]
    notes: list[str]

    @property
    def scored(self) -> int:
        """The pixels or points that have both a label and a prediction."""
        return sum(map(sum, self.matrix))

    @property
    def tp(self) -> int | None:
        """The true positives. Like `fp`, `fn` and `tn`, it is None with more than two classes."""
        return self._binary_count(truth=1, predicted=1)

    @property
    def fp(self) -> int | None:
        """The false positives."""
        return self._binary_count(truth=0, predicted=1)

    @property
    def fn(self) -> int | None:
        """The false negatives."""
        return self._binary_count(truth=1, predicted=0)

    @property
    def tn(self) -> int | None:
        """The true negatives."""
        return self._binary_count(truth=0, predicted=0)

    def to_frame(self) -> "pd.DataFrame":
        """Return each score, and each class's IoU, as a row of `score` and `value`. All but kappa are in percent."""
        import pandas as pd

        rows = [(each.label, self.scores[name]) for name, each in SCORES.items() if each.sums == "counts"]
        rows += [(f"IoU of {name}", iou) for name, iou in self.class_iou.items()]
        return pd.DataFrame(rows, columns=["score", "value"]).astype({"value": float})

    def confusion(self) -> "pd.DataFrame":
        """Return the confusion matrix, with the true classes as rows."""
        import pandas as pd

        names = list(self.class_iou)
        return pd.DataFrame(self.matrix, pd.Index(names, name="truth"), pd.Index(names, name="predicted"))

    def _binary_count(self, truth: int, predicted: int) -> int | None:
        return self.matrix[truth][predicted] if len(self.matrix) == 2 else None

    def __repr__(self) -> str:
        iou = "" if self.scores.iou is None else f": IoU {self.scores.iou:.1f}"
        return f"<MapScore on {self.scored:,} labels{iou}>"

    def _repr_html_(self) -> str:
        return as_html(self.scores.summary, self.to_frame(), *self.notes)


class _Pairs(NamedTuple):
    """Label and predicted values at places whose `rows` and `cols` broadcast to their shape."""

    rows: np.ndarray
    cols: np.ndarray
    truth: np.ndarray
    predicted: np.ndarray


def score(
    prediction: str | os.PathLike[str],
    labels: str | os.PathLike[str],
    *,
    positive: int | str | Sequence[int | str] = (),
    ignore: int | str | Sequence[int | str] = (),
    label_field: str | None = None,
    outside: Literal["background", "unlabelled"] = "background",
    encoding: str | None = None,
    nodata_is_class: bool = False,
    predicted_positive: int | str | Sequence[int] = (),
) -> MapScore:
    """Score a raster of classes, from Bandwise or any other tool, against a raster, polygons or points.

    The labels are read as `Workspace.add` reads them. `predicted_positive` are the prediction's positive codes, if it
    is neither binary nor in the labels' codes.
    """
    return _score(ScoreRequest(**locals()))


def _score(request: ScoreRequest) -> MapScore:
    prediction = PredictionRaster.open(request.prediction)
    reading = labels.with_texts(request.reading, [request.labels])
    footprint = labels.footprint(request.labels, reading)
    pair({request.prediction: prediction.grid}, {request.labels: footprint})
    true_values, predicted_values = Counter[int](), Counter[int]()
    for pairs in _pairs(prediction, request.labels, reading, footprint):
        true_values.update(labels.census(pairs.truth, request.labels))
        predicted_values.update(labels.census(pairs.predicted, request.prediction))
    roles = as_trained(prediction, set(true_values), reading, request.positive, request.ignore)
    legend = legends.legend_for(true_values, roles.positive, roles.ignore, reading, request.labels)
    match = match_codes(prediction, set(predicted_values), legend, request.predicted_positive)

    side, counts, unpredicted = blocks.block_side(_common(prediction.grid, footprint).area), [], 0
    for pairs in _pairs(prediction, request.labels, reading, footprint):
        truth, predicted = labels.to_classes(pairs.truth, match.legend), match.to_classes(pairs.predicted)
        unpredicted += int(((truth != UNLABELLED) & (predicted == UNLABELLED)).sum())
        truth[predicted == UNLABELLED] = UNLABELLED
        counts.append(blocks.count_at(truth, predicted, match.legend.count, 0, pairs.rows, pairs.cols, side))
    if not len(merged := blocks.merge_counts(counts)):
        raise InputError(
            f"{request.prediction} is nodata wherever {request.labels} has labels, so nothing can be scored."
        )
    notes = [roles.note, match.note, *labels.remarks([request.labels], reading)]
    if outside := _points_outside(prediction.grid, request.labels, reading):
        notes.append(f"{outside:,} points lie outside the prediction, and are left out.")
    if unpredicted:
        notes.append(f"{unpredicted:,} labelled pixels or points have no prediction, and are left out.")
    return _from_blocks(merged, side, match.legend, list(filter(None, notes)))


def _from_blocks(counts: np.ndarray, side: int, legend: Legend, notes: list[str]) -> MapScore:
    """Score the rows of `blocks.count_at`, which end in the true class, the predicted class and their pixels."""
    matrix = np.zeros((legend.count, legend.count), int)
    np.add.at(matrix, (counts[:, -3], counts[:, -2]), counts[:, -1])
    class_ious = confusion.listed(confusion.class_ious(confusion.tally(matrix)))
    return MapScore(
        scores=from_counts(BlockTallies.from_counts(counts, legend.count, side)),
        matrix=tuple(map(tuple, matrix.tolist())),
        class_iou=dict(zip(legend.names, class_ious, strict=True)),
        notes=notes,
    )


def _pairs(prediction: PredictionRaster, path: Path, reading: LabelReading, footprint: Grid) -> Iterator[_Pairs]:
    if points := _points(path, reading):
        yield from _at_points(prediction, points)
        return
    # Land outside polygons can be background, so it counts beyond their footprint too.
    extent = prediction.grid.whole if vectors.is_vector(path) else _common(prediction.grid, footprint)
    for window in extent.tiles(READ_SIDE):
        rows, cols = np.ogrid[window.row : window.bottom, window.col : window.right]
        yield _Pairs(rows, cols, labels.read_values(path, prediction.grid, window, reading), prediction.read(window))


def _at_points(prediction: PredictionRaster, points: vectors.VectorLabels) -> Iterator[_Pairs]:
    """Pair every point with its pixel, also where several fall in one pixel."""
    rows, cols = map(np.floor, points.pixels(prediction.grid))
    for window in prediction.grid.whole.tiles(READ_SIDE):
        if (inside := window.holds(rows, cols)).any():
            row, col = rows[inside].astype(int), cols[inside].astype(int)
            yield _Pairs(row, col, points.values[inside], prediction.read(window)[row - window.row, col - window.col])


def _points(path: Path, reading: LabelReading) -> vectors.VectorLabels | None:
    if vectors.is_vector(path) and vectors.read_features(path, reading).are_points:
        return vectors.load(path, reading)
    return None


def _points_outside(grid: Grid, path: Path, reading: LabelReading) -> int:
    points = _points(path, reading)
    return int((~grid.whole.holds(*points.pixels(grid))).sum()) if points else 0


def _common(grid: Grid, other: Grid) -> Window:
    return geography.carry(other.whole, other, grid).intersect(grid.whole) if grid.crs and other.crs else grid.whole
