"""How a dataset's scenes lie to one another: which touch, which make one place, and which are its other dates."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from itertools import count

import numpy as np
import shapely
from affine import Affine

from bandwise.core.assets import Grid
from bandwise.core.dataset import Scene
from bandwise.core.places import IDENTITY, Place, Transform, between, carried
from bandwise.core.windows import Window
from bandwise.data import geography

# Footprints with the first IoU or more are nearly the same, and those with the second or more overlap in part.
SAME_FOOTPRINT, PART_OF_FOOTPRINT = 0.7, 0.2
LEAST_SHARE_REPEATED = 0.9
# More scenes than this with no CRS and the very same transform got it from a template.
MOST_ON_ONE_ORIGIN = 20
# Each mosaic has its own pixels. Laid this far apart, they can share one spatial index.
BETWEEN_MOSAICS = 1e9


class Layout:
    """Finds the scenes within `margin` pixels of one, and carries windows between them.

    A scene lies where its CRS says; without one, where its place or its world file does; and otherwise nowhere.
    `located` tells for each scene whether its transform is to be believed, where `is_located` is not to.
    """

    def __init__(self, scenes: Sequence[Scene], margin: float, located: Sequence[bool] = ()) -> None:
        self.scenes = scenes
        self.on_earth = np.array([bool(scene.grid.crs) for scene in scenes])
        located = located or [is_located(scene.grid) for scene in scenes]
        self.grown = _boxes(scenes, margin, located)
        self.tree = shapely.STRtree(_boxes(scenes, 0, located))

    def near(self, index: int) -> np.ndarray:
        """List the other scenes that may touch one, in order."""
        found = np.sort(self.tree.query(self.grown[index]))
        return found[(self.on_earth[found] == self.on_earth[index]) & (found != index)]

    def carry(self, windows: Sequence[Window], source: int, target: int) -> list[Window]:
        """Return the windows of one scene that these windows of another touch."""
        first, second = self.scenes[source], self.scenes[target]
        if first.grid.crs != second.grid.crs:
            return [geography.carry(window, first.grid, second.grid) for window in windows]
        transform = between(_transform(first), _transform(second))
        return [carried(window, transform) for window in windows]

    def groups(self) -> Iterator[list[int]]:
        """Yield each group of scenes that are joined by touching."""
        is_left = np.ones(len(self.scenes), bool)
        for first in range(len(self.scenes)):
            if is_left[first]:
                group, is_left[first] = [first], False
                for member in group:
                    near = self.near(member)
                    group += near[is_left[near]].tolist()
                    is_left[near] = False
                yield sorted(group)


def is_located(grid: Grid) -> bool:
    """Tell whether a CRS or a world file says where a grid lies."""
    return bool(grid.crs or grid.transform[2] or grid.transform[5])


def which_are_located(grids: Sequence[Grid]) -> list[bool]:
    """Tell which of a dataset's grids say where they lie among the others.

    Chips that were cut from images with no georeferencing may hold their offsets in pixels. Those of one image can be
    believed, even that of the chip at (0, 0). Where offsets repeat, they are in several images.
    """
    origins = defaultdict(list)
    for grid in grids:
        if not grid.crs:
            origins[_axes(grid)].append(grid.transform[2::3])
    believed = set()
    for axes, own in origins.items():
        distinct = set(own)
        is_template = distinct == {(0, 0)} or (len(distinct) == 1 and len(own) > MOST_ON_ONE_ORIGIN)
        if not is_template and (axes != (1, 0, 0, 1) or len(distinct) == len(own)):
            believed.add(axes)
    return [bool(grid.crs) or _axes(grid) in believed for grid in grids]


def _axes(grid: Grid) -> tuple[float, ...]:
    return grid.transform[:2] + grid.transform[3:5]


def with_places(
    scenes: Sequence[Scene], days: Sequence[date | None], mosaics: Sequence[Mapping[int, Transform]]
) -> list[Scene]:
    """Give a place to each scene that touches another.

    `days` are those on which they were taken, where known. Each of `mosaics` gives, for scenes that are not located,
    their transforms to the pixels of one of them.
    """
    placed, located = list(scenes), which_are_located([scene.grid for scene in scenes])
    # A place of its own keeps a scene from being found where its transform says.
    doubted = {index for index, scene in enumerate(scenes) if is_located(scene.grid) and not located[index]}
    alone = [{index: IDENTITY} for index in doubted.difference(*mosaics)]
    for transforms in (*mosaics, *alone, *_located_groups(scenes, located)):
        members = sorted(transforms)
        windows = [carried(scenes[index].grid.whole, transforms[index]) for index in members]
        top, left = min(window.row for window in windows), min(window.col for window in windows)
        dates = _dates([days[index] for index in members], windows, located[members[0]])
        for index, number in zip(members, dates, strict=True):
            a, b, c, d, e, f = (round(term, 9) + 0.0 for term in transforms[index])
            place = Place(number=members[0], transform=(a, b, round(c - left, 4), d, e, round(f - top, 4)), date=number)
            placed[index] = scenes[index].model_copy(update={"place": place})
    return placed


def _located_groups(scenes: Sequence[Scene], located: Sequence[bool]) -> Iterator[dict[int, Transform]]:
    if len(scenes) < 2 or not any(located):
        return
    for group in Layout(scenes, 0.5, located).groups():
        if len(group) > 1:
            yield {index: _onto(scenes[index].grid, scenes[group[0]].grid) for index in group}


def _onto(grid: Grid, target: Grid) -> Transform:
    """Return the transform from one grid's pixels to another's. Between two CRSs it is exact at three corners."""
    if grid.crs == target.crs:
        return between(grid.transform, target.transform)
    height, width = grid.shape
    corners = geography.to_crs(grid, np.array([0, 0, height]), np.array([0, width, 0]), target.crs)
    (f, across_row, down_row), (c, across_col, down_col) = np.array(geography.to_pixels(target, *corners, target.crs))
    terms = (across_col - c) / width, (down_col - c) / height, c, (across_row - f) / width, (down_row - f) / height, f
    return Affine(*map(float, terms))[:6]


def _dates(days: Sequence[date | None], windows: Sequence[Window], may_shift: bool) -> list[int]:
    """Number the dates of a place's scenes: by the days in their paths, and within a day by footprints that repeat."""
    by_day = defaultdict(list)
    for index, day in enumerate(days):
        by_day[day or date.min].append(index)
    keys: dict[int, tuple[date, int]] = {}
    for day, members in by_day.items():
        own = [windows[index] for index in members]
        repeats = (may_shift and _near_repeats(own)) or _repeats(own)
        keys |= {index: (day, repeat) for index, repeat in zip(members, repeats, strict=True)}
    numbers = {key: number for number, key in enumerate(sorted(set(keys.values())))}
    return [numbers[keys[index]] for index in range(len(days))]


