"""The test ground, with its truth and any run's stored prediction, a window at a time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bandwise.core.dataset import Dataset
from bandwise.core.protocols import UNLABELLED
from bandwise.core.windows import Window
from bandwise.data.geography import M2_PER_HECTARE
from bandwise.data.rasters import READ_SIDE, named_errors, open_raster, raster_window
from bandwise.data.sources import SceneSource, Split
from bandwise.errors import InputError
from bandwise.models import degraded
from bandwise.store.run_files import RunFolder

FALSE_POSITIVE, FALSE_NEGATIVE, WRONG_CLASS = "false positive", "false negative", "wrong class"


@dataclass(frozen=True)
class ScoredGround:
    """With a `focus`, that class is 1 and the others are 0. Beyond this `part` of the split all is UNLABELLED."""

    dataset: Dataset
    focus: int | None = None
    side: int = READ_SIDE
    part: str = "test"

    @property
    def is_binary(self) -> bool:
        return self.focus is not None or self.dataset.legend.count == 2

    @cached_property
    def pieces(self) -> list[tuple[int, Window]]:
        """Scenes by number, and windows of them."""
        return [
            (index, tile)
            for index, scene in enumerate(self.dataset.scenes)
            for tile in scene.grid.whole.tiles(self.side)
            if any(tile.intersect(window).area for window in getattr(scene, self.part))
        ]

    def with_margin(self, scene: int, window: Window, margin: int) -> Window:
        return window.grow(margin).intersect(self.dataset.scenes[scene].grid.whole)

    def truth(self, scene: int, window: Window) -> np.ndarray:
        return self._focused(degraded.labels(self._sources[scene], window))

    def predicted(self, run: RunFolder, scene: int, window: Window) -> np.ndarray:
        unlabelled = self.truth(scene, window) == UNLABELLED
        if not getattr(self.dataset.scenes[scene], self.part):
            return np.full(window.shape, UNLABELLED, np.int8)
        path, legend = run.prediction(self.dataset.scenes[scene].name, self.part), self.dataset.legend
        if not path.exists():
            raise InputError(f"{path} is gone. Delete the run's folder and repeat its sweep.")
        with open_raster(path) as raster, named_errors(path):
            codes, nodata = raster.read(1, window=raster_window(window)), raster.nodata
        classes = (codes if legend.positive else np.searchsorted(legend.codes, codes)).astype(np.int8)
        classes[unlabelled | (codes == nodata)] = UNLABELLED
        return self._focused(classes)

    def kinds(self, truth: np.ndarray) -> dict[str, np.ndarray]:
        """Where each kind of error can occur."""
        if self.is_binary:
            return {FALSE_POSITIVE: truth == 0, FALSE_NEGATIVE: truth == 1}
        return {WRONG_CLASS: truth != UNLABELLED}

    @property
    def area_unit(self) -> str:
        return "ha" if all(scene.gsd_m for scene in self.dataset.scenes) else "px"

    def areas(self, scenes: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        """In `area_unit`."""
        if self.area_unit == "px":
            return pixels
        return pixels * np.array([(scene.gsd_m or 0) ** 2 for scene in self.dataset.scenes])[scenes] / M2_PER_HECTARE

    @cached_property
    def _sources(self) -> list[SceneSource]:
        split = Split(self.dataset)
        return [split.scored(index, self.part) for index in range(len(self.dataset.scenes))]

    def _focused(self, classes: np.ndarray) -> np.ndarray:
        if self.focus is None:
            return classes
        return np.where(classes == UNLABELLED, classes, classes == self.focus)
