"""Simulated and real test sets whose true scores are known, to measure how often intervals hold them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special

from bandwise import Workspace
from bandwise.metrics.blocks import BlockTallies
from bandwise.store import details

BLOCK_PIXELS = 1024
# A run's errors are this strongly correlated with those that all runs share.
SHARED = 0.85


class Land(Protocol):
    """A kind of land, of which a test set is `shape`: scenes, rows and columns of blocks."""

    @property
    def shape(self) -> tuple[int, int, int]:
        """The scenes, rows and columns of a test set."""

    def tallies(self, trials: int, faults: Sequence[float], random: np.random.Generator) -> np.ndarray:
        """Return (trials, runs, blocks, 3, classes) tallies. Each run makes more errors the larger its fault."""


@dataclass(frozen=True)
class Rates:
    """Land on which the class's share and the rates of error vary smoothly, over `reach` blocks.

    The nearer `clumping` is to 1, the fewer blocks hold the class. `unevenness` is the standard deviation of the log
    odds of an error, so at 1 the worst tenth of the blocks err 13 times as often as the best.
    """

    shape: tuple[int, int, int]
    share: float
    reach: float = 0.0
    clumping: float = 0.7
    error: float = 0.12
    unevenness: float = 0.8

    def tallies(self, trials: int, faults: Sequence[float], random: np.random.Generator) -> np.ndarray:
        """Return the tallies of each trial and run."""

        def field(runs: int = 1) -> np.ndarray:
            return _field((trials, runs, *self.shape), self.reach, random).reshape(trials, runs, -1)

        def wrong(pixels: np.ndarray, rate: np.ndarray) -> np.ndarray:
            difficulty = SHARED * field() + np.sqrt(1 - SHARED**2) * field(len(faults))
            return random.binomial(pixels, special.expit(special.logit(rate) + self.unevenness * difficulty))

        share = special.ndtr((self.clumping * field() + special.ndtri(self.share)) / np.sqrt(1 - self.clumping**2))
        true, rates = random.binomial(BLOCK_PIXELS, share), self.error * np.array(faults)[:, None]
        # Most false positives lie near the class.
        missed, false = wrong(true, rates), wrong(BLOCK_PIXELS - true, rates * (0.7 * share + 0.3 * self.share))
        return _binary(true - missed, true, true - missed + false, BLOCK_PIXELS)


@dataclass(frozen=True)
class Patches:
    """Land whose truth is patches about `reach` blocks wide, which runs shift, miss and invent whole."""

    shape: tuple[int, int, int]
    share: float
    reach: float
    noise: float = 0.35
    side: int = 4

    def tallies(self, trials: int, faults: Sequence[float], random: np.random.Generator) -> np.ndarray:
        """Return the tallies of each trial and run."""
        (scenes, rows, cols), side = self.shape, self.side

        def field(runs: int = 1) -> np.ndarray:
            return _field((trials, runs, scenes, rows * side, cols * side), self.reach * side, random)

        def count(mask: np.ndarray) -> np.ndarray:
            return mask.reshape(trials, -1, scenes * rows, side, cols, side).sum((3, 5)).reshape(*mask.shape[:2], -1)

        signal, threshold = field(), -special.ndtri(self.share)
        noise = self.noise * np.array(faults, np.float32)[:, None, None, None]
        seen = signal + noise * (SHARED * field() + (1 - SHARED**2) ** 0.5 * field(len(faults)))
        true, predicted = signal > threshold, seen > threshold * np.sqrt(1 + noise**2)
        return _binary(count(true & predicted), count(true), count(predicted), side**2)


@dataclass(frozen=True)
class Chips:
    """Chips that are drawn at random from the blocks on which real runs were scored. The runs are as they are."""

    population: np.ndarray
    count: int

    @classmethod
    def of(cls, workspace: Workspace, dataset: str, names: Sequence[str], count: int) -> "Chips":
        """Take the first seeds of these configurations of a dataset's sweep of `lite`, named as in "red @ 1"."""
        runs = {run.short_name: run for run in reversed(workspace.sweep(dataset, model="lite").runs)}
        return cls(details.block_tallies(workspace.store, [runs[name] for name in names or runs]).tallies, count)

    @property
    def shape(self) -> tuple[int, int, int]:
        """Each chip is a scene of one block."""
        return self.count, 1, 1

    def tallies(self, trials: int, faults: Sequence[float], random: np.random.Generator) -> np.ndarray:
        """Return the tallies of each trial and run."""
        drawn = random.integers(0, self.population.shape[1], (trials, self.count))
        return self.population[:, drawn].swapaxes(0, 1)


def as_blocks(tallies: np.ndarray, shape: tuple[int, int, int]) -> BlockTallies:
    """Lay out (runs, blocks, 3, classes) tallies as scenes, rows and columns."""
    return BlockTallies(tallies, np.indices(shape).reshape(3, -1).T, tallies[0, :, 1].sum(-1), 32)


def _field(shape: tuple[int, ...], reach: float, random: np.random.Generator) -> np.ndarray:
    """Return standard normal noise that is blurred along the last two axes by a Gaussian of `reach`."""
    if not reach:
        return random.standard_normal(shape, np.float32)
    margin = int(3 * reach) + 1

    def blur(size: int) -> np.ndarray:
        weights = np.exp(-0.5 * ((np.arange(size)[:, None] - np.arange(-margin, size + margin)) / reach) ** 2)
        return (weights / np.linalg.norm(weights, axis=1, keepdims=True)).astype(np.float32)

    rows, cols = shape[-2:]
    noise = random.standard_normal((*shape[:-2], rows + 2 * margin, cols + 2 * margin), np.float32)
    return blur(rows) @ noise @ blur(cols).T


def _binary(hits: np.ndarray, true: np.ndarray, predicted: np.ndarray, pixels: int) -> np.ndarray:
    positive = np.stack(np.broadcast_arrays(hits, true, predicted), -1).astype(float)
    negative = np.stack(np.broadcast_arrays(pixels - true - predicted + hits, pixels - true, pixels - predicted), -1)
    return np.stack([negative, positive], -1)
