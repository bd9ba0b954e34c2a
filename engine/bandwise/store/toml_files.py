"""TOML files that a user may edit."""

import json
import tomllib
from pathlib import Path
from typing import Any

from bandwise.errors import InputError


def parse(path: Path, content: bytes) -> dict[str, Any]:
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid UTF-8 TOML: {error}. Mend it there.") from error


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
