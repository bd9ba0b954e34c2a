"""Where classes meet, and a binary run's outline and parcel scores with the per-block sums that they follow from.

Each score takes (..., COLUMNS) sums, preserves the leading axes, and is in percent.
"""

import math

import numpy as np

from bandwise.core.protocols import UNLABELLED
from bandwise.metrics.confusion import percent

PLACE = ("scene", "block_row", "block_col")
OUTLINES = ("predicted_outline", "predicted_outline_near", "true_outline", "true_outline_near")
PARCELS = ("predicted_area", "over_classified", "under_classified", "total_error")
SMALL = ("small_area", "small_found")
COLUMNS = ("pixels", *OUTLINES, *PARCELS, *SMALL)
# Fewer, larger blocks than for the confusion counts, since parcels reach farther than errors.
BLOCK_FACTOR = 2
# What the DAVIS benchmark's rule gives for a 256 px tile, fixed so that scenes of any size compare.
TOLERANCE = 3


def boundary_f(sums: np.ndarray) -> np.ndarray:
    """Return the F-score of the predicted outlines against the true ones (Csurka et al. 2013).

    Two empty outlines agree.
    """
    predicted, right, true, found = (sums[..., COLUMNS.index(name)] for name in OUTLINES)
    precision, recall = right / np.maximum(predicted, 1), found / np.maximum(true, 1)
    return np.where(predicted + true > 0, 200 * precision * recall / np.maximum(precision + recall, 1e-12), 100.0)


def goc(sums: np.ndarray) -> np.ndarray:
    """Return the global over-classification error: the predicted parcels' own, weighted by area (Lu et al. 2024)."""
    return _ratio(sums, "over_classified", "predicted_area")


def guc(sums: np.ndarray) -> np.ndarray:
    """Return the global under-classification error, weighted as for `goc`."""
    return _ratio(sums, "under_classified", "predicted_area")


def gtc(sums: np.ndarray) -> np.ndarray:
    """Return the global total classification error, weighted as for `goc`."""
    return _ratio(sums, "total_error", "predicted_area")


def small_parcel_recall(sums: np.ndarray) -> np.ndarray:
    """Return the share of the small true parcels' area that was found."""
    return _ratio(sums, "small_found", "small_area")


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


def _ratio(sums: np.ndarray, part: str, whole: str) -> np.ndarray:
    return percent(sums[..., COLUMNS.index(part)], sums[..., COLUMNS.index(whole)])
