"""Confusion counts for square blocks of a scene, which are the units of evidence for intervals."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bandwise.core.protocols import UNLABELLED
from bandwise.core.windows import Window

SMALLEST_BLOCK = 16
MOST_BLOCKS = 1024
COLUMNS = ("scene", "block_row", "block_col", "truth", "predicted", "pixels")


@dataclass(frozen=True)
class BlockTallies:
    """The tallies of one or more runs in each block of `side` pixels.

    `tallies` is (runs, blocks, ...). `places` is (blocks, 3): scene, row and column. `pixels` counts each block's
    scored pixels.
    """

    tallies: np.ndarray
    places: np.ndarray
    pixels: np.ndarray
    side: int

    @classmethod
    def from_counts(cls, counts: np.ndarray, classes: int, side: int, runs: np.ndarray | None = None) -> "BlockTallies":
        """Build confusion tallies from rows of COLUMNS; `runs` numbers each row's run from 0."""
        runs = np.zeros(len(counts), int) if runs is None else runs
        places, block = _distinct(counts[:, :3])
        truth, predicted, pixels = counts[:, 3:].T
        shape = (runs.max() + 1, len(places), classes)

        def total(class_of_row: np.ndarray, weights: np.ndarray) -> np.ndarray:
            cells = np.ravel_multi_index((runs, block, class_of_row), shape)
            return np.bincount(cells, weights, int(np.prod(shape))).reshape(shape)

        hits, true = total(truth, pixels * (truth == predicted)), total(truth, pixels)
        return cls(np.stack([hits, true, total(predicted, pixels)], axis=2), places, true[0].sum(-1), side)

    @classmethod
    def from_sums(cls, sums: np.ndarray, side: int, runs: np.ndarray) -> "BlockTallies":
        """Build tallies from one row for each run and block: its place, its scored pixels and any other sums."""
        places, block = _distinct(sums[:, :3])
        tallies = np.zeros((runs.max() + 1, len(places), sums.shape[1] - 3))
        tallies[runs, block] = sums[:, 3:]
        return cls(tallies, places, tallies[0, :, 0], side)

    def doubled(self) -> "BlockTallies":
        """Return the same counts in blocks of twice the side."""
        places, block = _distinct(self.places // (1, 2, 2))
        tallies = np.zeros((len(self.tallies), len(places), *self.tallies.shape[2:]))
        np.add.at(tallies.swapaxes(0, 1), block, self.tallies.swapaxes(0, 1))
        return BlockTallies(tallies, places, np.bincount(block, self.pixels), 2 * self.side)

    @property
    def effective_count(self) -> float:
        """Kish's effective number of blocks, in which slivers at the edges count for little."""
        return float(self.pixels.sum() ** 2 / (self.pixels**2).sum())


def block_side(test_pixels: int) -> int:
    """Return the smallest side, doubling from SMALLEST_BLOCK, at which the test set fills at most MOST_BLOCKS."""
    side = SMALLEST_BLOCK
    while test_pixels > MOST_BLOCKS * side**2:
        side *= 2
    return side


def count_blocks(
    truth: np.ndarray, predicted: np.ndarray, classes: int, scene: int, window: Window, side: int
) -> np.ndarray:
    """Count one window of a scene into rows of COLUMNS. Blocks are anchored at the scene's corner."""
    rows, cols = np.ogrid[window.row : window.bottom, window.col : window.right]
    return count_at(truth, predicted, classes, scene, rows, cols, side)


def count_at(
    truth: np.ndarray, predicted: np.ndarray, classes: int, scene: int, rows: np.ndarray, cols: np.ndarray, side: int
) -> np.ndarray:
    """Count samples at any places into rows of COLUMNS; `rows` and `cols` broadcast to the samples' shape."""
    rows, cols = rows // side, cols // side
    top, left = rows.min(), cols.min()
    shape = (rows.max() - top + 1, cols.max() - left + 1, classes, classes)
    cells = (((rows - top) * shape[1] + (cols - left)) * classes + truth) * classes + predicted
    pixels = np.bincount(cells[truth != UNLABELLED])
    (used,) = pixels.nonzero()
    row, col, true_class, predicted_class = np.unravel_index(used, shape)
    return np.column_stack(
        [np.full_like(used, scene), row + top, col + left, true_class, predicted_class, pixels[used]]
    )


def sum_blocks(masks: Sequence[np.ndarray], scene: int, window: Window, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the places of the blocks that a window touches, and each mask's count of pixels in them."""
    rows = np.arange(window.row // side, (window.bottom - 1) // side + 1)
    cols = np.arange(window.col // side, (window.right - 1) // side + 1)
    down, across = (rows * side - window.row).clip(0), (cols * side - window.col).clip(0)
    sums = [np.add.reduceat(np.add.reduceat(mask, across, 1, np.int32), down, 0).ravel() for mask in masks]
    return np.stack(np.meshgrid(scene, rows, cols, indexing="ij"), axis=-1).reshape(-1, 3), np.column_stack(sums)


def merge_counts(parts: Iterable[np.ndarray], keys: int = -1) -> np.ndarray:
    """Add up the rows that agree in their first `keys` columns; by default, in all but the last."""
    counts = np.concatenate(list(parts))
    distinct, index = _distinct(counts[:, :keys].astype(np.int64))
    sums = [np.bincount(index, column).round() for column in counts[:, keys:].T]
    return np.column_stack([distinct, *sums]).astype(np.int64)


def _distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shape = tuple(rows.max(0, initial=0) + 1)
    keys, index = np.unique(np.ravel_multi_index(tuple(rows.T), shape), return_inverse=True)
    return np.column_stack(np.unravel_index(keys, shape)), index
