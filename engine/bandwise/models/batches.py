"""Cut training batches on the device, from a pool of tiles that is refilled if the training set is too large for it."""

from collections.abc import Iterator
from itertools import islice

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
    """Yield `recipe.steps` pairs of standardised pixels and cover fractions, channels-last."""
    random = np.random.default_rng(recipe.seed)
    capacity = POOL_BYTES // (4 * len(scaling.bands) + 2 * classes)
    pools = -(-sum(examples.areas) // capacity)
    # Each tile is pooled several times, so that the last pool does not dominate the weights.
    rounds = 1 if pools == 1 else max(min(4 * pools, recipe.steps // FEWEST_STEPS_PER_POOL), 1)
    groups = _labelled_groups(examples, capacity, random)
    for steps in np.diff(np.linspace(0, recipe.steps, rounds + 1).astype(int)):
        yield from islice(Pool(next(groups), scaling, recipe, device).draw(random), steps)


def _labelled_groups(examples: Examples, capacity: int, random: np.random.Generator) -> Iterator[list[Example]]:
    """Yield groups of labelled tiles that fit the pool, in a new random order on each pass, without end."""
    while True:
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
            raise InputError("No labelled pixels are left to train on at this level. Use a lower level, or label more.")
        yield group


class Pool:
    """Tiles laid end to end in one table of pixels on the device, from which crops are cut.

    Row 0 is empty, and stands for all that lies outside a tile.
    """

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
        """Yield batches of random, augmented crops, without end."""
        while True:
            corners = self._corners(random, PLANNED_STEPS * self.recipe.batch)
            tile, row, col = corners[: len(corners) - len(corners) % self.recipe.batch].T
            centres = np.column_stack([row, col]) + self.recipe.crop / 2
            turns = np.column_stack([centres, _turns(random, len(tile), self.recipe.augmentation)]).astype(np.float32)
            tiles = np.column_stack([self.starts[tile], self.shapes[tile]])
            yield from map(self._cut, self._in_batches(tiles), self._in_batches(turns))

    def _in_batches(self, rows: np.ndarray) -> tuple[Tensor, ...]:
        return torch.from_numpy(rows).to(self.pixels.device).split(self.recipe.batch)

    def _cut(self, tiles: Tensor, turns: Tensor) -> Batch:
        start, height, width = tiles.T[..., None, None]
        row, col, a, b, c, d = turns.T[..., None, None]
        rows = (row + a * self.down + b * self.across).floor().long()
        cols = (col + c * self.down + d * self.across).floor().long()
        inside = (rows >= 0) & (rows < height) & (cols >= 0) & (cols < width)
        index = (start + rows * width + cols) * inside
        pixels = self.pixels.index_select(0, index.flatten()).view(*index.shape, -1)
        cover = self.cover.index_select(0, index.flatten()).view(*index.shape, -1)
        return pixels.permute(0, 3, 1, 2), cover.float().permute(0, 3, 1, 2)

    def _places(self, number: int, tile: Example) -> tuple[np.ndarray, np.ndarray]:
        """Return rows of tile, row and column where crops may go, and the labelled native area of each."""
        labelled = tile.cover.view(np.uint16).any(0)
        spacing = self.recipe.stride or CELL
        rows, cols = np.arange(0, labelled.shape[0], spacing), np.arange(0, labelled.shape[1], spacing)
        pixels = np.add.reduceat(np.add.reduceat(labelled, cols, 1, np.int32), rows, 0)
        row, col = pixels.nonzero()
        return np.column_stack([np.full_like(row, number), rows[row], cols[col]]), pixels[row, col] * 4.0**tile.level

    def _corners(self, random: np.random.Generator, size: int) -> np.ndarray:
        """Draw at least `size` corners: whole epochs of a grid, or else crops centred on any labelled pixels."""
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
    """Draw rows of flattened 2 × 2 matrices, each a rotation and perhaps a mirror."""
    if augmentation == "none":
        return np.tile([1.0, 0, 0, 1], (size, 1))
    quarters = random.integers(4, size=size) if augmentation == "dihedral" else random.uniform(0, 4, size)
    cos, sin = np.cos(quarters * np.pi / 2), np.sin(quarters * np.pi / 2)
    mirror = random.choice([-1, 1], size)
    return np.column_stack([cos, -sin * mirror, sin, cos * mirror]).round(9)
