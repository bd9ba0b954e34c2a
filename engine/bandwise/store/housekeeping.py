"""Rename and delete datasets, prune weights, and store uploads."""

import hashlib
import shutil
from collections.abc import Mapping
from pathlib import Path

from bandwise.core.dataset import Dataset
from bandwise.core.files import file_name, short_hash, staged
from bandwise.core.runs import Sweep
from bandwise.errors import InputError
from bandwise.store import database, datasets, results
from bandwise.store.run_files import RunFolder, parent_id
from bandwise.store.workspace import Store

MOST_UPLOADED_BYTES = 1e9
OF_DATASET = "source = 'local' AND dataset = ?"


def rename(store: Store, old: str, new: str) -> None:
    """Rename a dataset. Its sweeps follow it."""
    with store.lock("datasets"):
        datasets.require_own_format(store, old)
        source, target = datasets.path_of(store, old), datasets.path_of(store, new)
        if target.exists():
            raise InputError(f"A dataset is already named '{new}'. Choose another name.")
        with database.writing(store) as connection:
            connection.execute(f"UPDATE sweeps SET dataset = ? WHERE {OF_DATASET}", [new, old])
            source.rename(target)


def delete(store: Store, name: str) -> None:
    """Delete a dataset with its runs, and the uploads and samples that no other uses. Its own files are not touched."""
    with store.lock("datasets"):
        datasets.require_own_format(store, name)
        stored = {dataset.name: _stored_for(store, dataset) for dataset in datasets.readable(store)}
        for sweep in results.sweeps(store):
            if (sweep.source, sweep.dataset) == ("local", name):
                for run in results.runs(store, sweep):
                    RunFolder.of(store, run.id).delete()
                    RunFolder.of(store, parent_id(sweep.id, run.seed)).delete()
        with database.writing(store) as connection:
            database.delete_runs(connection, OF_DATASET, name)
        datasets.path_of(store, name).unlink()
        for unused in stored.pop(name, set()).difference(*stored.values()):
            if unused.is_dir():
                shutil.rmtree(unused)
            else:
                unused.unlink(missing_ok=True)


def prunable(store: Store, sweep: Sweep, keep_best: int) -> list[Path]:
    """List the weights of all but the runs that are best on the validation set. A warm sweep's parent stays."""
    runs = sorted(results.runs(store, sweep), key=lambda run: -(run.scores.iou_val or 0))
    files = [RunFolder.of(store, run.id).weights for run in runs[max(keep_best, 0) :]]
    return [path for path in files if path.exists()]


def store_uploads(store: Store, files: Mapping[str, bytes]) -> Path:
    """Write uploaded files by name, and return their folder, which is the same for the same files."""
    if (total := sum(map(len, files.values()))) > MOST_UPLOADED_BYTES:
        raise InputError(
            f"The uploads come to {total / 1e9:.1f} GB, and the limit is {MOST_UPLOADED_BYTES / 1e9:g} GB. "
            "Put the files on the machine that runs Bandwise, and give their path."
        )
    hashes = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    if not (folder := store.folder("uploads") / short_hash(hashes)).exists():
        with staged(folder) as draft:
            draft.mkdir()
            for name, data in files.items():
                (draft / file_name(name)).write_bytes(data)
    return folder


def _stored_for(store: Store, dataset: Dataset) -> set[Path]:
    from bandwise.store import samples  # Here, since it loads GDAL and pandas, which pruning does without.

    uploads = {stamp.path.parent for stamp in dataset.files if stamp.path.parent.parent == store.folder("uploads")}
    return uploads | samples.files_of(store, dataset)
