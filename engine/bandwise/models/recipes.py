"""How a model is trained: our defaults, and each paper's recipe as a preset."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bandwise.core.configuration import DEFAULT_LEVELS, MAX_BANDS_FOR_ALL, Bands, all_subsets
from bandwise.core.protocols import CurvePoint
from bandwise.core.requests import PERIOD_DAYS
from bandwise.errors import InputError
from bandwise.models.networks.catalog import architecture

# Points of validation score. Training that gains no more than this has converged.
CONVERGED_GAIN = 0.5
MOST_DOUBLINGS = 4
# The warm protocol trains one parent on every kind of configuration, and then tunes it briefly for each. These are
# shares of a scratch run's steps and rate, chosen on s2glc's validation set.
PARENT_BUDGETS = 3.0
TUNING_BUDGET = 0.16
TUNING_RATE = 0.8
PARENT_LEVELS = DEFAULT_LEVELS
SAMPLED_SUBSETS = 512


@dataclass(frozen=True)
class Recipe:
    """The settings of one training.

    Validation is checked `checks` times, evenly; `patience` and `plateau` count those checks.

    With a `stride`, crops lie on a fixed grid and `checks` is the number of epochs. Without, they fall anywhere.
    """

    optimiser: Literal["muon", "adamw", "none"]
    rate: float
    decay: float
    batch: int
    crop: int
    steps: int = 0
    checks: int = 6
    schedule: Literal["trapezoid", "constant"] = "trapezoid"
    augmentation: Literal["none", "dihedral", "rotation"] = "dihedral"
    scaling: Literal["whiten", "standard", "unit"] = "whiten"
    coarse_labels: Literal["cover", "nearest"] = "cover"
    keep_by: Literal["score", "loss"] = "score"
    stride: int | None = None
    patience: int | None = None
    plateau: int | None = None
    seed: int = 0

    def rate_share(self, step: int) -> float:
        """Return the share of the learning rate to use at a step, counted from 0.

        The trapezoid warms up for a twentieth of the steps, holds the full rate for a quarter, then falls in a straight
        line to zero.
        """
        if self.schedule == "constant":
            return 1.0
        return min((step + 1) / (0.05 * self.steps), 1.0, (self.steps - step) / (0.7 * self.steps))


@dataclass(frozen=True)
class StageRecipe:
    """The settings of a model of dated samples.

    A season reads wheat,barley=03-01:07-15. `drop` is a feature to leave out, and `trees` sets every forest's size.
    """

    preset: str = "default"
    seasons: tuple[str, ...] = ()
    period_days: int = PERIOD_DAYS
    balanced: bool = False
    drop: str | None = None
    trees: int | None = None
    seed: int = 0


def _published(rate: float, decay: float, batch: int, epochs: int, stride: int) -> Recipe:
    return Recipe(
        "adamw",
        rate=rate,
        decay=decay,
        batch=batch,
        crop=256,
        checks=epochs,
        stride=stride,
        schedule="constant",
        scaling="unit",
        coarse_labels="nearest",
        keep_by="loss",
    )


PRESETS = {
    "cheng2026-bsinet": replace(_published(1e-4, 0, 12, 150, 230), augmentation="none", patience=50, seed=42),
    "cheng2026-reaunet": replace(_published(3e-4, 1e-4, 6, 200, 230), patience=50, plateau=30, seed=42),
    # Ramos and Sappa's learning rate is not known to us; this is Adam's default.
    "ramos2025": replace(_published(1e-3, 0, 128, 120, 256), augmentation="rotation"),
}
PRESET_NAMES = ("default", *PRESETS)
# Each with the number of pixels that it trains on, which stands in for steps.
PIXEL_MODELS = {"svm": 4000, "forest": 50_000}
MOST_PIXELS = {"svm": 200_000, "forest": 5_000_000}
MOST_STEPS = 10_000_000
CROP_METHODS = {
    "svm-forest": "an SVM for cropland, then forests for the crops inside its mask",
    "svm-svm": "an SVM for cropland, then SVMs for the crops",
    "forest": "one forest for everything",
    "svm": "one SVM for everything",
}
CROP_PRESETS = {
    "default": "every band and index on every date, with settings tuned on training folds",
    "xu": "Xu et al.: their features, seasons and settings, on one median per season",
}


def recipe_for(model: str, preset: str, training_pixels: int, steps: int | None = None) -> Recipe:
    """Return a model's recipe under a preset, with `steps` in place of its budget if that is given.

    A preset's epochs become steps at native size, so that every level trains equally long.
    """
    if preset not in PRESET_NAMES:
        raise InputError(f"There is no preset '{preset}'. Choose from {', '.join(PRESET_NAMES)}.")
    most = MOST_PIXELS.get(model, MOST_STEPS)
    if steps is not None and not 1 <= steps <= most:
        raise InputError(f"{steps:,} {budget_unit(model)} are out of range. Give `steps` a number from 1 to {most:,}.")
    if model in PIXEL_MODELS:
        if preset != "default":
            raise InputError(
                f"The preset '{preset}' is for networks. Leave out `preset`, or choose a network with `model`."
            )
        return Recipe("none", rate=0, decay=0, batch=1, crop=1, steps=steps or PIXEL_MODELS[model], checks=1)
    recipe = PRESETS.get(preset, _default(model))
    if recipe.stride:
        epoch = max(math.ceil(training_pixels / recipe.stride**2 / recipe.batch), 1)
        steps = steps or epoch * recipe.checks
        return replace(recipe, steps=steps, checks=math.ceil(steps / epoch))
    return replace(recipe, steps=steps or recipe.steps)


def budget_unit(model: str) -> str:
    """Return what a model's `steps` count: "pixels" or "steps"."""
    return "pixels" if model in PIXEL_MODELS else "steps"


