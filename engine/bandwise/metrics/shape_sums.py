"""A binary run's outline and parcel scores, and the per-block sums that they follow from.

Each score takes (..., COLUMNS) sums, preserves the leading axes, and is in percent.
"""

import numpy as np

from bandwise.metrics import boundaries
from bandwise.metrics.confusion import percent

PLACE = ("scene", "block_row", "block_col")
OUTLINES = ("predicted_outline", "predicted_outline_near", "true_outline", "true_outline_near")
PARCELS = ("predicted_area", "over_classified", "under_classified", "total_error")
SMALL = ("small_area", "small_found")
COLUMNS = ("pixels", *OUTLINES, *PARCELS, *SMALL)
# Fewer, larger blocks than for the confusion counts, since parcels reach farther than errors.
BLOCK_FACTOR = 2


def boundary_f(sums: np.ndarray) -> np.ndarray:
    """Return the F-score of the predicted outlines against the true ones (Csurka et al. 2013)."""
    return boundaries.boundary_f(sums[..., [COLUMNS.index(name) for name in OUTLINES]])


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


def _ratio(sums: np.ndarray, part: str, whole: str) -> np.ndarray:
    return percent(sums[..., COLUMNS.index(part)], sums[..., COLUMNS.index(whole)])
