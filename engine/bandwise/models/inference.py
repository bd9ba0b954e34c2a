"""Run a model on any window of a source, at the level that it was trained for."""

from dataclasses import dataclass

import numpy as np

from bandwise.core.degrade import CoarseGrid, enlarge, resample
from bandwise.core.protocols import Imagery, Model, Patch
from bandwise.core.windows import Window
from bandwise.models import degraded


@dataclass(frozen=True)
class Prediction:
    """`seen` and `coarse` fill `grid.around(window)`; `native` fills the window."""

    grid: CoarseGrid
    window: Window
    seen: Patch
    coarse: np.ndarray
    native: np.ndarray

    def on_native_grid(self, values: np.ndarray) -> np.ndarray:
        return self.grid.repeat(values, self.window)


def predict_window(model: Model, source: Imagery, level: float, window: Window, cache: bool = True) -> Prediction:
    """`cache` keeps the degraded pixels for the next model that is shown this window."""
    grid = CoarseGrid(source.shape, level)
    needed = grid.around(window)
    context = model.context(needed).intersect(grid.whole)
    patch = (degraded.pixels if cache else resample)(source, level, context, model.optics)
    coarse = model.predict(patch)[:, *needed.within(context)]
    return Prediction(grid, window, patch.crop(*needed.within(context)), coarse, enlarge(coarse, grid, window))
