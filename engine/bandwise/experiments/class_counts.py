"""The size of a training set: in all, which sizes the pool, and by class, which tells whether any class is rare."""

from functools import lru_cache

import numpy as np

from bandwise.core.dataset import Dataset
from bandwise.core.protocols import UNLABELLED

SAMPLED_PIXELS = 1 << 23
SAMPLED_SIDE = 512


def tiled_pixels(dataset: Dataset) -> int:
    """Count the pixels that training tiles cover, which include the held-out windows of a scene that trains."""
    return sum(scene.grid.whole.area for scene in dataset.fold(0).scenes if scene.grid.whole not in scene.test)


@lru_cache(maxsize=16)
def training_classes(dataset: Dataset) -> tuple[int, ...]:
    """Return the counts that `add` stored; or, if there are none or the dataset was edited, those of a fixed sample."""
    if dataset.labelled and dataset.labelled.of == dataset.split_hash:
        return dataset.labelled.training.classes
    from bandwise.data.sources import Regions  # Here, since it loads rasterio.

    dataset.check_files()
    regions = Regions.of(dataset.fold(None)).training(0)
    tiles = [(region.source, tile) for region in regions for tile in region.window.tiles(SAMPLED_SIDE)]
    counts, read = np.zeros(dataset.legend.count, int), 0
    for index in np.random.default_rng(0).permutation(len(tiles)):
        source, tile = tiles[index]
        labels = source.read_labels(tile)
        counts += np.bincount(labels[labels != UNLABELLED], minlength=len(counts))
        if counts.any() and (read := read + tile.area) >= SAMPLED_PIXELS:
            break
    return tuple(counts.tolist())
