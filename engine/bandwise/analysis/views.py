"""The parts of a dataset that can be put on a map."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from bandwise.core.configuration import Configuration
from bandwise.core.dataset import Dataset, Scene
from bandwise.core.degrade import CoarseGrid
from bandwise.core.optics import parse_degradation
from bandwise.core.windows import Window
from bandwise.data import render
from bandwise.data.render import Picture
from bandwise.data.sources import SceneSource, Split
from bandwise.data.web_map import MapFrame
from bandwise.models import degraded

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

    def imagery(self, configuration: Configuration) -> Picture:
        """In a configuration's bands and pixels, stretched for this view alone."""
        grid, native = (
            CoarseGrid(self.scene.grid.shape, configuration.level),
            degraded.pixels(self.source, 0, self.window),
        )
        step = 1 + int((self.window.area / SAMPLED_PIXELS) ** 0.5)
        sample = native.crop(np.s_[::step], np.s_[::step]).select(configuration.bands)
        limits = np.percentile(
            sample.pixels[:, sample.valid] if sample.valid.any() else sample.pixels[:, 0], [2, 98], axis=1
        )
        seen = degraded.pixels(
            self.source, configuration.level, grid.around(self.window), parse_degradation(configuration.degradation)
        )
        picture = render.imagery(seen, dict(zip(sample.bands, map(tuple, limits.T), strict=True)))
        return replace(picture, values=grid.repeat(picture.values, self.window) * native.valid)

    def labels(self) -> Picture:
        return render.classes(degraded.labels(self.source, self.window), self.dataset.legend)

    def is_test(self) -> np.ndarray:
        return self.window.covered_by(self.scene.test)


def scene_names(dataset: Dataset) -> list[str]:
    """Those with the most test ground first."""
    return [scene.name for scene in sorted(dataset.scenes, key=lambda scene: -sum(each.area for each in scene.test))]


def first_test_view(dataset: Dataset) -> View:
    views = views_of(dataset, scene_names(dataset)[0]).values()
    return max(views, key=lambda view: sum(window.area for window in view.held_out()["test"]))


def tile_at(dataset: Dataset, scene: int, window: Window) -> str:
    """The name of the view that holds the window's middle."""
    views = views_of(dataset, dataset.scenes[scene].name)
    return next(name for name, view in views.items() if view.window.holds(*map(np.asarray, window.centre)))


def views_of(dataset: Dataset, scene_name: str) -> dict[str, View]:
    index = [scene.name for scene in dataset.scenes].index(scene_name)
    whole = dataset.scenes[index].grid.whole
    tiles = [whole] if whole.area <= WHOLE_SCENE_PIXELS else whole.split(TILE_SIDE)
    return {f"row {tile.row}, column {tile.col}": View(dataset, index, tile) for tile in tiles}


_frame = lru_cache(maxsize=4)(MapFrame)
