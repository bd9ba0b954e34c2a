"""A sweep in a workspace: its runs as a table, a fit or a plan."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from bandwise.api import notebook
from bandwise.api.run import Run
from bandwise.core import runs as values
from bandwise.store import database, housekeeping, results

if TYPE_CHECKING:
    import pandas as pd

    from bandwise.api.workspace import Workspace


@dataclass(frozen=True, kw_only=True, repr=False)
class Sweep(values.Sweep):
    """A set of comparable runs, as `Dataset.sweep` and `Workspace.sweep` return it."""

    workspace: "Workspace" = field(compare=False)

    @classmethod
    def of(cls, workspace: "Workspace", sweep: values.Sweep) -> "Sweep":
        """Tie a sweep to its workspace."""
        return cls(**{**vars(sweep), "workspace": workspace})

    @property
    def runs(self) -> list[Run]:
        """Its runs, by level and then by number of bands."""
        return [Run.of(self, run) for run in results.runs(self.workspace.store, self)]

    def to_frame(self) -> "pd.DataFrame":
        """Return its rows of the view `results`."""
        query = "FROM results WHERE sweep_id = ? ORDER BY level, n_bands, bands, seed"
        return database.frame(self.workspace.store, query, self.id)

    def prunable(self, keep_best: int = 1) -> list[Path]:
        """List the files that `prune` would delete."""
        return housekeeping.prunable(self.workspace.store, self, keep_best)

    def prune(self, keep_best: int = 1) -> int:
        """Delete the weights of all but its best runs on validation, and return the bytes freed. Scores stay."""
        freed = 0
        for path in self.prunable(keep_best):
            freed += path.stat().st_size
            path.unlink()
        return freed

    def _repr_html_(self) -> str:
        shown = ["run_id", "bands", "level", "gsd_m", "seed", "iou", "iou_low", "iou_high", "iou_baseline", "iou_val"]
        table = self.to_frame()[shown].dropna(axis="columns", how="all")
        return notebook.as_html(self, table, f"Scores: {self.convention}.")

    def audit(self) -> None:
        """Placeholder for the analysis of a warm sweep's audit."""
