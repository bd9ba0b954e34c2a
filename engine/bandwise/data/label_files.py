"""Find the label files of a dataset, and give each image its own."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bandwise.core.assets import FileStamp, Grid
from bandwise.core.legend import BACKGROUND, NO_VALUE, LabelReading
from bandwise.core.progress import Report, silent
from bandwise.core.workers import in_processes
from bandwise.data import labels, pairing, vector_files, vectors
from bandwise.data.file_patterns import find_files
from bandwise.data.labels import Outline
from bandwise.data.name_pairs import by_name
from bandwise.data.rasters import READ_SIDE
from bandwise.errors import InputError

LISTED_LEFTOVERS = 5
# Of more images than this, only so many have their labels opened before their pixels are read.
OPENED_FIRST = 200
# Rasters of the same land may differ in this share of it, along the edges of fields.
MOST_DISAGREEMENT = 0.1
COMPARED_WINDOWS = 16


class LabelFiles(NamedTuple):
    """The files that label one image, and its name in them if they label many."""

    paths: tuple[Path, ...]
    entry: str = ""


@dataclass(frozen=True)
class Assignment:
    """The label files of each image that has some, how they are read, and what the user should know of them."""

    files: dict[Path, LabelFiles]
    reading: LabelReading
    notes: list[str]

    @property
    def used(self) -> list[Path]:
        """The files that label some image."""
        return sorted({path for each in self.files.values() for path in each.paths}, key=str)

    def scene_fields(self, image: Path) -> dict[str, Any]:
        """Return the fields of an image's `Scene` that say where its labels are."""
        return scene_fields(self.files[image])


def scene_fields(files: LabelFiles) -> dict[str, Any]:
    """Return the fields of a `Scene` that has these labels."""
    first, *others = map(FileStamp.of, files.paths)
    sidecars = tuple(FileStamp.of(part) for path in files.paths for part in vectors.sidecars(path))
    return {"labels": first, "more_labels": tuple(others), "label_entry": files.entry, "label_sidecars": sidecars}


def find_labels(patterns: Sequence[str], images: Sequence[Path] = (), what: str = "The labels") -> list[Path]:
    """List the label files that the patterns mean. Vector files may lie among the `images`."""
    found = find_files(patterns, what)
    parts = {part for path in found if vectors.is_vector(path) for part in vectors.sidecars(path)}
    found = [
        path
        for path in found
        if path not in parts and (path.name == vector_files.CATALOGUE or not vector_files.is_geodatabase(path))
    ] or found
    found = [path for path in found if not _describes_others(path)] or found
    if not (both := set(images) & set(found)):
        return found
    if not (beside := [path for path in found if vectors.is_vector(path)]):
        raise InputError(f"{min(both)} matches both `images` and `labels`. Narrow the patterns.")
    return beside


def one_place(patterns: Sequence[Path], what: str) -> vectors.Paths:
    """Return the file that is named, or the several of one kind that a folder or a pattern means."""
    if len(patterns) == 1 and os.path.isfile(patterns[0]):  # noqa: PTH113
        return patterns[0]
    first, *others = find_labels(list(map(str, patterns)), what=what)
    if other := next((path for path in others if vectors.is_vector(path) != vectors.is_vector(first)), None):
        raise InputError(_two_kinds(first, other))
    return (first, *others) if others else first


def assign(
    images: Mapping[Path, Grid], paths: Sequence[Path], reading: LabelReading, report: Report = silent
) -> Assignment:
    """Give each image the label files that belong to it."""
    if files := _chip_for_chip(images, paths, reading):
        by_transform = any(not grid.crs and pairing.is_placed(grid) for grid in images.values())
        return Assignment(files, reading.model_copy(update={"by_transform": by_transform}), [])
    read = in_processes(partial(labels.outline, reading=reading), paths, report, "label file")
    outlines = dict(zip(paths, read, strict=True))
    labels.named(reading, list(outlines.values()))
    files = _paired(images, outlines)
    used = {path for each in files.values() for path in each.paths}
    reading = labels.named(reading, [each for path, each in outlines.items() if path in used])
    footprints = {path: each.footprint for path, each in outlines.items() if each.footprint}
    rasters = {image: each.paths for image, each in files.items() if not vectors.is_vector(each.paths)}
    if any(_needs_transforms(images[image], footprints[path]) for image in rasters for path in rasters[image]):
        reading = reading.model_copy(update={"by_transform": True})
    for image, own in rasters.items():
        _check_agreement(image, images[image], {path: footprints[path] for path in own}, reading)

    notes = _leftovers([image for image in images if image not in files], "has no labels", "have no labels")
    notes += _leftovers([path for path in paths if path not in used], "belongs to no image", "belong to no image")
    remarked = list(islice(dict.fromkeys(files.values()), OPENED_FIRST))
    notes += labels.remarks([each.paths for each in remarked], reading, [each.entry for each in remarked])
    return Assignment(files, reading, notes)


