"""Files that appear whole or not at all, and the hashes that name things."""

import hashlib
import json
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A place to write a file or folder, which becomes `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.draft")
    try:
        yield draft
        draft.replace(path)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


def write_whole(path: Path, text: str) -> None:
    with staged(path) as draft:
        draft.write_text(text, encoding="utf-8")


def file_name(text: str) -> str:
    """Any text as one path component; `urllib.parse.unquote` gives it back."""
    return re.sub(r"^\.|[^\w .,+'()-]", lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode()), text)


def short_hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def file_stamp(path: Path) -> tuple[int, int] | None:
    """Changes when the file does; None if there is none."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_mtime_ns, status.st_size


def file_hash(path: Path) -> str:
    return _hash(path, file_stamp(path))


@lru_cache(maxsize=4096)
def _hash(path: Path, stamp: object) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