def converged(curve: Sequence[CurvePoint]) -> bool | None:
    """Return whether the last third of the checks added at most CONVERGED_GAIN to the best validation score.

    With fewer than three checks there is no telling, and the answer is None.
    """
    if len(curve) < 3:
        return None
    scores = [point.validation_score for point in curve]
    earlier = scores[: len(scores) - len(scores) // 3]
    return max(scores) - max(earlier) <= CONVERGED_GAIN


def doubling_has_converged(validation: Sequence[float]) -> bool:
    """Tell whether the last doubling of a budget gained at most CONVERGED_GAIN, from the score after each budget."""
    return len(validation) > 1 and validation[-1] - validation[-2] <= CONVERGED_GAIN


def doubling_is_over(validation: Sequence[float]) -> bool:
    """Tell whether to stop doubling a budget: it has converged, or has been doubled MOST_DOUBLINGS times."""
    return doubling_has_converged(validation) or len(validation) > MOST_DOUBLINGS


def parent_recipe(recipe: Recipe) -> Recipe:
    """Return the recipe of the shared parent: a longer training, which is never stopped early."""
    return replace(recipe, steps=round(PARENT_BUDGETS * recipe.steps), checks=1, patience=None, plateau=None)


def tuning_recipe(recipe: Recipe) -> Recipe:
    """Return the recipe of the short tuning that turns the parent into one configuration's model."""
    steps = max(round(TUNING_BUDGET * recipe.steps), 1)
    return replace(recipe, steps=steps, rate=TUNING_RATE * recipe.rate, checks=1, schedule="trapezoid")


def parent_subsets(bands: Bands) -> list[Bands]:
    """Return the band subsets that the parent trains on: all of them, or a fixed sample if there are too many."""
    if len(bands) <= MAX_BANDS_FOR_ALL:
        return all_subsets(bands)
    random = np.random.default_rng(0)
    sizes = random.integers(1, len(bands) + 1, SAMPLED_SUBSETS)
    return [tuple(bands[index] for index in sorted(random.choice(len(bands), size, replace=False))) for size in sizes]


def _default(model: str) -> Recipe:
    entry = architecture(model)
    if entry.pretrained:
        return Recipe("adamw", rate=3e-4, decay=0.01, batch=16, crop=entry.crop, steps=2000, scaling="standard")
    if model == "lite":
        return Recipe("muon", rate=0.02, decay=0.02, batch=32, crop=entry.crop, steps=1000)
    return Recipe("adamw", rate=1e-3, decay=0.01, batch=16, crop=entry.crop, steps=2000)
