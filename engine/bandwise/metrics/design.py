"""Signs that a sample was not drawn at random. Each is set so that a random one very rarely shows it."""

import numpy as np
import scipy  # Its subpackages load on first use, so reading stored results does not wait for them.

STANDARD_DEVIATIONS = 4
RAREST = 1e-4
ROUND_NUMBER, NEARLY_EQUAL = 25, 0.03


def exceeds(value: float, simulated: np.ndarray, least: float) -> bool:
    """Tell whether a value lies above those of simulated samples by more than chance, and by over `least`."""
    return bool(value - simulated.mean() > max(STANDARD_DEVIATIONS * simulated.std(), least))


def is_proportional(counts: np.ndarray, sizes: np.ndarray) -> bool:
    """Tell whether a simple random sample could have these counts in classes of these sizes."""
    shares, total = sizes / sizes.sum(), counts.sum()
    too_few, too_many = scipy.special.bdtr(counts, total, shares), scipy.special.bdtrc(counts - 1, total, shares)
    return bool(np.minimum(too_few, too_many).min() > RAREST)


def looks_planned(counts: np.ndarray) -> bool:
    """Tell whether the classes that have samples have equal or round numbers of them."""
    counts = counts[counts > 0]
    return bool(np.ptp(counts) <= NEARLY_EQUAL * counts.mean() or not (counts % ROUND_NUMBER).any())
