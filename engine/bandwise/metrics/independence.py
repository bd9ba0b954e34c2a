"""How far samples are independent of their neighbours."""

from dataclasses import dataclass

import numpy as np
import scipy  # Its subpackages load on first use, so reading stored results does not wait for them.

NEIGHBOURS = 8
PERMUTATIONS = 199
MOST_PAIRED = 3000
LAGS = 16
FEWEST_PAIRS = 30
HISTOGRAM_BINS = 24


@dataclass(frozen=True)
class Semivariogram:
    """Semivariance by distance, with a fitted spherical model. There is no `range` while it is still rising."""

    lags: list[float]
    semivariance: list[float]
    model: list[float]
    range: float | None


@dataclass(frozen=True)
class DistanceHistogram:
    """The number of samples between each two edges, in metres."""

    edges_m: list[float]
    samples: list[int]


@dataclass(frozen=True)
class Spacing:
    """How far samples lie from their nearest neighbours, and how alike neighbours are in the quantity `of`."""

    of: str
    nearest_quartiles_m: list[float]
    nearest_histogram: DistanceHistogram
    morans_i: float
    morans_p: float
    semivariogram: Semivariogram


def measure_spacing(points: np.ndarray, values: np.ndarray, of: str) -> Spacing:
    """Measure the spacing of (samples, 2) points in metres, and the likeness of their values."""
    distances = nearest_distances(points)
    counts, edges = np.histogram(np.log10(distances.clip(1)), HISTOGRAM_BINS)
    histogram = DistanceHistogram((10**edges).tolist(), counts.tolist())
    quartiles = np.percentile(distances, [25, 50, 75]).tolist()
    return Spacing(of, quartiles, histogram, *morans_i(points, values), semivariogram(points, values))


def nearest_distances(points: np.ndarray) -> np.ndarray:
    """Measure each point's distance to its nearest neighbour."""
    return scipy.spatial.KDTree(points).query(points, 2)[0][:, 1]


def morans_i(points: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """Return Moran's I with equal weights on the nearest neighbours, and the share of permutations that reach it."""
    found = scipy.spatial.KDTree(points).query(points, min(NEIGHBOURS + 1, len(points)))[1]
    # Among points in one place, a point need not come first in its own list.
    others = np.argsort(found == np.arange(len(points))[:, None], axis=1, kind="stable")[:, :-1]
    neighbours, centred = np.take_along_axis(found, others, 1), values - values.mean()

    def index(each: np.ndarray) -> float:
        return float(each @ each[neighbours].mean(1) / max(each @ each, 1e-30))

    observed, random = index(centred), np.random.default_rng(0)
    reached = sum(index(random.permutation(centred)) >= observed for _ in range(PERMUTATIONS))
    return observed, (1 + reached) / (1 + PERMUTATIONS)


def semivariogram(points: np.ndarray, values: np.ndarray) -> Semivariogram:
    """Estimate the semivariogram by Matheron's method, to half the greatest distance."""
    chosen = np.random.default_rng(0).permutation(len(points))[:MOST_PAIRED]
    distances = scipy.spatial.distance.pdist(points[chosen])
    halves = scipy.spatial.distance.pdist(values[chosen, None], "sqeuclidean") / 2
    # Narrower bins near 0, where the curve rises.
    lag = np.sqrt(distances / max(distances.max() / 2, 1e-9)) * LAGS
    pairs, lengths, sums = (np.bincount(lag.astype(int), each, LAGS)[:LAGS] for each in (None, distances, halves))
    enough = pairs >= FEWEST_PAIRS
    lags, semivariance = lengths[enough] / pairs[enough], sums[enough] / pairs[enough]
    if len(lags) < 4:
        return Semivariogram(lags.tolist(), semivariance.tolist(), [], None)
    reaches = np.geomspace(lags[1], 1.2 * lags[-1], 100)
    curves = [_spherical(lags, semivariance, reach) for reach in reaches]
    best = int(np.argmin([((curve - semivariance) ** 2).sum() for curve in curves]))
    has_sill = reaches[best] <= lags[-1] and curves[best][-1] > curves[best][0]
    reach = float(reaches[best]) if has_sill else None
    return Semivariogram(lags.tolist(), semivariance.tolist(), curves[best].tolist(), reach)


def _spherical(lags: np.ndarray, semivariance: np.ndarray, reach: float) -> np.ndarray:
    share = np.minimum(lags / reach, 1)
    terms = np.column_stack([np.ones(len(lags)), 1.5 * share - 0.5 * share**3])
    return terms @ np.linalg.lstsq(terms, semivariance)[0]
