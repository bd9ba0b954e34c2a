"""Training throughput against a plain float32 PyTorch loop with the same network, loss and batch.

    python -m benchmarks.training lite bsinet reaunet:cheng2026-reaunet

Ours includes cutting and augmenting its batches. The plain loop is handed one that is already on the device.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from statistics import median

import numpy as np
import torch

from bandwise.core.protocols import Example, Patch
from bandwise.models.hardware import best_hardware
from bandwise.models.network_model import NetworkModel
from bandwise.models.networks.catalog import architecture
from bandwise.models.recipes import Recipe, recipe_for
from bandwise.models.scaling import Scaling
from bandwise.models.trainer import Stepper

BANDS = ("blue", "green", "red", "nir")
SIDE = 1024
ROUNDS = 5

Step = Callable[[], torch.Tensor]


class Noise:
    """`Examples` of one random tile, labelled by its first band."""

    areas = (SIDE**2,)
    class_pixels = np.full((1, 2), SIDE**2 / 2)

    def __getitem__(self, index: int) -> Example:
        pixels = np.random.default_rng(0).random((len(BANDS), SIDE, SIDE), np.float32)
        cover = np.stack([pixels[0] <= 0.5, pixels[0] > 0.5]).astype(np.float16)
        return Example(Patch(pixels, np.ones((SIDE, SIDE), bool), BANDS), cover, 0)


def ours(name: str, recipe: Recipe) -> Step:
    """Return one training step as Bandwise takes it."""
    model = NetworkModel(name, Scaling.measure(Noise(), recipe.scaling), 2, recipe)
    stepper, batches = Stepper(model.network.train(), recipe, model.hardware), model.batches(Noise(), [BANDS])
    return lambda: stepper(*next(batches), 0.1)


def plain(name: str, recipe: Recipe) -> Step:
    """Return one training step of the plain loop."""
    device = best_hardware().device
    network = architecture(name).build(len(BANDS), 2).to(device)
    optimiser = torch.optim.AdamW(network.parameters(), 1e-4)
    pixels = torch.rand(recipe.batch, len(BANDS), recipe.crop, recipe.crop, device=device)
    cover = torch.stack([pixels[:, 0] <= 0.5, pixels[:, 0] > 0.5], 1).float()

    def step() -> torch.Tensor:
        optimiser.zero_grad()
        loss = network.loss(pixels, cover)
        loss.backward()
        optimiser.step()
        return loss.detach()

    return step


def seconds_each(step: Step, count: int) -> float:
    """Return the mean seconds of `count` steps, waiting for the device to finish."""
    start = time.perf_counter()
    float([step() for _ in range(count)][-1])
    return (time.perf_counter() - start) / count


def compare(case: str, round_seconds: float) -> str:
    """Time one MODEL[:PRESET] both ways, and return the table's row."""
    name, _, preset = case.partition(":")
    recipe = replace(recipe_for(name, preset or "default", 1), steps=10**6)
    steps = plain(name, recipe), ours(name, recipe)
    warm_up = 4 if best_hardware().is_gpu else 1
    start_up = [warm_up * seconds_each(step, warm_up) for step in steps]
    count = max(round(round_seconds / seconds_each(steps[0], warm_up)), 1)
    rounds = [[seconds_each(step, count) for step in steps] for _ in range(ROUNDS)]
    slow, fast = (1000 * median(times) for times in zip(*rounds, strict=True))
    shape = f"{recipe.batch} × {recipe.crop}²"
    return f"| {case} | {shape} | {slow:.1f} | {fast:.1f} | {slow / fast:.2f}× | {start_up[0]:.1f}, {start_up[1]:.1f} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", metavar="MODEL[:PRESET]")
    parser.add_argument("--round-seconds", type=float, default=0.4)
    options = parser.parse_args()
    print(f"{best_hardware()}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    print("| Network | Batch | Plain, ms | Ours, ms | Ratio | First steps, s |")
    for case in options.cases:
        print(compare(case, options.round_seconds), flush=True)
