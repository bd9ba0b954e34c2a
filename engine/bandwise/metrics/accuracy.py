"""A map's accuracy as it is usually reported: each score with its 95 % interval, and beside its baseline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bandwise.metrics import confusion, intervals, skill
from bandwise.metrics.blocks import BlockTallies
from bandwise.metrics.intervals import PERCENT, Bounds, Score
from bandwise.metrics.shares import SampleBlocks

FRACTION = -1, 1
# The rows of a tally whose samples each score is a share of.
COUNTED = {"recall": [1], "precision": [2], "f1": [1, 2]}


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


@dataclass(frozen=True, eq=False)
class SampleScores:
    """The scores of the last of one or two runs on the same samples, and their change from the first."""

    blocks: BlockTallies

    def accuracy(self) -> Estimate:
        """Estimate the overall accuracy."""
        return self._percent(confusion.accuracy, self.blocks.pixels)

    def kappa(self) -> Estimate:
        """Estimate kappa. It is taken as the share (1 + kappa) / 2, which is the accuracy if chance gives a half."""
        _, true, predicted = pooled = self.blocks.tallies[-1].sum(0)
        if np.isnan(value := confusion.kappa(pooled)):
            return Estimate(None)
        worth = 2 * (1 - true @ predicted / true.sum() ** 2)
        found = self._samples.of_share(lambda each: (1 + confusion.kappa(each)) / 2, self.blocks.pixels, worth)
        return Estimate(float(value), *(2 * end - 1 for end in found or ()))

    def of_class(self, score: str, index: int) -> Estimate:
        """Estimate one class's recall, precision or f1."""
        return self._percent(of_class(score, index), self._counted(score, index)[-1])

    def accuracy_change(self) -> Estimate:
        """Estimate the change in overall accuracy."""
        return self._change(confusion.accuracy, self.blocks.pixels)

    def kappa_change(self) -> Estimate:
        """Estimate the change in kappa."""
        found = self._samples.of_change(confusion.kappa, self.blocks.pixels)
        return _estimate(np.diff(confusion.kappa(self.blocks.tallies.sum(1)))[0], found or ())

    def f1_change(self, index: int) -> Estimate:
        """Estimate the change in one class's F1."""
        return self._change(of_class("f1", index), self._counted("f1", index).sum(0))

    @cached_property
    def _samples(self) -> SampleBlocks:
        return SampleBlocks.of(self.blocks, confusion.accuracy)

    def _counted(self, score: str, index: int) -> np.ndarray:
        return self.blocks.tallies[:, :, COUNTED[score], index].sum(-1)

    def _percent(self, score: Score, counted: np.ndarray) -> Estimate:
        found = self._samples.of_share(lambda each: score(each) / 100, counted)
        return _estimate(score(self.blocks.tallies[-1].sum(0)), [100 * end for end in found or ()])

    def _change(self, score: Score, counted: np.ndarray) -> Estimate:
        found = self._samples.of_change(lambda each: score(each) / 100, counted)
        return _estimate(np.diff(score(self.blocks.tallies.sum(1)))[0], [100 * end for end in found or ()])


def assess(blocks: BlockTallies, names: Sequence[str]) -> Accuracy:
    """Report one run's accuracy on samples, with intervals that take blocks as the units."""
    pooled, scores = blocks.tallies[0].sum(0), SampleScores(blocks)
    f1, true, f1_baselines = confusion.class_scores(pooled).f1, pooled[1], baseline_f1(blocks)
    kappas = confusion.listed(confusion.kappa(confusion.against_rest(pooled)))
    classes = [
        ClassAccuracy(
            name,
            int(true[index]),
            recall=scores.of_class("recall", index),
            precision=scores.of_class("precision", index),
            f1=scores.of_class("f1", index),
            kappa=kappas[index],
            f1_baseline=f1_baselines[index],
        )
        for index, name in enumerate(names)
    ]
    return Accuracy(
        n=int(true.sum()),
        accuracy=scores.accuracy(),
        kappa=scores.kappa(),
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
    """Estimate a score of a map's pixels, with an interval within `bounds` unless too few blocks tell of it."""
    return _estimate(score(blocks.tallies[-1].sum(0)), intervals.of_score(blocks, score, bounds) or ())


def _estimate(value: np.ndarray, ends: Sequence[float]) -> Estimate:
    return Estimate(None) if np.isnan(value) else Estimate(float(value), *ends)
