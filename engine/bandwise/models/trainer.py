"""The training loop: steps, checks on validation ground, early stopping and the best checkpoint."""

import math
from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor

from bandwise.core.protocols import CurvePoint, Examples, Patch, Progress
from bandwise.errors import InputError
from bandwise.metrics import confusion
from bandwise.models.batches import Batch
from bandwise.models.recipes import Recipe
from bandwise.models.stepper import Stepper

CHECKED_PIXELS = 1 << 20

Check = Callable[[], tuple[float, float]]
"""Gives the validation loss and score of the network as it stands."""


def train(
    stepper: Stepper, batches: Iterable[Batch], recipe: Recipe, check: Check, progress: Progress
) -> tuple[list[CurvePoint], int]:
    """Leaves the network at its best check. Gives the learning curve and that check's step."""
    network = stepper.network.train()
    check_steps = {math.ceil(recipe.steps * number / recipe.checks) for number in range(1, recipe.checks + 1)}
    curve: list[CurvePoint] = []
    total: Tensor | float = 0.0
    best, best_state, damping = 0, {}, 1.0
    for step, (pixels, cover) in enumerate(batches, 1):
        total = total + stepper(pixels, cover, recipe.rate_share(step - 1) * damping)
        progress(step / recipe.steps)
        if step not in check_steps:
            continue
        loss, total = float(total) / (step - (curve[-1].step if curve else 0)), 0.0
        if not math.isfinite(loss):
            raise InputError(f"Training diverged by step {step}. Look for untagged nodata such as -9999 in the images.")
        network.eval()
        curve.append(CurvePoint(step, loss, *check()))
        network.train()
        if _merit(curve[-1], recipe) >= _merit(curve[best], recipe):
            best, best_state = len(curve) - 1, {name: value.clone() for name, value in network.state_dict().items()}
        waited = len(curve) - 1 - best
        if waited == recipe.patience:
            break
        if recipe.plateau and waited and waited % recipe.plateau == 0:
            damping /= 10
    network.load_state_dict(best_state)
    network.eval()
    return curve, curve[best].step


def validate(
    predict: Callable[[Patch], np.ndarray], validation: Examples, pixels: int = CHECKED_PIXELS
) -> tuple[float, float]:
    """Cross-entropy and IoU against cover fractions, on a fixed sample of the validation tiles."""
    loss, matrices, seen = 0.0, [], 0
    for index in np.random.default_rng(0).permutation(len(validation.areas)):
        patch, shares, _ = validation[index]
        probabilities, cover = predict(patch), torch.from_numpy(shares).float().numpy().reshape(len(shares), -1)
        decided = confusion.decide(probabilities).ravel()
        matrices.append([np.bincount(decided, share, len(cover)) for share in cover])
        per_class = np.concatenate([1 - probabilities, probabilities]) if len(probabilities) == 1 else probabilities
        loss -= float((cover * np.log(per_class.reshape(cover.shape).clip(1e-7))).sum())
        if (seen := seen + int(cover.sum())) >= pixels:
            break
    return loss / max(seen, 1), float(np.nan_to_num(confusion.iou(confusion.tally(np.sum(matrices, axis=0)))))


def _merit(point: CurvePoint, recipe: Recipe) -> float:
    return point.validation_score if recipe.keep_by == "score" else -point.validation_loss
