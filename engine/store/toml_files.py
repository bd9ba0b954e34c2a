"""TOML files that a user may edit."""

import json
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from engine.core.errors import InputError
from engine.core.record import Record

Checked = TypeVar("Checked", bound=Record)


def parse(path: Path, content: bytes) -> dict[str, Any]:
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid UTF-8 TOML: {error}. Mend it there.") from error


def checked(kind: type[Checked], fields: dict[str, Any], where: str) -> Checked:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"{part}: " for part in first["loc"] if isinstance(part, int) or str(part).isidentifier())
        raise InputError(f"{where}: {place}{first['msg']}. Mend it and try again.") from error


def table(heading: str, fields: dict[str, Any], prefix: str = "") -> str:
    """Dotted keys and one-line arrays keep an entry on one screen; TOML writers give each number a line."""
    lines = [
        table("", value, f"{prefix}{_key(key)}.").strip()
        if isinstance(value, dict)
        else f"{prefix}{_key(key)} = {_value(value)}"
        for key, value in fields.items()
    ]
    return "\n".join([heading, *lines, ""])


def _key(key: str) -> str:
    return key if key.isascii() and key.isidentifier() else _value(key)


def _value(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_key(key)} = {_value(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_value, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
