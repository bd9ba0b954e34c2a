"""Landmarks: spots of an image that are found again in any other cut from the same imagery.

Each has a code of 64 bits: the signs of the low cosine frequencies around it, as in a perceptual hash. They outlast a
stretch and lossy compression. A landmark is first turned so that its slope points one way, and so is the same in a
flipped or rotated copy. There are two kinds. Peaks of contrast serve any overlap that is some 20 pixels wide. Lines
along the edges serve the thin overlaps of a sliding window.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bandwise.core.protocols import Patch
from bandwise.core.windows import Window

BITS = 64
REACH = 7
LINES_PER_EDGE, SHORTEST_LINE = 20, 32
MOST_PEAKS, SMALLEST_SPACING = 2_000_000, 4
# Where fewer neighbouring pixels than this differ, the image is flat, and like any other flat one.
LEAST_TEXTURE = 0.25
VISIBLE = ("blue", "green", "red")

# `row` and `col` are in half pixels from the scene's corner, so that the middle of any line is a whole number.
LANDMARK = np.dtype([("code", "u8"), ("row", "i4"), ("col", "i4"), ("turn", "u1"), ("is_line", "?")])
Landmarks = np.ndarray
# The matrix of each `turn`, from a scene's rows and columns to the landmark's own. Its bits mean: rows reversed,
# columns reversed, and the two swapped.
TURNS = np.array(
    [np.diag([-1 if turn & 1 else 1, -1 if turn & 2 else 1])[:: -1 if turn & 4 else 1] for turn in range(8)]
)


def spacing_for(pixels: int) -> int:
    """Choose the least distance between peaks, so that scenes of so many pixels have about MOST_PEAKS at most."""
    return max(SMALLEST_SPACING, round(math.sqrt(pixels / MOST_PEAKS) / 2))


def with_context(window: Window, spacing: int) -> Window:
    """Return what must be read to find a window's landmarks."""
    return window.grow(REACH + spacing)


