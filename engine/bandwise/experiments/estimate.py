"""The time, disk and memory that a sweep will take, before it starts."""

import shutil
from dataclasses import dataclass
from functools import lru_cache

from bandwise.core.progress import duration
from bandwise.errors import InputError
from bandwise.experiments.tasks import SweepPlan
from bandwise.models.networks.catalog import architecture
from bandwise.models.recipes import PIXEL_MODELS, Recipe
from bandwise.workflows.tasks import Task

SPARE_BYTES = 200e6
RECORD_BYTES = 200e3
PREDICTION_BYTES_PER_PIXEL = 0.1
WORKER_BYTES = 2 << 30
# Weights, gradients, two moments, the first and the best checkpoint, and the copy that is saved.
COPIES_IN_TRAINING = 8
# Reading, degrading and counting one pixel of held-out ground.
SCORING_SECONDS_PER_PIXEL = 5e-8
TRAINED_TO_PREDICTED_COST = 3
# For the SVM and the forest, as measured on two cores: a pixel against one support vector, or through the forest.
KERNEL_SECONDS, FOREST_SECONDS, TUNING_SECONDS = 1e-9, 3e-6, 3
BYTES_PER_TRAINED_PIXEL = 100


@dataclass(frozen=True)
class Estimate:
    runs: int
    seconds: float
    disk_bytes: float

    def __str__(self) -> str:
        runs = f"{self.runs} run{'s' * (self.runs != 1)}"
        return f"{runs} to train: about {duration(self.seconds)} and {size(self.disk_bytes)} of disk"


def estimate(plan: SweepPlan) -> Estimate:
    """From a few timed steps of this network on this machine."""
    if not (pending := plan.pending()):
        return Estimate(0, 0, 0)
    require_room(plan)
    dataset = plan.sweep.dataset
    step = _step_seconds(plan.sweep.model, len(dataset.bands), dataset.legend.count, plan.sweep.recipe)
    runs = sum(task.configuration is not None for task in pending)
    return Estimate(runs, sum(_seconds(task, step) for task in pending), disk_bytes(plan))


def require_room(plan: SweepPlan) -> None:
    needed, free = disk_bytes(plan), shutil.disk_usage(plan.workspace.root).free
    if needed + SPARE_BYTES > free:
        raise InputError(
            f"The sweep needs {size(needed)} of disk and {size(SPARE_BYTES)} to spare, but {plan.workspace.root} has "
            f"{size(free)} free. Use a narrower model, pass --no-weights, or free room with `bandwise prune`."
        )


def disk_bytes(plan: SweepPlan) -> float:
    scores = RECORD_BYTES + PREDICTION_BYTES_PER_PIXEL * plan.sweep.dataset.test_pixels
    return sum(scores + task.keep_weights * _weight_bytes(plan) for task in plan.pending())


def memory_per_task(plan: SweepPlan) -> int:
    recipe = plan.sweep.recipe
    # Activations grow with the batch, and with a network's width, which goes as the root of its size.
    activations = recipe.batch * recipe.crop**2 * _weight_bytes(plan) ** 0.5
    return int(WORKER_BYTES + COPIES_IN_TRAINING * _weight_bytes(plan) + activations)


def size(count: float) -> str:
    return f"{count / 1e6:.0f} MB" if count < 1e9 else f"{count / 1e9:.1f} GB"


def _seconds(task: Task, step: float) -> float:
    dataset, recipe = task.sweep.dataset, task.sweep.run_recipe
    if task.configuration is None:
        return task.steps * step
    held_out = dataset.test_pixels + dataset.validation_pixels
    predicted = (held_out + recipe.checks * min(dataset.validation_pixels, 1e6)) / 4**task.configuration.level
    if task.sweep.model in PIXEL_MODELS:
        return predicted * step + held_out * SCORING_SECONDS_PER_PIXEL + TUNING_SECONDS
    steps = task.steps + predicted / (recipe.batch * recipe.crop**2) / TRAINED_TO_PREDICTED_COST
    return steps * step + held_out * SCORING_SECONDS_PER_PIXEL


def _weight_bytes(plan: SweepPlan) -> int:
    if plan.sweep.model in PIXEL_MODELS:
        return BYTES_PER_TRAINED_PIXEL * plan.sweep.recipe.steps
    return _state_bytes(plan.sweep.model, len(plan.sweep.dataset.bands), plan.sweep.dataset.legend.count)


@lru_cache
def _state_bytes(model: str, bands: int, classes: int) -> int:
    import torch

    with torch.device("meta"):
        return sum(value.nbytes for value in architecture(model).build(bands, classes).state_dict().values())


@lru_cache
def _step_seconds(model: str, bands: int, classes: int, recipe: Recipe) -> float:
    """For a pixel model, the time to predict one pixel."""
    if model in PIXEL_MODELS:
        return KERNEL_SECONDS * recipe.steps if model == "svm" else FOREST_SECONDS
    from bandwise.models.probe import step_seconds

    return step_seconds(model, bands, classes, recipe)
