"""95 % intervals of scores that are shares of samples, of which those in one field tend to be right or wrong together.

Each is Wilson's interval for the number of independent samples that would vary as much as a block jackknife finds.
benchmarks/crop_coverage.py measures how often they hold the truth. Run it after any change here.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from bandwise.metrics import student
from bandwise.metrics.blocks import BlockTallies
from bandwise.metrics.intervals import (
    MOST_NEIGHBOUR_CORRELATION,
    Interval,
    Score,
    effective_count,
    neighbour_pairs,
    pulls_of,
)

FEWEST_HOLDERS = 4
# A share varies most when whole blocks are right or wrong, which is 1 here. The excess is for their unequal sizes.
MOST_LUMPINESS = 1.1
# Set by simulation: the degrees of freedom for each block that pulls a score, and the allowance for unseen errors.
FREEDOM_PER_BLOCK, UNSEEN = 6, 5
Z = 1.96


@dataclass(frozen=True, eq=False)
class SampleBlocks:
    """Tallies of samples by block. The likeness of neighbouring blocks multiplies every variance by `inflation`."""

    blocks: BlockTallies
    inflation: float

    @classmethod
    def of(cls, blocks: BlockTallies, score: Score) -> Self:
        """Measure how alike neighbours are in the last run's score. What chance could give counts as none."""
        first, second = pulls_of(blocks, score)[-1][pairs := neighbour_pairs(blocks)]
        correlation = 2 * (first @ second) / max(first @ first + second @ second, 1e-30)
        if correlation * math.sqrt(pairs.shape[1]) < Z:
            return cls(blocks, 1)
        if correlation > MOST_NEIGHBOUR_CORRELATION:
            return cls(blocks, math.inf)
        return cls(blocks, float(1 + correlation * pairs.shape[1] / len(blocks.places)) ** 2)

    def of_share(self, share: Score, counted: np.ndarray, worth: float = 1) -> Interval | None:
        """Return the interval of the last run's `share`, from 0 to 1, of the samples `counted` in each block.

        Each block tells as much of it as `worth` blocks do of a plain share. There is none if too few blocks count.
        """
        if not (holders := self._holders(counted)):
            return None
        value, squares = float(share(self.blocks.tallies[-1].sum(0))), pulls_of(self.blocks, share)[-1:] ** 2
        units, spread, pulling = worth * holders, value * (1 - value), max(effective_count(squares)[0], 1)
        lumpiness = 1.0
        if squares.sum() > 1e-16 and spread > 0:
            lumpiness = self.inflation * squares.sum() * units / spread
        lumpiness *= (float(student.quantile(max(min(holders - 1, FREEDOM_PER_BLOCK * pulling), 2))) / Z) ** 2
        lumpiness = min(lumpiness, MOST_LUMPINESS)
        # When the errors of few blocks were seen, those that were missed may well be larger.
        unseen = max(lumpiness, min(lumpiness + UNSEEN * math.sqrt(lumpiness) / pulling**2, 1))

        def end(sign: int) -> float:
            lump = Z**2 * (unseen if sign * (value - 0.5) < 0 else lumpiness) / units
            lean, variance = sign * lump * (1 - 2 * value), Z**2 * lumpiness * spread / units
            return value + sign * (lean + math.sqrt(lean**2 + 4 * (1 + lump) * variance)) / (2 + 2 * lump)

        return Interval(max(end(-1), 0.0), min(end(1), 1.0))

    def of_change(self, share: Score, counted: np.ndarray) -> Interval | None:
        """Return the interval of the second run's `share` less the first's, paired by block."""
        if not (holders := self._holders(counted)):
            return None
        value, count = float(np.diff(share(self.blocks.tallies.sum(1)))[0]), np.count_nonzero(counted)
        variance = self.inflation * (np.diff(pulls_of(self.blocks, share), axis=0) ** 2).sum() * (count - 1) / count
        reach = float(student.quantile(float(count - 1))) * math.sqrt(variance)
        if variance < 1e-16:
            # Had the runs differed in more than this share of the blocks, one would very likely be among these.
            reach = 1 - student.TAIL ** (1 / holders)
        return Interval(max(value - reach, -1.0), min(value + reach, 1.0))

    def _holders(self, counted: np.ndarray) -> float:
        """Return the effective number of independent blocks that count, or 0 if they are too few."""
        holders = float(effective_count(counted[None])[0]) / self.inflation
        return holders if holders > FEWEST_HOLDERS - 1e-9 else 0
