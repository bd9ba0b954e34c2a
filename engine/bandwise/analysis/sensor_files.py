"""Read a sensors.toml, and edit one while sparing its comments."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bandwise.core.files import write_whole
from bandwise.errors import InputError, require_format

FORMAT = 1
NEW_FILE = f"# The keys are explained in sensors.toml of Bandwise.\nformat = {FORMAT}\n"
LONGEST_CURRENCY = 12


@dataclass(frozen=True)
class SensorFile:
    """A file as it was read: its text, its [[sensor]] tables by name, and the currency of its prices."""

    path: Path
    text: str
    entries: dict[str, dict[str, Any]]
    currency: str | None

    @classmethod
    def read(cls, path: Path) -> "SensorFile":
        """Read a file. One that does not exist is empty."""
        try:
            text = path.read_text(encoding="utf-8-sig") if path.exists() else ""
            fields = tomllib.loads(text)
        except UnicodeDecodeError as error:
            raise InputError(f"{path} is not valid UTF-8 TOML: {error}. Save it as UTF-8.") from error
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{path} is not valid TOML: {error}. Correct it there.") from error
        require_format(fields.pop("format", FORMAT), FORMAT, path)
        entries, currency = fields.pop("sensor", []), fields.pop("currency", "")
        if not (isinstance(currency, str) and _is_currency(currency)):
            raise InputError(f'The currency in {path} must be a code or a sign, such as "EUR". Correct it there.')
        if (
            fields
            or not isinstance(entries, list)
            or not all(isinstance(each, dict) and isinstance(each.get("name"), str) for each in entries)
        ):
            raise InputError(
                f"{path} must hold only a currency and [[sensor]] tables, each with a name. Correct it there."
            )
        for entry in entries:
            entry["name"] = composed(entry["name"])
        if len(by_name := {entry["name"]: entry for entry in entries}) < len(entries):
            raise InputError(f"{path} names a sensor twice. Merge the two entries.")
        return cls(path, text, by_name, composed(currency) or None)

    def edit(self, name: str, changes: Mapping[str, object]) -> None:
        """Write these keys of a sensor's table, which is added if it is new. None takes a key out."""
        from tomlkit import aot

        with self._document() as document:
            if name not in self.entries:
                document.setdefault("sensor", aot()).append({"name": name})
            _change(next(entry for entry in document["sensor"] if composed(entry["name"]) == name), changes)

    def remove(self, name: str) -> None:
        """Take out a sensor's table, if it has one."""
        if name not in self.entries:
            return
        with self._document() as document:
            entries, place = document["sensor"], list(self.entries).index(name)
            # The comments that head the next table are parsed as the end of this one.
            heading = re.search(r"(?m)(?:^[ \t]*#.*\n)+\Z", entries[place].as_string())
            del entries[place]
            if heading and place < len(entries):
                entries[place].trivia.indent = heading[0]
            if not entries:
                del document["sensor"]

    def set_currency(self, currency: str | None) -> None:
        """Write the currency, or take it out."""
        with self._document() as document:
            _change(document, {"currency": currency})

    @contextmanager
    def _document(self) -> Iterator[Any]:
        from tomlkit import parse  # Here, since plans only read.

        document = parse(self.text or NEW_FILE)
        yield document
        write_whole(self.path, document.as_string())


def composed(name: str) -> str:
    """Spell a name's accents and spaces in one way, since the é of Pléiades can be one character or two."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def checked_currency(currency: str | None) -> str | None:
    """Return a currency's code or sign, or None for a blank one. Refuse anything else, such as an amount."""
    if not _is_currency(written := composed(currency or "")):
        raise InputError(f"'{written}' does not name a currency. Give `currency` a code or a sign, such as EUR or €.")
    return written or None


def _is_currency(text: str) -> bool:
    """Tell whether a text is a few letters, with at most one currency sign, as in "US$" or "kr."."""
    others = [unicodedata.category(each) for each in text if not (each.isalpha() or each in " .")]
    return len(text) <= LONGEST_CURRENCY and others in ([], ["Sc"])


def _change(table: Any, changes: Mapping[str, object]) -> None:
    for key, value in changes.items():
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value
