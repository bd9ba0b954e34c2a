"""What each band is worth: its Shapley value, or mean gain over all the orders in which bands could be added."""

from collections.abc import Sequence
from dataclasses import replace
from math import comb
from typing import NamedTuple

import numpy as np

from bandwise.analysis.estimators import Point
from bandwise.analysis.measurements import Measurements
from bandwise.core.configuration import Bands, all_subsets


class BandWorth(NamedTuple):
    """A band's Shapley value at a level, in points of IoU, with its 95 % interval."""

    band: str
    level: float
    points: float
    low: float | None
    high: float | None


def band_worth(measured: Measurements, baseline: float) -> list[BandWorth]:
    """Share out the gain of all bands over a baseline, at each level where every subset was measured."""
    gains, rows = np.array([point.score for point in measured.points]) - baseline, []
    for level in sorted({point.level for point in measured.points}):
        if (weights := _weights(measured.points, measured.bands, level)) is None:
            continue
        scores = measured.test.scores
        found = (
            replace(scores, values=gains).combined(weights, (-100, 100)).intervals if scores else [None] * len(weights)
        )
        for band, points, interval in zip(measured.bands, (weights @ gains).tolist(), found, strict=True):
            low, high = interval or (None, None)
            rows.append(BandWorth(band, level, points, low, high))
    return rows


def _weights(points: Sequence[Point], bands: Bands, level: float) -> np.ndarray | None:
    """Return the (bands, points) matrix from gains to Shapley values, or None unless every subset is measured."""
    places = {point.bands: place for place, point in enumerate(points) if point.level == level}
    count = len(bands)
    if len(places) < 2**count - 1:
        return None
    weights = np.zeros((count, len(points)))
    for subset in all_subsets(bands):
        if (place := places.get("+".join(subset))) is None:
            return None
        for row, band in enumerate(bands):
            sign, others = (1, len(subset) - 1) if band in subset else (-1, len(subset))
            weights[row, place] = sign / (count * comb(count - 1, others))
    return weights
