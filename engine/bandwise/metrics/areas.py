"""Class areas, and a map's accuracy by area, from a probability sample.

The values and margins are those of Olofsson et al. (2014). Their interval, the value ± its margin, is far too narrow
where a rare class hides in a large stratum, so the ends are those of a score test, which is
Wilson's interval extended to a weighted sum of shares. Leading axes are preserved, so one call serves many samples.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

FEWEST_PER_STRATUM = 2
Z = NormalDist().inv_cdf(0.975)
# The logarithms between which the score test's multiplier is sought, and the halvings that find it.
SEARCHED, HALVINGS = (-10.0, 40.0), 30


class Estimates(NamedTuple):
    """Values with the ends of their 95 % intervals, and their `margin` of 1.96 standard errors."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    margin: np.ndarray

    def times(self, factor: float) -> "Estimates":
        """Return them in other units."""
        return Estimates(*(factor * each for each in self))


class AdjustedAreas(NamedTuple):
    """Each class's area, and the map's accuracies by area in percent."""

    area: Estimates
    accuracy: Estimates
    precision: Estimates
    recall: Estimates


def stratified(matrix: np.ndarray, mapped: np.ndarray) -> AdjustedAreas:
    """Adjust `mapped` areas by a sample that is random within each mapped class.

    The matrix has the truth in rows. Each class that is mapped at all needs FEWEST_PER_STRATUM samples.
    """
    weights, own = mapped / mapped.sum(), np.eye(len(mapped))
    sampled, hits = matrix.sum(-2), np.diagonal(matrix, axis1=-2, axis2=-1)
    # A stratum that shows no error may still hold some, so its variance is that of half an error.
    unseen = np.where(hits == sampled, 0.5 / (sampled + 1), 0)

    def by_class(weights: np.ndarray) -> Estimates:
        return _weighted_share(matrix, sampled[..., None, :], weights, unseen[..., None, :])

    return AdjustedAreas(
        area=by_class(weights).times(mapped.sum()),
        accuracy=_weighted_share(hits, sampled, weights, unseen).times(100),
        precision=_share(hits, sampled).times(100),
        recall=_part_of_whole(by_class(weights * own), by_class(weights * (1 - own))).times(100),
    )


def unstratified(matrix: np.ndarray, total: float) -> AdjustedAreas:
    """Divide a `total` area among the classes as a simple random sample does. The matrix has the truth in rows."""
    hits, true, count = np.diagonal(matrix, axis1=-2, axis2=-1), matrix.sum(-1), matrix.sum((-2, -1))
    return AdjustedAreas(
        area=_share(true, count[..., None]).times(total),
        accuracy=_share(hits.sum(-1), count).times(100),
        precision=_share(hits, matrix.sum(-2)).times(100),
        recall=_share(hits, true).times(100),
    )


def _share(found: np.ndarray, sampled: np.ndarray) -> Estimates:
    found, sampled = found[..., None], sampled[..., None]
    unseen = np.where((found == 0) | (found == sampled), 0.5 / (sampled + 1), 0)
    estimates = _weighted_share(found, sampled, np.ones(1), unseen)
    return Estimates(*(np.where(sampled[..., 0] > 0, each, np.nan) for each in estimates))


def _weighted_share(found: np.ndarray, sampled: np.ndarray, weights: np.ndarray, unseen: np.ndarray) -> Estimates:
    """Estimate the sum over the last axis of weight × found / sampled. A variance takes no share as under `unseen`."""
    count = np.maximum(sampled, 1)
    shares = found / count
    held = shares.clip(unseen, 1 - unseen)
    variance = (weights**2 * held * (1 - held) / np.maximum(count - 1, 1)).sum(-1)
    low = (weights * _lowest(shares, count, weights)).sum(-1)
    high = (weights * (1 - _lowest(1 - shares, count, weights))).sum(-1)
    return Estimates((weights * shares).sum(-1), low, high, Z * np.sqrt(variance))


def _lowest(shares: np.ndarray, count: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Find the likeliest true shares whose weighted sum lies Z of their own standard errors below the sample's."""
    below, above = (np.full((*shares.shape[:-1], 1), end) for end in SEARCHED)
    for _ in range(HALVINGS):
        middle = (below + above) / 2
        pull = np.exp(middle) * weights / count
        true = 2 * shares / (1 + pull + np.sqrt((1 - pull) ** 2 + 4 * pull * (1 - shares)))
        true = np.minimum(true, shares)
        gap, variance = (weights * (shares - true)).sum(-1), (weights**2 * true * (1 - true) / count).sum(-1)
        is_far = (gap**2 > Z**2 * variance + 1e-24)[..., None]
        below, above = np.where(is_far, below, middle), np.where(is_far, middle, above)
    return true


def _part_of_whole(part: Estimates, rest: Estimates) -> Estimates:
    """Estimate part / (part + rest) from the intervals of the two, which are independent (Donner and Zou 2012)."""
    whole = np.where(part.value + rest.value > 0, part.value + rest.value, np.nan)
    margin = np.hypot(rest.value * part.margin, part.value * rest.margin) / whole**2
    low, high = (np.where(np.isnan(whole), np.nan, end) for end in (_least(part, rest), 1 - _least(rest, part)))
    return Estimates(part.value / whole, low, high, margin)


def _least(part: Estimates, rest: Estimates) -> np.ndarray:
    product, down = part.value * rest.value, part.low * (2 * part.value - part.low)
    beside = product + np.sqrt((product**2 - down * rest.high * (2 * rest.value - rest.high)).clip(0))
    return np.where(down > 0, down / np.maximum(down + beside, 1e-300), 0)
