"""Files inside a zip, which are named by a path through it: product.zip/product.SAFE/MTD_MSIL2A.xml.

Each function takes ordinary paths as well.
"""

import hashlib
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from bandwise.core.files import file_hash
from bandwise.errors import InputError


class Status(NamedTuple):
    """A file's size in bytes, and when it or its zip was last written."""

    size: int
    modified_ns: int


def is_zip(path: Path) -> bool:
    """Tell whether a path is a file whose name ends in .zip."""
    return path.suffix.lower() == ".zip" and path.is_file()


def on_disk(path: Path) -> Path:
    """Return the zip that holds a file, or else the file itself."""
    return next(filter(is_zip, path.parents), path) if ".zip" in str(path).lower() else path


def status(path: Path) -> Status | None:
    """Return a file's size and time, or None if there is no such file."""
    if not (holder := on_disk(path)).is_file():
        return None
    own = holder.stat()
    size = own.st_size if holder == path else _sizes(holder).get(path.relative_to(holder).as_posix())
    return None if size is None else Status(size, own.st_mtime_ns)


def glob(folder: Path, pattern: str) -> list[Path]:
    """List, sorted, the files that match a pattern in a folder, in a zip, or in a folder of a zip."""
    if not is_zip(holder := on_disk(folder)):
        return sorted(folder.glob(pattern))
    start = "" if holder == folder else f"{folder.relative_to(holder).as_posix()}/"
    meanings = {"**/": "(?:.*/)?", "*": "[^/]*"}
    parts = re.findall(r"\*\*/|\[.+?]|.", pattern)
    rule = "".join(meanings.get(part) or (part if len(part) > 1 else re.escape(part)) for part in parts)
    return sorted(holder / name for name in filter(re.compile(re.escape(start) + rule).fullmatch, _sizes(holder)))


def read_bytes(path: Path) -> bytes:
    """Read a whole file."""
    if (holder := on_disk(path)) == path:
        return path.read_bytes()
    with _opened(holder) as archive:
        return archive.read(path.relative_to(holder).as_posix())


def sha256(path: Path) -> str:
    """Return the SHA-256 of a file's bytes, which is the same zipped or not."""
    holder = on_disk(path)
    return file_hash(path) if holder == path else _member_hash(holder, path, status(path))


def _sizes(archive: Path) -> dict[str, int]:
    return _listing(archive, status(archive))


@lru_cache(maxsize=1024)
def _listing(path: Path, version: object) -> dict[str, int]:
    with _opened(path) as archive:
        return {member.filename: member.file_size for member in archive.infolist() if not member.is_dir()}


@lru_cache(maxsize=4096)
def _member_hash(holder: Path, path: Path, version: object) -> str:
    with _opened(holder) as archive, archive.open(path.relative_to(holder).as_posix()) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path} is not a whole zip ({error}). Download or copy it again.") from error
