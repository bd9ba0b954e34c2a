"""The uncertainty of scores that are pooled over blocks of land, by a jackknife that leaves out one block at a time.

benchmarks/coverage.py measures how often the intervals hold the truth. Run it after any change here.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from bandwise.metrics import confusion, student
from bandwise.metrics.blocks import BlockTallies
from bandwise.metrics.uncertainty import MOST_STRETCH, PERCENT, Bounds, Interval, Uncertain

__all__ = [
    "PERCENT",
    "BlockError",
    "Bounds",
    "Interval",
    "Jackknife",
    "Score",
    "jackknife",
    "of_difference",
    "of_score",
]

FEWEST_BLOCKS = 12
FEWEST_WITH_CLASS = 4
MOST_NEIGHBOUR_CORRELATION = 0.6

Score = Callable[[np.ndarray], np.ndarray]


class Neighbours(NamedTuple):
    """What tells how alike neighbouring blocks are: the `pulls` of smaller ones if `is_halved`, which are more.

    `pairs` is (2, pairs), of those that share a side. `per_block` counts the pairs for each of the full-sized blocks.
    """

    pulls: np.ndarray
    pairs: np.ndarray
    is_halved: bool
    per_block: float

    def correlation(self) -> np.ndarray:
        """Return each figure's correlation between full-sized blocks that share a side, or 0 if it is negative."""
        first, second = self.pulls[:, self.pairs[0]], self.pulls[:, self.pairs[1]]
        found = np.maximum(2 * (first * second).sum(1), 0) / np.maximum((first**2 + second**2).sum(1), 1e-30)
        # Doubling the side halves a weak correlation, and leaves a perfect one as it is.
        return found / (2 - found) if self.is_halved else found


