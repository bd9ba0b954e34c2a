"""Scenes as sources of windows, and the ground that each part of the split may see."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bandwise.core.configuration import Bands
from bandwise.core.dataset import Dataset, Scene
from bandwise.core.legend import Legend
from bandwise.core.protocols import UNLABELLED, Patch, Region
from bandwise.core.windows import Shape, Window
from bandwise.data import geography, labels
from bandwise.data.reader import open_image


@dataclass(frozen=True)
class SceneSource:
    """`hidden` ground reads as nodata. Labels count only inside `scored`, if that is given, and outside `unscored`."""

    scene: Scene
    legend: Legend
    bands: Bands
    hidden: tuple[Window, ...] = ()
    scored: tuple[Window, ...] | None = None
    unscored: tuple[Window, ...] = ()

    @property
    def shape(self) -> Shape:
        return self.scene.grid.shape

    def read(self, window: Window) -> Patch:
        with open_image(self.scene.image_paths, self.scene.bands) as image:
            patch = image.read(window).select(self.bands)
        if self.hidden:
            hidden = window.covered_by(self.hidden)
            patch.pixels[:, hidden] = 0
            patch.valid[hidden] = False
        return patch

    def read_labels(self, window: Window) -> np.ndarray:
        """A pixel without imagery has no label either."""
        values = labels.read_values(self.scene.labels.path, self.scene.grid, window, self.legend)
        classes = labels.to_classes(values, self.legend)
        classes[~(self.read(window).valid & self.counts(window))] = UNLABELLED
        return classes

    def counts(self, window: Window) -> np.ndarray:
        inside = True if self.scored is None else window.covered_by(self.scored)
        return inside & ~window.covered_by(self.unscored)


@dataclass(frozen=True)
class Split:
    """The ground of each part. Where scenes overlap, ground held out in one is held out in all."""

    dataset: Dataset

    def whole(self, index: int) -> SceneSource:
        return SceneSource(self.dataset.scenes[index], self.dataset.legend, self.dataset.bands)

    def training(self, level: float) -> list[Region]:
        return [
            Region(index, self._hiding(self.whole(index), index, level, "test", "validation"), scene.grid.whole)
            for index, scene in enumerate(self.dataset.scenes)
            if scene.grid.whole not in scene.test
        ]

    def validation(self, level: float) -> list[Region]:
        return [
            Region(index, source, window)
            for index, scene in enumerate(self.dataset.scenes)
            for source in [self._hiding(self.scored(index, "validation"), index, level, "test")]
            for window in scene.validation
        ]

    def test(self) -> list[Region]:
        return [
            Region(index, source, window)
            for index, scene in enumerate(self.dataset.scenes)
            for source in [self.scored(index, "test")]
            for window in scene.test
        ]

    def scored(self, index: int, part: str) -> SceneSource:
        """Ground that an earlier scene scores is not counted a second time."""
        earlier = [other for other in self._neighbours[index] if other < index]
        own = getattr(self.dataset.scenes[index], part)
        return replace(self.whole(index), scored=own, unscored=self._carried(earlier, index, part))

    def _hiding(self, source: SceneSource, index: int, level: float, *parts: str) -> SceneSource:
        gap = max(self.dataset.gap, math.ceil(2 * 2**level))
        own = [window for part in parts for window in getattr(self.dataset.scenes[index], part)]
        carried = [window for part in parts for window in self._carried(self._neighbours[index], index, part)]
        return replace(source, hidden=tuple(window.grow(gap) for window in own + carried))

    def _carried(self, others: list[int], index: int, part: str) -> tuple[Window, ...]:
        scenes = self.dataset.scenes
        return tuple(
            geography.carry(window, scenes[other].grid, scenes[index].grid)
            for other in others
            for window in getattr(scenes[other], part)
        )

    @cached_property
    def _neighbours(self) -> list[list[int]]:
        grids = [scene.grid for scene in self.dataset.scenes]
        # Scenes that only abut still need the gap between them.
        touches = geography.overlapping(grids, grids, margin=self.dataset.gap)
        return [
            [other for other in np.flatnonzero(row).tolist() if other != index] for index, row in enumerate(touches)
        ]
