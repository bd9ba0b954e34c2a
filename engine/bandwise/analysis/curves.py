"""Each measured band subset's score along level, and whether it reaches a target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bandwise.analysis.surface import Point
from bandwise.metrics.bootstrap import ends_of

LEVEL_STEP = 0.05


@dataclass(frozen=True)
class Target:
    """With a `sense` of 0, the score must lie within `value` of zero."""

    value: float
    sense: int = 1

    def margin(self, scores: np.ndarray | float) -> np.ndarray:
        """Negative where the target is missed."""
        return self.sense * (np.asarray(scores) - self.value) if self.sense else abs(self.value) - np.abs(scores)


@dataclass(frozen=True)
class Outlook:
    """A subset at a level. `score`, its interval and `probability` are of test ground; the rest is for choosing.

    `margin` is by how much the validation score reaches the target at the worse end of its interval.
    Validation ground can be easier than the rest, so a test score that misses the target has a veto: `refuted`.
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
    refuted: bool

    @property
    def reaches(self) -> bool:
        return self.margin >= 0 and not self.refuted

    @property
    def name(self) -> str:
        return self.bands or f"any {self.n_bands} (mean)"

    @property
    def relative_volume(self) -> float:
        return self.n_bands / 4**self.level


@dataclass(frozen=True)
class Curve:
    """`mixing` takes the sweep's points to this subset's `levels`."""

    bands: str | None
    n_bands: int
    levels: np.ndarray
    mixing: np.ndarray
    borrowed: bool = False

    def weights(self, levels: np.ndarray) -> np.ndarray:
        """Straight lines between the measured levels, and beyond the last two."""
        if len(self.levels) == 1:
            return self.mixing.repeat(len(levels), 0)
        right = np.searchsorted(self.levels, levels).clip(1, len(self.levels) - 1)
        share = ((levels - self.levels[right - 1]) / (self.levels[right] - self.levels[right - 1]))[:, None]
        return (1 - share) * self.mixing[right - 1] + share * self.mixing[right]

    def covers(self, level: float) -> bool:
        return bool(self.levels[0] - 1e-6 <= level <= self.levels[-1] + 1e-6)

    def basis(self, level: float) -> str:
        if not self.covers(level):
            return "extrapolated"
        if self.borrowed and level:
            return "another subset's slope"
        return "measured" if np.abs(self.levels - level).min() < 1e-6 else "interpolated"


@dataclass(frozen=True)
class Curves:
    """`draws` is (draws, points), or None."""

    points: Sequence[Point]
    draws: np.ndarray | None
    curves: list[Curve]

    @classmethod
    def of(cls, points: Sequence[Point], draws: np.ndarray | None, borrow: bool) -> "Curves":
        """With `borrow`, a subset measured at level 0 alone loses what the paper's one resolution series loses."""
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

    def outlooks(self, curve: Curve, levels: Sequence[float], target: Target) -> list[Outlook]:
        """Validation ground keeps no blocks, so its interval is as wide as the test ground's."""
        weights = curve.weights(np.array(levels))
        scores = weights @ [point.score for point in self.points]
        validation = weights @ [point.score if point.validation is None else point.validation for point in self.points]
        margins, spreads = target.margin(validation), [[None] * 3] * len(levels)
        if self.draws is not None:
            used = weights.any(0)
            drawn = np.einsum(
                "lp,dp->ld", weights[:, used], self.draws[np.isfinite(self.draws[:, used]).all(1)][:, used]
            )
            ends = ends_of(drawn)
            margins = target.margin(ends - scores + validation).min(0)
            spreads = np.column_stack([*ends, 100 * (target.margin(drawn) >= 0).mean(1)]).tolist()
        return [
            Outlook(
                curve.bands,
                curve.n_bands,
                level,
                score,
                low,
                high,
                probability,
                chosen_by,
                margin,
                curve.basis(level),
                bool(target.margin(score) < 0),
            )
            for level, score, (low, high, probability), chosen_by, margin in zip(
                levels, scores.tolist(), spreads, validation.tolist(), margins.tolist(), strict=True
            )
        ]

    def best_for_each(self, target: Target) -> list[Outlook]:
        """Each subset at the coarsest level that reaches the target, or else where it comes closest."""
        chosen = []
        for curve in self.curves:
            levels = np.union1d(np.arange(curve.levels[0], curve.levels[-1], LEVEL_STEP).round(4), curve.levels)
            along = self.outlooks(curve, levels.tolist(), target)
            chosen.append(
                next((each for each in reversed(along) if each.reaches), max(along, key=lambda each: each.margin))
            )
        return chosen

    def measured(self, target: Target) -> list[Outlook]:
        outlooks = (each for curve in self.curves for each in self.outlooks(curve, curve.levels.tolist(), target))
        return [each for each in outlooks if each.basis == "measured"]


def pareto_front(costs: Sequence[float], merits: Sequence[float]) -> list[int]:
    """Those that nothing as cheap surpasses, from the cheapest."""
    front: list[int] = []
    for index in sorted(range(len(costs)), key=lambda index: (costs[index], -merits[index])):
        if not front or merits[index] > merits[front[-1]]:
            front.append(index)
    return front
