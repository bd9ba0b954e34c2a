"""How far the errors of one run recur in another."""

import numpy as np

from bandwise.metrics.confusion import percent


def pack(mask: np.ndarray) -> np.ndarray:
    """Pack a mask into words of 64 pixels."""
    packed = np.packbits(mask)
    return np.pad(packed, (0, -len(packed) % 8)).view(np.uint64)


def shared_pixels(masks: np.ndarray) -> np.ndarray:
    """Return the (runs, runs) sizes of the intersections of (runs, words) packed masks."""
    shared = np.zeros((len(masks), len(masks)), np.int64)
    for run, mask in enumerate(masks):
        shared[run, run:] = shared[run:, run] = np.bitwise_count(masks[run:] & mask).sum(1)
    return shared


def overlap_rates(shared: np.ndarray) -> np.ndarray:
    """Return the percentage of each baseline's (column's) errors that recur in each run (row).

    This is the reference overlap rate of Cheng et al. (2026).
    """
    return percent(shared, shared.diagonal())


def chance_rates(shared: np.ndarray, possible: int) -> np.ndarray:
    """Return the overlap rate that each run would have if its errors lay at random among `possible` pixels."""
    return percent(shared.diagonal(), np.asarray(possible))
