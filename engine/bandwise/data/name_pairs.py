"""Pair images with label files by the likeness of their names."""

import os
import re
from collections import Counter
from collections.abc import Hashable, Iterator
from pathlib import Path

Keys = dict[Path, Hashable]


def by_name(images: list[Path], labels: list[Path]) -> dict[Path, Path]:
    """Pair files by ever looser likenesses of name, each tried on the files that are still unpaired."""
    if len(labels) == len(images) == 1:
        return {images[0]: labels[0]}
    pairs: dict[Path, Path] = {}
    for image_keys, label_keys in _likenesses(images, labels):
        taken = set(pairs.values())
        label_of = {key: label for key, label in _unique(label_keys).items() if label not in taken}
        for key, image in _unique(image_keys).items():
            if key in label_of:
                pairs.setdefault(image, label_of[key])
        if len(pairs) == min(len(images), len(labels)):
            break
    return pairs


def named_after(images: list[Path], labels: list[Path]) -> dict[Path, Path | None]:
    """Return the image, if any, whose name each label file's begins with."""
    image_of = _unique(_stems(images))
    return {label: image_of.get(stem) for label, stem in _leading_stems(labels, set(image_of)).items()}


def starts_of(stem: str) -> list[str]:
    """List the beginnings of a name that end at a gap between words, in lower case."""
    return [stem[: gap.start()].lower() for gap in re.finditer(r"[\W_]", stem)]


def _likenesses(images: list[Path], labels: list[Path]) -> Iterator[tuple[Keys, Keys]]:
    stems, label_stems = _stems(images), _stems(labels)
    yield stems, label_stems
    yield stems, _leading_stems(labels, set(stems.values()))
    yield _leading_stems(images, set(label_stems.values())), label_stems
    yield _distinguishing_words(images), _distinguishing_words(labels)
    yield _last_number(images), _last_number(labels)


def _stems(paths: list[Path]) -> Keys:
    return {path: path.stem.lower() for path in paths}


def _leading_stems(paths: list[Path], known: set[Hashable]) -> Keys:
    """Key each file by the longest known name that it begins with, as scene_1 in scene_1_24label."""
    keys: Keys = {}
    for path in paths:
        keys[path] = next((start for start in reversed(starts_of(path.stem)) if start in known), "")
    return keys


def _distinguishing_words(paths: list[Path]) -> Keys:
    """Key each file by its numbers and by the words that not all share.

    Folders below the common one count too, since some layouts name the folder and call every file image.tif.
    """
    folder = os.path.commonpath({os.fspath(path.parent) for path in paths})
    words = {path: words_of(str(path).removeprefix(folder).removesuffix(path.suffix)) for path in paths}
    shared = {word for word in set.intersection(*map(set, words.values())) if isinstance(word, str)}
    return {path: tuple(word for word in words[path] if word not in shared) for path in paths}


def _last_number(paths: list[Path]) -> Keys:
    return {path: tuple(word for word in words_of(path.stem) if isinstance(word, int))[-1:] for path in paths}


def words_of(text: str) -> list[str | int]:
    return [int(word) if word.isdecimal() else word for word in re.findall(r"\d+|[^\W\d_]+", text.lower())]


def _unique(keys: Keys) -> dict[Hashable, Path]:
    """Return the file of each key that only one file has."""
    uses = Counter(keys.values())
    return {key: path for path, key in keys.items() if key and uses[key] == 1}
