"""The baseline, which is the best map of one class everywhere, and whether a run clearly beats it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bandwise.metrics import confusion, intervals
from bandwise.metrics.blocks import BlockTallies

# The least gain that counts, in points and as a share of what the baseline leaves to gain. The smaller applies.
LEAST_GAIN = 1.0, 0.1
LEAST_GAIN_WITHOUT_INTERVAL = 10.0, 0.5


def has_skill(blocks: BlockTallies, score: Callable[[np.ndarray], np.ndarray] = confusion.iou) -> bool:
    """Tell whether one run's IoU beats the baseline's by more than chance, and by enough to matter.

    Chance is ruled out by the interval of their difference on the same blocks, or without one by a wide margin.
    """
    constant = confusion.constant_maps(blocks.tallies[0])
    baselines = np.nan_to_num(score(constant.sum(1)))
    baseline = float(baselines.max())
    gain = float(score(blocks.tallies[0].sum(0))) - baseline
    paired = replace(blocks, tallies=np.stack([constant[baselines.argmax()], blocks.tallies[0]]))
    interval = intervals.of_difference(paired, score) if gain > 0 else None
    points, share = LEAST_GAIN if interval else LEAST_GAIN_WITHOUT_INTERVAL
    return gain > min(points, share * (100 - baseline)) and (interval is None or interval.low > 0)
