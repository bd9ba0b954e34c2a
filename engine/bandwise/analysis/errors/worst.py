"""The worst places first: connected patches of error, and tiles."""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from bandwise.experiments.predictions import ScoredGround
from bandwise.core.windows import Window
from bandwise.metrics import blocks
from bandwise.metrics.parcels import Pieces
from bandwise.store.run_files import RunFolder

RANKED = 24
TILE_SIDE = 128


@dataclass(frozen=True)
class Place:
    """`area` is that of the errors, in the ground's unit."""

    kind: str
    area: float
    scene: int
    window: Window


@lru_cache(maxsize=16)
def worst_patches(ground: ScoredGround, run: RunFolder) -> list[Place]:
    pieces: dict[str, Pieces] = defaultdict(Pieces)
    for scene, window in ground.pieces:
        truth = ground.truth(scene, window)
        wrong = ground.predicted(run, scene, window) != truth
        for kind, possible in ground.kinds(truth).items():
            pieces[kind].add(scene, window, wrong & possible)
    places = []
    for kind, found in pieces.items():
        patches = found.join()
        areas = ground.areas(patches.scenes, patches.areas)
        places += [
            Place(kind, float(areas[each]), int(patches.scenes[each]), patches.window(each)) for each in _largest(areas)
        ]
    return sorted(places, key=lambda place: -place.area)[:RANKED]


@lru_cache(maxsize=16)
def worst_tiles(ground: ScoredGround, run: RunFolder) -> list[Place]:
    parts = []
    for scene, window in ground.pieces:
        wrong = ground.predicted(run, scene, window) != ground.truth(scene, window)
        parts.append(np.hstack(blocks.sum_blocks([wrong], scene, window, TILE_SIDE)))
    tiles = blocks.merge_counts(parts)
    areas = ground.areas(tiles[:, 0], tiles[:, 3])
    return [
        Place(
            "errors",
            float(areas[each]),
            scene,
            ground.with_margin(scene, Window(row * TILE_SIDE, col * TILE_SIDE, TILE_SIDE, TILE_SIDE), 0),
        )
        for each in _largest(areas)
        for scene, row, col, _ in [tiles[each].tolist()]
    ]


def _largest(areas: np.ndarray) -> list[int]:
    return [index for index in np.argsort(-areas, kind="stable")[:RANKED].tolist() if areas[index]]
