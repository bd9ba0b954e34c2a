"""The parts of a dataset that can be put on a map."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from engine.core.dataset import Dataset, Scene
from engine.core.windows import Window
from engine.imagery.map_frame import MapFrame
from engine.imagery.sources import SceneSource, Split

WHOLE_SCENE_PIXELS = 2_000_000
TILE_SIDE = 1024


@dataclass(frozen=True)
class View:
    """A whole scene, or one tile of a large one."""

    dataset: Dataset
    index: int
    window: Window

    @property
    def scene(self) -> Scene:
        return self.dataset.scenes[self.index]

    @property
    def source(self) -> SceneSource:
        return Split(self.dataset).whole(self.index)

    @property
    def frame(self) -> MapFrame:
        return _frame(self.scene.grid, self.window)

    def ground(self, part: str) -> list[Window]:
        """The `test` or `validation` ground in view."""
        return [common for window in getattr(self.scene, part) if (common := window.intersect(self.window)).area]

    def is_test(self) -> np.ndarray:
        return self.window.covered_by(self.scene.test)


def scene_names(dataset: Dataset) -> list[str]:
    """Those with the most test ground first."""
    return [scene.name for scene in sorted(dataset.scenes, key=lambda scene: -sum(each.area for each in scene.test))]


def views_of(dataset: Dataset, scene_name: str) -> dict[str, View]:
    index = [scene.name for scene in dataset.scenes].index(scene_name)
    whole = dataset.scenes[index].grid.whole
    tiles = [whole] if whole.area <= WHOLE_SCENE_PIXELS else whole.split(TILE_SIDE)
    return {f"row {tile.row}, column {tile.col}": View(dataset, index, tile) for tile in tiles}


_frame = lru_cache(maxsize=4)(MapFrame)
