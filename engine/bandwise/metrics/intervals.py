"""95 % intervals of scores that are pooled over blocks."""

from dataclasses import replace

import numpy as np

from bandwise.metrics import bootstrap, confusion
from bandwise.metrics.blocks import BlockTallies
from bandwise.metrics.bootstrap import Interval, Score

Bounds = tuple[float, float]
PERCENT: Bounds = (0.0, 100.0)


def of_score(blocks: BlockTallies, score: Score = confusion.iou, bounds: Bounds = PERCENT) -> Interval | None:
    """Return the interval of the last run's score, which lies within `bounds`; or None if too few blocks tell of it."""
    draws = bootstrap.draw_scores(replace(blocks, tallies=blocks.tallies[-1:]), score).scores
    return None if draws is None else Interval(*np.clip(bootstrap.interval(draws), *bounds).tolist())


def of_difference(blocks: BlockTallies, score: Score = confusion.iou, bounds: Bounds = PERCENT) -> Interval | None:
    """Return the interval of the second run's score less the first's, paired by block."""
    draws = bootstrap.draw_scores(blocks, score).scores
    return None if draws is None else bootstrap.interval(np.diff(draws))
