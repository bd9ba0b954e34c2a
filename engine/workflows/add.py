"""Turn image and label files into a dataset."""

import glob
import math
import os
from collections import Counter
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import count
from pathlib import Path

import numpy as np

from engine.core.configuration import Bands
from engine.core.dataset import MAX_CLASSES, Dataset, FileStamp, Grid, Legend, Scene
from engine.core.errors import InputError
from engine.core.protocols import UNLABELLED, Region
from engine.imagery import geography, splitting
from engine.imagery.band_names import name_bands
from engine.imagery.pairing import pair
from engine.imagery.rasters import READ_SIDE, grid_of, open_raster
from engine.imagery.sources import Split
from engine.imagery.splitting import Block
from engine.imagery.survey import Survey, survey
from engine.store import datasets
from engine.store.workspace import Workspace

SIDECARS = (".xml", ".ovr", ".msk", ".tfw", ".pgw", ".jgw", ".wld", ".prj", ".hdr", ".qml", ".rrd", ".aux")
WIDEST_BRIGHTNESS_RATIO = 20


@dataclass(frozen=True)
class AddRequest:
    """`images` and `labels` are files, folders or patterns; `test` holds patterns for image file names."""

    name: str
    images: tuple[str, ...]
    labels: tuple[str, ...]
    bands: tuple[str, ...] = ()
    positive: tuple[int, ...] = ()
    ignore: tuple[int, ...] = ()
    nodata_is_class: bool = False
    gsd_m: float | None = None
    test: tuple[str, ...] = ()
    pansharpened: bool = False
    synthetic: bool = False


@dataclass(frozen=True)
class Draft:
    """A dataset that is not saved yet, with the pixels of each label value and what the user should know."""

    dataset: Dataset
    values: Counter[int]
    notes: list[str]

    @property
    def summary(self) -> str:
        dataset = self.dataset
        size = f" at {dataset.gsd_m:g} m" if dataset.gsd_m else ""
        parts = dataset.training_pixels, dataset.validation_pixels, dataset.test_pixels
        return "{} scene{}{}, bands {}; {:.2f} Mpx to train, {:.2f} to validate and {:.2f} to test.".format(
            len(dataset.scenes),
            "s" * (len(dataset.scenes) > 1),
            size,
            ",".join(dataset.bands),
            *(part / 1e6 for part in parts),
        )

    @property
    def classes(self) -> list[tuple[int, str, float]]:
        """Each label value with its role and its share in percent."""
        legend, total = self.dataset.legend, self.values.total()
        return [(value, legend.role(value), 100 * pixels / total) for value, pixels in sorted(self.values.items())]


def add(workspace: Workspace, request: AddRequest, replace: bool = False) -> Draft:
    datasets.path_of(workspace, request.name)
    return save(workspace, draft(request), replace)


def save(workspace: Workspace, drafted: Draft, replace: bool = False) -> Draft:
    """Adding the same files in the same way again changes nothing."""
    name = drafted.dataset.name
    with workspace.lock("datasets"):
        others = {other: datasets.key_of(workspace, other) for other in datasets.names(workspace)}
        free_keys = (key for number in count() if (key := f"{name}{'+' * number}") not in others.values())
        dataset = drafted.dataset.model_copy(update={"key": others.get(name) or next(free_keys)})
        if name in others and not replace and datasets.load(workspace, name).fingerprint != dataset.fingerprint:
            raise InputError(f"A different dataset is already named '{name}'. Choose another name, or pass --replace.")
        datasets.save(workspace, dataset)
    return Draft(dataset, drafted.values, drafted.notes)


