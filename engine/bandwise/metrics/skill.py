"""The baseline, which is the best map of one class everywhere, and whether a run clearly beats it."""

from dataclasses import replace

import numpy as np

from bandwise.metrics import confusion, intervals
from bandwise.metrics.blocks import BlockTallies

# The least gain that counts, in points and as a share of what the baseline leaves to gain. The smaller applies.
LEAST_GAIN = 1.0, 0.1
LEAST_GAIN_WITHOUT_INTERVAL = 10.0, 0.5


def has_skill(blocks: BlockTallies, score: intervals.Score = confusion.iou) -> bool:
    """Tell whether one run's IoU beats the baseline's by more than chance, and by enough to matter.

    Chance is ruled out by the interval of their difference on the same blocks, or without one by a wide margin.
    """
    constant = confusion.constant_maps(blocks.tallies[0])
    best = constant[np.nan_to_num(score(constant.sum(1))).argmax()]
    both = intervals.jackknife(replace(blocks, tallies=np.stack([best, blocks.tallies[0]])), score).scores
    (baseline, own), (gain,) = both.values.tolist(), both.difference().intervals
    points, share = LEAST_GAIN if gain else LEAST_GAIN_WITHOUT_INTERVAL
    # The run's own interval is the sharper test where the class's share varies between blocks more than the run's IoU.
    is_clear = gain is None or gain.low > 0 or own == 100 or bool(both.ends[0, 1] > baseline)
    return is_clear and own - baseline > min(points, share * (100 - baseline))
