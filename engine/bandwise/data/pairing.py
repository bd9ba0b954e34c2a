"""Match each image with its label files: by footprint where both are placed, else by name."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import NamedTuple, TypeVar

import numpy as np
import shapely

from bandwise.core.assets import Grid
from bandwise.core.windows import Shape
from bandwise.data import geography
from bandwise.data.geography import Bounds
from bandwise.data.name_pairs import by_name, named_after, starts_of, words_of
from bandwise.data.vectors import is_vector
from bandwise.errors import InputError

# Labels were made for an image if the first share of them lies on it.
MOSTLY, WHOLLY = 0.9, 0.99
# A smaller share is only a rounding error in the edge that two tiles have in common.
LEAST_SHARED = 1e-6

One = TypeVar("One")
Other = TypeVar("Other")
Pairs = dict[Path, tuple[Path, ...]]


class DrawnOn(NamedTuple):
    """The image that shapes were drawn on, as their file gives it."""

    name: str
    size: Shape | None


class Fit(NamedTuple):
    """The share of an image that labels cover, and the share of the labels that lies on the image."""

    cover: float
    tightness: float


def is_placed(grid: Grid) -> bool:
    """Tell whether a grid lies somewhere, by a CRS or by a world file alone."""
    a, b, c, d, e, f = grid.transform
    is_in_pixels = (a, b, d, abs(e)) == (1, 0, 0, 1) and abs(c) < 1 and (abs(f) < 1 or f == grid.shape[0])
    return bool(grid.crs) or not is_in_pixels


def pair(images: Mapping[Path, Grid], labels: Mapping[Path, Grid]) -> Pairs:
    """Return the label files of each image, the best fit first, leaving out images that have none.

    Where only one of the two has a CRS, the other's coordinates are taken to be in it.
    """
    named = by_name(list(images), list(labels))
    placed = {path: grid for path, grid in images.items() if is_placed(grid)}
    pairs = _by_footprint(placed, {path: grid for path, grid in labels.items() if is_placed(grid)}, named)
    for image, label in named.items():
        if image in placed and is_placed(labels[label]):
            continue
        if not is_vector(label) and images[image].shape != labels[label].shape:
            raise InputError(unequal_sizes(label, labels[label], image, images[image]))
        pairs[image] = (label,)
    taken = {label for own in pairs.values() for label in own}
    if spare := [label for label in labels if is_vector(label) and label not in taken]:
        unplaced = [image for image in images if image not in placed]
        # An image that lies nowhere takes every vector file whose name begins with its own, or all if it is alone.
        owners = named_after(unplaced, spare) if pairs or len(images) > 1 else dict.fromkeys(spare, *unplaced)
        for label, owner in owners.items():
            if owner:
                pairs[owner] = (*pairs.get(owner, ()), label)
    if pairs:
        return pairs
    image, label = next(iter(named.items()), (next(iter(images)), next(iter(labels))))
    if image in placed and is_placed(labels[label]):
        raise InputError(
            f"No labels overlap any image: {image.name} covers {_extent(images[image])} and {label.name} covers "
            f"{_extent(labels[label])}. Check that each file's CRS is right."
        )
    raise InputError(
        f"No label file's name matches an image's (such as {label.name} and {image.name}), and not all are "
        "georeferenced. Give each pair the same name or number."
    )


def pair_drawings(
    images: Mapping[Path, Grid], files: Mapping[Path, Mapping[str, DrawnOn]]
) -> dict[Path, tuple[tuple[Path, ...], str]]:
    """Return the files that hold the shapes drawn on each image, and its entry in them.

    A drawing belongs to the image that its file is named after, or else to the one that it names. Looser likenesses
    of name count only if they give every image a file.
    """
    with_stem = defaultdict[str, list[Path]](list)
    for image in images:
        with_stem[image.stem.lower()].append(image)
    # A map of one image may be named after it, as chip_1_classes is.
    for image in images if len(images) == 1 else ():
        for start in starts_of(image.stem):
            with_stem[start] = [image]
    alike = {label: image for image, label in by_name(list(images), list(files)).items()}
    is_one_each = len(alike) == len(images) == sum(map(len, files.values()))
    pairs: dict[Path, tuple[tuple[Path, ...], str]] = {}
    for path, entries in files.items():
        for entry, drawn in entries.items():
            stated = PureWindowsPath(drawn.name)
            meant = [] if entry else with_stem.get(path.stem.lower())
            meant = (
                meant or with_stem.get(stated.stem.lower()) or ([alike[path]] if is_one_each and path in alike else [])
            )
            if not meant:
                continue
            image = _nearest(meant, path, stated)
            if drawn.size and drawn.size != images[image].shape:
                raise InputError(
                    f"{path} was drawn on an image of {_size(drawn.size)}, but {image} is "
                    f"{_size(images[image].shape)}. Use the images that it was drawn on."
                )
            others, known = pairs.get(image, ((), entry))
            if known != entry:
                raise InputError(f"Both '{known}' and '{entry}' in the labels could be {image}. Name each image apart.")
            pairs[image] = (*others, path), entry
    if not pairs:
        path, entries = next(iter(files.items()))
        listed = ", ".join(each.name for each in list(entries.values())[:3]) or "no image"
        raise InputError(
            f"{path} labels {listed}, but the images have names such as {next(iter(images)).name}. "
            "Give the images that it was drawn on, under those names."
        )
    return pairs


def overlaps(images: Mapping[One, Grid], labels: Mapping[Other, Grid]) -> dict[One, dict[Other, Fit]]:
    """Return the labels that lie on each image. Those that lie on it most wholly come first, then the smaller."""
    found: dict[One, dict[Other, Fit]] = {image: {} for image in images}
    for crs in dict.fromkeys(grid.crs for grid in labels.values()) if images else ():
        boxes = {label: _box(grid) for label, grid in labels.items() if grid.crs == crs}
        places = {image: box for image, grid in images.items() if np.isfinite(box := _box(grid, crs)).all()}
        image_keys, label_keys = list(places), list(boxes)
        index = shapely.STRtree(shapely.box(*np.transpose(list(boxes.values()))))
        for one, other in sorted(index.query(shapely.box(*np.reshape(list(places.values()), (-1, 4)).T)).T.tolist()):
            image, label = image_keys[one], label_keys[other]
            if max(fit := _fit(places[image], boxes[label])) > LEAST_SHARED:
                found[image][label] = fit
    return {
        image: dict(sorted(fits.items(), key=lambda each: (-round(each[1].tightness, 3), round(each[1].cover, 3))))
        for image, fits in found.items()
    }


def of_same_land(rasters: Mapping[Path, Grid]) -> list[tuple[Path, Path]]:
    """List the pairs of rasters that each cover most of the other."""
    fits = overlaps(rasters, rasters)
    return [(one, other) for one in fits for other, fit in fits[one].items() if one < other and min(fit) >= WHOLLY]


def unequal_sizes(label: Path, own: Grid, image: Path | str, grid: Grid) -> str:
    """Say that labels cannot be laid on an image."""
    return (
        f"{label} is {_size(own.shape)} but {image} is {_size(grid.shape)}. "
        "Without a CRS or a world file on both they must be the same size."
    )


def _by_footprint(images: Mapping[Path, Grid], labels: Mapping[Path, Grid], named: dict[Path, Path]) -> Pairs:
    """Give an image its own labels, if some were made for it, and all others on it that were made for no image."""
    with_grid = defaultdict[Grid, list[Path]](list)
    for label, grid in labels.items():
        with_grid[grid].append(label)
    own: dict[Path, Path] = {}
    for image, grid in images.items():
        if image in named and (label := named[image]) in labels:
            fit = Fit(1, 1) if labels[label] == grid else _fit(_box(grid, labels[label].crs), _box(labels[label]))
            if fit.tightness >= MOSTLY and (fit.cover >= MOSTLY or is_vector(label)):
                own[image] = label
        if image not in own and len(same := with_grid.get(grid, [])) == 1:
            own[image] = same[0]
    taken = set(own.values())
    spare = overlaps({image: images[image] for image in own}, {k: v for k, v in labels.items() if k not in taken})
    pairs = {image: (label, *spare[image]) for image, label in own.items()}
    for image, fits in overlaps({k: v for k, v in images.items() if k not in own}, labels).items():
        # The polygons of the next scene say nothing of this one, which would otherwise be all background.
        fits = {k: fit for k, fit in fits.items() if k not in taken or not is_vector(k) or fit.tightness >= MOSTLY}
        exact = [label for label, fit in fits.items() if min(fit) >= MOSTLY and not is_vector(label)]
        if chosen := [label for label in fits if label not in taken or not exact or label == exact[0]]:
            pairs[image] = tuple(sorted(chosen) if all(map(is_vector, chosen)) else chosen)
    return pairs


def _box(grid: Grid, crs: str | None = None) -> Bounds:
    """Return a grid's bounds in `crs`, or in its own coordinates if either CRS is missing."""
    if crs and grid.crs and crs != grid.crs:
        return geography.bounds(grid, grid.whole, crs)
    (a, b, c, d, e, f), (height, width) = grid.transform, grid.shape
    corners = (0, 0), (0, width), (height, 0), (height, width)
    x, y = [a * col + b * row + c for row, col in corners], [d * col + e * row + f for row, col in corners]
    return min(x), min(y), max(x), max(y)


