"""Tell from the imagery whether the land outside the labels is another class, or was simply not surveyed.

Each sampled pixel is scored by how many of the most similar pixels, in other fields, are labelled. The share of the
outside that scores like the inside then bounds how much of it belongs there (Blanchard, Lee and Scott 2010).
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from bandwise.core.dataset import Scene
from bandwise.core.legend import BACKGROUND, NO_VALUE, LabelReading
from bandwise.core.windows import Window
from bandwise.data import labels, vectors
from bandwise.data.reader import Reader

TILE, TILES, SEARCHED_TILES = 256, 24, 400
SAMPLED, NEIGHBOURS, FEWEST_SAMPLED = 1200, 25, 100
# Pixels of one field, or of one square of this side, are too alike to vouch for each other.
CELL, FEWEST_FIELDS = 32, 8
# The share of the inside that counts as typical of it.
TYPICAL = 0.5


class _Sample(NamedTuple):
    """Pixels' features as rows, and a number for the field or square of each."""

    features: np.ndarray
    groups: np.ndarray


def lookalike_share(
    scenes: Sequence[Scene], reading: LabelReading, ignored: Sequence[int] = (), typical=TYPICAL
) -> float:
    """Estimate the share of the background that looks like the labelled land, from 0 to 1."""
    random, inside, outside = np.random.default_rng(0), list[_Sample](), list[_Sample]()
    for number, (scene, window) in enumerate(_tiles(scenes, reading, random)):
        values = labels.read_scene(scene, window, reading)
        labelled = ~np.isin(values, (NO_VALUE, BACKGROUND, *ignored))
        if number < TILES or labelled.any():
            patch = Reader(scene.assets, scene.grid).read(window).select(scenes[0].bands)
            features, usable = _features(patch.pixels), ndimage.minimum_filter(patch.valid, 3)
            # Pixels along a border are mixed, and say nothing of either side.
            clear = ndimage.minimum_filter(values == BACKGROUND, 5) & usable
            core = ndimage.minimum_filter(labelled, 3)
            fields, count = ndimage.label(labelled)
            cells = np.add.outer(np.arange(window.height) // CELL * TILE, np.arange(window.width) // CELL)
            groups = np.where((np.bincount(fields.ravel()) < 4 * CELL**2)[fields] & labelled, -fields, cells)
            groups = groups + number * 4 * TILE**2
            if (within := (core if 4 * core.sum() > labelled.sum() else labelled) & usable).any():
                inside.append(_Sample(features[within], groups[within]))
            if number < TILES:
                outside.append(_Sample(features[clear], groups[clear]))
        if len(inside) >= TILES and number >= TILES:
            break
    samples = [_drawn(each, random) for each in (inside, outside) if each]
    if len(samples) < 2 or min(len(each.groups) for each in samples) < FEWEST_SAMPLED:
        return 0.0
    own, other = _scores(*samples, random)
    threshold = np.quantile(own, 1 - typical)
    return min(float((other >= threshold).mean() / (own >= threshold).mean()), 1)


def _tiles(
    scenes: Sequence[Scene], reading: LabelReading, random: np.random.Generator
) -> Iterator[tuple[Scene, Window]]:
    """Yield tiles at random: first any, then those that may hold labels."""
    tiles = [
        (scene, window)
        for scene in scenes[:: -(-len(scenes) // SEARCHED_TILES)]
        for window in scene.grid.whole.split(TILE)
    ]
    searched = 0
    for place in random.permutation(len(tiles)):
        scene, window = tiles[place]
        if searched >= TILES and vectors.is_vector(paths := labels.files_of(scene)):
            if not vectors.load(paths, reading, scene.label_entry).near(scene.grid, window).size:
                continue
        if (searched := searched + 1) > SEARCHED_TILES:
            return
        yield scene, window


def _features(pixels: np.ndarray) -> np.ndarray:
    """Describe each pixel by its bands, and by the roughness around it."""
    brightness = pixels.mean(0, dtype=np.float64)
    spreads = [
        ndimage.uniform_filter(brightness**2, side) - ndimage.uniform_filter(brightness, side) ** 2 for side in (3, 7)
    ]
    return np.stack([*pixels, *(spread.clip(0) ** 0.25 for spread in spreads)], axis=-1, dtype=np.float32)


def _drawn(parts: list[_Sample], random: np.random.Generator) -> _Sample:
    features, groups = map(np.concatenate, zip(*parts, strict=True))
    chosen = random.choice(len(groups), min(SAMPLED, len(groups)), replace=False)
    return _Sample(features[chosen], groups[chosen])


def _scores(inside: _Sample, outside: _Sample, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Score both samples by the share of each pixel's nearest neighbours, in other groups, that lie inside."""
    features, groups = map(np.concatenate, zip(inside, outside, strict=True))
    is_inside = np.arange(len(groups)) < len(inside.groups)
    features = (features - features.mean(0)) / features.std(0).clip(1e-12)
    variances, axes = np.linalg.eigh(np.cov(features.T))
    features = (features @ axes / np.sqrt(variances + 0.05)).astype(np.float32)
    distances = (features**2).sum(1) - 2 * features @ features.T
    distances[groups[:, None] == groups] = np.inf
    nearest = distances.argpartition(NEIGHBOURS, axis=1)[:, :NEIGHBOURS]
    scores = is_inside[nearest].sum(1) + random.random(len(groups))
    return scores[is_inside], scores[~is_inside]
