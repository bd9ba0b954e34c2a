"""Class boundaries, distances from them, and the boundary F-score."""

import math

import numpy as np

from bandwise.core.protocols import UNLABELLED

# What the DAVIS benchmark's rule gives for a 256 px tile, fixed so that scenes of any size compare.
TOLERANCE = 3


def edges(classes: np.ndarray) -> np.ndarray:
    """Mark pixels with a 4-neighbour of another class. Neither the frame nor an unlabelled pixel makes an edge."""
    found, labelled = np.zeros(classes.shape, bool), classes != UNLABELLED
    for first, second in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        differ = (classes[first] != classes[second]) & labelled[first] & labelled[second]
        found[first] |= differ
        found[second] |= differ
    return found


def within(mask: np.ndarray, radius: float) -> np.ndarray:
    """Mark pixels no farther than `radius` from the mask.

    The disc is built from rows that widen towards its middle.
    """
    near, row, half_width = np.zeros_like(mask), mask.copy(), 0
    for rise in range(min(math.floor(radius), len(mask) - 1), -1, -1):
        while (half_width + 1) ** 2 + rise**2 <= radius**2 and half_width + 1 < mask.shape[1]:
            half_width += 1
            row[:, half_width:] |= mask[:, :-half_width]
            row[:, :-half_width] |= mask[:, half_width:]
        near[rise:] |= row[: len(mask) - rise]
        near[: len(mask) - rise] |= row[rise:]
    return near


def outline_matches(truth: np.ndarray, predicted: np.ndarray, tolerance: float = TOLERANCE) -> np.ndarray:
    """Match the true and predicted outlines of class 1.

    Returns four masks: the predicted outline, its part near the true one, the true outline, and its part near the
    predicted one. A window needs a margin of `tolerance` + 1.
    """
    ours, theirs = edges(predicted) & (predicted == 1), edges(truth) & (truth == 1)
    return np.stack([ours, ours & within(theirs, tolerance), theirs, theirs & within(ours, tolerance)])


def boundary_f(sums: np.ndarray) -> np.ndarray:
    """Return the boundary F-score (Csurka et al. 2013) in percent, from (..., 4) sums of `outline_matches`.

    Two empty outlines agree.
    """
    predicted, right, true, found = np.moveaxis(sums, -1, 0)
    precision, recall = right / np.maximum(predicted, 1), found / np.maximum(true, 1)
    return np.where(predicted + true > 0, 200 * precision * recall / np.maximum(precision + recall, 1e-12), 100.0)