def _fit(image: Bounds, labels: Bounds) -> Fit:
    width, height = (max(min(image[side + 2], labels[side + 2]) - max(image[side], labels[side]), 0) for side in (0, 1))
    return Fit(*(width * height / ((east - west) * (north - south)) for west, south, east, north in (image, labels)))


def _nearest(images: list[Path], labels: Path, stated: PureWindowsPath) -> Path:
    """Of images with one name, choose the one whose folders are named most like the labels' and the `stated` ones."""
    if len(images) == 1:
        return images[0]
    known = set(words_of(f"{labels} {stated.parent}"))
    likeness = {
        image: (image.parent == labels.parent, -len(set(words_of(str(image.parent))) - known)) for image in images
    }
    first, second, *_ = sorted(images, key=likeness.__getitem__, reverse=True)
    if likeness[first] == likeness[second]:
        raise InputError(f"{labels} could belong to {first} or to {second}. Name each image apart, or leave one out.")
    return first


def _size(shape: Shape) -> str:
    return f"{shape[1]} × {shape[0]} px"


def _extent(grid: Grid) -> str:
    if not grid.crs:
        return "x {0:.7g} to {2:.7g}, y {1:.7g} to {3:.7g} with no CRS".format(*_box(grid))
    west, south, east, north = geography.bounds(grid, grid.whole, geography.DEGREES)
    return f"longitude {west:.4f} to {east:.4f}, latitude {south:.4f} to {north:.4f}"
