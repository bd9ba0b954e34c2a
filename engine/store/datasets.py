"""Datasets as TOML files that a user may edit."""

import json
import tomllib
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from pydantic import ValidationError

from engine.core.dataset import Dataset
from engine.core.errors import InputError, require_format
from engine.core.files import file_name, write_whole
from engine.store.workspace import Workspace

FORMAT = 1
MAX_NAME_BYTES = 72
HEADER = """\
# Test and validation ground are rectangles of pixels: [row, column, height, width].
# The rest trains, less `gap` pixels around them. After an edit, new sweeps start afresh.
"""


def path_of(workspace: Workspace, name: str) -> Path:
    if name != name.strip() or not name.isprintable() or not 0 < len(name.encode()) <= MAX_NAME_BYTES:
        raise InputError(
            f"{name!r} cannot name a dataset. Use 1 to {MAX_NAME_BYTES} bytes of printable text, not padded by spaces."
        )
    return workspace.folder("datasets") / f"{file_name(name)}.toml"


def names(workspace: Workspace) -> list[str]:
    return sorted(unquote(path.stem) for path in workspace.folder("datasets").glob("*.toml"))


def load(workspace: Workspace, name: str) -> Dataset:
    path = path_of(workspace, name)
    if not path.exists():
        known = ", ".join(names(workspace)) or "none yet"
        raise InputError(f"There is no dataset '{name}' (yours: {known}). Add it with `bandwise add`.")
    return _parse(path, name, path.read_bytes())


def key_of(workspace: Workspace, name: str) -> str:
    """A file that cannot be read must not stand in the way of other datasets, or of being replaced."""
    try:
        return load(workspace, name).key
    except InputError:
        return name


def save(workspace: Workspace, dataset: Dataset) -> Path:
    fields = {"format": FORMAT, **dataset.model_dump(mode="json", exclude_none=True)}
    legend, scenes = fields.pop("legend"), fields.pop("scenes")
    tables = [_table(HEADER, fields), _table("[legend]", legend), *(_table("[[scenes]]", scene) for scene in scenes)]
    path = path_of(workspace, dataset.name)
    write_whole(path, "\n".join(tables))
    return path


@lru_cache(maxsize=16)
def _parse(path: Path, name: str, content: bytes) -> Dataset:
    try:
        fields = tomllib.loads(content.decode("utf-8-sig"))
        require_format(fields.pop("format", None), FORMAT, str(path))
        return Dataset.model_validate({**fields, "name": name})
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid UTF-8 TOML: {error}. Mend it there.") from error
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the dataset"
        raise InputError(f"{path}: {place}: {first['msg']}. Mend it there, or add the dataset again.") from error


def _table(heading: str, fields: dict[str, object], prefix: str = "") -> str:
    """Dotted keys and one-line arrays keep a scene on one screen; TOML writers give each number a line."""
    lines = [
        _table("", value, f"{key}.").strip() if isinstance(value, dict) else f"{prefix}{key} = {_value(value)}"
        for key, value in fields.items()
    ]
    return "\n".join([heading, *lines, ""])


def _value(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_value(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_value, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
