"""Cut training batches on the device, from a pool of tiles that is refilled when the ground is too large to hold."""

from collections.abc import Iterator
from itertools import count, islice

import numpy as np
import torch
from torch import Tensor

from bandwise.core.protocols import Example, Examples
from bandwise.errors import InputError
from bandwise.models.recipes import Recipe
from bandwise.models.scaling import Scaling

POOL_BYTES = 1 << 30
FEWEST_STEPS_PER_POOL = 50
PLANNED_STEPS = 256
CELL = 8

Batch = tuple[Tensor, Tensor]


def cut_batches(
    examples: Examples, scaling: Scaling, classes: int, recipe: Recipe, device: torch.device
) -> Iterator[Batch]:
    """`recipe.steps` pairs of standardised pixels and cover, channels-last."""
    random = np.random.default_rng(recipe.seed)
    capacity = POOL_BYTES // (4 * len(scaling.bands) + 2 * classes)
    pools = -(-sum(examples.areas) // capacity)
    # Each part of the ground comes round several times, so that the last pool does not have the last word.
    rounds = 1 if pools == 1 else max(min(4 * pools, recipe.steps // FEWEST_STEPS_PER_POOL), 1)
    groups = _labelled_groups(examples, capacity, random)
    for steps in np.diff(np.linspace(0, recipe.steps, rounds + 1).astype(int)):
        yield from islice(Pool(next(groups), scaling, recipe, device).draw(random), steps)


def _labelled_groups(examples: Examples, capacity: int, random: np.random.Generator) -> Iterator[list[Example]]:
    for _ in count():
        group: list[Example] = []
        held = 0
        for index in random.permutation(len(examples.areas)):
            if not (example := examples[index]).cover.any():
                continue
            if group and held + examples.areas[index] > capacity:
                yield group
                group, held = [], 0
            group.append(example)
            held += examples.areas[index]
        if not group:
            raise InputError("No labelled ground is left to train on at this level. Use a lower level, or label more.")
        yield group


class Pool:
    """Tiles laid end to end in one table of pixels. Row 0 is empty, and stands for all that lies outside a tile."""

    def __init__(self, tiles: list[Example], scaling: Scaling, recipe: Recipe, device: torch.device) -> None:
        self.recipe = recipe
        self.shapes = np.array([tile.patch.valid.shape for tile in tiles])
        ends = 1 + np.cumsum(self.shapes.prod(1))
        self.starts = ends - self.shapes.prod(1)
        self.pixels = torch.zeros(ends[-1], len(scaling.bands), device=device)
        self.cover = torch.zeros(ends[-1], len(tiles[0].cover), dtype=torch.float16, device=device)
        for tile, start, end in zip(tiles, self.starts, ends, strict=True):
            self.pixels[start:end] = torch.from_numpy(scaling.standardise(tile.patch)).flatten(0, 1)
            self.cover[start:end] = torch.from_numpy(tile.cover).to(device).flatten(1).T
        places = [self._places(number, tile) for number, tile in enumerate(tiles)]
        self.places = np.concatenate([place for place, _ in places])
        self.odds = np.cumsum(np.concatenate([odds for _, odds in places]), dtype=np.float64)
        offsets = torch.arange(recipe.crop, device=device) - (recipe.crop - 1) / 2
        self.down, self.across = offsets[:, None], offsets[None, :]

    def draw(self, random: np.random.Generator) -> Iterator[Batch]:
        while True:
            corners = self._corners(random, PLANNED_STEPS * self.recipe.batch)
            tile, row, col = corners[: len(corners) - len(corners) % self.recipe.batch].T
            centres = np.column_stack([row, col]) + self.recipe.crop / 2
            turns = np.column_stack([centres, _turns(random, len(tile), self.recipe.augmentation)]).astype(np.float32)
            tiles = np.column_stack([self.starts[tile], self.shapes[tile]])
            plans = (torch.from_numpy(plan).to(self.pixels.device).split(self.recipe.batch) for plan in (tiles, turns))
            yield from map(self._cut, *plans)

    def _cut(self, tiles: Tensor, turns: Tensor) -> Batch:
        start, height, width = tiles.T[..., None, None]
        row, col, a, b, c, d = turns.T[..., None, None]
        rows = (row + a * self.down + b * self.across).floor().long()
        cols = (col + c * self.down + d * self.across).floor().long()
        index = (start + rows * width + cols) * ((rows >= 0) & (rows < height) & (cols >= 0) & (cols < width))
        pixels, cover = (
            table.index_select(0, index.flatten()).view(*index.shape, -1) for table in (self.pixels, self.cover)
        )
        return pixels.permute(0, 3, 1, 2), cover.float().permute(0, 3, 1, 2)

    def _places(self, number: int, tile: Example) -> tuple[np.ndarray, np.ndarray]:
        """Rows of tile, row and column where crops may go, and how much labelled ground each stands for."""
        labelled = tile.cover.view(np.uint16).any(0)
        rows, cols = (np.arange(0, side, self.recipe.stride or CELL) for side in labelled.shape)
        pixels = np.add.reduceat(np.add.reduceat(labelled, cols, 1, np.int32), rows, 0)
        row, col = pixels.nonzero()
        return np.column_stack([np.full_like(row, number), rows[row], cols[col]]), pixels[row, col] * 4.0**tile.level

    def _corners(self, random: np.random.Generator, size: int) -> np.ndarray:
        """At least `size` of them: whole epochs of a grid, or else crops centred anywhere on labelled ground."""
        if self.recipe.stride:
            grid = np.unique(self._inside(self.places), axis=0)
            return np.concatenate([random.permutation(grid) for _ in range(-(-size // len(grid)))])
        corners = self.places[np.searchsorted(self.odds, random.random(size) * self.odds[-1])]
        corners[:, 1:] += random.integers(CELL, size=(size, 2)) - self.recipe.crop // 2
        return self._inside(corners)

    def _inside(self, corners: np.ndarray) -> np.ndarray:
        last = self.shapes[corners[:, 0]] - self.recipe.crop
        return np.column_stack([corners[:, 0], np.minimum(corners[:, 1:], last).clip(0)])


def _turns(random: np.random.Generator, size: int, augmentation: str) -> np.ndarray:
    """Rows of 2 × 2 matrices, flattened: a rotation and perhaps a mirror."""
    if augmentation == "none":
        return np.tile([1.0, 0, 0, 1], (size, 1))
    quarters = random.integers(4, size=size) if augmentation == "dihedral" else random.uniform(0, 4, size)
    cos, sin = np.cos(quarters * np.pi / 2), np.sin(quarters * np.pi / 2)
    mirror = random.choice([-1, 1], size)
    return np.column_stack([cos, -sin * mirror, sin, cos * mirror]).round(9)
