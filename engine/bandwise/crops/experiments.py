"""The comparisons of Xu et al. Each gives rows of plain values, with changes paired on the same blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bandwise.crops.assessment import HeldOut, Judge
from bandwise.models.features import Stack
from bandwise.models.stages import Step
from bandwise.errors import InputError
from bandwise.metrics import accuracy, confusion
from bandwise.models.classifiers.learners import ForestLearner, SvmLearner

Row = dict[str, Any]

# Where many variants are compared with each other, their forests are this small.
QUICK_TREES = 40
LAST_DATES = 6
WIDTHS, COSTS = (0.06, 0.25, 1, 4, 16), (0.1, 1, 10, 100, 1000)
XU_GAMMAS, XU_COSTS = (1, 5, 10, 20, 30, 50), (1, 5, 10, 20, 50)
TREES, BAGS = (5, 10, 20, 40, 80, 160), (0.05, 0.1, 0.2, 0.4, 0.6, 0.8)


def against(judge: Judge, found: HeldOut, baseline: HeldOut) -> Row:
    """End to end."""
    pair = judge.tallies("overall", baseline, found)
    by_class = [
        {
            "class": name,
            **accuracy.measured(pair, "f1", accuracy.of_class("f1", index)),
            **accuracy.change(pair, "change", accuracy.of_class("f1", index)),
        }
        for index, name in enumerate(judge.samples.names)
    ]
    return {
        **accuracy.measured(pair, "oa", confusion.accuracy),
        **accuracy.measured(pair, "kappa", confusion.kappa),
        **accuracy.change(pair, "change", confusion.accuracy),
        "classes": [row for row in by_class if row["f1"] is not None],
    }


def quick(steps: Sequence[Step]) -> list[Step]:
    return [
        replace(step, learner=replace(step.learner, trees=QUICK_TREES))
        if isinstance(step.learner, ForestLearner)
        else step
        for step in steps
    ]


def without(steps: Sequence[Step], name: str) -> list[Step]:
    """Indices that are made from a dropped band stay."""
    kept = [tuple(other for other in step.features.names if other != name) for step in steps]
    if not all(kept):
        raise InputError(f"{name} is the only feature, so it cannot be dropped.")
    return [
        replace(step, features=step.features.model_copy(update={"names": names}))
        for step, names in zip(steps, kept, strict=True)
    ]


def shorter_series(stack: Stack, steps: Sequence[Step]) -> Iterator[tuple[str, Stack]]:
    """Fewer dates spread over the season, and seasons cut short. Gaps are filled only from the dates that are kept."""
    dates = stack.observations.dates
    days = sorted(set(dates))
    if len(days) < 2:
        raise InputError("The samples have a single date, so there are none to leave out. Give a time series.")
    counts = [2**power for power in range(len(days).bit_length()) if 2**power < len(days)]
    choices = [("spread", [days[int((part + 0.5) * len(days) / count)] for part in range(count)]) for count in counts]
    ends = sorted({max(len(days) * part // LAST_DATES, 1) for part in range(1, LAST_DATES)})
    for kind, kept in [*choices, *(("cut short", days[:end]) for end in ends)]:
        shorter = Stack.of(stack.observations.on([index for index, day in enumerate(dates) if day in kept]), stack.days)
        if all(any(map(step.features.season.holds, shorter.dates)) for step in steps):
            yield kind, shorter


def surface(judge: Judge, step: Step) -> list[Row]:
    """The step's own accuracy at each setting, on the folds that tuning uses."""
    targets = step.targets(judge.samples.classes)
    rows = np.flatnonzero(targets >= 0)
    table, targets = judge.samples.stack.table(step.features)[rows], targets[rows]
    right: dict[tuple, list[np.ndarray]] = {}
    for train, test in judge.folds.inner(rows):
        if len(np.unique(targets[train])) > 1:
            for setting, classifier in _grid(step, table[train], targets[train]):
                right.setdefault(tuple(setting.items()), []).append(classifier.predict(table[test]) == targets[test])
        judge.tick()
    return [{**dict(setting), "oa": 100 * float(np.concatenate(each).mean())} for setting, each in right.items()]


def _grid(step: Step, table: np.ndarray, targets: np.ndarray) -> Iterator[tuple[Row, Any]]:
    if isinstance(learner := step.learner, SvmLearner):
        gammas, costs = (
            ([width / table.shape[1] for width in WIDTHS], COSTS) if learner.standard else (XU_GAMMAS, XU_COSTS)
        )
        for gamma in gammas:
            fitted = replace(learner, gamma=gamma).over_costs(table, targets, costs)
            yield from zip(({"gamma": gamma, "C": cost} for cost in costs), fitted, strict=True)
        return
    for bag in BAGS:
        forest = replace(learner, bag=bag, trees=TREES[-1]).fit(table, targets)
        yield from (({"trees": trees, "bag": bag}, forest.first(trees)) for trees in TREES)
