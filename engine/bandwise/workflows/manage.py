"""Rename and delete datasets, and keep uploads."""

import hashlib
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from bandwise.core.files import file_name, short_hash, staged
from bandwise.errors import BandwiseError, InputError
from bandwise.experiments import jobs
from bandwise.experiments.settings import parent_id
from bandwise.store import database, datasets
from bandwise.store.database import literal
from bandwise.store.run_files import RunFolder
from bandwise.store.workspace import Workspace

MOST_UPLOADED_BYTES = 1e9


def rename(workspace: Workspace, old: str, new: str) -> None:
    """Its sweeps follow it."""
    with workspace.lock("datasets"):
        _require_free(workspace, old)
        source, target = datasets.path_of(workspace, old), datasets.path_of(workspace, new)
        if target.exists():
            raise InputError(f"A dataset is already named '{new}'. Choose another name.")
        with database.writing(workspace) as connection:
            connection.execute(f"UPDATE sweeps SET dataset = {literal(new)} WHERE {_local(old)}")
            source.rename(target)


def delete(workspace: Workspace, name: str) -> None:
    """With its runs, and its uploads if no other dataset uses them. Files used where they lie are never touched."""
    with workspace.lock("datasets"):
        _require_free(workspace, name)
        uploads = _uploads(workspace, name)
        for row in database.rows(workspace, f"SELECT run_id, sweep_id, seed FROM results WHERE {_local(name)}"):
            for folder in (row["run_id"], parent_id(row["sweep_id"], row["seed"])):
                RunFolder.of(workspace, folder).delete()
        with database.writing(workspace) as connection:
            database.delete_runs(connection, _local(name))
        datasets.path_of(workspace, name).unlink()
        for unused in uploads.difference(*(_uploads(workspace, other) for other in datasets.names(workspace))):
            shutil.rmtree(unused)


def keep_uploads(workspace: Workspace, files: Mapping[str, bytes]) -> Path:
    """Gives their folder, which is the same for the same files."""
    if (total := sum(map(len, files.values()))) > MOST_UPLOADED_BYTES:
        raise InputError(
            f"The uploads come to {total / 1e9:.1f} GB, and the limit is {MOST_UPLOADED_BYTES / 1e9:g} GB. "
            "Put the files on the machine that runs Bandwise, and give their path."
        )
    folder = workspace.folder("uploads") / short_hash(
        {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    )
    if not folder.exists():
        with staged(folder) as draft:
            draft.mkdir()
            for name, data in files.items():
                (draft / file_name(name)).write_bytes(data)
    return folder


def _uploads(workspace: Workspace, name: str) -> set[Path]:
    with suppress(BandwiseError):
        folders = {stamp.path.parent for scene in datasets.load(workspace, name).scenes for stamp in scene.files}
        return {folder for folder in folders if folder.parent == workspace.folder("uploads") and folder.exists()}
    return set()


def _require_free(workspace: Workspace, name: str) -> None:
    datasets.require_own_format(workspace, name)
    if jobs.active_sweeps(workspace, name):
        raise InputError(f"A sweep of '{name}' is under way. Let it finish, or cancel it on the Sweeps page.")


def _local(dataset: str) -> str:
    return f"source = 'local' AND dataset = {literal(dataset)}"
