"""Find out what a user's files hold: scenes, bands, pixel size and label values."""

from collections import Counter
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from functools import lru_cache
from pathlib import Path

import numpy as np

from bandwise.core.assets import PER_UNIT, FileStamp, declares_scale
from bandwise.core.dataset import Scene
from bandwise.core.legend import NO_VALUE, LabelReading
from bandwise.core.progress import Report, silent
from bandwise.core.requests import AddRequest
from bandwise.core.windows import Window
from bandwise.data import labels, splitting
from bandwise.data.file_patterns import image_files
from bandwise.data.finding import FoundImage, find_images, usual_scale
from bandwise.data.label_files import Assignment, assign, find_labels
from bandwise.data.rasters import READ_SIDE
from bandwise.data.reader import Reader
from bandwise.errors import InputError

WIDEST_BRIGHTNESS_RATIO = 20


@dataclass(frozen=True)
class Survey:
    """What one pass over a scene found: each block's label values, each band's range, and the mean magnitude."""

    values: dict[Window, Counter[int]]
    ranges: dict[str, tuple[float, float]]
    brightness: float


@dataclass(frozen=True)
class Inspection:
    """Scenes that are not split yet. `tested` names those that the request holds out; blocks are `side` pixels wide."""

    scenes: list[Scene]
    surveys: list[Survey]
    label_files: list[Path]
    reading: LabelReading
    tested: set[str]
    side: int
    notes: list[str]

    @property
    def values(self) -> Counter[int]:
        """The pixels of each label value."""
        total = Counter[int]()
        for survey in self.surveys:
            for found in survey.values.values():
                total.update(found)
        return total

    @property
    def label_names(self) -> dict[int, str]:
        """Each label value, in order, as the user knows it."""
        values = sorted(self.values)
        reading = self.reading.for_values(values)
        return {value: reading.name(value) for value in values}


def find(request: AddRequest) -> tuple[list[FoundImage], list[Path]]:
    """Find the images and the label files of a request, without reading their pixels."""
    files = image_files(request.images, "The images")
    label_files = find_labels(request.labels, files)
    return find_images(files, request.bands, given=request.bands), label_files


def inspect(request: AddRequest, report: Report = silent) -> Inspection:
    """Read every pixel of a request's files, so that a bad file is met now and not in a sweep."""
    images, label_files = find(request)
    assigned = assign({image.paths[0]: image.grid for image in images}, label_files, request.reading, report)
    reading = assigned.reading
    scenes = [_scene(image, assigned, request) for image in images if image.paths[0] in assigned.files]
    tested = _tested(request.test, scenes)
    side = splitting.block_side(sum(scene.grid.whole.area for scene in scenes if scene.name not in tested))
    scenes, surveys = _in_one_unit(scenes, [_survey(scene, side, reading) for scene in scenes])
    _check_pixels(scenes, surveys)
    used, notes = assigned.used, list(assigned.notes)
    if len(scenes[0].images) > 1:
        notes.append(f"Read {', '.join(f'{asset.path.name} as {asset.band}' for asset in scenes[0].assets)}.")
    if not any(scene.gsd_m for scene in scenes):
        notes.append("The pixel size is unknown, so results will give levels but not metres. Set it with `gsd`.")
    return Inspection(scenes, surveys, used, reading, tested, side, notes)


def _scene(image: FoundImage, assigned: Assignment, request: AddRequest) -> Scene:
    return Scene(
        name=image.name,
        assets=image.assets(request.bands),
        gsd_m=image.pixel_size_m(request.gsd),
        grid=image.grid,
        images=tuple(map(FileStamp.of, image.paths)),
        **assigned.scene_fields(image.paths[0]),
    )


