"""Score a model on held-out regions, on the native grid and on the degraded one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bandwise.core.degrade import CoarseGrid, enlarge
from bandwise.core.protocols import UNLABELLED, Model, Region
from bandwise.metrics import blocks, confusion, thresholds
from bandwise.models import degraded
from bandwise.models.inference import predict_window

SCORED_SIDE = 2048

Sink = Callable[[Region, np.ndarray], None]
"""Takes each piece of ground with its predicted classes."""


@dataclass(frozen=True)
class Evaluation:
    """`counts` has rows of `blocks.COLUMNS`. `coarse` is the confusion matrix on the degraded grid.

    `histogram` is that of the probabilities, and is all 0 with more than two classes.
    """

    counts: np.ndarray
    coarse: np.ndarray
    histogram: np.ndarray

    def __add__(self, other: "Evaluation") -> "Evaluation":
        counts = np.concatenate([self.counts, other.counts])
        return Evaluation(counts, self.coarse + other.coarse, self.histogram + other.histogram)


def evaluate(
    model: Model, regions: Sequence[Region], level: float, classes: int, block_side: int, sink: Sink | None = None
) -> Evaluation:
    counts, coarse = [], np.zeros((classes, classes), np.int64)
    histogram = np.zeros((2, thresholds.STEPS + 1), np.int64)
    for piece in _pieces(regions):
        scene, source, window = piece
        prediction = predict_window(model, source, level, window)
        decided = confusion.decide(prediction.native)
        counts.append(blocks.count_blocks(degraded.labels(source, window), decided, classes, scene, window, block_side))
        coarse += confusion.count(_coarse_truth(piece, level), confusion.decide(prediction.coarse), classes)
        if classes == 2:
            histogram += thresholds.histogram(degraded.labels(source, window), prediction.native[0])
        if sink:
            sink(piece, decided)
    return Evaluation(blocks.merge_counts(counts), coarse, histogram)


def ceiling(regions: Sequence[Region], level: float, classes: int) -> float:
    """The IoU of a model that gets every coarse pixel's cover exactly right."""
    matrix = np.zeros((classes, classes), np.int64)
    for _, source, window in _pieces(regions):
        grid = CoarseGrid(source.shape, level)
        cover = enlarge(degraded.cover(source, classes, level, grid.around(window)).astype(np.float32), grid, window)
        matrix += confusion.count(degraded.labels(source, window), cover.argmax(0), classes)
    return float(confusion.iou(confusion.tally(matrix)))


def _pieces(regions: Sequence[Region]) -> Iterator[Region]:
    for region in regions:
        yield from (region._replace(window=window) for window in region.window.split(SCORED_SIDE))


def _coarse_truth(piece: Region, level: float) -> np.ndarray:
    """Each coarse pixel counts in the one window that holds its centre."""
    _, source, window = piece
    grid = CoarseGrid(source.shape, level)
    rows, cols = grid.centres(grid.around(window))
    inside = window.holds(rows[:, None], cols)
    return np.where(inside, degraded.nearest_labels(source, level, grid.around(window)), UNLABELLED)
