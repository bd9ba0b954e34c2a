"""The methods that fit an Iso-IoU surface: score = c0 + c1·N + c2·L + c3·L² + c4·N·L, for N bands at level L.

Every method is linear in the scores, so each is a matrix from scores to coefficients. The same matrix carries the
scores' errors to the coefficients.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bandwise.errors import FitError

METHODS = {
    "paper": "Cheng et al. (2026): one line through the per-count means, one through the levels, and an anchor",
    "joint": "One least-squares plane through all points",
    "curved": "Least squares with curvature in level and an interaction",
}
MEANINGS = {
    "c0": "intercept",
    "c1": "points per band",
    "c2": "points per level (one halving of resolution)",
    "c3": "points per level²",
    "c4": "points per band × level",
}
TERMS = tuple(MEANINGS)


@dataclass(frozen=True)
class Point:
    """One configuration, averaged over its seeds; or, without `bands`, a published mean over `mean_of` subsets.

    `validation` is the same score on the validation set. `iou_val` picks the paper's anchor, whatever the score.
    `has_skill` says whether every seed has, and is None for a published point.
    """

    bands: str | None
    n_bands: int
    level: float
    score: float
    validation: float | None = None
    mean_of: int = 1
    iou_val: float | None = None
    has_skill: bool | None = None

    @property
    def name(self) -> str:
        """Its bands and level, as in "red+nir @ 1"."""
        return f"{self.bands or f'mean of {self.n_bands}-band subsets'} @ {self.level:g}"


@dataclass(frozen=True)
class Line:
    """One of the paper's two straight lines. `averaging` takes the points' scores to its own at `x`."""

    x: np.ndarray
    averaging: np.ndarray

    @property
    def slope_weights(self) -> np.ndarray:
        """The weights that take the points' scores to its slope."""
        centred = self.x - self.x.mean()
        return centred / (centred**2).sum() @ self.averaging

    def residuals(self, scores: np.ndarray) -> np.ndarray:
        """Return its residual at each `x`."""
        y = self.averaging @ scores
        return y - y.mean() - self.slope_weights @ scores * (self.x - self.x.mean())

    def slope_error(self, scores: np.ndarray) -> float:
        """Return the standard error of its slope."""
        variance = (self.residuals(scores) ** 2).sum() / (len(self.x) - 2)
        return float(np.sqrt(variance / ((self.x - self.x.mean()) ** 2).sum()))

    def r2(self, scores: np.ndarray) -> float | None:
        """Return its R²."""
        return r_squared(self.averaging @ scores, self.residuals(scores))


@dataclass(frozen=True)
class Estimator:
    """A `matrix` of (5, points) from scores to coefficients. `used` marks the points that count in the fit."""

    matrix: np.ndarray
    used: np.ndarray
    terms: int
    lines: tuple[Line, Line] | None = None
    anchor: Point | None = None


def design(n_bands: np.ndarray | float, level: np.ndarray | float) -> np.ndarray:
    """Return what each coefficient multiplies, as (..., 5)."""
    n, level = np.broadcast_arrays(np.asarray(n_bands, float), np.asarray(level, float))
    return np.stack([np.ones_like(n), n, level, level**2, n * level], axis=-1)


def design_of(points: Sequence[Point]) -> np.ndarray:
    """Return the design matrix of these points."""
    return design(np.array([point.n_bands for point in points]), np.array([point.level for point in points]))


def estimator(points: Sequence[Point], method: str) -> Estimator:
    """Return a method's estimator for these points, or raise a FitError if they cannot determine it."""
    if method not in METHODS:
        raise FitError(f"There is no method '{method}'. Choose from {', '.join(METHODS)}.")
    counts, levels = len({point.n_bands for point in points}), len({point.level for point in points})
    fewest_levels = 3 if method == "curved" else 2
    if counts < 2 or levels < fewest_levels:
        raise FitError(
            f"The {method} fit needs at least 2 band counts and {fewest_levels} levels, but the points have "
            f"{counts} and {levels}. Sweep more configurations."
        )
    return _paper(points) if method == "paper" else _least_squares(points, 5 if method == "curved" else 3)


def r_squared(scores: np.ndarray, residuals: np.ndarray) -> float | None:
    """Return R², or None if the scores are all alike."""
    spread = ((scores - scores.mean()) ** 2).sum()
    return float(1 - (residuals**2).sum() / spread) if spread > 1e-12 else None


def _least_squares(points: Sequence[Point], terms: int) -> Estimator:
    used = _not_repeated(points)
    columns = design_of(points)[:, :terms] * used[:, None]
    if np.linalg.matrix_rank(columns) < terms:
        raise FitError(
            "The points cannot tell the effect of bands from that of level. Measure at least two band counts at two "
            "levels each, or choose a simpler method."
        )
    return Estimator(np.pad(np.linalg.pinv(columns), ((0, len(TERMS) - terms), (0, 0))), used, terms)


def _not_repeated(points: Sequence[Point]) -> np.ndarray:
    """Mark every point but the published means whose runs are all present."""

    def members(mean: Point) -> int:
        return sum(bool(each.bands) and (each.n_bands, each.level) == (mean.n_bands, mean.level) for each in points)

    return np.array([bool(point.bands) or members(point) < point.mean_of for point in points])


def _paper(points: Sequence[Point]) -> Estimator:
    native = [point for point in points if point.level == 0]
    counts = sorted({point.n_bands for point in native})
    coarser = {point.bands for point in points if point.level > 0}
    candidates = [point for point in native if point.bands and point.bands in coarser]
    if len(counts) < 2 or not candidates:
        raise FitError(
            "The paper's fit needs two band counts at level 0, and one subset at level 0 and a coarser one. "
            "Add those, or use the joint method."
        )
    anchor = max(candidates, key=lambda point: (point.iou_val or 0, point.n_bands))
    series = [point for point in points if point.bands == anchor.bands]
    by_count = Line(np.array(counts, float), np.array([_mean_of(_with_count(native, n), points) for n in counts]))
    by_level = Line(
        np.array([point.level for point in series]), np.array([_mean_of([each], points) for each in series])
    )
    matrix = np.zeros((len(TERMS), len(points)))
    matrix[1], matrix[2] = by_count.slope_weights, by_level.slope_weights
    matrix[0] = _mean_of([anchor], points) - anchor.n_bands * matrix[1]
    return Estimator(matrix, _not_repeated(points), 3, (by_count, by_level), anchor)


def _with_count(native: list[Point], count: int) -> list[Point]:
    """Return the points with this many bands, or their published mean if there is one."""
    members = [point for point in native if point.n_bands == count]
    return [point for point in members if not point.bands] or members


def _mean_of(members: list[Point], points: Sequence[Point]) -> np.ndarray:
    return np.array([point in members for point in points]) / len(members)
