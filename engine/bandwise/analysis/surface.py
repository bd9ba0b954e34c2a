"""A fitted surface with its uncertainty, and the questions that it can answer."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from bandwise.analysis.estimators import (
    BANDS,
    INTERCEPT,
    LEVEL,
    TERMS,
    Estimator,
    Point,
    design,
    design_of,
    estimator,
    r_squared,
)
from bandwise.analysis.targets import check_target
from bandwise.errors import FitError
from bandwise.metrics.uncertainty import PERCENT, Bounds, Interval, Noise, Uncertain

STOPS = 241
NEAREST = 3
LEVELS_BEYOND, BANDS_BEYOND = 0.75, 1.0
ONE_COUNT, ONE_LEVEL = "the points have only one number of bands", "the points have only one pixel size"


@dataclass(frozen=True)
class Quantity:
    """A figure with its 95 % interval, or else the `reason` why the data do not support one."""

    value: float | None = None
    interval: Interval | None = None
    extrapolated: bool = False
    reason: str = ""

    def __str__(self) -> str:
        if self.value is None:
            return f"not supported: {self.reason}"
        return f"{self.value:.2f} (95 %: {self.interval or 'none'}){', extrapolated' if self.extrapolated else ''}"


@dataclass(frozen=True)
class Stop:
    """A place on a fit. `low` and `high` bound the surface, not any one subset. `nearest` indexes its points."""

    level: float
    n_bands: float
    predicted: float
    low: float | None
    high: float | None
    extrapolated: bool
    nearest: list[int]


@dataclass(frozen=True, eq=False, repr=False)
class Surface:
    """A surface fitted to points by one of METHODS.

    Its uncertainty comes from the errors of the points' `scores`, or with `from_scatter` from the residuals.
    `sense` is 1 for a score that is better when higher, -1 when lower, and 0 for one that is neither. No
    prediction leaves the score's `bounds`. Through points with one number of bands, or one level, it is a line.
    """

    points: Sequence[Point]
    method: str
    scores: Uncertain | None = None
    from_scatter: bool = False
    sense: int = 1
    bounds: Bounds = PERCENT

    def __post_init__(self) -> None:
        estimator(self.points, self.method)

    @cached_property
    def coefficients(self) -> np.ndarray:
        """c0 to c4, with 0 for those that the method leaves out."""
        return self._estimator.matrix @ self._scores

    @property
    def terms(self) -> dict[str, float]:
        """The coefficients that the method fits, by name."""
        return {TERMS[term]: float(self.coefficients[term]) for term in self._estimator.terms}

    @property
    def has_bands(self) -> bool:
        """Whether it tells the effect of the number of bands."""
        return BANDS in self._estimator.terms

    @property
    def has_levels(self) -> bool:
        """Whether it tells the effect of pixel size."""
        return LEVEL in self._estimator.terms

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """The 95 % interval of each of `terms`. It is empty when there is nothing to tell their uncertainty from."""
        found = zip(TERMS, self._uncertain.intervals if self._uncertain else [], strict=False)
        return {term: interval for term, interval in found if interval and term in self.terms}

    @property
    def anchor(self) -> Point | None:
        """The point through which the paper's method lays the surface."""
        return self._estimator.anchor

    @cached_property
    def residuals(self) -> np.ndarray:
        """Each point's score less the surface's."""
        return self._scores - design_of(self.points) @ self.coefficients

    @property
    def r2(self) -> float | None:
        """R² over all points."""
        return r_squared(self._scores[self._estimator.used], self.residuals[self._estimator.used])

    @property
    def line_r2(self) -> tuple[float | None, float | None]:
        """R² of the paper's two separate lines, along bands and along level. Other methods have neither."""
        found = {term: line.r2(self._scores) for term, line in self._estimator.lines.items()}
        return found.get(BANDS), found.get(LEVEL)

    @cached_property
    def leave_one_out(self) -> float | None:
        """The root-mean-square error at each point when it is left out of the fit."""
        errors = []
        for left_out in compress(self.points, self._estimator.used):
            rest = [point for point in self.points if not (point.includes(left_out) or left_out.includes(point))]
            with suppress(FitError):
                if (refit := estimator(rest, self.method)).terms == self._estimator.terms:
                    coefficients = refit.matrix @ [point.score for point in rest]
                    errors.append(left_out.score - design(left_out.n_bands, left_out.level) @ coefficients)
        return float(np.sqrt(np.mean(np.square(errors)))) if errors else None

    @cached_property
    def levels(self) -> list[float]:
        """The measured levels, rising."""
        return sorted({point.level for point in self.points})

    @cached_property
    def band_range(self) -> tuple[int, int]:
        """The fewest and the most bands measured."""
        return min(point.n_bands for point in self.points), max(point.n_bands for point in self.points)

    @property
    def level_range(self) -> tuple[float, float]:
        """The finest and the coarsest level measured."""
        return self.levels[0], self.levels[-1]

    @property
    def extent(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """The levels and the band counts that are worth drawing: what was measured, and a little beyond."""
        return extent_of(self.points)

    def covers(self, n_bands: float, level: float) -> bool:
        """Tell whether a place lies within the measured ranges."""
        return _between(n_bands, self.band_range) and _between(level, self.level_range)

    def has_skill_near(self, n_bands: float, level: float) -> bool:
        """Tell whether some subset with just enough bands does not lack skill, at the levels on either side."""
        below, above = (
            max((each for each in self.levels if each <= level), default=None),
            min((each for each in self.levels if each >= level), default=None),
        )
        for side in {below, above} - {None}:
            there = [point for point in self.points if point.level == side]
            enough = min(
                (point.n_bands for point in there if point.n_bands >= n_bands),
                default=max(point.n_bands for point in there),
            )
            if all(point.has_skill is False for point in there if point.n_bands == enough):
                return False
        return True

    def predict(self, n_bands: np.ndarray | float, level: np.ndarray | float) -> np.ndarray:
        """Return the surface's score for a number of bands at a level."""
        return np.clip(self._unbounded(n_bands, level), *self.bounds)

    def prediction_intervals(self, n_bands: np.ndarray, level: np.ndarray) -> list[Interval | None]:
        """Return the 95 % interval of the surface at each of these places."""
        terms = design(n_bands, level)
        return self._uncertain.combined(terms, self.bounds).intervals if self._uncertain else [None] * len(terms)

    def bands_needed(self, target: float, level: float = 0) -> Quantity:
        """Return the number of bands at which the surface reaches a target, in percent, at a level."""
        check_target(target)
        if not self.has_levels and level != self.levels[0]:
            return Quantity(reason=ONE_LEVEL)
        needed = self._in_bands(-design(0, level), target, level)
        return replace(needed, extrapolated=needed.value is not None and not self.covers(needed.value, level))

    def bands_per_halving(self) -> Quantity:
        """Return the bands that one halving of resolution is worth; on a curved surface, in the middle of its range."""
        if not self.has_levels:
            return Quantity(reason=ONE_LEVEL)
        return self._in_bands(-self._one_halving, 0, float(np.mean(self.level_range)))

    def points_per_band(self) -> Quantity:
        """Return what one more band adds to the score; on a curved surface, in the middle of its range."""
        middle = float(np.mean(self.level_range))
        return self._change(_one_band(middle)) if self.has_bands else Quantity(reason=ONE_COUNT)

    def points_per_halving(self) -> Quantity:
        """Return what one halving of resolution adds to the score; on a curved surface, in the middle of its range."""
        return self._change(self._one_halving) if self.has_levels else Quantity(reason=ONE_LEVEL)

    def contour_line(self, target: float) -> tuple[np.ndarray, np.ndarray]:
        """Return closely spaced levels, and the band counts that reach a target at them, within `extent`."""
        levels, bands = self._solve(target, np.linspace(*self.extent[0], 100 * STOPS))
        if not levels.size:
            return levels, bands
        return self._solve(target, np.linspace(levels[0], levels[-1], STOPS))

    def contour(self, target: float) -> list[Stop]:
        """Describe each place on `contour_line`. There are none if it is a line, or does not reach the target."""
        return self._stops(*self.contour_line(target), target)

    def profile(self, target: float) -> list[Stop]:
        """Describe each place along a fit that is a line, within `extent`. A surface has none."""
        if self.has_bands and self.has_levels:
            return []
        finest, coarsest = self.extent[0] if self.has_levels else self.level_range
        fewest, most = self.extent[1] if self.has_bands else self.band_range
        return self._stops(np.linspace(finest, coarsest, STOPS), np.linspace(fewest, most, STOPS), target)

    def _stops(self, levels: np.ndarray, bands: np.ndarray, target: float) -> list[Stop]:
        bounds = [interval or (None, None) for interval in self.prediction_intervals(bands, levels)]
        places = zip(levels.tolist(), bands.tolist(), self.predict(bands, levels).tolist(), bounds, strict=True)
        return [
            Stop(level, count, predicted, low, high, not self.covers(count, level), self._nearest(count, level, target))
            for level, count, predicted, (low, high) in places
        ]

    @cached_property
    def _estimator(self) -> Estimator:
        return estimator(self.points, self.method)

    @cached_property
    def _scores(self) -> np.ndarray:
        return np.array([point.score for point in self.points])

    @cached_property
    def _uncertain(self) -> Uncertain | None:
        """The coefficients with their errors."""
        if self.from_scatter:
            sources = self._scatter()
            return Uncertain(self.coefficients, sources) if sources else None
        return self.scores and self.scores.combined(self._estimator.matrix)

    @property
    def _one_halving(self) -> np.ndarray:
        n_bands, level = float(np.mean(self.band_range)), float(np.mean(self.level_range))
        return design(n_bands, level + 0.5) - design(n_bands, level - 0.5)

    def _change(self, terms: np.ndarray) -> Quantity:
        interval = self._uncertain.combined(terms[None]).intervals[0] if self._uncertain else None
        return Quantity(float(terms @ self.coefficients), interval)

    def _unbounded(self, n_bands: np.ndarray | float, level: np.ndarray | float) -> np.ndarray:
        return design(n_bands, level) @ self.coefficients

    def _scatter(self) -> tuple[Noise, ...]:
        """Return the coefficients' errors as the residuals show them; or none, if the points are too few."""
        found = self._estimator
        if found.lines and found.anchor:
            if min(len(line.x) for line in found.lines.values()) < 3:
                return ()
            moved = np.eye(len(TERMS))
            moved[INTERCEPT, BANDS] = -found.anchor.n_bands
            return tuple(
                Noise(moved[:, [term]] * line.slope_error(self._scores), len(line.x) - 2)
                for term, line in found.lines.items()
            )
        if (freedom := int(found.used.sum()) - len(found.terms)) < 1:
            return ()
        return (Noise(found.matrix * np.sqrt((self.residuals[found.used] ** 2).sum() / freedom), freedom),)

    def _in_bands(self, terms: np.ndarray, constant: float, level: float) -> Quantity:
        """Divide points, which are `terms` of the coefficients and a constant, by a band's worth if that is a gain."""
        if not self.has_bands:
            return Quantity(reason=ONE_COUNT)
        if self._estimator.used.sum() <= len(self._estimator.terms):
            return Quantity(reason="too few points")
        if all(point.has_skill is False for point in self.points):
            return Quantity(reason="no run has skill")
        both = self._uncertain and self._uncertain.combined(np.array([terms, _one_band(level)]))
        if not both or not (worth := both.intervals[1]):
            return Quantity(reason="too few points or test blocks to tell what a band is worth")
        both = replace(both, values=both.values + np.array([constant, 0]))
        if worth.low <= 0 <= worth.high or not (interval := both.ratio()):
            return Quantity(reason=f"a band's worth is not distinguishable from 0 (95 %: {worth} points)")
        if self.sense * worth.low < 0:
            return Quantity(reason=f"more bands score worse here (95 %: {worth} points a band)")
        return Quantity(float(both.values[0] / both.values[1]), interval)

    def _solve(self, target: float, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        bands, (fewest, most) = _bands_for(self.coefficients, target, levels), self.extent[1]
        inside = (bands >= fewest) & (bands <= most) & self.has_levels
        return levels[inside], bands[inside]

    def _nearest(self, n_bands: float, level: float, target: float) -> list[int]:
        """Find the points nearest a place. Of the subsets at one place, those that score closest to the target win."""

        def distance(place: int) -> tuple[float, float]:
            point = self.points[place]
            return (point.n_bands - n_bands) ** 2 + (point.level - level) ** 2, abs(point.score - target)

        return sorted(range(len(self.points)), key=distance)[:NEAREST]


def extent_of(points: Sequence[Point]) -> tuple[tuple[float, float], tuple[float, float]]:
    """Return the levels and the band counts that are worth drawing around some points."""
    coarsest, most = max(point.level for point in points), max(point.n_bands for point in points)
    return (0.0, coarsest + LEVELS_BEYOND), (1.0, most + BANDS_BEYOND)


def _bands_for(terms: np.ndarray, target: float, level: np.ndarray | float) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return (target - np.inner(terms, design(0, level))) / np.inner(terms, _one_band(level))


def _one_band(level: np.ndarray | float) -> np.ndarray:
    return design(1, level) - design(0, level)


def _between(value: float, bounds: tuple[float, float]) -> bool:
    return bounds[0] - 1e-9 <= value <= bounds[1] + 1e-9
