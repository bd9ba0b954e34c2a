"""Find out what a user's files hold: scenes, bands, pixel size and label values."""

from collections import Counter
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from bandwise.core.dataset import FileStamp, Scene
from bandwise.core.legend import LabelReading
from bandwise.data import labels as label_files
from bandwise.data import splitting, vectors
from bandwise.data.file_patterns import find_files, image_files
from bandwise.data.finding import FoundImage, find_images
from bandwise.data.pairing import pair
from bandwise.data.survey import Survey, survey
from bandwise.errors import InputError

WIDEST_BRIGHTNESS_RATIO = 20


@dataclass(frozen=True)
class AddRequest:
    """`images` and `labels` are files, folders or patterns; `test` holds patterns for image names."""

    name: str
    images: tuple[str, ...]
    labels: tuple[str, ...]
    bands: tuple[str, ...] = ()
    positive: tuple[int | str, ...] = ()
    ignore: tuple[int | str, ...] = ()
    reading: LabelReading = LabelReading()  # noqa: RUF009
    gsd_m: float | None = None
    split: str = "blocks"
    test: tuple[str, ...] = ()
    pansharpened: bool = False
    synthetic: bool = False


@dataclass(frozen=True)
class Inspection:
    """`tested` names the scenes that the request holds out; `side` is that of the surveys' blocks."""

    scenes: list[Scene]
    surveys: list[Survey]
    reading: LabelReading
    tested: set[str]
    side: int
    notes: list[str]

    @property
    def values(self) -> Counter[int]:
        """The pixels of each label value."""
        total = Counter[int]()
        for each in self.surveys:
            for found in each.values.values():
                total.update(found)
        return total


def find(request: AddRequest) -> tuple[list[FoundImage], list[Path]]:
    labels = find_files(request.labels, "--labels")
    files = image_files(request.images, "--images")
    if both := set(files) & set(labels):
        raise InputError(f"{min(both)} matches both --images and --labels. Narrow the patterns.")
    return find_images(files, request.bands, given=request.bands), labels


def inspect(request: AddRequest) -> Inspection:
    """Reads every pixel, so that a bad file is met now and not in a sweep."""
    images, labels = find(request)
    reading = label_files.with_texts(request.reading, labels)
    footprints = {path: label_files.footprint(path, reading) for path in labels}
    pairs = pair({image.paths[0]: image.grid for image in images}, footprints)
    scenes = [_scene(image, pairs[image.paths[0]], request) for image in images if image.paths[0] in pairs]
    tested = _tested(request.test, scenes)
    side = splitting.block_side(sum(scene.grid.whole.area for scene in scenes if scene.name not in tested))
    surveys = [survey(scene, side, reading) for scene in scenes]
    _check_pixels(scenes, surveys)
    notes = [f"{image.paths[0]} has no labels, and is left out." for image in images if image.paths[0] not in pairs]
    notes += [f"{path} belongs to no image, and is left out." for path in labels if path not in pairs.values()]
    if len((first := scenes[0]).image_paths) > 1:
        named = (f"{path.name} as {band}" for path, band in zip(first.image_paths, first.bands, strict=True))
        notes.append(f"Read {', '.join(named)}.")
    notes += label_files.remarks(sorted(set(pairs.values())), reading)
    if not any(scene.gsd_m for scene in scenes):
        notes.append("The pixel size is unknown, so results will give levels but not metres. Pass --gsd to set it.")
    return Inspection(scenes, surveys, reading, tested, side, notes)


def _scene(image: FoundImage, labels: Path, request: AddRequest) -> Scene:
    return Scene(
        name=image.name,
        bands=image.bands(request.bands),
        gsd_m=image.pixel_size_m(request.gsd_m),
        grid=image.grid,
        image=FileStamp.of(image.paths[0]),
        more_bands=tuple(map(FileStamp.of, image.paths[1:])),
        labels=FileStamp.of(labels),
        label_sidecars=tuple(map(FileStamp.of, vectors.sidecars(labels))),
    )


def _tested(patterns: tuple[str, ...], scenes: list[Scene]) -> set[str]:
    def matches(scene: Scene, pattern: str) -> bool:
        path = scene.image.path
        return (
            fnmatch(path.name, pattern) or fnmatch(scene.name, pattern) or pattern == scene.name or path.match(pattern)
        )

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
