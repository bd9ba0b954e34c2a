"""Degraded imagery and labels, read on demand. A bounded cache lets the runs of a sweep share the reading."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
from cachetools import LRUCache, cached, keys

from bandwise.core import degrade
from bandwise.core.configuration import Bands
from bandwise.core.degrade import CoarseGrid
from bandwise.core.optics import Optics
from bandwise.core.protocols import Example, Region, Source
from bandwise.core.windows import Window

CACHE_BYTES = 640 << 20
TILE_SIDE = 1024

Function = TypeVar("Function", bound=Callable[..., object])
_cache: LRUCache = LRUCache(CACHE_BYTES, getsizeof=lambda value: value.nbytes)
_lock = threading.Lock()


def _shared(function: Function) -> Function:
    return cached(_cache, partial(keys.hashkey, function.__name__), _lock)(function)  # type: ignore[return-value]


pixels = _shared(degrade.resample)
nearest_labels = _shared(degrade.nearest_labels)


@_shared
def labels(source: Source, window: Window) -> np.ndarray:
    """Read a window's native labels, through the cache."""
    return source.read_labels(window)


@_shared
def validity(source: Source, window: Window) -> np.ndarray:
    """Read a window's mask of valid pixels, through the cache."""
    return source.read(window).valid


@_shared
def cover(source: Source, classes: int, level: float, coarse: Window) -> np.ndarray:
    """Read each class's share of a coarse window's pixels as float16, through the cache."""
    return degrade.cover_fractions(source, classes, level, coarse).astype(np.float16)


@dataclass(frozen=True)
class Tiles:
    """`Examples` cut from regions, each at its own level."""

    regions: Sequence[tuple[Region, float]]
    bands: Bands
    classes: int
    nearest: bool = False
    optics: Optics | None = None

    @cached_property
    def areas(self) -> list[int]:
        """The number of coarse pixels in each tile."""
        return [coarse.area for _, _, coarse in self._tiles]

    def __getitem__(self, index: int) -> Example:
        source, level, coarse = self._tiles[index]
        if self.nearest:
            shares = degrade.one_hot(nearest_labels(source, level, coarse), self.classes).astype(np.float16)
        else:
            shares = cover(source, self.classes, level, coarse)
        return Example(pixels(source, level, coarse, self.optics).select(self.bands), shares, level)

    @cached_property
    def _tiles(self) -> list[tuple[Source, float, Window]]:
        return [
            (region.source, level, tile)
            for region, level in self.regions
            for tile in CoarseGrid(region.source.shape, level).over(region.window).split(_tile_side(level))
        ]


def _tile_side(level: float) -> int:
    """Return a coarse tile's side, which shrinks past level 1 so that the native window under it stays bounded."""
    return min(TILE_SIDE, int(2 * TILE_SIDE / 2**level))
