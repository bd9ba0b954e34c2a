"""Move arrays between the native grid and a coarser one, a window at a time.

The coarse grid shares the scene's top-left corner and has ceil(side / 2**level) pixels a side. Every weight is a
function of position in the scene, so a window equals the same part of a whole-scene pass.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from engine.core.protocols import Imagery, Patch, Source
from engine.core.windows import Shape, Window

Kernel = Callable[[np.ndarray, float], np.ndarray]
"""Weights from the distances between pixel centres, in native pixels, and the factor."""


@dataclass(frozen=True)
class CoarseGrid:
    native: Shape
    level: float

    @property
    def factor(self) -> float:
        return 2**self.level

    @property
    def whole(self) -> Window:
        return Window(0, 0, math.ceil(self.native[0] / self.factor), math.ceil(self.native[1] / self.factor))

    def over(self, window: Window) -> Window:
        """The coarse pixels that a native window touches."""
        top, left = (math.floor(edge / self.factor) for edge in (window.row, window.col))
        bottom, right = (math.ceil(edge / self.factor) for edge in (window.bottom, window.right))
        return Window.between(top, left, bottom, right)

    def around(self, window: Window) -> Window:
        """The coarse pixels that `enlarge` needs for a native window."""
        return self.over(window).grow(1).intersect(self.whole) if self.level else window

    def under(self, coarse: Window) -> Window:
        """The native pixels that a coarse window touches."""
        top, left = (math.floor(edge * self.factor) for edge in (coarse.row, coarse.col))
        bottom, right = (math.ceil(edge * self.factor) for edge in (coarse.bottom, coarse.right))
        return Window.between(top, left, bottom, right).intersect(Window.whole(self.native))

    def read_for(self, coarse: Window) -> Window:
        """The native pixels that `resample` reads."""
        return self.under(coarse.grow(2)) if self.level else coarse

    def centres(self, coarse: Window) -> tuple[np.ndarray, np.ndarray]:
        """The native row and column under each coarse pixel's centre."""
        rows = (np.arange(coarse.row, coarse.bottom) + 0.5) * self.factor
        cols = (np.arange(coarse.col, coarse.right) + 0.5) * self.factor
        return np.minimum(rows.astype(int), self.native[0] - 1), np.minimum(cols.astype(int), self.native[1] - 1)

    def containing(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The coarse row and column that holds each native pixel's centre."""
        rows = (np.arange(window.row, window.bottom) + 0.5) / self.factor
        cols = (np.arange(window.col, window.right) + 0.5) / self.factor
        return rows.astype(int), cols.astype(int)

    def repeat(self, values: np.ndarray, window: Window) -> np.ndarray:
        """Each of the (H, W) coarse values that fill `around(window)`, over the native pixels that it holds."""
        if not self.level:
            return values
        (rows, cols), held = self.containing(window), self.around(window)
        return values[rows - held.row].take(cols - held.col, axis=1)


def resample(source: Imagery, level: float, coarse: Window) -> Patch:
    """Antialiased bicubic downsampling (Keys' kernel, a = -0.5).

    Beside nodata the kernel's negative lobes cannot be renormalised safely, so those pixels are area means of the
    valid ground under them.
    """
    if level == 0:
        return source.read(coarse)
    grid = CoarseGrid(source.shape, level)
    native = grid.read_for(coarse)
    patch = source.read(native)
    pixels = _shrink(patch.pixels, _bicubic, grid, native, coarse)
    if patch.valid.all():
        return Patch(pixels, np.ones(coarse.shape, bool), patch.bands)
    valid = patch.valid[None].astype(np.float32)
    share = _shrink(valid, _box, grid, native, coarse)[0]
    beside_nodata = _shrink(1 - valid, _bicubic_reach, grid, native, coarse)[0] > 0
    means = _shrink(patch.pixels, _box, grid, native, coarse) / np.maximum(share, 1e-9)
    return Patch(np.where(beside_nodata, means, pixels), share > 0, patch.bands)


def cover_fractions(source: Source, classes: int, level: float, coarse: Window) -> np.ndarray:
    """Each class's share of every coarse pixel, (classes, H, W)."""
    grid = CoarseGrid(source.shape, level)
    native = grid.under(coarse)
    labels = source.read_labels(native)
    if level == 0:
        return one_hot(labels, classes)
    return np.concatenate([_shrink(labels[None] == index, _box, grid, native, coarse) for index in range(classes)])


def nearest_labels(source: Source, level: float, coarse: Window) -> np.ndarray:
    """The label under each coarse pixel's centre, as in Cheng et al. (2026)."""
    grid = CoarseGrid(source.shape, level)
    native = grid.under(coarse)
    rows, cols = grid.centres(coarse)
    return source.read_labels(native)[np.ix_(rows - native.row, cols - native.col)]


def one_hot(labels: np.ndarray, classes: int) -> np.ndarray:
    return (labels == np.arange(classes)[:, None, None]).astype(np.float32)


def enlarge(values: np.ndarray, grid: CoarseGrid, window: Window) -> np.ndarray:
    """Bilinear values for a native window, from (C, H, W) coarse ones that fill `grid.around(window)`."""
    if grid.level == 0:
        return values
    coarse = grid.around(window)
    rows = _interpolation(window.row, window.height, coarse.row, coarse.height, grid.factor)
    cols = _interpolation(window.col, window.width, coarse.col, coarse.width, grid.factor)
    return np.stack([rows @ (cols @ plane.T).T for plane in values])


def _shrink(planes: np.ndarray, kernel: Kernel, grid: CoarseGrid, native: Window, coarse: Window) -> np.ndarray:
    rows = _weights(kernel, coarse.row, coarse.height, native.row, native.height, grid.factor)
    cols = _weights(kernel, coarse.col, coarse.width, native.col, native.width, grid.factor)
    return np.stack([(cols @ (rows @ plane).T).T for plane in planes])


def _weights(kernel: Kernel, start: int, size: int, native: int, native_size: int, factor: float) -> sparse.csr_array:
    """One axis of a shrink, as a (size, native_size) matrix whose rows sum to 1."""
    centres = (np.arange(start, start + size)[:, None] + 0.5) * factor
    reach = math.ceil(2 * factor)
    taps = centres.astype(int) + np.arange(-reach, reach + 1)
    inside = (taps >= native) & (taps < native + native_size)
    weights = kernel(np.abs(taps + 0.5 - centres), factor) * inside
    return _matrix(weights / weights.sum(1, keepdims=True), taps - native, native_size)


def _interpolation(start: int, size: int, coarse: int, coarse_size: int, factor: float) -> sparse.csr_array:
    position = (np.arange(start, start + size)[:, None] + 0.5) / factor - 0.5
    taps = np.floor(position).astype(int) + np.arange(2)
    return _matrix(1 - np.abs(taps - position), taps - coarse, coarse_size)


def _matrix(weights: np.ndarray, taps: np.ndarray, columns: int) -> sparse.csr_array:
    rows, slots = np.nonzero(weights)
    entries = weights[rows, slots].astype(np.float32), (rows, taps[rows, slots].clip(0, columns - 1))
    return sparse.csr_array(entries, shape=(len(weights), columns))


def _bicubic(distance: np.ndarray, factor: float) -> np.ndarray:
    x = distance / factor
    return np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, np.where(x < 2, ((-0.5 * x + 2.5) * x - 4) * x + 2, 0))


def _bicubic_reach(distance: np.ndarray, factor: float) -> np.ndarray:
    return (distance < 2 * factor).astype(float)


def _box(distance: np.ndarray, factor: float) -> np.ndarray:
    return np.clip((factor + 1) / 2 - distance, 0, 1)
