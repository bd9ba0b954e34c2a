"""The parts of a dataset that can be put on a map."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from engine.core.dataset import Dataset, Scene
from engine.core.windows import Window
from engine.imagery import render
from engine.imagery.map_frame import MapFrame
from engine.imagery.render import Picture
from engine.imagery.sources import SceneSource, Split

WHOLE_SCENE_PIXELS = 2_000_000
TILE_SIDE = 1024
SAMPLED_PIXELS = 50_000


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

    def held_out(self) -> dict[str, list[Window]]:
        """The test and the validation ground in view."""
        parts = {"test": self.scene.test, "validation": self.scene.validation}
        return {
            part: [common for each in windows if (common := each.intersect(self.window)).area]
            for part, windows in parts.items()
        }

    def pictures(self) -> tuple[Picture, Picture]:
        """The imagery, stretched for this view alone, and the labels."""
        patch = self.source.read(self.window)
        sample = patch.pixels[:, patch.valid][:, :: 1 + self.window.area // SAMPLED_PIXELS]
        limits = np.percentile(sample, [2, 98], axis=1).T if sample.size else np.zeros((len(patch.bands), 2))
        imagery = render.imagery(patch, dict(zip(patch.bands, map(tuple, limits), strict=True)))
        return imagery, render.classes(self.source.read_labels(self.window), self.dataset.legend)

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
