"""List a folder for someone who browses it, and write what they choose there as a path or a pattern."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple, Self

from bandwise.core import braces
from bandwise.core.files import file_stamp
from bandwise.data.file_patterns import SIDECARS, in_natural_order
from bandwise.data.vector_files import GEODATABASE
from bandwise.errors import InputError

# Folders that are read as one file is.
PRODUCTS = ".safe", GEODATABASE
LONGEST_LISTING = 4000


class Entry(NamedTuple):
    """A folder to open, or else a file or a product to choose."""

    name: str
    is_folder: bool

    @property
    def title(self) -> str:
        """Its name, with a mark for each byte that is not text."""
        return self.name.encode(errors="replace").decode()

    @property
    def is_usable(self) -> bool:
        """Whether its name is text, without which GDAL cannot open it."""
        return self.title == self.name


@dataclass(frozen=True)
class Folder:
    """A folder's entries, without sidecars and hidden ones. `search` is part of a name, or a pattern such as *.tif."""

    path: Path
    search: str = ""

    @classmethod
    def nearest(cls, pattern: str | os.PathLike[str]) -> Self:
        """Open the folder that a path or a pattern names, or else the nearest that holds what it names."""
        path = _absolute(pattern)
        if not os.path.exists(path):  # noqa: PTH110
            path = Path(braces.unescape(str(path)))
        folders = (each for each in (path, *path.parents) if os.path.isdir(each))  # noqa: PTH112
        return cls(next((each for each in folders if each.suffix.lower() not in PRODUCTS), Path(path.anchor)))

    def holds(self, path: str | os.PathLike[str]) -> bool:
        """Tell whether a path is the folder itself, or something directly in it."""
        return self.path in (own := _absolute(path), own.parent) and os.path.exists(own)  # noqa: PTH110

    def searched(self, search: str) -> Self:
        """Return the same folder with another search."""
        return replace(self, search=search.strip())

    @cached_property
    def entries(self) -> list[Entry]:
        """Those that the search finds, in either case: folders first, and B2 before B10."""
        wanted = self._glob.lower()
        return [entry for entry in self._all if not self.search or fnmatchcase(entry.name.lower(), wanted)]

    @property
    def files(self) -> list[Entry]:
        """The files and products among its entries."""
        return [entry for entry in self.entries if not entry.is_folder]

    @property
    def with_subfolders(self) -> str:
        """A pattern for its files and those of the folders directly in it."""
        return self._in_it("*")

    def size(self, entry: Entry) -> int | None:
        """Return a file's bytes. A product has none, nor a file that has gone."""
        with suppress(OSError):
            if (path := self.path / entry.name).is_file():
                return path.stat().st_size
        return None

    def pattern(self, names: Sequence[str]) -> str:
        """Return a path or a pattern that means these of its files, and no others."""
        if len(names) == 1:
            return str(self.path / names[0])
        if not self.search and set(names) == {entry.name for entry in self.files}:
            return str(self.path)
        if self.search and set(names) == {each.name for each in self._all if fnmatchcase(each.name, self._glob)}:
            return self._in_it(self._glob)
        if len(listed := braces.listing(names)) > LONGEST_LISTING:
            raise InputError(
                f"{len(names):,} files are too many to list by name. Use their whole folder, or search for something "
                "that only their names have."
            )
        return self._in_it(listed)

    @property
    def _glob(self) -> str:
        return self.search if {"*", "?"} & set(self.search) else f"*{braces.escape(self.search)}*"

    @property
    def _all(self) -> tuple[Entry, ...]:
        try:
            return _entries(self.path, file_stamp(self.path))
        except OSError as error:
            raise InputError(f"{self.path} cannot be opened ({error.strerror}). Choose another folder.") from error

    def _in_it(self, pattern: str) -> str:
        return str(Path(braces.escape(str(self.path))) / pattern)


def _absolute(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


@lru_cache(maxsize=8)
def _entries(folder: Path, stamp: object) -> tuple[Entry, ...]:
    found = []
    with os.scandir(folder) as entries:
        for entry in entries:
            suffix = os.path.splitext(entry.name)[1].lower()  # noqa: PTH122
            # A link that leads nowhere, or where we may not look, is left out.
            with suppress(OSError):
                if not entry.name.startswith(".") and (entry.is_dir() or (entry.is_file() and suffix not in SIDECARS)):
                    found.append(Entry(entry.name, entry.is_dir() and suffix not in PRODUCTS))
    return tuple(sorted(found, key=lambda entry: (not entry.is_folder, in_natural_order(entry.name.lower()))))
