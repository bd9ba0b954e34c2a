"""Areas adjusted for a map's errors, from a probability sample (Olofsson et al. 2014)."""

from typing import NamedTuple

import numpy as np
from scipy import special

FEWEST_PER_CLASS = 2


class Estimate(NamedTuple):
    """`margin` is half the 95 % interval."""

    value: np.ndarray
    margin: np.ndarray


def adjusted(matrix: np.ndarray, mapped: np.ndarray) -> dict[str, Estimate]:
    """`area` in the units of `mapped`, and `oa`, `ua` and `pa` in percent. The matrix has the truth in rows.

    Each class that is mapped at all needs FEWEST_PER_CLASS samples.
    """
    counts, weights = matrix.T, (mapped / mapped.sum())[:, None]
    sampled = counts.sum(1, keepdims=True)
    within = counts / np.maximum(sampled, 1)
    spread = within * (1 - within) / np.maximum(sampled - 1, 1)
    shares, variances = weights * within, weights**2 * spread
    true, own = np.where(shares.sum(0) > 0, shares.sum(0), np.nan), variances.diagonal()
    found = shares.diagonal() / true
    return {
        "area": _estimate(shares.sum(0), variances.sum(0), mapped.sum()),
        "oa": _estimate(shares.trace(), own.sum()),
        "ua": _estimate(np.where(sampled[:, 0], within.diagonal(), np.nan), spread.diagonal()),
        "pa": _estimate(found, ((1 - found) ** 2 * own + found**2 * (variances.sum(0) - own)) / true**2),
    }


def _estimate(value: np.ndarray, variance: np.ndarray, whole: float = 100) -> Estimate:
    return Estimate(whole * value, whole * special.ndtri(0.975) * np.sqrt(variance))
