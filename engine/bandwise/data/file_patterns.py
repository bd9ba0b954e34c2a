"""From files, folders and patterns to the files that they mean."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

from bandwise.data import sentinel2
from bandwise.data.vectors import is_vector
from bandwise.errors import InputError

SIDECARS = (
    *(".xml", ".ovr", ".msk", ".tfw", ".pgw", ".jgw", ".j2w", ".wld", ".hdr", ".rrd", ".aux", ".qml", ".qmd", ".txt"),
    *(".prj", ".dbf", ".shx", ".cpg", ".qix", ".sbn", ".sbx", ".gpkg-wal", ".gpkg-shm", ".db"),
)


def find_files(patterns: Sequence[str], option: str) -> list[Path]:
    """Each pattern is a file, a folder, a Sentinel-2 product or a glob."""
    found: list[Path] = []
    for pattern in map(os.path.expanduser, patterns):
        matches = [pattern] if pattern and Path(pattern).exists() else glob.glob(pattern, recursive=True)  # noqa: PTH207
        paths = [path for match in matches for path in _contents(Path(match))]
        if not (paths := [path for path in paths if path.suffix.lower() not in SIDECARS and path.name[0] != "."]):
            raise InputError(f"{option} '{pattern}' matches no file. Check the path, and put the pattern in quotes.")
        found += paths
    return sorted({Path(os.path.abspath(path)) for path in found})  # noqa: PTH100


def image_files(patterns: Sequence[str], option: str) -> list[Path]:
    if not (files := [path for path in find_files(patterns, option) if not is_vector(path)]):
        raise InputError(f"{option} '{patterns[0]}' matches only vector files. Point it at the rasters.")
    return files


def in_natural_order(name: str) -> list[str]:
    return [part.zfill(12) if part.isdecimal() else part for part in re.findall(r"\d+|\D+", name)]


def _contents(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if sentinel2.is_product(path):
        return sentinel2.band_files(path)
    return [
        each for child in path.iterdir() if child.is_file() or sentinel2.is_product(child) for each in _contents(child)
    ]
