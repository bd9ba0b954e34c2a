"""Datasets as TOML files that a user may edit."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from bandwise.core.dataset import Dataset
from bandwise.core.files import file_name, write_whole
from bandwise.core.record import checked
from bandwise.errors import BandwiseError, InputError, require_format
from bandwise.store import toml_files
from bandwise.store.toml_files import table
from bandwise.store.workspace import Workspace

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
    except BandwiseError:
        return name


def require_own_format(workspace: Workspace, name: str) -> None:
    """A later release's file is not ours to replace, rename or delete."""
    with suppress(InputError):
        load(workspace, name)


def save(workspace: Workspace, dataset: Dataset) -> Path:
    fields = {"format": FORMAT, **dataset.model_dump(mode="json", exclude_none=True)}
    legend, scenes = fields.pop("legend"), fields.pop("scenes")
    tables = [table(HEADER, fields), table("[legend]", legend), *(table("[[scenes]]", scene) for scene in scenes)]
    path = path_of(workspace, dataset.name)
    write_whole(path, "\n".join(tables))
    return path


@lru_cache(maxsize=16)
def _parse(path: Path, name: str, content: bytes) -> Dataset:
    fields = toml_files.parse(path, content)
    if "format" not in fields:
        raise InputError(f"{path} has lost its line `format = {FORMAT}`. Put it back at the top.")
    require_format(fields.pop("format"), FORMAT, str(path))
    return checked(Dataset, {**fields, "name": name}, str(path))
