"""Datasets as TOML files that a user may edit."""

import tomllib
from contextlib import suppress
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from bandwise.core.dataset import Dataset, Scene
from bandwise.core.files import file_name, write_whole
from bandwise.core.record import checked
from bandwise.errors import BandwiseError, InputError, require_format
from bandwise.store import migrations
from bandwise.store.migrations import FORMAT, DatasetOfFormat1
from bandwise.store.workspace import Store

MAX_NAME_BYTES = 72
HEADER = """\
# Test and validation windows are rectangles of pixels: [row, column, height, width].
# The rest trains, less the split's gap around them. After an edit, new sweeps start afresh.
"""


def path_of(store: Store, name: str) -> Path:
    """Return the file of a dataset, refusing a name that cannot be one."""
    if not name:
        raise InputError("The dataset has no name. Give it one.")
    if name != name.strip() or not name.isprintable() or len(name.encode()) > MAX_NAME_BYTES:
        raise InputError(
            f"{name!r} cannot name a dataset. Use 1 to {MAX_NAME_BYTES} bytes of printable text, not padded by spaces."
        )
    return store.folder("datasets") / f"{file_name(name)}.toml"


def paths(store: Store) -> list[Path]:
    """List the datasets' files."""
    return list(store.folder("datasets").glob("*.toml"))


def names(store: Store) -> list[str]:
    """List the datasets' names."""
    return sorted(unquote(path.stem) for path in paths(store))


def load(store: Store, name: str) -> Dataset:
    """Read a dataset, migrating its file if that is of an earlier format."""
    path = path_of(store, name)
    if not path.exists():
        raise InputError(
            f"There is no dataset '{name}' (yours: {', '.join(names(store)) or 'none yet'}). Add it first."
        )
    if isinstance(found := _parse(path, name, path.read_bytes()), Dataset):
        return found
    dataset = found.migrated(name, path)
    with store.lock("migration"):
        if found.has_its_files and _parse(path, name, path.read_bytes()) == found:
            migrations.back_up(store, path, 1)
            _write(path, dataset)
    return dataset


def readable(store: Store) -> list[Dataset]:
    """Read every dataset whose file can be read. One that cannot must not stand in the way of the others."""
    found = []
    for name in names(store):
        with suppress(BandwiseError):
            found.append(load(store, name))
    return found


def require_own_format(store: Store, name: str) -> None:
    """Refuse a later release's file, which is not ours to replace, rename or delete."""
    with suppress(InputError):
        load(store, name)


def save(store: Store, dataset: Dataset, replace: bool = False) -> Dataset:
    """Store a dataset under its name. Saving the same files in the same way again changes nothing."""
    path = path_of(store, dataset.name)
    with store.lock("datasets"):
        require_own_format(store, dataset.name)
        others = {other.name: other for other in readable(store)}
        if former := others.get(dataset.name):
            dataset = dataset.model_copy(update={"key": former.key, "inherited": former.inherited})
        else:
            taken = {other.key for other in others.values()}
            free = next(key for number in count() if (key := dataset.key + "+" * number) not in taken)
            dataset = dataset.model_copy(update={"key": free})
        if path.exists() and not replace and load(store, dataset.name).fingerprint != dataset.fingerprint:
            raise InputError(
                f"A different dataset is already named '{dataset.name}'. Choose another name, or use `replace=True`."
            )
        _write(path, dataset)
    return dataset


def _write(path: Path, dataset: Dataset) -> None:
    import tomlkit  # Here, since commands that only read do without it.

    fields = {"format": FORMAT, **dataset.model_dump(mode="json", exclude_none=True, exclude={"scenes"})}
    # A scene at a time, because tomlkit's time grows faster than the document.
    scenes = [tomlkit.dumps({"scenes": [_nested(scene)]}) for scene in dataset.scenes]
    write_whole(path, "\n".join([HEADER + tomlkit.dumps(fields), *scenes]))


def _nested(scene: Scene) -> dict[str, Any]:
    """Lay a scene out with each asset on a line under its file, so that a path is written, and corrected, once."""
    import tomlkit

    fields = scene.model_dump(mode="json", exclude_defaults=True)
    files = {image["path"]: image for image in fields["images"]}
    for asset in fields.pop("assets"):
        lines = files[asset.pop("path")].setdefault("assets", tomlkit.array().multiline(True))
        lines.append(asset)
    return fields


@lru_cache(maxsize=64)
def _parse(path: Path, name: str, content: bytes) -> Dataset | DatasetOfFormat1:
    try:
        fields = tomllib.loads(content.decode("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid UTF-8 TOML: {error}. Correct it there.") from error
    if "format" not in fields:
        raise InputError(f"{path} has lost its line format = {FORMAT}. Put it back at the top.")
    if require_format(fields.pop("format"), FORMAT, path) == 1:
        return checked(DatasetOfFormat1, fields, str(path))
    # What is not laid out as `_nested` leaves it is refused by the check below, which says where.
    with suppress(KeyError, TypeError, AttributeError):
        for scene in fields["scenes"]:
            scene["assets"] = [
                {**each, "path": image["path"]} for image in scene["images"] for each in image.pop("assets")
            ]
    return checked(Dataset, {**fields, "name": name}, str(path))
