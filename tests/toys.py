"""Synthetic scenes held in arrays. Imports neither rasterio nor duckdb, so it serves on a bare GPU host."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bandwise.core.protocols import UNLABELLED, Patch, Region
from bandwise.core.windows import Window
from bandwise.models.degraded import Tiles

BANDS = ("green", "red", "nir")


@dataclass(eq=False)
class ArraySource:
    pixels: np.ndarray
    labels: np.ndarray
    valid: np.ndarray | None = None

    @property
    def shape(self):
        return self.labels.shape

    def read(self, window):
        rows, cols = window.within(Window.whole(self.shape))
        valid = np.ones(window.shape, bool) if self.valid is None else self.valid[rows, cols]
        return Patch(self.pixels[:, rows, cols].astype(np.float32) * valid, valid, BANDS[: len(self.pixels)])

    def read_labels(self, window):
        labels = self.labels[window.within(Window.whole(self.shape))]
        return np.where(self.read(window).valid, labels.astype(np.int8), UNLABELLED)


def toy_scene(shape, classes=2, seed=0, noise=60):
    """Blobs of classes that near-infrared tells apart well, red less well, and green not at all."""
    random = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(random.normal(size=shape), 6)
    labels = np.digitize(field, np.quantile(field, np.arange(1, classes) / classes))
    pixels = 1000 + np.array([0, -60, 400])[:, None, None] * labels + random.normal(0, noise, (3, *shape))
    return pixels.astype(np.uint16), labels.astype(np.uint8)


def toy_tiles(classes=2, seed=0, side=96):
    source = ArraySource(*toy_scene((side, side), classes, seed))
    return Tiles([(Region(0, source, Window.whole(source.shape)), 0.0)], BANDS, classes)
