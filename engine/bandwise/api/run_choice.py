"""Find the run behind a choice of sweep, configuration and seed, or say how to train it."""

import json
from dataclasses import dataclass

from bandwise.api.dataset import Dataset
from bandwise.api.run import Run
from bandwise.api.sweep import Sweep
from bandwise.core import runs as values
from bandwise.core.configuration import DEFAULT_LEVELS, Configuration
from bandwise.core.optics import OPTICS, RESAMPLE
from bandwise.core.requests import PERIOD_DAYS, SweepRequest
from bandwise.experiments import jobs
from bandwise.experiments.jobs import Job
from bandwise.experiments.settings import SweepTasks
from bandwise.models.recipes import CROP_METHODS, StageRecipe


@dataclass(frozen=True)
class RunChoice:
    """A configuration and a seed in a sweep, whose run may not have been trained yet."""

    sweep: Sweep
    configuration: Configuration
    seed: int

    @staticmethod
    def sweeps(dataset: Dataset) -> list[Sweep]:
        """List the sweeps to choose among: those with runs, those under way, and empty ones that could be begun.

        There is an empty one for each degradation of scenes, or each model of samples, that has no other.
        """
        recorded = [sweep for sweep in dataset.sweeps() if sweep.fingerprint == dataset.fingerprint]
        requests = [request for _, request in jobs.active_sweeps(dataset.workspace.store, dataset.name)]
        if dataset.samples:
            recorded.sort(key=_is_experiment)
            used = {sweep.model for sweep in recorded if not _is_experiment(sweep)}
            requests += [
                SweepRequest(dataset=dataset.name, model=model, bands=[dataset.bands])
                for model in CROP_METHODS
                if model not in used
            ]
        else:
            used = {str(sweep.degradation) for sweep in recorded} | {request.degradation for request in requests}
            budgets = [sweep.steps for sweep in recorded if sweep.model == "lite"] + [each.steps for each in requests]
            requests += [
                SweepRequest(
                    dataset=dataset.name, bands=[dataset.bands], degradation=name, steps=next(iter(budgets), None)
                )
                for name in (RESAMPLE, OPTICS)
                if name not in used
            ]
        return list({sweep.id: sweep for sweep in (*recorded, *map(dataset.sweep_for, requests))}.values())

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
            sweep_id=sweep.id if self.run else None,
        )
        if not sweep.samples:
            return request
        recipe = _stage_recipe(sweep)
        # A table has no imagery for a final model to map, so that model is trained only when it alone is missing.
        weights = bool(sweep.workspace.dataset(sweep.dataset).scenes or self.run)
        own = {name: getattr(recipe, name) for name in ("balanced", "drop", "trees")}
        own |= {"season": recipe.seasons, "period": recipe.period_days, "weights": weights, "restore_weights": weights}
        return request.model_copy(update=own)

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
        """Return the sweep's best run on the validation set, to show in its place."""
        ranked = sorted(self.sweep.runs, key=lambda run: -(run.scores.iou_val or 0))
        return next((run for run in ranked if run.has_weights or not needs_weights), None)

    def __str__(self) -> str:
        configuration = self.configuration
        if not self.sweep.samples:
            return str(configuration)
        has_all = configuration.bands == self.sweep.workspace.dataset(self.sweep.dataset).bands
        dates = f"{len(configuration.dates)} of the dates" if configuration.dates else "all dates"
        return f"{self.sweep.model} with {'all bands' if has_all else configuration.label} and {dates}"


def _stage_recipe(sweep: values.Sweep) -> StageRecipe:
    fields = json.loads(sweep.recipe or "{}")
    return StageRecipe(**{**fields, "seasons": tuple(fields.get("seasons", ()))})


def _is_experiment(sweep: Sweep) -> bool:
    """Tell whether a sweep of samples leaves out a feature or changes the forests' size."""
    recipe = _stage_recipe(sweep)
    return bool(recipe.drop or recipe.trees)
