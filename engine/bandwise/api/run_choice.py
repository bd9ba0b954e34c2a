"""Find the run behind a choice of sweep, configuration and seed, or say how to train it."""

import json
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from typing import TYPE_CHECKING

from bandwise.api.dataset import Dataset
from bandwise.api.run import Run
from bandwise.api.sweep import Sweep
from bandwise.core import dataset as datasets
from bandwise.core import runs as values
from bandwise.core.configuration import DEFAULT_LEVELS, MAX_LEVEL, Configuration
from bandwise.core.optics import OPTICS, RESAMPLE
from bandwise.core.requests import PERIOD_DAYS, SweepRequest
from bandwise.core.text import duration
from bandwise.errors import InputError
from bandwise.experiments import jobs
from bandwise.experiments.class_counts import training_classes
from bandwise.experiments.jobs import Job
from bandwise.experiments.settings import SweepSettings, SweepTasks
from bandwise.metrics.confusion import DEFAULT_THRESHOLD
from bandwise.models.catalog import model_names
from bandwise.models.recipes import CROP_METHODS, StageRecipe, recipe_for

if TYPE_CHECKING:
    from bandwise.analysis.class_scores import Scored

# The budgets on offer, as multiples of a model's usual one.
BUDGETS = 0.25, 0.5, 1, 2, 4


@dataclass(frozen=True)
class RunChoice:
    """A configuration and a seed in a sweep, whose run may not have been trained yet."""

    sweep: Sweep
    configuration: Configuration
    seed: int

    MAX_LEVEL = MAX_LEVEL

    @staticmethod
    def sweeps(dataset: Dataset) -> list[Sweep]:
        """List the sweeps that have begun: those with runs, the preferred first, and then those under way."""
        recorded = [sweep for sweep in dataset.sweeps() if sweep.fingerprint == dataset.fingerprint]
        if dataset.samples:
            recorded.sort(key=_is_experiment)
        requests = [request for _, request in jobs.active_sweeps(dataset.workspace.store, dataset.name)]
        return list({sweep.id: sweep for sweep in (*recorded, *map(dataset.sweep_for, requests))}.values())

    @staticmethod
    def new_sweeps(dataset: Dataset) -> dict[str, SweepRequest]:
        """Return the sweeps that could be begun, by id: every model, with and without optics, at several budgets.

        They do not depend on what has been trained, so the id of an empty sweep goes on naming it.
        """
        return _new_sweeps(dataset)

    @staticmethod
    def sweep_with_id(dataset: Dataset, sweep_id: str | None) -> Sweep | None:
        """Return the sweep of this id, if it has begun or could be begun."""
        if begun := next((sweep for sweep in RunChoice.sweeps(dataset) if sweep.id == sweep_id), None):
            return begun
        request = RunChoice.new_sweeps(dataset).get(sweep_id or "")
        return dataset.sweep_for(request) if request else None

    @staticmethod
    def training(sweep: values.Sweep) -> str:
        """Say how a sweep's runs are trained, with any unusual settings of a model of samples."""
        if not sweep.samples or not sweep.recipe:
            return sweep.settings
        recipe = _stage_recipe(sweep)
        remarks = {
            f"without {recipe.drop}": recipe.drop,
            f"{recipe.trees} trees": recipe.trees,
            "balanced": recipe.balanced,
            f"{recipe.period_days}-day periods": recipe.period_days != PERIOD_DAYS,
            "; ".join(recipe.seasons): recipe.seasons,
        }
        return " · ".join([recipe.preset, *(text for text, applies in remarks.items() if applies), sweep.id])

    @staticmethod
    def levels(sweep: Sweep) -> list[float]:
        """List the levels to choose among: the usual ones, and any others that the sweep has."""
        return [0.0] if sweep.samples else sorted({*DEFAULT_LEVELS, *(run.level for run in sweep.runs)})

    @property
    def title(self) -> str:
        """What its run sees in plain words, as in "red + nir at 20 m"."""
        bands = len(self.configuration.bands)
        return values.Run(id="", sweep=self.sweep, configuration=self.configuration, n_bands=bands, seed=0).title

    @property
    def run(self) -> Run | None:
        """The run, if it has been trained."""
        wanted = self.configuration, self.seed
        return next((run for run in self.sweep.runs if (run.configuration, run.seed) == wanted), None)

    @property
    def request(self) -> SweepRequest:
        """The request that trains it with its sweep's own settings, or restores its weights."""
        sweep, configuration = self.sweep, self.configuration
        request = SweepRequest(
            **{name: getattr(sweep, name) for name in ("dataset", "model", "preset", "protocol", "degradation")},
            steps=sweep.steps,
            bands=configuration.label,
            levels=configuration.level,
            dates=configuration.dates,
            seed=self.seed,
            audit=False,
            restore_weights=True,
            sweep_id=sweep.id if self.run or (sweep.n_runs and not sweep.misread) else None,
        )
        if not sweep.samples:
            return request
        recipe = _stage_recipe(sweep)
        # A table has no imagery for a final model to map, so that model is trained only when it alone is missing.
        weights = bool(sweep.workspace.dataset(sweep.dataset).scenes or self.run)
        own = {name: getattr(recipe, name) for name in ("balanced", "drop", "trees")}
        own |= {"season": recipe.seasons, "period": recipe.period_days, "weights": weights, "restore_weights": weights}
        return request.model_copy(update=own)

    def expected_time(self) -> str:
        """Say how long training it should take on this machine. The first answer for a large network takes seconds."""
        return duration(max(self.sweep.workspace.dataset(self.sweep.dataset).estimate(self.request).seconds, 1))

    def scored(self, threshold: float = DEFAULT_THRESHOLD) -> "Scored":
        """Score its run's test set at a threshold, in all and for each class."""
        from bandwise.analysis.class_scores import on_test_set  # Here, since it loads Pillow.

        if not (run := self.run):
            raise InputError(f"{self} is not trained yet, so it has no scores.")
        return on_test_set(run.workspace.store, run, run.dataset.legend, threshold)

    def jobs(self) -> list[Job]:
        """List the active jobs that will train it, the most urgent first."""
        store, found = self.sweep.workspace.store, []
        for job, request in jobs.active_sweeps(store, self.sweep.dataset):
            tasks = SweepTasks(store, request)
            is_same_sweep = tasks.settings.id == self.sweep.id
            if is_same_sweep and self.seed in tasks.seeds and self.configuration in tasks.configurations:
                found.append(job)
        return sorted(found, key=lambda job: job.priority)

    def best_trained(self, needs_weights: bool = True) -> Run | None:
        """Return a run to show in its place: the best on validation of its own sweep, or else of the preferred one."""
        for sweep in (self.sweep, *self.sweeps(self.sweep.workspace.dataset(self.sweep.dataset))):
            ranked = sorted(sweep.runs, key=lambda run: -(run.scores.iou_val or 0))
            if best := next((run for run in ranked if run.has_weights or not needs_weights), None):
                return best
        return None

    def __str__(self) -> str:
        configuration = self.configuration
        if not self.sweep.samples or not self.sweep.has_imagery:
            return self.title
        has_all = configuration.bands == self.sweep.workspace.dataset(self.sweep.dataset).bands
        dates = f"{len(configuration.dates)} of the dates" if configuration.dates else "all dates"
        return f"{self.sweep.model} with {'all bands' if has_all else configuration.label} and {dates}"


