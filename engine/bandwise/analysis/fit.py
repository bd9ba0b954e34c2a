"""A fitted surface with its uncertainty, and the questions that it can answer."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from bandwise.analysis.surface import TERMS, Estimator, Line, Point, design, design_of, estimator, r_squared
from bandwise.errors import FitError
from bandwise.metrics.bootstrap import Interval, interval

SCATTER_DRAWS = 10_000


@dataclass(frozen=True)
class Answer:
    """A figure with its interval, or else the `reason` why the data do not support one."""

    value: float | None = None
    interval: Interval | None = None
    extrapolated: bool = False
    reason: str = ""

    def __str__(self) -> str:
        if self.value is None:
            return f"not supported: {self.reason}"
        return f"{self.value:.2f} (95 %: {self.interval}){', extrapolated' * self.extrapolated}"


@dataclass(frozen=True)
class Fit:
    """`draws` is (draws, 5) coefficients, or None when there is nothing to tell their uncertainty from.

    `sense` is 1 for a score that is better when higher, -1 when lower, and 0 for one that is neither.
    """

    method: str
    points: Sequence[Point]
    estimator: Estimator
    draws: np.ndarray | None
    sense: int = 1

    @cached_property
    def scores(self) -> np.ndarray:
        return np.array([point.score for point in self.points])

    @cached_property
    def coefficients(self) -> np.ndarray:
        return self.estimator.matrix @ self.scores

    @property
    def terms(self) -> dict[str, float]:
        return dict(zip(TERMS[: self.estimator.terms], self.coefficients.tolist(), strict=False))

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        draws = self.draws
        return {} if draws is None else {term: interval(draws[:, place]) for place, term in enumerate(self.terms)}

    @cached_property
    def residuals(self) -> np.ndarray:
        return self.scores - design_of(self.points) @ self.coefficients

    @property
    def r2(self) -> float | None:
        return r_squared(self.scores[self.estimator.used], self.residuals[self.estimator.used])

    @property
    def line_r2(self) -> tuple[float | None, float | None] | None:
        """Of the paper's two separate lines, bands and then level."""
        lines = self.estimator.lines
        return (lines[0].r2(self.scores), lines[1].r2(self.scores)) if lines else None

    @cached_property
    def leave_one_out(self) -> float | None:
        """Root-mean-square error at each point when it is left out of the fit."""
        errors = []
        for left_out in compress(self.points, self.estimator.used):
            rest = [point for point in self.points if not _overlap(point, left_out)]
            with suppress(FitError):
                coefficients = estimator(rest, self.method).matrix @ [point.score for point in rest]
                errors.append(left_out.score - design(left_out.n_bands, left_out.level) @ coefficients)
        return float(np.sqrt(np.mean(np.square(errors)))) if errors else None

    @property
    def quality(self) -> str:
        parts = [f"R² {_figure(self.r2, 3)}", f"leave-one-out error {_figure(self.leave_one_out, 2)} points"]
        if self.line_r2 and self.estimator.anchor:
            parts += [
                f"R² of the band line {_figure(self.line_r2[0], 4)}, of the level line {_figure(self.line_r2[1], 4)}"
            ]
            parts += [f"anchored at {self.estimator.anchor.name}"]
        return "; ".join(parts)

    @property
    def levels(self) -> list[float]:
        return sorted({point.level for point in self.points})

    @property
    def band_range(self) -> tuple[int, int]:
        return min(point.n_bands for point in self.points), max(point.n_bands for point in self.points)

    @property
    def level_range(self) -> tuple[float, float]:
        return self.levels[0], self.levels[-1]

    def covers(self, n_bands: float, level: float) -> bool:
        """Whether a place lies within the measured ranges."""
        return _between(n_bands, self.band_range) and _between(level, self.level_range)

    def predict(self, n_bands: np.ndarray | float, level: np.ndarray | float) -> np.ndarray:
        return design(n_bands, level) @ self.coefficients

    def bands_for(self, target: float, level: np.ndarray) -> np.ndarray:
        return _bands_for(self.coefficients, target, level)

    def bands_needed(self, target: float, level: float) -> Answer:
        answer = self._answer(lambda terms: _bands_for(terms, target, level), level)
        return replace(answer, extrapolated=answer.value is not None and not self.covers(answer.value, level))

    def bands_per_halving(self) -> Answer:
        """For a curved surface, over the middle of the measured range."""
        n_bands, level = float(np.mean(self.band_range)), float(np.mean(self.level_range))
        loss = design(n_bands, level - 0.5) - design(n_bands, level + 0.5)
        return self._answer(lambda terms: terms @ loss / (terms @ _one_band(level)), level)

    def why_no_rate(self, level: float) -> str:
        """Empty when a band's worth at this level is known, and is a gain."""
        if self.estimator.used.sum() <= self.estimator.terms:
            return "too few points"
        if self.draws is None:
            return "too few points or test blocks to tell c1 from 0"
        worth = interval(self.draws @ _one_band(level))
        if worth.low <= 0 <= worth.high:
            return f"a band's worth is not distinguishable from 0 (95 %: {worth} points)"
        return f"more bands score worse here (95 %: {worth} points a band)" * (self.sense * worth.low < 0)

    def _answer(self, figure: Callable[[np.ndarray], np.ndarray], level: float) -> Answer:
        if reason := self.why_no_rate(level):
            return Answer(reason=reason)
        assert self.draws is not None
        return Answer(float(figure(self.coefficients)), interval(figure(self.draws)))


def fit_draws(points: Sequence[Point], method: str, score_draws: np.ndarray | None) -> Fit:
    """`score_draws` is (draws, points)."""
    found = estimator(points, method)
    return Fit(method, points, found, None if score_draws is None else score_draws @ found.matrix.T)


def fit_scatter(points: Sequence[Point], method: str) -> Fit:
    """For published points, whose only sign of noise is their scatter: Student's intervals, as draws."""
    bare = fit_draws(points, method, None)
    found, random = bare.estimator, np.random.default_rng(0)
    if found.lines and found.anchor:
        if min(len(line.x) for line in found.lines) < 3:
            return bare
        c1, c2 = (_slope_error(line, bare.scores) * _student(len(line.x) - 2, random) for line in found.lines)
        noise = np.column_stack([-found.anchor.n_bands * c1, c1, c2, 0 * c1, 0 * c1])
    else:
        if (freedom := int(found.used.sum()) - found.terms) < 1:
            return bare
        scale = np.sqrt((bare.residuals[found.used] ** 2).sum() / random.chisquare(freedom, (SCATTER_DRAWS, 1)))
        noise = scale * random.standard_normal((SCATTER_DRAWS, len(points))) @ found.matrix.T
    return Fit(method, points, found, bare.coefficients + noise)


def _slope_error(line: Line, scores: np.ndarray) -> float:
    return float(
        np.sqrt((line.residuals(scores) ** 2).sum() / (len(line.x) - 2) / ((line.x - line.x.mean()) ** 2).sum())
    )


def _student(freedom: int, random: np.random.Generator) -> np.ndarray:
    """Evenly spaced quantiles in random order, since tails this heavy are poorly met by chance."""
    from scipy import special  # Here, since only published points need it.

    return random.permutation(special.stdtrit(freedom, (np.arange(SCATTER_DRAWS) + 0.5) / (SCATTER_DRAWS)))


def _overlap(first: Point, second: Point) -> bool:
    """A published mean holds the runs of its band count, and would give a left-out one away."""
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
