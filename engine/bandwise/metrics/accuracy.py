"""A map's accuracy as it is usually reported: each score with its 95 % interval, and beside its baseline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bandwise.metrics import confusion, intervals, skill
from bandwise.metrics.blocks import BlockTallies
from bandwise.metrics.intervals import PERCENT, Bounds, Score

FRACTION = -1, 1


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
    """One class's scores on its `n` true samples. Recall is the producer's accuracy, and precision the user's.

    `f1_baseline` is the F1 of always answering this class.
    """

    name: str
    n: int
    recall: Estimate
    precision: Estimate
    f1: Estimate
    kappa: float | None
    f1_baseline: float | None

    @property
    def estimates(self) -> dict[str, Estimate]:
        """Its scores by name. Kappa has no interval."""
        return {"recall": self.recall, "precision": self.precision, "f1": self.f1, "kappa": Estimate(self.kappa)}


@dataclass(frozen=True)
class Accuracy:
    """A map's scores on `n` samples: overall, and by class.

    The baselines are the scores of always answering the commonest class, whose kappa is 0. It `has_skill` if its
    accuracy is clearly higher than that.
    """

    n: int
    accuracy: Estimate
    kappa: Estimate
    macro_f1: float
    weighted_f1: float
    classes: list[ClassAccuracy]
    baseline: float
    macro_f1_baseline: float
    has_skill: bool


def assess(blocks: BlockTallies, names: Sequence[str]) -> Accuracy:
    """Report one run's accuracy, with intervals that take blocks as the units."""
    pooled = blocks.tallies[0].sum(0)
    f1, true, f1_baselines = confusion.class_scores(pooled).f1, pooled[1], baseline_f1(blocks)
    kappas = confusion.listed(confusion.kappa(confusion.against_rest(pooled)))
    classes = [
        ClassAccuracy(
            name,
            int(true[index]),
            recall=estimate(blocks, of_class("recall", index)),
            precision=estimate(blocks, of_class("precision", index)),
            f1=estimate(blocks, of_class("f1", index)),
            kappa=kappas[index],
            f1_baseline=f1_baselines[index],
        )
        for index, name in enumerate(names)
    ]
    return Accuracy(
        n=int(true.sum()),
        accuracy=estimate(blocks, confusion.accuracy),
        kappa=estimate(blocks, confusion.kappa, bounds=FRACTION),
        macro_f1=float(np.nanmean(f1)),
        weighted_f1=float(np.nansum(f1 * true) / true.sum()),
        classes=classes,
        baseline=baseline(blocks),
        macro_f1_baseline=max(each or 0 for each in f1_baselines) / np.isfinite(f1).sum().item(),
        has_skill=has_skill(blocks),
    )


def baseline(blocks: BlockTallies) -> float:
    """Return the accuracy of always answering the commonest class."""
    return float(confusion.accuracy(confusion.constant_maps(blocks.tallies[0].sum(0))).max())


def baseline_f1(blocks: BlockTallies) -> list[float | None]:
    """Return each class's F1 if it were always the answer."""
    return confusion.listed(confusion.class_scores(confusion.constant_maps(blocks.tallies[0].sum(0))).f1.diagonal())


def has_skill(blocks: BlockTallies) -> bool:
    """Tell whether the last run's accuracy clearly beats the `baseline`."""
    return skill.has_skill(replace(blocks, tallies=blocks.tallies[-1:]), confusion.accuracy)


def of_class(score: str, index: int) -> Score:
    """Return the formula of one class's recall, precision or f1."""
    return lambda tallies: getattr(confusion.class_scores(tallies), score)[..., index]


def estimate(blocks: BlockTallies, score: Score, bounds: Bounds = PERCENT) -> Estimate:
    """Estimate the last run's score, with an interval within `bounds` unless too few blocks tell of it."""
    return _estimate(score(blocks.tallies[-1].sum(0)), intervals.of_score(blocks, score, bounds))


def change(blocks: BlockTallies, score: Score) -> Estimate:
    """Estimate the second run's score less the first's, paired by block."""
    return _estimate(np.diff(score(blocks.tallies.sum(1)))[0], intervals.of_difference(blocks, score))


def _estimate(value: np.ndarray, interval: intervals.Interval | None) -> Estimate:
    return Estimate(None) if np.isnan(value) else Estimate(float(value), *(interval or ()))
