"""Find the label files of a dataset, and give each image its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bandwise.core.assets import FileStamp, Grid
from bandwise.core.legend import LabelReading
from bandwise.core.progress import Report, silent
from bandwise.data import labels, vectors
from bandwise.data.file_patterns import find_files
from bandwise.data.pairing import pair
from bandwise.errors import InputError


@dataclass(frozen=True)
class Assignment:
    """The label files of each image that has some, how they are read, and what the user should know of them."""

    files: dict[Path, tuple[Path, ...]]
    reading: LabelReading
    notes: list[str]

    @property
    def used(self) -> list[Path]:
        """The files that label some image."""
        return sorted({path for paths in self.files.values() for path in paths})

    def scene_fields(self, image: Path) -> dict[str, Any]:
        """Return the fields of an image's `Scene` that say where its labels are."""
        first = self.files[image][0]
        return {"labels": FileStamp.of(first), "label_sidecars": tuple(map(FileStamp.of, vectors.sidecars(first)))}


def find_labels(patterns: Sequence[str], images: Sequence[Path] = ()) -> list[Path]:
    """List the label files that the patterns mean. Vector files may lie among the `images`."""
    found = find_files(patterns, "The labels")
    if both := set(images) & set(found):
        raise InputError(f"{min(both)} matches both `images` and `labels`. Narrow the patterns.")
    return found


def assign(images: dict[Path, Grid], paths: list[Path], reading: LabelReading, report: Report = silent) -> Assignment:
    """Give each image the label files that belong to it."""
    reading = labels.with_texts(reading, paths)
    pairs = pair(images, {path: labels.footprint(path, reading) for path in paths})
    used = set(pairs.values())
    notes = [f"{image} has no labels, and is left out." for image in images if image not in pairs]
    notes += [f"{path} belongs to no image, and is left out." for path in paths if path not in used]
    return Assignment(
        {image: (path,) for image, path in pairs.items()}, reading, notes + labels.remarks(sorted(used), reading)
    )
