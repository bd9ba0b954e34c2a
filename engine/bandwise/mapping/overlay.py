"""Lay labels over a prediction, a window at a time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bandwise.core.legend import BACKGROUND, NO_VALUE, LabelReading
from bandwise.core.windows import Window
from bandwise.data import geography, labels, vectors
from bandwise.data.label_files import LabelFiles
from bandwise.data.rasters import READ_SIDE
from bandwise.mapping.prediction_codes import PredictionRaster


class Pairs(NamedTuple):
    """Label and predicted values in a window, at places whose `rows` and `cols` broadcast to their shape."""

    window: Window
    rows: np.ndarray
    cols: np.ndarray
    truth: np.ndarray
    predicted: np.ndarray


class Census(NamedTuple):
    """The pixels of each label value; and of each predicted code, in all, on the background, and on other labels."""

    truth: Counter[int]
    predicted: Counter[int]
    on_background: Counter[int]
    on_others: Counter[int]


@dataclass(frozen=True)
class Overlay:
    """A prediction, its label files, and how those are read."""

    prediction: PredictionRaster
    files: LabelFiles
    reading: LabelReading

    @cached_property
    def shapes(self) -> vectors.VectorLabels | None:
        """The labels, if they are polygons or points."""
        paths, entry = self.files
        return vectors.load(paths, self.reading, entry) if vectors.is_vector(paths) else None

    @cached_property
    def extent(self) -> Window:
        """The part of the prediction that can have labels."""
        grid = self.prediction.grid
        if self.shapes:
            # Land outside polygons can be background, so it counts beyond their footprint too.
            is_sparse = self.shapes.outside == NO_VALUE or self.shapes.bounded
            own = self.shapes.features.footprint if is_sparse else None
        else:
            own = labels.footprint(self.files.paths, self.reading)
        if not own or not (own.crs and grid.crs):
            return grid.whole
        common = geography.carry(own.whole, own, grid).grow(1 if self.shapes else 0).intersect(grid.whole)
        return common if common.area else grid.whole

    @cached_property
    def census(self) -> Census:
        """What the two hold."""
        found = Census(Counter(), Counter(), Counter(), Counter())
        for _, _, _, truth, predicted in self.pairs():
            found.truth.update(labels.census(truth, self.files.paths))
            found.predicted.update(labels.census(predicted, self.prediction.path))
            found.on_background.update(labels.census(predicted[truth == BACKGROUND], self.prediction.path))
            others = (truth != BACKGROUND) & (truth != NO_VALUE)
            found.on_others.update(labels.census(predicted[others], self.prediction.path))
        return found

    def pairs(self) -> Iterator[Pairs]:
        """Pair every pixel with its label, or every point with its pixel, also where several fall in one."""
        grid, points = self.prediction.grid, self._points
        places = np.floor(points.pixels(grid)) if points else None
        for window in (grid.whole if points else self.extent).tiles(READ_SIDE):
            if not points or places is None:
                rows, cols = np.ogrid[window.row : window.bottom, window.col : window.right]
                truth = labels.read_values(self.files.paths, grid, window, self.reading, self.files.entry)
                yield Pairs(window, rows, cols, truth, self.prediction.read(window))
            elif (inside := window.holds(*places)).any():
                rows, cols = places[:, inside].astype(int)
                predicted = self.prediction.read(window)[rows - window.row, cols - window.col]
                yield Pairs(window, rows, cols, points.values[inside], predicted)

    def points_beyond(self) -> int:
        """Count the points that lie outside the prediction."""
        grid = self.prediction.grid
        return int((~grid.whole.holds(*self._points.pixels(grid))).sum()) if self._points else 0

    @property
    def _points(self) -> vectors.VectorLabels | None:
        return self.shapes if self.shapes and self.shapes.features.are_points else None
