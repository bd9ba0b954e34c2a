"""One pass over every pixel of a scene, to find its classes and anything that would spoil a sweep."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from bandwise.core.dataset import Scene
from bandwise.core.legend import NO_VALUE, LabelReading
from bandwise.core.windows import Window
from bandwise.data import labels
from bandwise.data.rasters import READ_SIDE, streaming_cache
from bandwise.data.reader import open_image
from bandwise.errors import InputError

MOST_LABEL_VALUES = 1000


@dataclass(frozen=True)
class Survey:
    """`values` counts the label values in each block; `ranges` gives each band's least and greatest value."""

    values: dict[Window, Counter[int]]
    ranges: dict[str, tuple[float, float]]
    brightness: float


@lru_cache(maxsize=512)
def survey(scene: Scene, side: int, reading: LabelReading) -> Survey:
    bands, grid, label_file = scene.bands, scene.grid, scene.labels.path
    values: dict[Window, Counter[int]] = {block: Counter() for block in grid.whole.tiles(side)}
    low, high = np.full(len(bands), np.inf), np.full(len(bands), -np.inf)
    total, pixels = 0.0, 0
    with open_image(scene.image_paths, bands) as image, streaming_cache(image.rasters, READ_SIDE):
        for window in grid.whole.tiles(READ_SIDE):
            patch = image.read(window)
            low = np.minimum(low, patch.pixels.min((1, 2), where=patch.valid, initial=np.inf))
            high = np.maximum(high, patch.pixels.max((1, 2), where=patch.valid, initial=-np.inf))
            total, pixels = total + float(np.abs(patch.pixels).sum()), pixels + int(patch.valid.sum())
            found = np.where(patch.valid, labels.read_values(label_file, grid, window, reading), NO_VALUE)
            for part in window.tiles(side):
                block = Window(part.row // side * side, part.col // side * side, side, side).intersect(grid.whole)
                values[block].update(census(found[part.within(window)], label_file))
    ranges = {band: (float(low[index]), float(high[index])) for index, band in enumerate(bands)}
    return Survey(values, ranges, total / max(pixels * len(bands), 1))


def census(found: np.ndarray, path: Path) -> dict[int, int]:
    values, counts = np.unique(found[found != NO_VALUE], return_counts=True)
    if len(values) > MOST_LABEL_VALUES:
        raise InputError(f"{path} holds over {MOST_LABEL_VALUES} different values, so it is not a map of classes.")
    return dict(zip(values.tolist(), counts.tolist(), strict=True))