def draft(request: AddRequest) -> Draft:
    images = {path: _grid(path) for path in find_files(request.images, "--images")}
    labels = {path: _grid(path) for path in find_files(request.labels, "--labels")}
    if both := images.keys() & labels.keys():
        raise InputError(f"{min(both)} matches both --images and --labels. Narrow the patterns.")
    pairs = pair(images, labels)
    scenes = _scenes(request, pairs, images)
    tested = _tested(request.test, scenes)
    side = splitting.block_side(sum(scene.grid.whole.area for scene in scenes if scene.name not in tested))
    surveys = [survey(scene, side, request.nodata_is_class) for scene in scenes]
    _check_pixels(scenes, surveys)
    values: Counter[int] = sum((found for each in surveys for found in each.values.values()), Counter())
    legend = _legend(request, values, scenes)
    dataset = Dataset(
        name=request.name,
        key=request.name,
        synthetic=request.synthetic,
        pansharpened=request.pansharpened,
        gap=splitting.gap_for(side),
        legend=legend,
        scenes=_split(scenes, _blocks(surveys, legend), tested, side),
    )
    _check_split(dataset)
    notes = [f"{path} has no labels, and is left out." for path in images if path not in pairs]
    notes += [f"{path} belongs to no image, and is left out." for path in labels if path not in pairs.values()]
    if dataset.gsd_m is None:
        notes.append("The pixel size is unknown, so results will give levels but not metres. Pass --gsd to set it.")
    return Draft(dataset, values, notes)


def find_files(patterns: tuple[str, ...], option: str) -> list[Path]:
    found: list[Path] = []
    for pattern in map(os.path.expanduser, patterns):
        matches = [pattern] if Path(pattern).exists() else glob.glob(pattern, recursive=True)  # noqa: PTH207
        paths = [path for match in map(Path, matches) for path in (match.iterdir() if match.is_dir() else [match])]
        paths = [path for path in paths if path.is_file() and path.suffix.lower() not in SIDECARS]
        if not (paths := [path.resolve() for path in paths if not path.name.startswith(".")]):
            raise InputError(f"{option} '{pattern}' matches no file. Check the path, and put the pattern in quotes.")
        found += paths
    return sorted(set(found))


def _grid(path: Path) -> Grid:
    with open_raster(path) as raster:
        return grid_of(raster)


def _scenes(request: AddRequest, pairs: dict[Path, Path], grids: dict[Path, Grid]) -> list[Scene]:
    stamps = {path: FileStamp.of(path) for path in {*pairs, *pairs.values()}}
    folder = os.path.commonpath([path.parent for path in pairs])
    stems_differ = len({path.stem for path in pairs}) == len(pairs)
    return [
        Scene(
            name=image.stem if stems_differ else image.relative_to(folder).as_posix(),
            bands=_bands(image, request.bands),
            gsd_m=_pixel_size(image, grids[image], request.gsd_m),
            grid=grids[image],
            image=stamps[image],
            labels=stamps[label],
        )
        for image, label in pairs.items()
    ]


def _bands(image: Path, given: tuple[str, ...]) -> Bands:
    with open_raster(image) as raster:
        return name_bands(raster, given)


def _pixel_size(image: Path, grid: Grid, given: float | None) -> float | None:
    if given is not None and not 0 < given < math.inf:
        raise InputError(f"--gsd {given:g} is not a pixel size. Give it in metres, above 0.")
    if not grid.crs:
        return given
    measured = geography.pixel_size_m(grid)
    if given and not 2 / 3 < given / measured < 3 / 2:
        raise InputError(
            f"--gsd is {given:g} m, but {image}'s CRS gives {measured:g} m. Leave --gsd out, or mend the CRS."
        )
    return measured


def _tested(patterns: tuple[str, ...], scenes: list[Scene]) -> set[str]:
    def matches(scene: Scene, pattern: str) -> bool:
        path = scene.image.path
        return fnmatch(path.name, pattern) or fnmatch(scene.name, pattern) or path.match(pattern)

    for pattern in patterns:
        if not pattern or not any(matches(scene, pattern) for scene in scenes):
            raise InputError(f"--test '{pattern}' matches no image name, such as {scenes[0].image.path.name}.")
    tested = [scene for scene in scenes if any(matches(scene, pattern) for pattern in patterns)]
    if len(tested) == len(scenes):
        raise InputError("--test matches every image, which leaves none to train on. Narrow it, or leave it out.")
    return {scene.name for scene in tested}