def _repeats(windows: Sequence[Window]) -> list[int]:
    """Count how often each footprint has come before."""
    seen = defaultdict[Window, Iterator[int]](count)
    return [next(seen[window]) for window in windows]


def _near_repeats(windows: Sequence[Window]) -> list[int] | None:
    """Give each footprint the lowest number that no earlier one over nearly the same land has.

    Dates whose extents differ a little are told from the chips of a sliding window, for which this returns None, in
    that nearly all have such a twin, and none overlaps another in part.
    """
    corners = np.array([(window.col, window.row, window.right, window.bottom) for window in windows], float)
    areas, numbers, single = np.array([window.area for window in windows]), np.zeros(len(windows), int), 0
    tree = shapely.STRtree(shapely.box(*corners.T))
    for index, box in enumerate(tree.geometries):
        near = tree.query(box)
        sides = np.minimum(corners[near, 2:], corners[index, 2:]) - np.maximum(corners[near, :2], corners[index, :2])
        ious = sides.prod(1) / (areas[near] + areas[index] - sides.prod(1))
        twins = near[ious >= SAME_FOOTPRINT]
        single += len(twins) == 1
        if np.sum(ious > PART_OF_FOOTPRINT) > len(twins) or single > (1 - LEAST_SHARE_REPEATED) * len(windows):
            return None
        used = set(numbers[twins[twins < index]].tolist())
        numbers[index] = min(set(range(len(used) + 1)) - used)
    return numbers.tolist()


def _transform(scene: Scene) -> Transform:
    return scene.place.transform if scene.place and not scene.grid.crs else scene.grid.transform


def _boxes(scenes: Sequence[Scene], margin: float, located: Sequence[bool]) -> np.ndarray:
    """Return each scene's box, grown by `margin` pixels: in degrees, or without a CRS in its own units, or None."""
    steps = np.linspace(0, 1, 5)
    height, width = np.array([scene.grid.shape for scene in scenes]).T[..., None] + 2 * margin
    rows, cols = height * steps.repeat(5) - margin, width * np.tile(steps, 5) - margin
    a, b, c, d, e, f = np.array([_transform(scene) for scene in scenes], float).T[..., None]
    x, y = a * cols + b * rows + c, d * cols + e * rows + f
    by_crs = defaultdict(list)
    for index, scene in enumerate(scenes):
        if scene.grid.crs:
            by_crs[scene.grid.crs].append(index)
        elif scene.place:
            x[index] += (1 + scene.place.number) * BETWEEN_MOSAICS
        elif not located[index]:
            x[index] = np.nan
    for crs, own in by_crs.items():
        x[own], y[own] = geography.transformer(crs, geography.DEGREES).transform(x[own], y[own])
    x[~np.isfinite(x)] = np.nan
    if on_earth := [index for own in by_crs.values() for index in own]:
        x[on_earth] = _without_seam(x[on_earth])
    return shapely.box(np.fmin.reduce(x, 1), np.fmin.reduce(y, 1), np.fmax.reduce(x, 1), np.fmax.reduce(y, 1))


def _without_seam(longitudes: np.ndarray) -> np.ndarray:
    """Count longitudes from the middle of the widest span without a scene's centre, and not from the antimeridian."""
    centres = np.unique(np.nan_to_num(longitudes[:, longitudes.shape[1] // 2]).round() % 360)
    spans = np.diff(centres, append=centres[0] + 360)
    return (longitudes - centres[spans.argmax()] - spans.max() / 2) % 360
