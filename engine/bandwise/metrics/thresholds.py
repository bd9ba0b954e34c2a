"""Scores at every threshold, from a histogram of a binary run's probabilities."""

import numpy as np

from bandwise.core.protocols import UNLABELLED
from bandwise.metrics import confusion

STEPS = 100
THRESHOLDS = np.arange(1, STEPS) / STEPS


def histogram(truth: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """(2, STEPS + 1) negative and positive pixels, by probability in percent, rounded up."""
    cells = np.ceil(probability * STEPS).astype(np.int16) + truth * np.int16(STEPS + 1)
    return np.bincount(cells[truth != UNLABELLED], minlength=2 * (STEPS + 1)).reshape(2, -1)


def curves(counts: np.ndarray) -> dict[str, np.ndarray]:
    """Each score at each of THRESHOLDS."""
    below = counts.cumsum(1)[:, 1:-1].T
    return confusion.scores(confusion.tally(np.stack([below, counts.sum(1) - below], axis=-1)))
