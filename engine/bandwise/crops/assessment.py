"""Judge a hierarchy on samples that it was neither trained nor tuned on."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bandwise.core.protocols import UNLABELLED
from bandwise.models.features import Stack
from bandwise.crops.folds import Folds
from bandwise.crops.model import fit_step
from bandwise.crops.samples import Samples
from bandwise.crops.settings import NON_CROPLAND
from bandwise.models.stages import Step
from bandwise.models.stages import settle
from bandwise.metrics import accuracy, confusion
from bandwise.metrics.blocks import BlockTallies

STAGES = {
    "cropland": "cropland against the rest",
    "crops": "the crop of each true crop sample, whatever the mask says",
    "overall": "end to end: every crop and non-cropland, with the mask's errors",
}


class HeldOut(NamedTuple):
    """Each sample's class from the folds that did not see it; `crop` is its class if it were known to be cropland."""

    classes: np.ndarray
    crop: np.ndarray
    learners: list[str]


@dataclass(frozen=True)
class Judge:
    """`tick` is called after each fit. A step that several hierarchies share is fitted once."""

    samples: Samples
    folds: Folds
    tick: Callable[[], None] = lambda: None
    _fitted: dict[tuple[Step, Stack], tuple[np.ndarray, str]] = field(default_factory=dict)

    def held_out(self, steps: Sequence[Step], stack: Stack | None = None) -> HeldOut:
        scores, learners = zip(*(self._scores(step, stack or self.samples.stack) for step in steps), strict=True)
        unmasked = [each.copy() for each in scores]
        if steps[0].settles[0] == 0:
            unmasked[0][:, 0] = -np.inf
        classes, crop = (
            settle(steps, lambda number, places, each=each: each[number][places].argmax(1), len(self.samples.classes))  # type: ignore[misc]
            for each in (scores, unmasked)
        )
        return HeldOut(classes, crop, list(filter(None, learners)))

    def report(self, found: HeldOut) -> dict[str, Any]:
        """Plain values for each of STAGES. A stage with one class has nothing to score."""
        reports: dict[str, Any] = {}
        for stage in STAGES:
            truth, predicted, names = self._pairs(stage, found)
            if len(np.unique(truth[truth != UNLABELLED])) < 2:
                reports[stage] = {"oa": None, "kappa": None, "n": 0, "classes": []}
                continue
            matrix = confusion.count(truth, predicted, len(names)).tolist()
            reports[stage] = {**accuracy.report(self.tallies(stage, found), names), "matrix": matrix}
        return reports

    def tallies(self, stage: str, *runs: HeldOut) -> BlockTallies:
        truths, predictions, names = zip(*(self._pairs(stage, found) for found in runs), strict=True)
        return self.folds.tallies(truths[0], predictions, len(names[0]))

    def _pairs(self, stage: str, found: HeldOut) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
        truth, tested = self.samples.classes, self.folds.is_tested
        typed = tested & (truth != self.samples.untyped)
        if stage == "cropland":
            return np.where(tested, truth > 0, UNLABELLED), found.classes.clip(0, 1), (NON_CROPLAND, "cropland")
        if stage == "crops":
            return np.where(typed, truth - 1, UNLABELLED), found.crop.astype(int) - 1, self.samples.crops
        return np.where(typed, truth, UNLABELLED), found.classes, self.samples.names

    def _scores(self, step: Step, stack: Stack) -> tuple[np.ndarray, str]:
        if (step, stack) not in self._fitted:
            table, chosen = _without_gaps(stack.table(step.features)), Counter[str]()
            scores = np.full((len(table), len(step.settles) + bool(step.passes)), np.finfo(np.float32).min)
            for fold in self.folds.tested:
                test = self.folds.numbers == fold
                fitted, classifier = fit_step(step, table, self.samples.classes, self.folds, ~test)
                scores[np.ix_(test, classifier.classes)] = classifier.scores(table[test])
                chosen[str(fitted.learner)] += 1
                self.tick()
            settings = "; ".join(
                f"{text} ({count} of {len(self.folds.tested)})" for text, count in chosen.most_common()
            )
            self._fitted[step, stack] = scores, f"{step.name}: {settings}" * (scores.shape[1] > 1)
        return self._fitted[step, stack]


def _without_gaps(table: np.ndarray) -> np.ndarray:
    """With dates left out, a sample can be cloudy on all that remain. It is still judged, as an average one."""
    gaps = np.isnan(table)
    return (
        np.where(gaps, np.nansum(table, 0) / np.maximum((~gaps).sum(0), 1, dtype=np.float32), table)
        if gaps.any()
        else table
    )
