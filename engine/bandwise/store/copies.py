"""Second copies, in copies/, of the files that nothing else could bring back."""

import shutil
from pathlib import Path

from bandwise.core.files import staged
from bandwise.errors import DamageError
from bandwise.store.workspace import Store


def path_of(store: Store, path: Path) -> Path:
    """Return where the copy of a file or folder of the workspace lies."""
    return store.root / "copies" / path.relative_to(store.root)


def keep(store: Store, path: Path) -> None:
    """Bring the copy of a small file up to date. The caller has found the file sound."""
    if path.exists() and (content := path.read_bytes()) != _content(path_of(store, path)):
        with staged(path_of(store, path)) as draft:
            draft.write_bytes(content)


def is_cut(store: Store, path: Path) -> bool:
    """Tell whether a small file is gone, or is only the first part of its copy. Any other change is a user's edit."""
    content, copy = _content(path), _content(path_of(store, path))
    return copy.startswith(content) and bool(copy[len(content) :].strip())


def check(store: Store, path: Path) -> None:
    """Refuse a file that `is_cut`. What is left of it may well be valid, with a price of 1 that was 12."""
    if is_cut(store, path):
        fault = "has lost its end" if path.exists() else "is gone"
        raise DamageError(f"{path} {fault} (if you meant that, delete its copy {path_of(store, path)}).")


def restore(store: Store, path: Path) -> None:
    """Set a file aside, and put its copy in its place."""
    store.set_aside(path)
    with staged(path) as draft:
        shutil.copy2(path_of(store, path), draft)


def match(store: Store, folder: Path) -> list[Path]:
    """Make a folder of files that never change agree with its copy, and list those that were restored from it.

    Where the two differ in size, the shorter is the damaged one.
    """
    restored, copied = [], path_of(store, folder)
    for name in sorted({path.name for each in (folder, copied) for path in each.glob("[!.]*") if path.is_file()}):
        ours, theirs = (path.stat().st_size if path.exists() else -1 for path in (folder / name, copied / name))
        if ours < theirs:
            restore(store, folder / name)
            restored.append(folder / name)
        elif theirs < ours:
            with staged(copied / name) as draft:
                shutil.copy2(folder / name, draft)
    return restored


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""