@dataclass(frozen=True, eq=False)
class BlockError:
    """The error that comes of scoring on some land and not on all. The arrays have a row for each figure.

    The squares of the blocks' `pulls` sum to the variance, were the blocks independent. `holders` is the effective
    number of blocks that hold the class, and `correlation` that of the runs' own scores between neighbours. `unseen` is
    the standard error of a figure on which all blocks agree. `skew` is 1 for a score, whose errors are lopsided, and 0
    for a difference, in which that cancels.
    """

    pulls: np.ndarray
    neighbours: Neighbours
    holders: np.ndarray
    correlation: np.ndarray
    unseen: np.ndarray
    skew: np.ndarray

    def combined(self, weights: np.ndarray) -> Self:
        """Return the error of weighted sums of the figures, in which what the runs share cancels."""
        shares = abs(weights) / np.maximum(abs(weights).sum(1, keepdims=True), 1e-300)
        return replace(
            self,
            pulls=weights @ self.pulls,
            neighbours=self.neighbours._replace(pulls=weights @ self.neighbours.pulls),
            holders=shares @ self.holders,
            correlation=shares @ self.correlation,
            unseen=np.sqrt(weights**2 @ self.unseen**2),
            skew=abs((np.sign(weights) * shares) @ self.skew),
        )

    def variance(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each figure's variance, which is NaN where it cannot be told, and its degrees of freedom.

        Those are fewer than the blocks when few hold the class, or when a few pull far more than the rest.
        """
        squares = self.pulls**2
        variance = squares.sum(1) * (1 + self.neighbours.per_block * self.neighbours.correlation()) ** 2
        freedom = np.maximum(np.minimum(self.holders, 2 * _effective(squares) + 1), FEWEST_WITH_CLASS) - self.skew
        all_agree = variance < 1e-18
        is_known = (self.holders > FEWEST_WITH_CLASS - 1e-6) & (self.correlation <= MOST_NEIGHBOUR_CORRELATION)
        variance = np.where(all_agree, self.unseen**2, variance)
        return np.where(is_known, variance, np.nan), np.where(all_agree, math.inf, freedom)


class Jackknife(NamedTuple):
    """Each run's score with its error, and the side and number of the blocks that were left out in turn."""

    scores: Uncertain
    block_side: int
    block_count: int


def of_score(blocks: BlockTallies, score: Score = confusion.iou, bounds: Bounds = PERCENT) -> Interval | None:
    """Return the interval of the last run's score, which lies within `bounds`; or None if too few blocks tell of it."""
    return jackknife(replace(blocks, tallies=blocks.tallies[-1:]), score, bounds).scores.intervals[0]


def of_difference(blocks: BlockTallies, score: Score = confusion.iou, bounds: Bounds = PERCENT) -> Interval | None:
    """Return the interval of the second run's score less the first's, paired by block."""
    return jackknife(blocks, score, bounds).scores.difference().intervals[0]


def jackknife(
    blocks: BlockTallies, score: Score = confusion.iou, bounds: Bounds = PERCENT, area: float = 1
) -> Jackknife:
    """Score every run, and find the error of the scores on land that has `area` times the blocks' area.

    Small blocks understate the error, so the side is doubled for as long as FEWEST_BLOCKS remain. The size does not
    depend on the scores, which would bias the error upwards.
    """
    smaller = chosen = blocks
    while chosen.places[:, 1:].any() and (doubled := chosen.doubled()).effective_count >= FEWEST_BLOCKS:
        smaller, chosen = chosen, doubled
    values, count = score(blocks.tallies.sum(1)), len(chosen.places)
    pulls, is_halved = _pulls(chosen, score), smaller is not chosen
    neighbours = Neighbours(
        _pulls(smaller, score) if is_halved else pulls, _pairs(smaller), is_halved, _pairs(chosen).shape[1] / count
    )
    holders = _holders(chosen, score) * np.isfinite(values) * (count >= FEWEST_BLOCKS)
    # Had more than this share of the blocks been otherwise, one of them would very likely have been among these.
    unseen_share = 1 - student.TAIL ** (1 / np.maximum(area * _holders(blocks, score), 1))
    unseen = unseen_share * min(bounds[1] - bounds[0], 100) / MOST_STRETCH / student.quantile(math.inf)
    error = BlockError(
        pulls / math.sqrt(area), neighbours, holders, neighbours.correlation(), unseen, np.ones(len(values))
    )
    return Jackknife(Uncertain(np.nan_to_num(values), (error,), bounds), chosen.side, count)


def _pulls(blocks: BlockTallies, score: Score) -> np.ndarray:
    """Return how far each block pulls each run's score, as (runs, blocks)."""
    total, count = blocks.tallies.sum(1, keepdims=True), len(blocks.places)
    pulls = np.nan_to_num(score(total) - score(total - blocks.tallies))
    return (pulls - pulls.mean(1, keepdims=True)) * math.sqrt((count - 1) / count)


def _holders(blocks: BlockTallies, score: Score) -> np.ndarray:
    """Return the effective number of blocks on which each run's score rests."""
    is_defined = np.isfinite(score(blocks.tallies))
    if blocks.tallies.ndim == 3:
        return _effective(blocks.pixels * is_defined)
    # Whatever the formula, a block counts for as much as the score moves when its true pixels are added right or wrong.
    total, true = blocks.tallies.sum(1, keepdims=True), 1e-3 * blocks.tallies[:, :, 1:2]
    right, wrong = (score(total + true * np.array(tally)[:, None]) for tally in ((1, 1, 1), (0, 1, 2)))
    return np.minimum(_effective(np.nan_to_num(abs(right - wrong))), is_defined.sum(1))


def _effective(weights: np.ndarray) -> np.ndarray:
    """Return Kish's effective number of the weights in each row."""
    return weights.sum(1) ** 2 / np.maximum((weights**2).sum(1), 1e-300)


def _pairs(blocks: BlockTallies) -> np.ndarray:
    """Return the blocks that share a side, as (2, pairs)."""
    index = {place: number for number, place in enumerate(map(tuple, blocks.places.tolist()))}
    pairs = [
        (number, index[neighbour])
        for (scene, row, col), number in index.items()
        for neighbour in ((scene, row + 1, col), (scene, row, col + 1))
        if neighbour in index
    ]
    return np.array(pairs, int).reshape(-1, 2).T