def _tested(patterns: tuple[str, ...], scenes: list[Scene]) -> set[str]:
    def matches(scene: Scene, pattern: str) -> bool:
        path = scene.images[0].path
        return (
            fnmatch(path.name, pattern) or fnmatch(scene.name, pattern) or pattern == scene.name or path.match(pattern)
        )

    for pattern in patterns:
        if not pattern or not any(matches(scene, pattern) for scene in scenes):
            raise InputError(f"'{pattern}' in `test` matches no image name, such as {scenes[0].images[0].path.name}.")
    tested = [scene for scene in scenes if any(matches(scene, pattern) for pattern in patterns)]
    if len(tested) == len(scenes):
        raise InputError("`test` matches every image, which leaves none to train on. Narrow it, or leave it out.")
    return {scene.name for scene in tested}


@lru_cache(maxsize=512)
def _survey(scene: Scene, side: int, reading: LabelReading) -> Survey:
    assert scene.labels
    bands, grid, label_file = scene.bands, scene.grid, scene.labels.path
    values: dict[Window, Counter[int]] = {block: Counter() for block in grid.whole.tiles(side)}
    low, high = np.full(len(bands), np.inf), np.full(len(bands), -np.inf)
    total, pixels = 0.0, 0
    with Reader(scene.assets, grid) as reader, reader.caching(READ_SIDE):
        for window in grid.whole.tiles(READ_SIDE):
            patch = reader.read(window)
            low = np.minimum(low, patch.pixels.min((1, 2), where=patch.valid, initial=np.inf))
            high = np.maximum(high, patch.pixels.max((1, 2), where=patch.valid, initial=-np.inf))
            total, pixels = total + float(np.abs(patch.pixels).sum()), pixels + int(patch.valid.sum())
            found = np.where(patch.valid, labels.read_scene(scene, window, reading), NO_VALUE)
            for part in window.tiles(side):
                block = Window(part.row // side * side, part.col // side * side, side, side).intersect(grid.whole)
                values[block].update(labels.census(found[part.within(window)], label_file))
    ranges = {band: (float(low[index]), float(high[index])) for index, band in enumerate(bands)}
    return Survey(values, ranges, total / max(pixels * len(bands), 1))


def _in_one_unit(scenes: list[Scene], surveys: list[Survey]) -> tuple[list[Scene], list[Survey]]:
    """Beside scenes that declare their scale, take those that do not as reflectance, of 0 to 1 or times PER_UNIT."""
    if not any(declares_scale(scene.assets) for scene in scenes):
        return scenes, surveys
    scenes, surveys = list(scenes), list(surveys)
    for index, (scene, survey) in enumerate(zip(scenes, surveys, strict=True)):
        if not declares_scale(scene.assets) and usual_scale(survey.brightness) != 1:
            scenes[index] = scene.model_copy(
                update={"assets": tuple(each.times(1 / PER_UNIT) for each in scene.assets)}
            )
            surveys[index] = replace(survey, brightness=survey.brightness / PER_UNIT)
    return scenes, surveys


def _check_pixels(scenes: list[Scene], surveys: list[Survey]) -> None:
    first, seen = scenes[0], dict[str, Path]()
    for scene in scenes:
        path = scene.images[0].path
        if set(scene.bands) != set(first.bands):
            raise InputError(
                f"{path} has bands {','.join(scene.bands)}, but {first.images[0].path} has "
                f"{','.join(first.bands)}. A dataset's images need the same bands."
            )
        if (twin := seen.setdefault(scene.images[0].sha256, path)) != path:
            raise InputError(f"{path} is a copy of {twin}. Leave one of them out.")
    for band in first.bands:
        if (low := min(each.ranges[band][0] for each in surveys)) == max(each.ranges[band][1] for each in surveys):
            raise InputError(
                f"The band named '{band}' is {low:g} throughout, so it holds no imagery. "
                "If it is an alpha band, leave its name out of `bands`."
            )
    lit = sorted((each.brightness, scene.name) for scene, each in zip(scenes, surveys, strict=True) if each.brightness)
    if lit and lit[-1][0] > WIDEST_BRIGHTNESS_RATIO * lit[0][0]:
        raise InputError(
            f"{lit[-1][1]} averages {lit[-1][0]:.4g} but {lit[0][1]} averages {lit[0][0]:.4g}, so they cannot share "
            "one scaling. Export all images in the same units."
        )
