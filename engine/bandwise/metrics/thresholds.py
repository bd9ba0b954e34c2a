"""Scores at every threshold, from a histogram of a binary run's probabilities."""

from typing import NamedTuple

import numpy as np

from bandwise.core.protocols import UNLABELLED
from bandwise.metrics import confusion

STEPS = 100
THRESHOLDS = np.arange(1, STEPS) / STEPS


class ThresholdCurves(NamedTuple):
    """The positive class's scores at each of THRESHOLDS, in percent."""

    iou: np.ndarray
    precision: np.ndarray
    recall: np.ndarray


def histogram(truth: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """Count the negative and the positive pixels by probability in percent, rounded up: (2, STEPS + 1)."""
    cells = np.ceil(probability * STEPS).astype(np.int16) + truth * np.int16(STEPS + 1)
    return np.bincount(cells[truth != UNLABELLED], minlength=2 * (STEPS + 1)).reshape(2, -1)


def curves(counts: np.ndarray) -> ThresholdCurves:
    """Return the scores at each of THRESHOLDS, from a `histogram`."""
    below = counts.cumsum(1)[:, 1:-1].T
    tallies = confusion.tally(np.stack([below, counts.sum(1) - below], axis=-1))
    return ThresholdCurves(confusion.iou(tallies), confusion.precision(tallies), confusion.recall(tallies))
