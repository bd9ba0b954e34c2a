"""One pass over a scene's pixels and labels, which leaves all that is needed to check it and to split it."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bandwise.core.dataset import Scene
from bandwise.core.legend import NO_VALUE, LabelReading
from bandwise.core.windows import Window
from bandwise.data import labels
from bandwise.data.landmarks import LANDMARK, Landmarks, landmarks_in, with_context
from bandwise.data.rasters import READ_SIDE
from bandwise.data.reader import Reader


@dataclass(frozen=True, eq=False, slots=True)
class Survey:
    """What one pass over a scene found.

    `counts` has rows of a small square's row and column (those of its middle pixel), a label value, and its pixels
    there. `ranges` has each band's lowest and highest value, with the bands in alphabetical order.
    """

    counts: np.ndarray
    ranges: np.ndarray

    @property
    def values(self) -> Counter[int]:
        """The pixels of each label value."""
        return total_values([self])

    def counts_in(self, window: Window) -> np.ndarray:
        """Return the rows of `counts` that lie in a window."""
        return self.counts[window.holds(self.counts[:, 0], self.counts[:, 1])]

    def labelled(self, rows: Sequence[int], cols: Sequence[int], ignore: Collection[int]) -> np.ndarray:
        """Count the labelled pixels between each two of these rising rows, and of these columns."""
        counts = self.counts[~np.isin(self.counts[:, 2], list(ignore))] if ignore else self.counts
        row, col = np.searchsorted(rows, counts[:, 0], "right"), np.searchsorted(cols, counts[:, 1], "right")
        shape = len(rows) + 1, len(cols) + 1
        return np.bincount(row * shape[1] + col, counts[:, 3], shape[0] * shape[1]).reshape(shape)[1:-1, 1:-1]


def total_values(surveys: Sequence[Survey]) -> Counter[int]:
    """Count the pixels of each label value in some scenes."""
    counts = np.concatenate([survey.counts[:, 2:] for survey in surveys])
    values, index = np.unique(counts[:, 0], return_inverse=True)
    return Counter(dict(zip(values.tolist(), np.bincount(index, counts[:, 1]).astype(int).tolist(), strict=True)))


def survey(
    scene: Scene, reader: Reader, reading: LabelReading, cell: int, spacing: int | None
) -> tuple[Survey, Landmarks]:
    """Read all of a scene. Labels are counted in squares of `cell` pixels; landmarks lie `spacing` apart, if at all."""
    assert scene.labels
    whole, counts, marks = scene.grid.whole, [], [np.empty(0, LANDMARK)]
    ranges = np.tile([np.inf, -np.inf], (len(scene.bands), 1))
    for window in whole.tiles(READ_SIDE):
        wide = with_context(window, spacing).intersect(whole) if spacing else window
        patch = reader.read(wide)
        if spacing:
            marks.append(landmarks_in(patch, wide, window, whole, spacing))
        found = labels.read_scene(scene, window, reading)
        if patch.valid.all():
            seen = patch.pixels.reshape(len(ranges), -1)
        else:
            seen, found = patch.pixels[:, patch.valid], np.where(patch.valid[window.within(wide)], found, NO_VALUE)
        ranges[:, 0] = np.minimum(ranges[:, 0], seen.min(1, initial=np.inf))
        ranges[:, 1] = np.maximum(ranges[:, 1], seen.max(1, initial=-np.inf))
        counts.append(_count(found, window, cell, scene.labels.path))
    return Survey(np.concatenate(counts), ranges[np.argsort(reader.bands)]), np.concatenate(marks)


def _count(found: np.ndarray, window: Window, cell: int, path: Path) -> np.ndarray:
    """Count a window's label values by square. Labels come in long runs of one value, which are counted whole."""
    begins = np.ones(found.shape, bool)
    np.not_equal(found[:, 1:], found[:, :-1], out=begins[:, 1:])
    begins[:, ::cell] = True
    starts = np.flatnonzero(begins)
    lengths, values = np.diff(starts, append=found.size), found.ravel()[starts]
    distinct = np.array([NO_VALUE, *labels.census(values, path)])
    across = -(-window.width // cell)
    row, col = np.divmod(starts, window.width)
    keys = ((row // cell) * across + col // cell) * len(distinct) + np.searchsorted(distinct, values)
    pixels = np.bincount(keys, lengths)
    pixels[:: len(distinct)] = 0
    (used,) = pixels.nonzero()
    square, value = np.divmod(used, len(distinct))
    top, left = square // across * cell, square % across * cell
    middle = (top + np.minimum(top + cell, window.height)) // 2, (left + np.minimum(left + cell, window.width)) // 2
    columns = window.row + middle[0], window.col + middle[1], distinct[value], pixels[used]
    return np.array(columns, np.int32).T
