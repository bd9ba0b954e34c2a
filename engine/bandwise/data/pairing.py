"""Match each image with its label file: by footprint where both are georeferenced, else by name."""

import os
import re
from collections import Counter
from collections.abc import Hashable
from pathlib import Path
from typing import NamedTuple

from bandwise.core.assets import Grid
from bandwise.data import geography
from bandwise.data.vectors import is_vector
from bandwise.errors import InputError

Keys = dict[Path, Hashable]


class _Fit(NamedTuple):
    """The share of an image that labels cover, and the share of the labels that lies on the image."""

    cover: float
    tightness: float


def pair(images: dict[Path, Grid], labels: dict[Path, Grid]) -> dict[Path, Path]:
    """Return the label file of each image, leaving out images that have none."""
    by_name = _by_name(list(images), list(labels))
    if all(grid.crs for grid in (*images.values(), *labels.values())):
        return _by_footprint(images, labels, by_name)
    if not by_name:
        raise InputError(
            f"No label file's name matches an image's (such as {next(iter(labels)).name} and "
            f"{next(iter(images)).name}), and not all are georeferenced. Give each pair the same name or number."
        )
    for image, label in by_name.items():
        if is_vector(label) or (images[image].crs and labels[label].crs):
            continue
        if images[image].shape != labels[label].shape:
            raise InputError(
                f"{label} is {_size(labels[label])} but {image} is {_size(images[image])}. "
                "Without a CRS on both they must be the same size."
            )
    return by_name


def _by_footprint(images: dict[Path, Grid], labels: dict[Path, Grid], by_name: dict[Path, Path]) -> dict[Path, Path]:
    touches = geography.overlapping(list(images.values()), list(labels.values()))
    pairs = {}
    for (image, grid), row in zip(images.items(), touches, strict=True):
        fits = {label: _fit(grid, labels[label]) for label, near in zip(labels, row, strict=True) if near}
        fits = {label: fit for label, fit in fits.items() if fit.cover > 0}
        best = [label for label, fit in fits.items() if fit == max(fits.values())]
        # A vector file's footprint is only the box around its polygons, so its name is the better guide.
        if (named := by_name.get(image)) and is_vector(named) and named in fits:
            best = [named]
        if len(best) > 1 and named not in best:
            raise InputError(
                f"{best[0].name} and {best[1].name} cover {image.name} equally. "
                "Narrow `labels`, or give each pair the same name or number."
            )
        if best:
            pairs[image] = best[0] if len(best) == 1 else by_name[image]
    if not pairs:
        image, label = next(iter(images)), next(iter(labels))
        raise InputError(
            f"No labels overlap any image: {image.name} covers {_extent(images[image])} and {label.name} covers "
            f"{_extent(labels[label])}. Check that each file's CRS is right."
        )
    return pairs


def _fit(image: Grid, labels: Grid) -> _Fit:
    footprint = geography.carry(labels.whole, labels, image)
    common = footprint.intersect(image.whole).area
    return _Fit(float(f"{common / image.whole.area:.3g}"), round(common / max(footprint.area, 1), 3))


def _by_name(images: list[Path], labels: list[Path]) -> dict[Path, Path]:
    """Pair files by ever looser likenesses of name, each tried on the files that are still unpaired."""
    if len(labels) == 1 and (len(images) == 1 or is_vector(labels[0])):
        return dict.fromkeys(images, labels[0])
    pairs: dict[Path, Path] = {}
    stems = _stems(images)
    for image_keys, label_keys in (
        (stems, _stems(labels)),
        (stems, _leading_stems(labels, set(stems.values()))),
        (_distinguishing_words(images), _distinguishing_words(labels)),
        (_last_number(images), _last_number(labels)),
    ):
        taken = set(pairs.values())
        label_of = {key: label for key, label in _unique(label_keys).items() if label not in taken}
        for key, image in _unique(image_keys).items():
            if key in label_of:
                pairs.setdefault(image, label_of[key])
    return dict(sorted(pairs.items()))


def _stems(paths: list[Path]) -> Keys:
    return {path: path.stem.lower() for path in paths}


def _leading_stems(paths: list[Path], known: set[Hashable]) -> Keys:
    """Key each file by the longest known name that it begins with, as scene_1 in scene_1_24label."""
    keys: Keys = {}
    for path in paths:
        starts = [path.stem[: gap.start()].lower() for gap in re.finditer(r"[\W_]", path.stem)]
        keys[path] = next((start for start in reversed(starts) if start in known), "")
    return keys


def _distinguishing_words(paths: list[Path]) -> Keys:
    """Key each file by its numbers and by the words that not all share.

    Folders below the common one count too, since some layouts name the folder and call every file image.tif.
    """
    folder = os.path.commonpath([path.parent for path in paths])
    words = {path: _words(str(path.relative_to(folder).with_suffix(""))) for path in paths}
    shared = {word for word in set.intersection(*map(set, words.values())) if isinstance(word, str)}
    return {path: tuple(word for word in words[path] if word not in shared) for path in paths}


def _last_number(paths: list[Path]) -> Keys:
    return {path: tuple(word for word in _words(path.stem) if isinstance(word, int))[-1:] for path in paths}


def _words(text: str) -> list[str | int]:
    return [int(word) if word.isdecimal() else word for word in re.findall(r"\d+|[^\W\d_]+", text.lower())]


def _unique(keys: Keys) -> dict[Hashable, Path]:
    """Return the file of each key that only one file has."""
    uses = Counter(keys.values())
    return {key: path for path, key in keys.items() if key and uses[key] == 1}


def _size(grid: Grid) -> str:
    return f"{grid.shape[1]} × {grid.shape[0]} px"


def _extent(grid: Grid) -> str:
    west, south, east, north = geography.bounds(grid, grid.whole, geography.DEGREES)
    return f"longitude {west:.4f} to {east:.4f}, latitude {south:.4f} to {north:.4f}"
