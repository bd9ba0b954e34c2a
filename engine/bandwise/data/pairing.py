"""Match each image with its label file: by footprint where both are georeferenced, else by name."""

import os
import re
from collections import Counter
from collections.abc import Hashable
from pathlib import Path

from bandwise.core.dataset import Grid
from bandwise.data import geography
from bandwise.data.vectors import is_vector
from bandwise.errors import InputError

Keys = dict[Path, Hashable]


def pair(images: dict[Path, Grid], labels: dict[Path, Grid]) -> dict[Path, Path]:
    """Images that have no labels are left out."""
    by_name = _by_name(list(images), list(labels))
    if all(grid.crs for grid in (*images.values(), *labels.values())):
        return _by_footprint(images, labels, by_name)
    if not by_name:
        raise InputError(
            f"No label file's name matches an image's (such as {next(iter(labels)).name} and "
            f"{next(iter(images)).name}), and not all are georeferenced. Give each pair the same name or number."
        )
    for image, label in by_name.items():
        placed = is_vector(label) or (images[image].crs and labels[label].crs)
        if images[image].shape != labels[label].shape and not placed:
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
        best = [label for label, fit in fits.items() if fit == max(fits.values()) and fit[0] > 0]
        # A vector file's footprint is only the box around its polygons, so its name is the better guide.
        if (named := by_name.get(image)) and is_vector(named) and fits.get(named, (0,))[0] > 0:
            best = [named]
        if len(best) > 1 and named not in best:
            raise InputError(
                f"{best[0].name} and {best[1].name} cover {image.name} equally. "
                "Narrow --labels, or give each pair the same name or number."
            )
        if best:
            pairs[image] = best[0] if len(best) == 1 else by_name[image]
    if not pairs:
        (image, image_grid), (label, label_grid) = next(iter(images.items())), next(iter(labels.items()))
        raise InputError(
            f"No labels overlap any image: {image.name} covers {_extent(image_grid)} and {label.name} covers "
            f"{_extent(label_grid)}. Check that each file's CRS is right."
        )
    return pairs


def _fit(image: Grid, labels: Grid) -> tuple[float, float]:
    """The share of the image that is covered, and then how tightly."""
    footprint = geography.carry(labels.whole, labels, image)
    common = footprint.intersect(image.whole).area
    return float(f"{common / image.whole.area:.3g}"), round(common / max(footprint.area, 1), 3)


def _by_name(images: list[Path], labels: list[Path]) -> dict[Path, Path]:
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
        pairs = {**{image: label_of[key] for key, image in _unique(image_keys).items() if key in label_of}, **pairs}
    return dict(sorted(pairs.items()))


def _stems(paths: list[Path]) -> Keys:
    return {path: path.stem.lower() for path in paths}


def _leading_stems(paths: list[Path], known: set[Hashable]) -> Keys:
    """The longest known name that each begins with, as scene_1 in scene_1_24label."""
    starts = {path: [path.stem[: gap.start()].lower() for gap in re.finditer(r"[\W_]", path.stem)] for path in paths}
    return {path: next((start for start in reversed(starts[path]) if start in known), "") for path in paths}


def _distinguishing_words(paths: list[Path]) -> Keys:
    """Below the common folder, since some layouts name the folder and call every file image.tif."""
    folder = os.path.commonpath([path.parent for path in paths])
    words = {path: _words(str(path.relative_to(folder).with_suffix(""))) for path in paths}
    shared = {word for word in set.intersection(*map(set, words.values())) if isinstance(word, str)}
    return {path: tuple(word for word in words[path] if word not in shared) for path in paths}


def _last_number(paths: list[Path]) -> Keys:
    return {path: tuple(word for word in _words(path.stem) if isinstance(word, int))[-1:] for path in paths}


def _words(text: str) -> list[str | int]:
    return [int(word) if word.isdecimal() else word for word in re.findall(r"\d+|[^\W\d_]+", text.lower())]


def _unique(keys: Keys) -> dict[Hashable, Path]:
    uses = Counter(keys.values())
    return {key: path for path, key in keys.items() if key and uses[key] == 1}


def _size(grid: Grid) -> str:
    return f"{grid.shape[1]} × {grid.shape[0]} px"


def _extent(grid: Grid) -> str:
    west, south, east, north = geography.bounds(grid, grid.whole, geography.DEGREES)
    return f"longitude {west:.4f} to {east:.4f}, latitude {south:.4f} to {north:.4f}"
