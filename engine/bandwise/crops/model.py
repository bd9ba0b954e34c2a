"""A trained hierarchy, and the training of one step."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache

import numpy as np

from bandwise.core.legend import Legend
from bandwise.core.observations import Observations
from bandwise.core.parallel import on_all_cores
from bandwise.crops import indices
from bandwise.crops.features import Stack
from bandwise.crops.folds import Folds
from bandwise.crops.samples import Samples
from bandwise.crops.stages import Step, settle, steps_for
from bandwise.errors import InputError
from bandwise.models.classifiers.learners import Classifier, ForestLearner, tuned

PLACES_PER_TASK = 4096
DAYS_A_YEAR = 365.2425
MOST_DAYS_UNSEEN = 30


@dataclass(frozen=True)
class CropModel:
    """Its steps read the stack on `dates`, composited in periods of `period_days`."""

    steps: list[Step]
    classifiers: list[Classifier]
    names: tuple[str, ...]
    legend: Legend
    dates: tuple[date, ...]
    period_days: int
    synthetic: bool = False

    @staticmethod
    def require_other_ground(samples: Samples) -> None:
        if not samples.has_other_ground:
            raise InputError(
                "Every sample is cropland, so the map would have crops on roofs and in lakes. Add samples of other "
                "ground; or, if the polygons hold all the cropland, pass --outside background."
            )

    @classmethod
    def train(cls, samples: Samples, folds: Folds, synthetic: bool) -> "CropModel":
        trained = [
            fit_step(step, samples.stack.table(step.features), samples.classes, folds, folds.numbers >= 0)
            for step in steps_for(samples, samples.settings.method)
        ]
        steps, classifiers = map(list, zip(*trained, strict=True))
        return cls(
            steps, classifiers, samples.names, samples.legend, samples.stack.dates, samples.stack.days, synthetic
        )

    def predict(self, observations: Observations) -> np.ndarray:
        """A class for each place; of no meaning where it was not `seen`."""
        firsts = range(0, observations.values.shape[-1], PLACES_PER_TASK)
        return np.concatenate(
            on_all_cores(lambda first: self._predict(observations.at(np.s_[first : first + PLACES_PER_TASK])), firsts)
        )

    def for_series(self, dates: tuple[date, ...], layers: tuple[str, ...]) -> "CropModel":
        """Moved by whole years onto another series, which must span the same season and have the same bands."""
        if absent := [
            name for step in self.steps for name in step.features.names if name not in indices.available(layers)
        ]:
            raise InputError(f"The model needs '{absent[0]}', but the series has {', '.join(layers)}. Add that band.")
        years = round(((dates[0] - self.dates[0]) + (dates[-1] - self.dates[-1])).days / 2 / DAYS_A_YEAR)
        moved = tuple(day + timedelta(round(years * DAYS_A_YEAR)) for day in self.dates)
        if max(dates[0] - moved[0], moved[-1] - dates[-1]).days > MOST_DAYS_UNSEEN:
            raise InputError(
                f"The model needs imagery from {moved[0]} to {moved[-1]}, but the series runs from {dates[0]} to "
                f"{dates[-1]}. Add dates, or train on a shorter season."
            )
        return replace(self, dates=moved)

    def _predict(self, observations: Observations) -> np.ndarray:
        classes, seen = np.zeros(observations.values.shape[-1], np.uint8), observations.seen
        table = cache(Stack(observations if seen.all() else observations.at(seen), self.period_days, self.dates).table)

        def answer(number: int, places: np.ndarray) -> np.ndarray:
            rows = table(self.steps[number].features)
            return self.classifiers[number].predict(rows if len(places) == len(rows) else rows.T.take(places, 1).T)

        classes[seen] = settle(self.steps, answer, int(seen.sum()))
        return classes


def fit_step(
    step: Step, table: np.ndarray, classes: np.ndarray, folds: Folds, training: np.ndarray
) -> tuple[Step, Classifier]:
    """Tuned within the `training` samples alone. Gives the step with the settings that were chosen."""
    targets = step.targets(classes)
    rows = np.flatnonzero(training & (targets >= 0))
    if len(found := np.unique(targets[rows])) < 2:
        only = ForestLearner(trees=1, bag=1)
        return replace(step, learner=only), only.fit(table[:1], np.append(found, 0)[:1])
    table, targets = table[rows], targets[rows]
    learner = tuned(step.learner, table, targets, folds.inner(rows))
    return replace(step, learner=learner), learner.fit(table, targets)
