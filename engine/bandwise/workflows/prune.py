"""Free disk by deleting weights. Scores, counts and predictions stay."""

from pathlib import Path

from bandwise.store import results
from bandwise.store.run_files import RunFolder
from bandwise.store.workspace import Workspace


def prunable(workspace: Workspace, sweep_id: str, keep_best: int = 0) -> list[Path]:
    """The weights of all but the runs that are best on validation ground. A warm sweep's parent stays."""
    runs = sorted(results.runs(workspace, sweep_id), key=lambda run: -(run["iou_val"] or 0))
    files = [RunFolder.of(workspace, run["run_id"]).weights for run in runs[max(keep_best, 0) :]]
    return [path for path in files if path.exists()]


def prune(workspace: Workspace, sweep_id: str, keep_best: int = 0) -> int:
    """Gives the bytes freed."""
    freed = 0
    for path in prunable(workspace, sweep_id, keep_best):
        freed += path.stat().st_size
        path.unlink()
    return freed
