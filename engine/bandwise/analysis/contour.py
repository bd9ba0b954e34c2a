"""The line along which a fitted surface equals a target, as closely spaced stops."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bandwise.analysis.fit import Fit
from bandwise.analysis.surface import Point, design
from bandwise.metrics.bootstrap import ends_of

STOPS = 241
NEAREST = 3
LEVELS_BEYOND, BANDS_BEYOND = 0.75, 1.0


@dataclass(frozen=True)
class Stop:
    """`low` and `high` bound the surface there, not any one subset."""

    level: float
    n_bands: float
    gsd_m: float | None
    predicted: float
    low: float | None
    high: float | None
    extrapolated: bool
    nearest: list[int]


def extent(fit: Fit) -> tuple[tuple[float, float], tuple[float, float]]:
    """The levels and band counts worth drawing: what was measured, and a little beyond."""
    return (0.0, fit.level_range[1] + LEVELS_BEYOND), (1.0, fit.band_range[1] + BANDS_BEYOND)


def contour(fit: Fit, target: float, native_gsd_m: float | None) -> list[Stop]:
    """Empty when the surface does not reach the target within `extent`. `nearest` indexes the fit's points."""
    levels, _ = _solve(fit, target, np.linspace(*extent(fit)[0], 100 * STOPS))
    if not levels.size:
        return []
    levels, bands = _solve(fit, target, np.linspace(levels[0], levels[-1], STOPS))
    terms = design(bands, levels)
    bounds = [(None, None)] * len(levels) if fit.draws is None else _bounds(fit.draws, terms)
    return [
        Stop(
            level,
            n_bands,
            native_gsd_m and native_gsd_m * 2**level,
            predicted,
            low,
            high,
            not fit.covers(n_bands, level),
            nearest(fit.points, n_bands, level, target),
        )
        for level, n_bands, predicted, (low, high) in zip(
            levels.tolist(), bands.tolist(), (terms @ fit.coefficients).tolist(), bounds, strict=True
        )
    ]


def nearest(points: Sequence[Point], n_bands: float, level: float, target: float) -> list[int]:
    """By distance in bands and levels; among the subsets at one place, those that score closest to the target."""

    def distance(place: int) -> tuple[float, float]:
        point = points[place]
        return (point.n_bands - n_bands) ** 2 + (point.level - level) ** 2, abs(point.score - target)

    return sorted(range(len(points)), key=distance)[:NEAREST]


def _solve(fit: Fit, target: float, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    bands, (fewest, most) = fit.bands_for(target, levels), extent(fit)[1]
    inside = (bands >= fewest) & (bands <= most)
    return levels[inside], bands[inside]


def _bounds(draws: np.ndarray, terms: np.ndarray) -> list:
    return ends_of(terms @ draws[np.isfinite(draws).all(1)].T).T.tolist()