def _describes_others(path: Path) -> bool:
    """Tell a list of classes or a STAC item, which would otherwise be read as labels."""
    if path.suffix.lower() not in (".csv", ".json"):
        return False
    with path.open("rb") as file:
        head = file.read(4096).lower()
    return b"wkt" not in head.partition(b"\n")[0] if path.suffix.lower() == ".csv" else b'"stac_version"' in head


def _chip_for_chip(images: Mapping[Path, Grid], paths: Sequence[Path], reading: LabelReading) -> dict[Path, LabelFiles]:
    """Pair very many chips by name alone, if every one has a raster and a sample of those lie on their chips' grids."""
    if len(paths) != len(images) or len(paths) <= 5 * OPENED_FIRST or any(map(vectors.is_vector, paths)):
        return {}
    named = by_name(list(images), list(paths))
    sample = list(named.items())[:: len(paths) // OPENED_FIRST]
    if len(named) < len(images) or any(
        labels.outline(path, reading).footprint != images[image] for image, path in sample
    ):
        return {}
    return {image: LabelFiles((path,)) for image, path in named.items()}


def _paired(images: Mapping[Path, Grid], outlines: Mapping[Path, Outline]) -> dict[Path, LabelFiles]:
    drawn = {path: each.drawn_on for path, each in outlines.items() if each.drawn_on is not None}
    placed = {path: each.footprint for path, each in outlines.items() if each.footprint}
    if drawn and placed:
        raise InputError(_two_kinds(next(iter(drawn)), next(iter(placed))))
    if drawn:
        return {image: LabelFiles(*found) for image, found in pairing.pair_drawings(images, drawn).items()}
    files = {image: LabelFiles(paths) for image, paths in pairing.pair(images, placed).items()}
    for first, *others in (each.paths for each in files.values()):
        if other := next((path for path in others if vectors.is_vector(path) != vectors.is_vector(first)), None):
            raise InputError(_two_kinds(first, other))
    if len(placed) < len(outlines):
        # A file with no shapes in it says that its image has none.
        for image, path in by_name(list(images), list(outlines)).items():
            if path not in placed:
                files[image] = LabelFiles((path,))
    return files


def _two_kinds(one: Path, other: Path) -> str:
    return f"{one} and {other} are labels of different kinds, which cannot be joined. Name files of one kind."


def _needs_transforms(image: Grid, own: Grid) -> bool:
    differs = (image.shape, image.transform) != (own.shape, own.transform)
    return differs and not (image.crs and own.crs) and pairing.is_placed(image) and pairing.is_placed(own)


def _check_agreement(image: Path, grid: Grid, rasters: Mapping[Path, Grid], reading: LabelReading) -> None:
    """Refuse two rasters of the same land that say different things of it, as two years or two legends would."""
    if len(rasters) < 2:
        return
    for pair in pairing.of_same_land(rasters):
        compared = differing = 0
        windows = grid.whole.tiles(READ_SIDE)
        for window in windows[:: -(-len(windows) // COMPARED_WINDOWS)]:
            one, other = (labels.read_values(path, grid, window, reading) for path in pair)
            both = (one != NO_VALUE) & (other != NO_VALUE) & ((one != BACKGROUND) | (other != BACKGROUND))
            compared, differing = compared + int(both.sum()), differing + int(np.sum(both & (one != other)))
        if differing > MOST_DISAGREEMENT * compared:
            raise InputError(
                f"{pair[0].name} and {pair[1].name} cover {image.name} equally, and differ in "
                f"{100 * differing / compared:.0f} % of their labels. Narrow `labels` to one of them, or tag the land "
                "that each leaves unlabelled as nodata."
            )


def _leftovers(paths: Sequence[Path], of_one: str, of_many: str) -> list[str]:
    if len(paths) <= LISTED_LEFTOVERS:
        return [f"{path} {of_one}, and is left out." for path in paths]
    listed = ", ".join(path.name for path in paths[:LISTED_LEFTOVERS])
    return [f"{len(paths):,} files {of_many}, and are left out: {listed} and others."]
