"""The text of a dataset's file: TOML that a user may edit, and whose last line shows that it is whole."""

import json
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from bandwise.core.dataset import Dataset, Scene
from bandwise.core.record import checked
from bandwise.errors import InputError, require_format
from bandwise.store.migrations import FORMAT, DatasetOfFormat1

HEADER = """\
# Test and validation windows are rectangles of pixels: [row, column, height, width].
# The rest trains, less the split's gap around them. After an edit, new sweeps start afresh.
# Only class_names and class_colours (#rrggbb) start none: list one for each class in order, the rest first.
"""
END = "end"
FOOTER = f"# The last line shows that the file is whole.\n[{END}]\n"

_scalar = json.JSONEncoder(ensure_ascii=False).encode


class CutShortError(InputError):
    """A dataset's file that stops before its end."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} has lost its end, and perhaps some scenes. Add the dataset again with `replace=True`. "
            f"If you shortened it yourself, finish it with the line [{END}]."
        )


def parts(dataset: Dataset) -> Iterator[str]:
    """Yield a dataset's text, a scene at a time."""
    import tomlkit  # Here, since commands that only read do without it.

    fields = {"format": FORMAT, **dataset.model_dump(mode="json", exclude_none=True, exclude={"scenes"})}
    yield HEADER + tomlkit.dumps(fields)
    yield from map(_scene_text, dataset.scenes)
    yield "\n" + FOOTER


def parse(path: Path, name: str, content: bytes) -> tuple[Dataset | DatasetOfFormat1, bool]:
    """Read a dataset's text, and tell whether it is marked as whole. One of format 1 need not be."""
    try:
        fields = tomllib.loads(content.decode("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid UTF-8 TOML: {error}. Correct it there.") from error
    if not fields:
        raise CutShortError(path)
    if "format" not in fields:
        raise InputError(f"{path} has lost its line format = {FORMAT}. Put it back at the top.")
    found, end = require_format(fields.pop("format"), FORMAT, path), fields.pop(END, None)
    if end:
        raise InputError(f"{path} has settings below its line [{END}], where they belong to nothing. Move them up.")
    if end is None and not (found == 1 and _ends_as_in_format_1(fields)):
        raise CutShortError(path)
    if found == 1:
        return checked(DatasetOfFormat1, fields, str(path)), end is not None
    # What is not laid out as `_scene_text` leaves it is refused by the check below, which says where.
    with suppress(KeyError, TypeError, AttributeError):
        for scene in fields["scenes"]:
            scene["assets"] = [
                {**each, "path": image["path"]} for image in scene["images"] for each in image.pop("assets", ())
            ]
    return checked(Dataset, {**fields, "name": name}, str(path)), True


def _ends_as_in_format_1(fields: dict[str, Any]) -> bool:
    """Tell whether the last scene has the line with which format 1 closed every scene."""
    try:
        return "label_sidecars" in fields["scenes"][-1]
    except (LookupError, TypeError):
        return False


def _scene_text(scene: Scene) -> str:
    """Lay a scene out with each asset on a line under its file, so that a path is written, and corrected, once."""
    fields = scene.model_dump(mode="json", exclude_defaults=True, exclude_none=True)
    images = fields.pop("images")
    assets: dict[str, str] = {image["path"]: "" for image in images}
    for asset in fields.pop("assets"):
        path = asset.pop("path")
        assets[path] += f"    {_value(asset)},\n"
    files = [f"[[scenes.images]]\n{_lines(image)}assets = [\n{assets[image['path']]}]\n" for image in images]
    return f"\n[[scenes]]\n{_lines(fields)}{''.join(files)}"


def _lines(fields: dict[str, Any]) -> str:
    return "".join([f"{key} = {_value(value)}\n" for key, value in fields.items()])


def _value(value: object) -> str:
    """Write a record's value on one line. TOML's escapes are JSON's, and one more."""
    if type(value) in (int, float):
        return repr(value)
    if isinstance(value, dict):
        return "{" + ", ".join([f"{key} = {_value(each)}" for key, each in value.items()]) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_value, value)) + "]"
    return _scalar(value).replace("\x7f", r"\u007f")