def _check_pixels(scenes: list[Scene], surveys: list[Survey]) -> None:
    seen: dict[str, Scene] = {}
    for scene in scenes:
        if set(scene.bands) != set(scenes[0].bands):
            raise InputError(
                f"{scene.image.path} has bands {','.join(scene.bands)}, but {scenes[0].image.path} has "
                f"{','.join(scenes[0].bands)}. A dataset's images need the same bands."
            )
        if (twin := seen.setdefault(scene.image.sha256, scene)) is not scene:
            raise InputError(f"{scene.image.path} is a copy of {twin.image.path}. Leave one of them out.")
    for band in scenes[0].bands:
        if (low := min(each.ranges[band][0] for each in surveys)) == max(each.ranges[band][1] for each in surveys):
            raise InputError(
                f"The band named '{band}' is {low:g} throughout, so it holds no imagery. "
                "If it is an alpha band, leave its name out of --bands."
            )
    lit = sorted((each.brightness, scene.name) for scene, each in zip(scenes, surveys, strict=True) if each.brightness)
    if lit and lit[-1][0] > WIDEST_BRIGHTNESS_RATIO * lit[0][0]:
        raise InputError(
            f"{lit[-1][1]} averages {lit[-1][0]:.4g} but {lit[0][1]} averages {lit[0][0]:.4g}, so they cannot share "
            "one scaling. Export all images in the same units."
        )


def _legend(request: AddRequest, values: Counter[int], scenes: list[Scene]) -> Legend:
    found = sorted(set(values) - set(request.ignore))
    listing = ", ".join(map(str, found[:MAX_CLASSES])) or "none"
    for value in request.positive:
        if value in request.ignore:
            raise InputError(f"{value} is both positive and ignored. Take it out of --positive or --ignore.")
        if value not in found:
            raise InputError(f"The positive value {value} is not in the labels, which hold {listing}.")
    if len(found) < 2 or set(found) == set(request.positive):
        with open_raster(scenes[0].labels.path) as raster:
            tag = None if request.nodata_is_class else raster.nodata
        remedy = "Label some background too, or ignore less."
        if tag is not None:
            remedy = f"They tag {tag:g} as nodata; if {tag:g} is the background, pass --nodata-is-class."
        raise InputError(f"The labels leave a single class (values: {listing}), so any map would score 100. {remedy}")
    if not request.positive and len(found) > MAX_CLASSES:
        raise InputError(
            f"The labels hold {len(found)} values; the limit is {MAX_CLASSES}. Merge some, or use --positive."
        )
    return Legend(
        positive=tuple(sorted(set(request.positive))),
        classes=() if request.positive else tuple(found),
        ignore=tuple(sorted(set(request.ignore))),
        nodata_is_class=request.nodata_is_class,
    )


def _blocks(surveys: list[Survey], legend: Legend) -> list[Block]:
    return [
        Block(index, window, sum(pixels for value, pixels in found.items() if value not in legend.ignore))
        for index, each in enumerate(surveys)
        for window, found in each.values.items()
    ]


def _split(scenes: list[Scene], blocks: list[Block], tested: set[str], side: int) -> tuple[Scene, ...]:
    whole = [Block(index, scene.grid.whole, 0) for index, scene in enumerate(scenes) if scene.name in tested]
    test = whole or splitting.hold_out(blocks, splitting.TEST_SHARE, side)
    rest = [block for block in blocks if block not in test and scenes[block.scene].name not in tested]
    if not test or not (validation := splitting.hold_out(rest, splitting.VALIDATION_SHARE, side)):
        raise InputError("There is too little labelled ground to split into training, validation and test. Add more.")
    return tuple(
        scene.model_copy(
            update={
                part: tuple(block.window for block in chosen if block.scene == index)
                for part, chosen in (("test", test), ("validation", validation))
            }
        )
        for index, scene in enumerate(scenes)
    )


def _check_split(dataset: Dataset) -> None:
    split = Split(dataset)
    for part, regions in (("training", split.training(0)), ("validation", split.validation(0)), ("test", split.test())):
        if len(found := _some_classes(regions)) < 2:
            held = f"only the class '{dataset.legend.names[found.pop()]}'" if found else "no labels"
            raise InputError(
                f"The {part} ground would hold {held} once the other parts, and any scenes that overlap them, are "
                "kept out. Label more ground, or choose the test scenes with --test."
            )


def _some_classes(regions: list[Region]) -> set[int]:
    """Stops at two."""
    found: set[int] = set()
    for _, source, window in regions:
        for tile in window.tiles(READ_SIDE):
            found |= set(np.unique(source.read_labels(tile)).tolist()) - {UNLABELLED}
            if len(found) > 1:
                return found
    return found
