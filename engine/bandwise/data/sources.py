"""Scenes as sources of windows, and the regions of them that each part of the split may see."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from bandwise.core.configuration import Bands
from bandwise.core.dataset import Dataset, Part, Scene
from bandwise.core.legend import Legend
from bandwise.core.protocols import UNLABELLED, Patch, Region
from bandwise.core.windows import Shape, Window
from bandwise.data import geography, labels
from bandwise.data.reader import Reader


@dataclass(frozen=True)
class SceneSource:
    """A scene's imagery and labels, as one part of the split sees them.

    `hidden` windows read as nodata. Labels count only inside `scored`, if that is given, and outside `unscored`.
    """

    scene: Scene
    legend: Legend
    bands: Bands
    hidden: tuple[Window, ...] = ()
    scored: tuple[Window, ...] | None = None
    unscored: tuple[Window, ...] = ()

    @property
    def shape(self) -> Shape:
        """The scene's height and width."""
        return self.scene.grid.shape

    def read(self, window: Window) -> Patch:
        """Read a window's physical values."""
        patch = Reader(self.scene.assets, self.scene.grid).read(window).select(self.bands)
        if self.hidden:
            hidden = window.covered_by(self.hidden)
            patch.pixels[:, hidden] = 0
            patch.valid[hidden] = False
        return patch

    def read_labels(self, window: Window) -> np.ndarray:
        """Read a window's class indices. A pixel without imagery has none, nor has a scene that is only sampled."""
        if not self.scene.labels:
            return np.full(window.shape, UNLABELLED, np.int8)
        values = labels.read_scene(self.scene, window, self.legend)
        classes = labels.to_classes(values, self.legend)
        counts = self.read(window).valid & ~window.covered_by(self.unscored)
        if self.scored is not None:
            counts &= window.covered_by(self.scored)
        classes[~counts] = UNLABELLED
        return classes


@dataclass(frozen=True)
class Regions:
    """A dataset's training, validation and test regions. Where scenes overlap, what one holds out, all do."""

    dataset: Dataset

    @staticmethod
    @lru_cache(maxsize=32)
    def of(dataset: Dataset) -> "Regions":
        """Return a dataset's regions, whose overlaps are worked out once."""
        return Regions(dataset)

    def whole(self, index: int) -> SceneSource:
        """Return a scene with nothing hidden."""
        return SceneSource(self.dataset.scenes[index], self.dataset.legend, self.dataset.bands)

    def training(self, level: float) -> list[Region]:
        """List the scenes that train, with the other sets and a gap around them hidden."""
        return [
            Region(index, self._hiding(self.whole(index), index, level, "test", "validation"), scene.grid.whole)
            for index, scene in enumerate(self.dataset.scenes)
            if scene.grid.whole not in scene.test
        ]

    def validation(self, level: float) -> list[Region]:
        """List the validation windows, with the test set and a gap around it hidden."""
        regions = []
        for index, scene in enumerate(self.dataset.scenes):
            source = self._hiding(self.scored(index, "validation"), index, level, "test")
            regions += [Region(index, source, window) for window in scene.validation]
        return regions

    def test(self, fold: int | None = None) -> list[Region]:
        """List the test windows: all of them, or those of one fold."""
        regions = []
        for index, scene in enumerate(self.dataset.scenes):
            source = self.scored(index, "test")
            windows = (
                scene.test if fold is None or not scene.folds else scene.in_fold(fold, self.dataset.split.folds).test
            )
            regions += [Region(index, source, window) for window in windows]
        return regions

    def scored(self, index: int, part: Part) -> SceneSource:
        """Return a scene that is labelled in one part alone. What an earlier scene scores is not counted again."""
        earlier = [other for other in self._neighbours[index] if other < index]
        own = self.dataset.scenes[index].held_out(part)
        return replace(self.whole(index), scored=own, unscored=self._carried(earlier, index, part))

    def _hiding(self, source: SceneSource, index: int, level: float, *parts: Part) -> SceneSource:
        gap = max(self.dataset.split.gap, math.ceil(2 * 2**level))
        own = [window for part in parts for window in self.dataset.scenes[index].held_out(part)]
        carried = [window for part in parts for window in self._carried(self._neighbours[index], index, part)]
        return replace(source, hidden=tuple(window.grow(gap) for window in own + carried))

    def _carried(self, others: list[int], index: int, part: Part) -> tuple[Window, ...]:
        scenes = self.dataset.scenes
        return tuple(
            geography.carry(window, scenes[other].grid, scenes[index].grid)
            for other in others
            for window in scenes[other].held_out(part)
        )

    @cached_property
    def _neighbours(self) -> list[list[int]]:
        grids = [scene.grid for scene in self.dataset.scenes]
        # Scenes that only abut still need the gap between them.
        touches = geography.overlapping(grids, grids, margin=self.dataset.split.gap)
        return [
            [other for other in np.flatnonzero(row).tolist() if other != index] for index, row in enumerate(touches)
        ]
