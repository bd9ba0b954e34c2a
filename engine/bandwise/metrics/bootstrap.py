"""A block bootstrap whose blocks are sized to be wider than the errors' spatial correlation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from bandwise.metrics import confusion
from bandwise.metrics.blocks import BlockTallies

DRAWS = 2000
TAIL = 0.025
FEWEST_BLOCKS = 12
MOST_NEIGHBOUR_CORRELATION = 0.4
# Each term is a polynomial in the squared normal quantile, and its divisor.
_STUDENT_SERIES = (((1, 1), 4), ((5, 16, 3), 96), ((3, 19, 17, -15), 384), ((79, 776, 1482, -1920, -945), 92160))

Score = Callable[[np.ndarray], np.ndarray]


class Interval(NamedTuple):
    """The two ends of a confidence interval."""

    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low:.2f} to {self.high:.2f}"


@dataclass(frozen=True)
class Draws:
    """Bootstrap draws of a score, with the size and number of the blocks that were resampled.

    `scores` is (draws, runs), with every run scored on the same blocks. It is None when the scored area is too small to
    give an interval.
    """

    scores: np.ndarray | None
    block_side: int
    block_count: int

    @property
    def interval(self) -> Interval | None:
        """The 95 % interval of a single run's score, clipped to 0..100; None if there are no draws."""
        if self.scores is None:
            return None
        return Interval(*np.clip(interval(self.scores), 0, 100).tolist())


def interval(draws: np.ndarray) -> Interval:
    """Return the central 95 % of the draws that are defined."""
    return Interval(*ends_of(draws[~np.isnan(draws)]).tolist())


def ends_of(draws: np.ndarray) -> np.ndarray:
    """Return the ends of the central 95 % along the last axis, as (2, ...).

    A plain sort is several times quicker than np.percentile.
    """
    if not (count := draws.shape[-1]):
        return np.full((2, *draws.shape[:-1]), np.nan)
    tail = round(TAIL * (count - 1))
    return np.moveaxis(np.sort(draws)[..., [tail, count - 1 - tail]], -1, 0)


def draw_scores(blocks: BlockTallies, score: Score = confusion.iou) -> Draws:
    """Resample the blocks and score every run on each draw.

    Blocks that are too small understate the spread, so the size that gives the widest one is used.
    """
    sizes = _sizes(blocks)
    if not sizes or _neighbour_correlation(sizes[-1], score) > MOST_NEIGHBOUR_CORRELATION:
        largest = sizes[-1] if sizes else blocks
        return Draws(None, largest.side, len(largest.places))
    chosen = max(sizes, key=lambda size: _widening(size) ** 2 * (_influence(size, score) ** 2).sum())
    count = len(chosen.places)
    drawn = score(np.tensordot(_picks(count).astype(float), chosen.tallies, axes=(1, 1)))
    centre = score(chosen.tallies.sum(1))
    return Draws(centre + _widening(chosen) * (drawn - centre), chosen.side, count)


@lru_cache(maxsize=8)
def _picks(blocks: int) -> np.ndarray:
    """Draw how often each block is picked, as (DRAWS, blocks). Every score of a table takes the same draws."""
    return np.random.default_rng(0).multinomial(blocks, np.full(blocks, 1 / blocks), DRAWS).astype(np.uint8)


def _sizes(blocks: BlockTallies) -> list[BlockTallies]:
    """Return the tallies at each doubled block size that leaves enough blocks."""
    sizes = []
    while blocks.effective_count >= FEWEST_BLOCKS:
        sizes.append(blocks)
        if not blocks.places[:, 1:].any():
            break
        blocks = blocks.doubled()
    return sizes


def _widening(blocks: BlockTallies) -> float:
    """Return the factor by which percentiles from few blocks are too narrow: Student's t, and the variance's n - 1."""
    count = blocks.effective_count
    return student_over_normal(count - 1) * (count / (count - 1)) ** 0.5


def student_over_normal(freedom: float) -> float:
    """Return the ratio of the 97.5 % points of Student's t and of the normal distribution.

    The series (Abramowitz and Stegun, 26.7.5) is within 1e-5 from 11 degrees of freedom. It stands in for SciPy's t
    quantile because importing scipy.special takes 0.15 s, against 0.4 s for all of a fit.
    """
    square = NormalDist().inv_cdf(1 - TAIL) ** 2
    excess = 0.0
    for power, (coefficients, divisor) in enumerate(_STUDENT_SERIES, 1):
        excess += float(np.polyval(coefficients, square)) / divisor / freedom**power
    return 1 + excess


def _influence(blocks: BlockTallies, score: Score) -> np.ndarray:
    """Return how far each block pulls each run's score, as (runs, blocks)."""
    total = blocks.tallies.sum(1, keepdims=True)
    return np.nan_to_num(score(total) - score(total - blocks.tallies))


def _neighbour_correlation(blocks: BlockTallies, score: Score) -> float:
    """Return the lower 95 % bound of the correlation between blocks that share a side."""
    index = {place: number for number, place in enumerate(map(tuple, blocks.places.tolist()))}
    pairs = [
        (number, index[neighbour])
        for (scene, row, col), number in index.items()
        for neighbour in ((scene, row + 1, col), (scene, row, col + 1))
        if neighbour in index
    ]
    influence = _influence(blocks, score)
    if not pairs or not influence.any():
        return 0.0
    members = np.array(pairs)
    first, second = influence[:, members[:, 0]], influence[:, members[:, 1]]
    correlation = 2 * (first * second).sum() / max((first**2 + second**2).sum(), 1e-30)
    return float(correlation - 1.645 * (1 - correlation**2) / np.sqrt(len(pairs)))
