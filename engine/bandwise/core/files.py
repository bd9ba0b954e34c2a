"""Files that appear whole or not at all, and the hashes that name things."""

import hashlib
import json
import os
import platform
import re
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import psutil

from bandwise.errors import InputError


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a place to write a file or folder, which becomes `path` only if the block finishes."""
    with _draft_of(path) as draft:
        yield draft
        _replace(draft, path)


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """Yield an empty, temporary folder on the same disk as `path`."""
    with _draft_of(path) as draft:
        draft.mkdir()
        yield draft


def write_whole(path: Path, text: str) -> None:
    """Write a text file so that it appears whole or not at all."""
    with staged(path) as draft:
        draft.write_text(text, encoding="utf-8")


def check_outputs(outputs: Iterable[Path], inputs: Sequence[Path], overwrite: bool) -> None:
    """Refuse an output that is a folder or one of the inputs, or that exists unless `overwrite` is set."""
    for path in outputs:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file in it.")
        if path.exists() and any(map(path.samefile, inputs)):
            raise InputError(f"{path} is itself an input. Write to another file.")
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists. Write elsewhere, or use `overwrite=True`.")


def file_name(text: str) -> str:
    """Escape any text as one path component; `urllib.parse.unquote` gives it back."""
    return re.sub(r"^\.|[^\w .,+'()-]", lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode()), text)


def short_hash(*parts: object) -> str:
    """Return 12 hexadecimal digits that identify these JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def file_stamp(path: Path) -> tuple[int, int] | None:
    """Return a file's modification time and size, which change when it does, or None if there is no file."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_mtime_ns, status.st_size


def file_hash(path: Path) -> str:
    """Return the SHA-256 of a file, cached until the file changes."""
    return _hash(path, file_stamp(path))


@contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and remove whatever is there afterwards.

    Its name holds the machine and the process, so that the next writer there clears what a killed one left.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    machine = short_hash(platform.node())[:6]
    # GDAL adds endings of its own for its temporary files.
    for other in path.parent.glob(f".*.{machine}.*.draft*"):
        owner = re.search(rf"\.{machine}\.(\d{{1,9}})\.\w{{8}}\.draft", other.name)
        if owner and not psutil.pid_exists(int(owner[1])):
            _remove(other)
    draft = path.with_name(f".{path.name[:50]}.{machine}.{os.getpid()}.{uuid.uuid4().hex[:8]}.draft")
    try:
        yield draft
    finally:
        _remove(draft)


def _replace(draft: Path, path: Path) -> None:
    """Rename a draft, retrying because Windows refuses while another process reads the old file."""
    for _ in range(20):
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(0.05)
    draft.replace(path)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


@lru_cache(maxsize=4096)
def _hash(path: Path, stamp: object) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
