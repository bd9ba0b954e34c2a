"""Where classes meet, and how near errors and predicted outlines lie to that."""

import math

import numpy as np

from bandwise.core.protocols import UNLABELLED

# What the DAVIS benchmark's rule gives for a 256 px tile, kept fixed so that scenes of any size compare.
TOLERANCE = 3


def edges(classes: np.ndarray) -> np.ndarray:
    """Pixels with a 4-neighbour of another class. Neither the frame nor unlabelled ground makes an edge."""
    found, labelled = np.zeros(classes.shape, bool), classes != UNLABELLED
    for first, second in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        differ = (classes[first] != classes[second]) & labelled[first] & labelled[second]
        found[first] |= differ
        found[second] |= differ
    return found


def within(mask: np.ndarray, radius: float) -> np.ndarray:
    """Pixels no farther than `radius` from the mask: a disc, built from rows that widen towards its middle."""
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
    """Four masks of class 1's outlines: the predicted, its part near the true, the true, its part near the predicted.

    A window needs a margin of `tolerance` + 1.
    """
    ours, theirs = (edges(classes) & (classes == 1) for classes in (predicted, truth))
    return np.stack([ours, ours & within(theirs, tolerance), theirs, theirs & within(ours, tolerance)])


def boundary_f(sums: np.ndarray) -> np.ndarray:
    """Csurka et al. (2013), in percent, from (..., 4) sums of `outline_matches`. Two empty outlines agree."""
    predicted, right, true, found = np.moveaxis(sums, -1, 0)
    precision, recall = right / np.maximum(predicted, 1), found / np.maximum(true, 1)
    return np.where(predicted + true > 0, 200 * precision * recall / np.maximum(precision + recall, 1e-12), 100.0)
