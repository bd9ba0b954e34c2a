"""A fitted surface with its uncertainty, and the questions that it can answer."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from numbers import Real

import numpy as np

from bandwise.analysis.estimators import TERMS, Estimator, Point, design, design_of, estimator, r_squared
from bandwise.errors import FitError, InputError
from bandwise.metrics.bootstrap import Interval, ends_of, interval

SCATTER_DRAWS = 10_000
STOPS = 241
NEAREST = 3
LEVELS_BEYOND, BANDS_BEYOND = 0.75, 1.0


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
        return f"{self.value:.2f} (95 %: {self.interval}){', extrapolated' if self.extrapolated else ''}"


@dataclass(frozen=True)
class Stop:
    """A place on a contour. `low` and `high` bound the surface, not any one subset. `nearest` indexes its points."""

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

    Its uncertainty comes from `score_draws`, which is (draws, points), or with `from_scatter` from the residuals.
    `sense` is 1 for a score that is better when higher, -1 when lower, and 0 for one that is neither.
    """

    points: Sequence[Point]
    method: str
    score_draws: np.ndarray | None = None
    from_scatter: bool = False
    sense: int = 1

    def __post_init__(self) -> None:
        estimator(self.points, self.method)

    @cached_property
    def coefficients(self) -> np.ndarray:
        """c0 to c4, with 0 for those that the method leaves out."""
        return self._estimator.matrix @ self._scores

    @property
    def terms(self) -> dict[str, float]:
        """The coefficients that the method fits, by name."""
        return dict(zip(TERMS[: self._estimator.terms], self.coefficients.tolist(), strict=False))

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """The 95 % interval of each of `terms`. It is empty when there is nothing to tell their uncertainty from."""
        if self._draws is None:
            return {}
        return {term: interval(self._draws[:, place]) for place, term in enumerate(self.terms)}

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
        lines = self._estimator.lines
        return (lines[0].r2(self._scores), lines[1].r2(self._scores)) if lines else (None, None)

    @cached_property
    def leave_one_out(self) -> float | None:
        """The root-mean-square error at each point when it is left out of the fit."""
        errors = []
        for left_out in compress(self.points, self._estimator.used):
            rest = [point for point in self.points if not _overlap(point, left_out)]
            with suppress(FitError):
                coefficients = estimator(rest, self.method).matrix @ [point.score for point in rest]
                errors.append(left_out.score - design(left_out.n_bands, left_out.level) @ coefficients)
        return float(np.sqrt(np.mean(np.square(errors)))) if errors else None

    @property
    def quality(self) -> str:
        """How well it fits, in words."""
        overall = f"R² {_figure(self.r2, 3)}; leave-one-out error {_figure(self.leave_one_out, 2)} points"
        if not self.anchor:
            return overall
        by_bands, by_level = self.line_r2
        lines = f"R² of the band line {_figure(by_bands, 4)}, of the level line {_figure(by_level, 4)}"
        return f"{overall}; {lines}; anchored at {self.anchor.name}"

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
        return (0.0, self.level_range[1] + LEVELS_BEYOND), (1.0, self.band_range[1] + BANDS_BEYOND)

    def covers(self, n_bands: float, level: float) -> bool:
        """Tell whether a place lies within the measured ranges."""
        return _between(n_bands, self.band_range) and _between(level, self.level_range)

    def predict(self, n_bands: np.ndarray | float, level: np.ndarray | float) -> np.ndarray:
        """Return the surface's score for a number of bands at a level."""
        return design(n_bands, level) @ self.coefficients

    def bands_needed(self, target: float, level: float = 0) -> Quantity:
        """Return the number of bands at which the surface reaches a target, in percent, at a level."""
        check_target(target)
        needed = self._quantity(lambda terms: _bands_for(terms, target, level), level)
        return replace(needed, extrapolated=needed.value is not None and not self.covers(needed.value, level))

    def bands_per_halving(self) -> Quantity:
        """Return the bands that one halving of resolution is worth; on a curved surface, in the middle of its range."""
        n_bands, level = float(np.mean(self.band_range)), float(np.mean(self.level_range))
        loss = design(n_bands, level - 0.5) - design(n_bands, level + 0.5)
        return self._quantity(lambda terms: terms @ loss / (terms @ _one_band(level)), level)

    def contour_line(self, target: float) -> tuple[np.ndarray, np.ndarray]:
        """Return closely spaced levels, and the band counts that reach a target at them, within `extent`."""
        levels, bands = self._solve(target, np.linspace(*self.extent[0], 100 * STOPS))
        if not levels.size:
            return levels, bands
        return self._solve(target, np.linspace(levels[0], levels[-1], STOPS))

    def contour(self, target: float) -> list[Stop]:
        """Describe each place on `contour_line`. There are none if the surface does not reach the target."""
        levels, bands = self.contour_line(target)
        terms, bounds = design(bands, levels), [(None, None)] * len(levels)
        if self._draws is not None:
            bounds = ends_of(terms @ self._draws[np.isfinite(self._draws).all(1)].T).T.tolist()
        places = zip(levels.tolist(), bands.tolist(), (terms @ self.coefficients).tolist(), bounds, strict=True)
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
    def _draws(self) -> np.ndarray | None:
        """Draws of the coefficients, as (draws, 5)."""
        if self.from_scatter:
            noise = self._scatter()
            return None if noise is None else self.coefficients + noise
        return None if self.score_draws is None else self.score_draws @ self._estimator.matrix.T

    def _scatter(self) -> np.ndarray | None:
        """Draw the coefficients' errors from Student's distribution, or return None if the points are too few."""
        found, random = self._estimator, np.random.default_rng(0)
        if found.lines and found.anchor:
            if min(len(line.x) for line in found.lines) < 3:
                return None
            c1, c2 = (line.slope_error(self._scores) * _student(len(line.x) - 2, random) for line in found.lines)
            return np.column_stack([-found.anchor.n_bands * c1, c1, c2, np.zeros((SCATTER_DRAWS, 2))])
        if (freedom := int(found.used.sum()) - found.terms) < 1:
            return None
        scale = np.sqrt((self.residuals[found.used] ** 2).sum() / random.chisquare(freedom, (SCATTER_DRAWS, 1)))
        return scale * random.standard_normal((SCATTER_DRAWS, len(self.points))) @ found.matrix.T

    def _quantity(self, figure: Callable[[np.ndarray], np.ndarray], level: float) -> Quantity:
        """Work out a figure that divides by a band's worth at this level, if that is known and is a gain."""
        if self._estimator.used.sum() <= self._estimator.terms:
            return Quantity(reason="too few points")
        if self._draws is None:
            return Quantity(reason="too few points or test blocks to tell c1 from 0")
        worth = interval(self._draws @ _one_band(level))
        if worth.low <= 0 <= worth.high:
            return Quantity(reason=f"a band's worth is not distinguishable from 0 (95 %: {worth} points)")
        if self.sense * worth.low < 0:
            return Quantity(reason=f"more bands score worse here (95 %: {worth} points a band)")
        return Quantity(float(figure(self.coefficients)), interval(figure(self._draws)))

    def _solve(self, target: float, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        bands, (fewest, most) = _bands_for(self.coefficients, target, levels), self.extent[1]
        inside = (bands >= fewest) & (bands <= most)
        return levels[inside], bands[inside]

    def _nearest(self, n_bands: float, level: float, target: float) -> list[int]:
        """Find the points nearest a place. Of the subsets at one place, those that score closest to the target win."""

        def distance(place: int) -> tuple[float, float]:
            point = self.points[place]
            return (point.n_bands - n_bands) ** 2 + (point.level - level) ** 2, abs(point.score - target)

        return sorted(range(len(self.points)), key=distance)[:NEAREST]


def check_target(target: float) -> None:
    """Refuse a target that is not a score in percent. One between 0 and 1 was most likely meant as a fraction."""
    if not isinstance(target, Real) or not abs(target) <= 100 or 0 < target < 1:
        raise InputError(f"{target!r} is not a score in percent. Give `target` one, such as 70.")


def _student(freedom: int, random: np.random.Generator) -> np.ndarray:
    """Return evenly spaced quantiles of Student's t in random order, since random draws miss tails this heavy."""
    from scipy import special  # Here, since only published points need it.

    return random.permutation(special.stdtrit(freedom, (np.arange(SCATTER_DRAWS) + 0.5) / SCATTER_DRAWS))


def _overlap(first: Point, second: Point) -> bool:
    """Tell whether two points share a run, as a published mean does with each subset of its band count."""
    same_place = (first.n_bands, first.level) == (second.n_bands, second.level)
    return first == second or (same_place and not (first.bands and second.bands))


def _figure(value: float | None, decimals: int) -> str:
    return "undefined" if value is None else f"{value:.{decimals}f}"


def _bands_for(terms: np.ndarray, target: float, level: np.ndarray | float) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return (target - np.inner(terms, design(0, level))) / np.inner(terms, _one_band(level))


def _one_band(level: np.ndarray | float) -> np.ndarray:
    return design(1, level) - design(0, level)


def _between(value: float, bounds: tuple[float, float]) -> bool:
    return bounds[0] - 1e-9 <= value <= bounds[1] + 1e-9