@lru_cache(maxsize=8)
def _new_sweeps(dataset: datasets.Dataset) -> dict[str, SweepRequest]:
    usual = SweepRequest(dataset=dataset.name, bands=[dataset.bands])
    if dataset.samples:
        requests = [usual.model_copy(update={"model": model}) for model in CROP_METHODS]
        return {SweepSettings.of(dataset, request).id: request for request in requests}
    found, pixels, classes = {}, dataset.training_pixels, training_classes(dataset)
    for model in model_names():
        recipe = recipe_for(model, usual.preset, pixels, None, classes)
        for degradation, share in product((RESAMPLE, OPTICS), BUDGETS):
            scaled = replace(recipe, steps=round(share * recipe.steps))
            settings = SweepSettings(dataset, model, usual.preset, usual.protocol, degradation, scaled)
            own = {"model": model, "degradation": degradation, "steps": None if share == 1 else scaled.steps}
            found[settings.id] = usual.model_copy(update=own)
    return found


def _stage_recipe(sweep: values.Sweep) -> StageRecipe:
    fields = json.loads(sweep.recipe or "{}")
    return StageRecipe(**{**fields, "seasons": tuple(fields.get("seasons", ()))})


def _is_experiment(sweep: Sweep) -> bool:
    """Tell whether a sweep of samples leaves out a feature or changes the forests' size."""
    recipe = _stage_recipe(sweep)
    return bool(recipe.drop or recipe.trees)
