"""Run a model on any window of a source, at the level that it was trained for."""

from dataclasses import dataclass

import numpy as np

from engine.core.degrade import CoarseGrid, enlarge
from engine.core.protocols import Model, Patch, Source
from engine.core.windows import Window
from engine.learning import ground


@dataclass(frozen=True)
class Prediction:
    """`seen` and `coarse` fill `grid.around(window)`; `native` fills the window."""

    seen: Patch
    coarse: np.ndarray
    native: np.ndarray


def predict_window(model: Model, source: Source, level: float, window: Window) -> Prediction:
    grid = CoarseGrid(source.shape, level)
    needed = grid.around(window)
    context = model.context(needed).intersect(grid.whole)
    patch = ground.pixels(source, level, context)
    coarse = model.predict(patch)[:, *needed.within(context)]
    return Prediction(patch.crop(*needed.within(context)), coarse, enlarge(coarse, grid, window))
