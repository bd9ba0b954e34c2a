"""How far samples are independent of their neighbours."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

NEIGHBOURS = 8
PERMUTATIONS = 199
MOST_PAIRED = 3000
LAGS = 16
FEWEST_PAIRS = 30


def nearest_distances(points: np.ndarray) -> np.ndarray:
    return KDTree(points).query(points, 2)[0][:, 1]


def morans_i(points: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """With equal weights on the nearest neighbours; and the share of random permutations that reach it."""
    found = KDTree(points).query(points, min(NEIGHBOURS + 1, len(points)))[1]
    # Among points in one place, a point need not come first in its own list.
    others = np.argsort(found == np.arange(len(points))[:, None], axis=1, kind="stable")[:, :-1]
    neighbours, centred = np.take_along_axis(found, others, 1), values - values.mean()

    def index(each: np.ndarray) -> float:
        return float(each @ each[neighbours].mean(1) / max(each @ each, 1e-30))

    observed, random = index(centred), np.random.default_rng(0)
    reached = sum(index(random.permutation(centred)) >= observed for _ in range(PERMUTATIONS))
    return observed, (1 + reached) / (1 + PERMUTATIONS)


def semivariogram(points: np.ndarray, values: np.ndarray) -> dict[str, Any]:
    """Matheron's estimate to half the greatest distance, and a spherical model. No range if it is still rising."""
    chosen = np.random.default_rng(0).permutation(len(points))[:MOST_PAIRED]
    distances, halves = pdist(points[chosen]), pdist(values[chosen, None], "sqeuclidean") / 2
    # Narrower bins near 0, where the curve rises.
    lag = np.sqrt(distances / max(distances.max() / 2, 1e-9)) * LAGS
    pairs, lengths, sums = (np.bincount(lag.astype(int), each, LAGS)[:LAGS] for each in (None, distances, halves))
    kept = pairs >= FEWEST_PAIRS
    lags, semivariance = lengths[kept] / pairs[kept], sums[kept] / pairs[kept]
    found = {"lags": lags.tolist(), "semivariance": semivariance.tolist(), "model": [], "range": None}
    if len(lags) < 4:
        return found
    reaches = np.geomspace(lags[1], 1.2 * lags[-1], 100)
    curves = [_spherical(lags, semivariance, reach) for reach in reaches]
    best = int(np.argmin([((curve - semivariance) ** 2).sum() for curve in curves]))
    levels_off = reaches[best] <= lags[-1] and curves[best][-1] > curves[best][0]
    return {**found, "model": curves[best].tolist(), "range": float(reaches[best]) if levels_off else None}


def _spherical(lags: np.ndarray, semivariance: np.ndarray, reach: float) -> np.ndarray:
    share = np.minimum(lags / reach, 1)
    terms = np.column_stack([np.ones(len(lags)), 1.5 * share - 0.5 * share**3])
    return terms @ np.linalg.lstsq(terms, semivariance)[0]
