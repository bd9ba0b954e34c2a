"""Each measured band subset's score along level, and whether it reaches a target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bandwise.analysis.estimators import Point
from bandwise.metrics.bootstrap import ends_of

LEVEL_STEP = 0.05


@dataclass(frozen=True)
class Target:
    """A score to reach: from below with a `sense` of 1, and from above with -1. With 0, a distance from zero."""

    value: float
    sense: int = 1

    def margin(self, scores: np.ndarray | float) -> np.ndarray:
        """Return by how much scores reach it, which is negative where they miss."""
        return self.sense * (np.asarray(scores) - self.value) if self.sense else abs(self.value) - np.abs(scores)


@dataclass(frozen=True)
class Estimate:
    """A subset's score at a level. `score`, its interval and `probability` are of the test set.

    Choices rest on `margin`, which is by how much the validation score reaches the target at the worse end of its
    interval. The validation set can be easier than the rest, so a test score that misses the target has a veto.
    """

    bands: str | None
    n_bands: int
    level: float
    score: float
    low: float | None
    high: float | None
    probability: float | None
    validation: float
    margin: float
    basis: str
    misses_on_test: bool

    @property
    def reaches(self) -> bool:
        """Whether it reaches the target."""
        return self.margin >= 0 and not self.misses_on_test

    @property
    def name(self) -> str:
        """Its bands, or their number for a published mean."""
        return self.bands or f"any {self.n_bands} (mean)"

    @property
    def relative_volume(self) -> float:
        """The amount of data, in bands at the native pixel size."""
        return self.n_bands / 4**self.level


@dataclass(frozen=True)
class Curve:
    """One subset's scores along level. `mixing` takes the sweep's points to its `levels`."""

    bands: str | None
    n_bands: int
    levels: np.ndarray
    mixing: np.ndarray
    borrowed: bool = False

    def weights(self, levels: np.ndarray) -> np.ndarray:
        """Return the points' weights at these levels, on straight lines between the measured ones and beyond."""
        if len(self.levels) == 1:
            return self.mixing.repeat(len(levels), 0)
        right = np.searchsorted(self.levels, levels).clip(1, len(self.levels) - 1)
        share = ((levels - self.levels[right - 1]) / (self.levels[right] - self.levels[right - 1]))[:, None]
        return (1 - share) * self.mixing[right - 1] + share * self.mixing[right]

    def basis(self, level: float) -> str:
        """Say what its score at a level rests on."""
        if not self.levels[0] - 1e-6 <= level <= self.levels[-1] + 1e-6:
            return "extrapolated"
        if self.borrowed and level:
            return "another subset's slope"
        return "measured" if np.abs(self.levels - level).min() < 1e-6 else "interpolated"


@dataclass(frozen=True)
class Curves:
    """The curve of every subset of a sweep. `draws` is (draws, points), or None."""

    points: Sequence[Point]
    draws: np.ndarray | None
    curves: list[Curve]

    @classmethod
    def of(cls, points: Sequence[Point], draws: np.ndarray | None, borrow: bool) -> "Curves":
        """Group points by subset. With `borrow`, one measured at a single level loses what the longest curve does."""
        members: dict[tuple[str | None, int], list[int]] = {}
        for place in sorted(range(len(points)), key=lambda place: points[place].level):
            members.setdefault((points[place].bands, points[place].n_bands), []).append(place)
        curves = [
            Curve(*subset, np.array([points[place].level for place in places]), np.eye(len(points))[places])
            for subset, places in members.items()
        ]
        series = max(curves, key=lambda curve: len(curve.levels))
        if borrow:
            loss = series.mixing - series.mixing[0]
            curves = [
                each
                if len(each.levels) > 1
                else replace(each, levels=series.levels, mixing=each.mixing + loss, borrowed=True)
                for each in curves
            ]
        return cls(points, draws, curves)

    def estimates(self, curve: Curve, levels: Sequence[float], target: Target) -> list[Estimate]:
        """Estimate a subset's score at each level.

        No blocks are stored for the validation set, so its interval is taken to be as wide as the test set's.
        """
        weights = curve.weights(np.array(levels))
        scores = weights @ [point.score for point in self.points]
        validation = weights @ [point.score if point.validation is None else point.validation for point in self.points]
        margins = target.margin(validation)
        spreads = [(None, None, None) for _ in levels]
        if self.draws is not None:
            used = weights.any(0)
            defined = self.draws[np.isfinite(self.draws[:, used]).all(1)]
            drawn = np.einsum("lp,dp->ld", weights[:, used], defined[:, used])
            ends = ends_of(drawn)
            margins = target.margin(ends - scores + validation).min(0)
            spreads = np.column_stack([*ends, 100 * (target.margin(drawn) >= 0).mean(1)]).tolist()
        return [
            Estimate(
                bands=curve.bands,
                n_bands=curve.n_bands,
                level=level,
                score=float(scores[place]),
                low=low,
                high=high,
                probability=probability,
                validation=float(validation[place]),
                margin=float(margins[place]),
                basis=curve.basis(level),
                misses_on_test=bool(target.margin(scores[place]) < 0),
            )
            for place, (level, (low, high, probability)) in enumerate(zip(levels, spreads, strict=True))
        ]

    def best_for_each(self, target: Target) -> list[Estimate]:
        """Return each subset at the coarsest level that reaches the target, or else where it comes closest."""
        chosen = []
        for curve in self.curves:
            levels = np.union1d(np.arange(curve.levels[0], curve.levels[-1], LEVEL_STEP).round(4), curve.levels)
            along = self.estimates(curve, levels.tolist(), target)
            chosen.append(
                next((each for each in reversed(along) if each.reaches), max(along, key=lambda each: each.margin))
            )
        return chosen

    def measured(self, target: Target) -> list[Estimate]:
        """Return each subset at each level at which it was measured."""
        estimates = (each for curve in self.curves for each in self.estimates(curve, curve.levels.tolist(), target))
        return [each for each in estimates if each.basis == "measured"]


def pareto_front(costs: Sequence[float], merits: Sequence[float]) -> list[int]:
    """Return the indices of the options that nothing as cheap surpasses, from the cheapest."""
    front: list[int] = []
    for index in sorted(range(len(costs)), key=lambda index: (costs[index], -merits[index])):
        if not front or merits[index] > merits[front[-1]]:
            front.append(index)
    return front
