"""Count the labelled pixels and the fields in each part of a split."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from bandwise.core.dataset import Dataset, Scene
from bandwise.core.label_counts import LabelCount, LabelCounts
from bandwise.core.legend import NO_VALUE, Legend
from bandwise.core.windows import Window
from bandwise.data import labels, vectors
from bandwise.data.rasters import READ_SIDE
from bandwise.data.survey import Survey

# Of more scenes than the first, fields are counted in about as many as the second.
MOST_SCENES, SAMPLED_SCENES = 1500, 300
# The patches of a raster are fields only where less than this share of the land has a label.
SPARSE = 0.5
# A field is counted in the window that holds its first pixel, which this margin shows.
FIELD_MARGIN = 128

Field = tuple[Hashable, int, int]
"""What tells a field from all others, and the row and column of a pixel in it."""


def count(dataset: Dataset, surveys: Sequence[Survey], values: Sequence[Counter[int]]) -> LabelCounts:
    """Count a dataset's labels, given the pixels of each label value in its training, validation and test sets."""
    legend, scenes = dataset.legend, dataset.scenes
    classes = [_by_class(part, legend) for part in values]
    step = len(scenes) // SAMPLED_SCENES if len(scenes) > MOST_SCENES else 1
    chosen = list(zip(range(len(scenes)), scenes, surveys, strict=True))[::step]
    pixels = sum(int(_labelled(survey, legend)[:, 3].sum()) for _, _, survey in chosen)
    fields: list[int | None] = [None] * len(classes)
    if vectors.is_vector(labels.files_of(scenes[0])) or pixels < SPARSE * sum(
        each[1].grid.whole.area for each in chosen
    ):
        found: list[set[Hashable]] = [set(), set(), set()]
        for index, scene, survey in chosen:
            for key, row, col in _fields(index, scene, survey, legend):
                for part in range(3) if dataset.split.folds > 1 else [_part(scene, row, col)]:
                    found[part].add(key)
        per_pixel = len(set().union(*found)) / max(pixels, 1)
        fields = [
            len(keys) if step == 1 else round(per_pixel * sum(own)) for keys, own in zip(found, classes, strict=True)
        ]
    training, validation, test = (LabelCount(classes=own, fields=n) for own, n in zip(classes, fields, strict=True))
    return LabelCounts(of=dataset.split_hash, training=training, validation=validation, test=test, estimated=step > 1)


def _by_class(values: Counter[int], legend: Legend) -> tuple[int, ...]:
    classes = labels.to_classes(np.array(list(values), np.int32), legend)
    pixels = np.array(list(values.values()), np.int64)
    return tuple(int(pixels[classes == index].sum()) for index in range(legend.count))


def _labelled(survey: Survey, legend: Legend) -> np.ndarray:
    return survey.counts[~np.isin(survey.counts[:, 2], legend.ignore)]


def _part(scene: Scene, row: int, col: int) -> int:
    """Return 0 for a pixel that trains, 1 for one that validates and 2 for one that tests."""
    for part, windows in ((2, scene.test), (1, scene.validation)):
        if any(top <= row < top + height and left <= col < left + width for top, left, height, width in windows):
            return part
    return 0


def _fields(index: int, scene: Scene, survey: Survey, legend: Legend) -> Iterator[Field]:
    if vectors.is_vector(labels.files_of(scene)):
        return _features(scene, legend)
    squares = _labelled(survey, legend)
    windows = [each for each in scene.grid.whole.tiles(READ_SIDE) if each.holds(squares[:, 0], squares[:, 1]).any()]
    return (field for window in windows for field in _patches(index, scene, window, legend))


def _features(scene: Scene, legend: Legend) -> Iterator[Field]:
    """Yield the features on a scene. One of several parts lies where its first does."""
    paths, grid = labels.files_of(scene), scene.grid
    found = vectors.load(paths, legend, scene.label_entry)
    near = found.near(grid, grid.whole)
    near = near[~np.isin(found.values[near], (NO_VALUE, *legend.ignore))]
    rows, cols = found.pixels(grid, near)
    inside = np.flatnonzero(grid.whole.holds(rows, cols))
    owners, first = np.unique(found.features.owners[near[inside]], return_index=True)
    source = hash((paths, scene.label_entry))
    for owner, place in zip(owners.tolist(), inside[first], strict=True):
        yield (source, owner), int(rows[place]), int(cols[place])


def _patches(index: int, scene: Scene, window: Window, legend: Legend) -> Iterator[Field]:
    """Yield a raster's patches of one value. Scenes of the same land give a patch the same key."""
    from scipy import ndimage

    wide = window.grow(FIELD_MARGIN).intersect(scene.grid.whole)
    values = labels.read_scene(scene, wide, legend)
    for value in set(labels.census(values, labels.files_of(scene))) - set(legend.ignore):
        patches = ndimage.label(values == value, np.ones((3, 3)))[0].ravel()
        (places,) = patches.nonzero()
        rows, cols = np.divmod(places[np.unique(patches[places], return_index=True)[1]], wide.width)
        for row, col in zip((rows + wide.row).tolist(), (cols + wide.col).tolist(), strict=True):
            if window.row <= row < window.bottom and window.col <= col < window.right:
                place, place_row, place_col = scene.on_place(index, Window(row, col, 1, 1))
                yield (place, place_row.item(), place_col.item()), row, col
