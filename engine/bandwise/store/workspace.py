"""Where a user's datasets, runs, jobs and results live."""

import os
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

from bandwise.errors import InputError

_PACKAGE = Path(__file__).resolve().parents[1]
# The folder of app.py and results.duckdb: inside an installed package, or the root of a checkout.
PROJECT_ROOT = _PACKAGE / "app" if (_PACKAGE / "app").is_dir() else _PACKAGE.parents[1]


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def current(cls) -> "Workspace":
        home = os.environ.get("BANDWISE_HOME")
        return cls.at(Path(home).expanduser() if home else user_data_path("bandwise", appauthor=False))

    @classmethod
    def at(cls, root: Path) -> "Workspace":
        try:
            root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"The workspace {root} cannot be made ({error.strerror}). Set BANDWISE_HOME to a folder you can write."
            ) from error
        return cls(root.resolve())

    @property
    def database(self) -> Path:
        # Not results.duckdb: a workspace placed in a checkout must not take over the shipped file.
        return self.root / "workspace.duckdb"

    def folder(self, name: str) -> Path:
        (self.root / name).mkdir(exist_ok=True)
        return self.root / name

    def lock(self, name: str) -> FileLock:
        """Held across processes and threads, and released if its holder dies."""
        return FileLock(self.folder("locks") / f"{name}.lock")
