"""Confusion counts kept per square of ground, so that the ground can be resampled."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from engine.core.protocols import UNLABELLED
from engine.core.windows import Window

SMALLEST_BLOCK = 16
MOST_BLOCKS = 1024
COLUMNS = ("scene", "block_row", "block_col", "truth", "predicted", "pixels")


@dataclass(frozen=True)
class BlockTallies:
    """`tallies` is (runs, blocks, 3, classes); `places` is (blocks, 3): scene, block row and block column."""

    tallies: np.ndarray
    places: np.ndarray
    side: int

    @classmethod
    def from_counts(cls, counts: np.ndarray, classes: int, side: int, runs: np.ndarray | None = None) -> "BlockTallies":
        """From rows of COLUMNS; `runs` numbers each row's run from 0."""
        runs = np.zeros(len(counts), int) if runs is None else runs
        places, block = _distinct(counts[:, :3])
        truth, predicted, pixels = counts[:, 3:].T
        shape = (runs.max() + 1, len(places), classes)

        def total(class_of_row: np.ndarray, weights: np.ndarray) -> np.ndarray:
            cells = np.ravel_multi_index((runs, block, class_of_row), shape)
            return np.bincount(cells, weights, int(np.prod(shape))).reshape(shape)

        parts = total(truth, pixels * (truth == predicted)), total(truth, pixels), total(predicted, pixels)
        return cls(np.stack(parts, axis=2), places, side)

    def doubled(self) -> "BlockTallies":
        """The same counts in blocks of twice the side."""
        places, block = _distinct(self.places // (1, 2, 2))
        tallies = np.zeros((len(self.tallies), len(places), *self.tallies.shape[2:]))
        np.add.at(tallies.swapaxes(0, 1), block, self.tallies.swapaxes(0, 1))
        return BlockTallies(tallies, places, 2 * self.side)

    @property
    def effective_count(self) -> float:
        """Kish's count, in which slivers at the edges count for little."""
        pixels = self.tallies[0, :, 1].sum(-1)
        return float(pixels.sum() ** 2 / (pixels**2).sum())


def block_side(test_pixels: int) -> int:
    side = SMALLEST_BLOCK
    while test_pixels > MOST_BLOCKS * side**2:
        side *= 2
    return side


def count_blocks(
    truth: np.ndarray, predicted: np.ndarray, classes: int, scene: int, window: Window, side: int
) -> np.ndarray:
    """Rows of COLUMNS for one window of a scene. Blocks are anchored at the scene's corner."""
    rows, cols = np.ogrid[window.row : window.bottom, window.col : window.right]
    return count_at(truth, predicted, classes, scene, rows, cols, side)


def count_at(
    truth: np.ndarray, predicted: np.ndarray, classes: int, scene: int, rows: np.ndarray, cols: np.ndarray, side: int
) -> np.ndarray:
    """The same for samples anywhere in a window; `rows` and `cols` broadcast to their shape."""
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


def merge_counts(parts: Iterable[np.ndarray]) -> np.ndarray:
    counts = np.concatenate(list(parts))
    keys, index = _distinct(counts[:, :-1])
    return np.column_stack([keys, np.bincount(index, counts[:, -1]).astype(np.int64)])


def _distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shape = tuple(rows.max(0, initial=0) + 1)
    keys, index = np.unique(np.ravel_multi_index(tuple(rows.T), shape), return_inverse=True)
    return np.column_stack(np.unravel_index(keys, shape)), index
