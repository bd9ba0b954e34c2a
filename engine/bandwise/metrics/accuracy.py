"""A map's accuracy and areas as they are usually reported, each with its 95 % interval."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from bandwise.metrics import bootstrap, confusion
from bandwise.metrics.blocks import BlockTallies
from bandwise.metrics.bootstrap import Score

PERCENT, FRACTION = (0, 100), (-1, 1)
FEWEST_PER_CLASS = 2


class Estimate(NamedTuple):
    """A value with the ends of its 95 % interval. Any of them is None where it is undefined."""

    value: float | None
    low: float | None = None
    high: float | None = None

    def __format__(self, pattern: str) -> str:
        if self.value is None:
            return ""
        if self.low is None or self.low == self.high:
            return format(self.value, pattern)
        return f"{self.value:{pattern}} ({self.low:{pattern}} to {self.high:{pattern}})"


@dataclass(frozen=True)
class ClassAccuracy:
    """One class's scores on its `n` true samples. Recall is the producer's accuracy, and precision the user's."""

    name: str
    n: int
    recall: Estimate
    precision: Estimate
    f1: Estimate
    kappa: float | None

    @property
    def estimates(self) -> dict[str, Estimate]:
        """Its scores by name. Kappa has no interval."""
        return {"recall": self.recall, "precision": self.precision, "f1": self.f1, "kappa": Estimate(self.kappa)}


@dataclass(frozen=True)
class Accuracy:
    """A map's scores on `n` samples: overall, and by class."""

    n: int
    accuracy: Estimate
    kappa: Estimate
    macro_f1: float
    weighted_f1: float
    classes: list[ClassAccuracy]


class Margined(NamedTuple):
    """Values with half their 95 % intervals."""

    value: np.ndarray
    margin: np.ndarray


class AdjustedAreas(NamedTuple):
    """Each class's area, and the map's accuracies by area in percent."""

    area: Margined
    accuracy: Margined
    precision: Margined
    recall: Margined


def assess(blocks: BlockTallies, names: Sequence[str]) -> Accuracy:
    """Report one run's accuracy, with intervals from a block bootstrap."""
    pooled = blocks.tallies[0].sum(0)
    f1, (_, true, predicted) = confusion.class_scores(pooled).f1, pooled
    kappas = confusion.listed(confusion.kappa(confusion.against_rest(pooled)))
    classes = [
        ClassAccuracy(
            name,
            int(true[index]),
            recall=estimate(blocks, of_class("recall", index), true[index]),
            precision=estimate(blocks, of_class("precision", index), predicted[index]),
            f1=estimate(blocks, of_class("f1", index)),
            kappa=kappas[index],
        )
        for index, name in enumerate(names)
    ]
    return Accuracy(
        n=int(true.sum()),
        accuracy=estimate(blocks, confusion.accuracy, true.sum()),
        kappa=estimate(blocks, confusion.kappa, bounds=FRACTION),
        macro_f1=float(np.nanmean(f1)),
        weighted_f1=float(np.nansum(f1 * true) / true.sum()),
        classes=classes,
    )


def of_class(score: str, index: int) -> Score:
    """Return the formula of one class's recall, precision or f1."""
    return lambda tallies: getattr(confusion.class_scores(tallies), score)[..., index]


def estimate(blocks: BlockTallies, score: Score, trials: float = 0, bounds: tuple[float, float] = PERCENT) -> Estimate:
    """Estimate the last run's score, with its interval clipped to `bounds`.

    With no error at all, or no hit, every draw is the same. A share of `trials` then gets the exact binomial bound.
    """
    last = replace(blocks, tallies=blocks.tallies[-1:])
    value, draws = float(score(last.tallies[0].sum(0))), bootstrap.draw_scores(last, score).scores
    low, high = (np.nan, np.nan) if draws is None else np.clip(bootstrap.interval(draws), *bounds)
    if low == high:
        low = high = np.nan
        if trials and value in (0, 100):
            bound = 100 * bootstrap.TAIL ** (1 / trials)
            low, high = (bound, 100) if value else (0, 100 - bound)
    return Estimate(*confusion.listed(np.array([value, low, high])))


def change(blocks: BlockTallies, score: Score) -> Estimate:
    """Estimate the second run's score less the first's, drawing the same blocks for both."""
    draws = bootstrap.draw_scores(blocks, score).scores
    low, high = (np.nan, np.nan) if draws is None else bootstrap.interval(np.diff(draws))
    return Estimate(*confusion.listed(np.array([np.diff(score(blocks.tallies.sum(1)))[0], low, high])))


def adjust_areas(matrix: np.ndarray, mapped: np.ndarray) -> AdjustedAreas:
    """Adjust `mapped` areas for the errors that a probability sample shows (Olofsson et al. 2014).

    The matrix has the truth in rows. Each class that is mapped at all needs FEWEST_PER_CLASS samples.
    """
    counts, weights = matrix.T, (mapped / mapped.sum())[:, None]
    sampled = counts.sum(1, keepdims=True)
    within = counts / np.maximum(sampled, 1)
    spread = within * (1 - within) / np.maximum(sampled - 1, 1)
    shares, variances = weights * within, weights**2 * spread
    true, own = np.where(shares.sum(0) > 0, shares.sum(0), np.nan), variances.diagonal()
    found = shares.diagonal() / true
    return AdjustedAreas(
        area=_margined(shares.sum(0), variances.sum(0), mapped.sum()),
        accuracy=_margined(shares.trace(), own.sum()),
        precision=_margined(np.where(sampled[:, 0], within.diagonal(), np.nan), spread.diagonal()),
        recall=_margined(found, ((1 - found) ** 2 * own + found**2 * (variances.sum(0) - own)) / true**2),
    )


def _margined(value: np.ndarray, variance: np.ndarray, whole: float = 100) -> Margined:
    return Margined(whole * value, whole * NormalDist().inv_cdf(1 - bootstrap.TAIL) * np.sqrt(variance))
