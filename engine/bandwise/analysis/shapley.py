"""What each band is worth: its mean gain over all the orders in which bands could be added."""

from collections.abc import Sequence
from math import comb

import numpy as np

from bandwise.analysis.surface import Point
from bandwise.core.configuration import Bands, all_subsets


def shapley_weights(points: Sequence[Point], bands: Bands, level: float) -> np.ndarray | None:
    """(bands, points), to be applied to the points' gains over using no band. None unless every subset is measured."""
    places = {point.bands: place for place, point in enumerate(points) if point.level == level}
    count = len(bands)
    if len(places) < 2**count - 1:
        return None
    weights = np.zeros((count, len(points)))
    for subset in all_subsets(bands):
        if (place := places.get("+".join(subset))) is None:
            return None
        for row, band in enumerate(bands):
            others = len(subset) - (band in subset)
            weights[row, place] = (1 if band in subset else -1) / (count * comb(count - 1, others))
    return weights