def landmarks_in(patch: Patch, read: Window, window: Window, whole: Window, spacing: int) -> Landmarks:
    """Find the landmarks of a window of a scene. `patch` holds the window `read`, which adds the context."""
    first, *others = (
        patch.bands.index(band) for band in [b for b in VISIBLE if b in patch.bands] or sorted(patch.bands)
    )
    grey = sum((patch.pixels[index] for index in others), patch.pixels[first])
    peaks = _peaks(grey, patch.valid, spacing)
    peaks["row"] += 2 * read.row
    peaks["col"] += 2 * read.col
    if read != window:
        peaks = peaks[window.holds(peaks["row"] // 2, peaks["col"] // 2)]
    return np.concatenate([peaks, *_edge_lines(grey[window.within(read)], window, whole)])


def _peaks(grey: np.ndarray, valid: np.ndarray, spacing: int) -> Landmarks:
    """Find where a 3 × 3 square differs most from the 9 × 9 around it, and describe each such spot."""
    side = 2 * REACH + 1
    if min(grey.shape) < side:
        return np.empty(0, LANDMARK)
    small = _sums_of_nine(grey[REACH - 4 : 4 - REACH, REACH - 4 : 4 - REACH], 1)
    contrast = np.abs(9 * small[3:-3, 3:-3] - _sums_of_nine(small, 3))
    rows, cols = np.divmod(np.flatnonzero(contrast == _greatest_near(contrast, spacing)), contrast.shape[1])
    # Where the image is flat or a pattern repeats, a great many tie.
    once = np.unique(rows // spacing * contrast.shape[1] + cols // spacing, return_index=True)[1]
    rows, cols = rows[once], cols[once]
    around = sliding_window_view(grey, (side, side))[rows, cols].reshape(len(rows), side**2)
    usable = np.count_nonzero(around[:, 1:] != around[:, :-1], axis=1) > LEAST_TEXTURE * side**2
    if not valid.all():
        usable &= sliding_window_view(valid, (side, side))[rows, cols].all((1, 2))
    around = around[usable]
    basis, signs, transposed = _square_cosines(side)
    strengths = (around - around[:, :1]) @ basis
    down, across = strengths[:, 0], strengths[:, 1]
    turns = (down < 0) + 2 * (across < 0) + 4 * (np.abs(down) < np.abs(across))
    upright = strengths * signs[turns % 4]
    upright = np.where(turns[:, None] >= 4, upright[:, transposed], upright)
    return _marks(upright[:, 2:], 2 * (rows[usable] + REACH) + 1, 2 * (cols[usable] + REACH) + 1, turns, False)


def _edge_lines(grey: np.ndarray, window: Window, whole: Window) -> list[Landmarks]:
    """Describe the rows and the columns of a window that lie near the scene's edges, each by the slope across it."""
    found = []
    for swapped, values, own, scene in (
        (False, grey, window, whole),
        (True, grey.T, _swapped(window), _swapped(whole)),
    ):
        lines = np.arange(1, own.height - 1)
        lines = lines[(own.row + lines <= LINES_PER_EDGE) | (own.row + lines >= scene.bottom - 1 - LINES_PER_EDGE)]
        if own.width < SHORTEST_LINE or not lines.size:
            continue
        slopes = values[lines + 1] - values[lines - 1]
        usable = np.count_nonzero(slopes[:, 1:] != slopes[:, :-1], axis=1) > LEAST_TEXTURE * own.width
        # The root keeps one bright roof from deciding every bit.
        strengths = (np.copysign(np.sqrt(np.abs(slopes)), slopes) @ _cosines(own.width, BITS + 2))[usable]
        falls = strengths[:, 0] < 0
        strengths[falls] *= -1
        runs_back = strengths[:, 1] < 0
        strengths[runs_back, 1::2] *= -1
        across, along = 2 * (own.row + lines[usable]) + 1, 2 * own.col + own.width
        if swapped:
            found.append(_marks(strengths[:, 2:], along, across, runs_back + 2 * falls + 4, True))
        else:
            found.append(_marks(strengths[:, 2:], across, along, falls + 2 * runs_back, True))
    return found


def _marks(
    strengths: np.ndarray, rows: np.ndarray | int, cols: np.ndarray | int, turns: np.ndarray, is_line: bool
) -> Landmarks:
    marks = np.empty(len(strengths), LANDMARK)
    marks["code"] = np.packbits((strengths > 0).ravel(), bitorder="little").view("<u8")
    marks["row"], marks["col"], marks["turn"], marks["is_line"] = rows, cols, turns, is_line
    return marks


def _swapped(window: Window) -> Window:
    return Window(window.col, window.row, window.width, window.height)


def _sums_of_nine(values: np.ndarray, step: int) -> np.ndarray:
    rows = values[: -2 * step] + values[step:-step] + values[2 * step :]
    return rows[:, : -2 * step] + rows[:, step:-step] + rows[:, 2 * step :]


def _greatest_near(values: np.ndarray, radius: int) -> np.ndarray:
    """Return the maximum within `radius` of each value, none of which is negative, by doubling the reach."""
    height, width = values.shape
    greatest = np.zeros((height + 2 * radius, width + 2 * radius), values.dtype)
    greatest[radius:-radius, radius:-radius] = values
    covered = 1
    while step := min(covered, 2 * radius + 1 - covered):
        greatest = np.maximum(greatest[:-step], greatest[step:])
        greatest = np.maximum(greatest[:, :-step], greatest[:, step:])
        covered += step
    return greatest


@lru_cache(maxsize=16)
def _cosines(length: int, count: int) -> np.ndarray:
    """Return the first cosines of the DCT as columns."""
    return np.cos(np.pi * np.outer(np.arange(length) + 0.5, np.arange(count)) / length).astype(np.float32)


@lru_cache
def _square_cosines(side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a square's cosines as columns, their signs under each flip, and the place of each one's transpose.

    The two slopes come first, and then BITS others from the lowest up. Those that are even both ways are left out,
    since every peak has them alike.
    """
    pairs = [(u, v) for u in range(side) for v in range(u) if u % 2 or v % 2]
    lowest = sorted(pairs, key=lambda pair: math.hypot(*pair))[: BITS // 2 + 1]
    down, across = np.array([each for pair in lowest for each in (pair, pair[::-1])]).T
    cosines = _cosines(side, side)
    basis = (cosines[:, None, down] * cosines[None, :, across]).reshape(side**2, -1)
    signs = np.array([(-1.0) ** (down * (flip & 1) + across * (flip >> 1)) for flip in range(4)], np.float32)
    return basis, signs, np.arange(len(down)) ^ 1
