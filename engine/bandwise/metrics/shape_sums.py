"""The sums, kept per block, from which a binary run's outline and parcel scores follow."""

from collections.abc import Callable

import numpy as np

from bandwise.metrics.boundaries import boundary_f
from bandwise.metrics.confusion import percent

PLACE = ("scene", "block_row", "block_col")
OUTLINES = ("predicted_outline", "predicted_outline_near", "true_outline", "true_outline_near")
PARCELS = ("predicted_area", "over_classified", "under_classified", "total_error")
SMALL = ("small_area", "small_found")
COLUMNS = ("pixels", *OUTLINES, *PARCELS, *SMALL)
# Fewer, larger blocks than for the confusion counts, since parcels reach farther than errors.
BLOCK_FACTOR = 2


def _ratio(part: str, whole: str) -> Callable[[np.ndarray], np.ndarray]:
    return lambda sums: percent(sums[..., COLUMNS.index(part)], sums[..., COLUMNS.index(whole)])


SCORES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "boundary_f": lambda sums: boundary_f(sums[..., 1 : 1 + len(OUTLINES)]),
    "goc": _ratio("over_classified", "predicted_area"),
    "guc": _ratio("under_classified", "predicted_area"),
    "gtc": _ratio("total_error", "predicted_area"),
    "small_parcel_recall": _ratio("small_found", "small_area"),
}
