"""The warm protocol: one parent that has seen every kind of configuration, then a short tuning for each."""

from dataclasses import replace

import numpy as np

from bandwise.core.configuration import DEFAULT_LEVELS, MAX_BANDS_FOR_ALL, Bands, all_subsets
from bandwise.models.recipes import Recipe

# Shares of a scratch run's steps and rate, chosen on s2glc's validation set.
PARENT_BUDGETS = 3.0
TUNING_BUDGET = 0.16
TUNING_RATE = 0.8
PARENT_LEVELS = DEFAULT_LEVELS
SAMPLED_SUBSETS = 512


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
