"""The folder in which a user's datasets, runs, jobs and results are stored."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock
from platformdirs import user_data_path

from bandwise.errors import InputError

_PACKAGE = Path(__file__).resolve().parents[1]
# The folder of app.py and results.duckdb: inside an installed package, or the root of a checkout.
APP_FOLDER = _PACKAGE / "app" if (_PACKAGE / "app").is_dir() else _PACKAGE.parents[1]


@dataclass(frozen=True)
class Store:
    """A workspace's folder, with its locks."""

    root: Path

    @classmethod
    def at(cls, path: str | os.PathLike[str] | None = None) -> Self:
        """Open or make a folder: the one given, else BANDWISE_HOME, else the platform's folder for user data."""
        root = Path(path or os.environ.get("BANDWISE_HOME") or user_data_path("bandwise", appauthor=False)).expanduser()
        try:
            root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"The workspace {root} cannot be made ({error.strerror}). Set BANDWISE_HOME to a folder you can write."
            ) from error
        return cls(root.resolve())

    @property
    def database(self) -> Path:
        """The file of results."""
        # Not results.duckdb: a workspace placed in a checkout must not take over the shipped file.
        return self.root / "workspace.duckdb"

    def folder(self, name: str) -> Path:
        """Return one of its folders, making it if need be."""
        (self.root / name).mkdir(exist_ok=True)
        return self.root / name

    def lock(self, name: str) -> FileLock:
        """Return a lock that holds across processes and threads, and is released if its holder dies."""
        return FileLock(self.folder("locks") / f"{name}.lock")
