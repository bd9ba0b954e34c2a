"""Rename and delete datasets, prune weights, and store uploads."""

import hashlib
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from bandwise.core.files import file_name, short_hash, staged
from bandwise.core.runs import Sweep
from bandwise.errors import InputError
from bandwise.store import copies, database, datasets, results
from bandwise.store.run_files import RunFolder, parent_id
from bandwise.store.workspace import Store

MOST_UPLOADED_BYTES = 1e9
# A migrated crop study has no fingerprint. It bears the name of its samples' file, and belongs to no dataset.
OF_DATASET = "source = 'local' AND fingerprint IS NOT NULL AND dataset = ?"


def rename(store: Store, old: str, new: str) -> None:
    """Rename a dataset. Its sweeps follow it."""
    with store.lock("datasets"):
        datasets.require_own_format(store, old)
        if datasets.path_of(store, new).exists() or new in datasets.names(store):
            raise InputError(f"A dataset is already named '{new}'. Choose another name.")
        with database.writing(store) as connection:
            connection.execute(f"UPDATE sweeps SET dataset = ? WHERE {OF_DATASET}", [new, old])
            datasets.move(store, old, new)


def delete(store: Store, name: str) -> None:
    """Delete a dataset with its runs, and the uploads and samples that no other uses. Its own files are not touched."""
    # Here, since they load GDAL and pandas, which pruning does without.
    from bandwise.data import decoded
    from bandwise.store import samples

    with store.lock("datasets"):
        datasets.require_own_format(store, name)
        uploads = _uploads_in(store, datasets.path_of(store, name))
        sampled = {dataset.name: samples.files_of(store, dataset) for dataset in datasets.readable(store)}
        with database.reading(store) as connection:
            query = f"SELECT run_id, sweep_id, seed FROM runs JOIN sweeps USING (sweep_id) WHERE {OF_DATASET}"
            runs = connection.execute(query, [name]).fetchall()
        for run_id, sweep_id, seed in runs:
            RunFolder.of(store, run_id).delete()
            RunFolder.of(store, parent_id(sweep_id, seed)).delete()
        with database.writing(store) as connection:
            database.delete_runs(connection, OF_DATASET, name)
        datasets.remove(store, name)
        scenes = (scene for dataset in datasets.readable(store) for scene in dataset.scenes)
        decoded.keep_only(store.root / decoded.FOLDER, scenes)
        for path in sampled.pop(name, set()).difference(*sampled.values()):
            path.unlink(missing_ok=True)
        for folder in uploads.difference(*(_uploads_in(store, path) for path in datasets.paths(store))):
            shutil.rmtree(copies.path_of(store, folder), ignore_errors=True)
            shutil.rmtree(folder)


def prunable(store: Store, sweep: Sweep, keep_best: int) -> list[Path]:
    """List the weights of all but the runs that are best on the validation set. A warm sweep's parent stays."""
    runs = sorted(results.runs(store, sweep), key=lambda run: -(run.scores.iou_val or 0))
    files = [RunFolder.of(store, run.id).weights for run in runs[max(keep_best, 0) :]]
    return [path for path in files if path.exists()]


def prune(store: Store, sweep: Sweep, keep_best: int) -> int:
    """Delete what is `prunable`, and return the bytes that this frees."""
    freed = 0
    for path in prunable(store, sweep, keep_best):
        freed += path.stat().st_size
        RunFolder(path.parent).prune()
    return freed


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
    copies.match(store, folder)
    return folder


def _uploads_in(store: Store, dataset_file: Path) -> set[Path]:
    """List the folders of `store_uploads` that a dataset's file names.

    They are found in its text, since a file with a typing mistake, or of a later format, still needs its uploads.
    """
    present = [path for path in (dataset_file, copies.path_of(store, dataset_file)) if path.exists()]
    text = "".join(path.read_text(encoding="utf-8", errors="replace") for path in present)
    folders = {store.folder("uploads") / name for name in re.findall(r"uploads[/\\]+([0-9a-f]{12})[/\\]", text)}
    return {folder for folder in folders if folder.is_dir()}
