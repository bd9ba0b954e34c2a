"""One run under inspection, with what the database knows of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bandwise.analysis.errors import recurrence
from bandwise.experiments.predictions import ScoredGround
from bandwise.analysis.run_choice import SweepRuns
from bandwise.core.configuration import Configuration
from bandwise.errors import InputError
from bandwise.metrics import confusion
from bandwise.metrics.confusion import listed
from bandwise.store import details
from bandwise.store import database
from bandwise.store import datasets
from bandwise.store import results
from bandwise.store.database import Row, literal
from bandwise.store.run_files import RunFolder
from bandwise.store.workspace import Workspace
from bandwise.workflows.choose_sweep import choose_sweep

CHANGES = ("fixed", "broke", "stayed wrong")


@dataclass(frozen=True)
class Inspected:
    runs: SweepRuns
    run: Row
    ground: ScoredGround

    @classmethod
    def of(cls, workspace: Workspace, run_id: str, class_name: str | None = None) -> "Inspected":
        """With a `class_name`, errors are that class's false positives and negatives."""
        query = f"FROM runs JOIN sweeps USING (sweep_id) WHERE source = 'local' AND run_id = {literal(run_id)}"
        if not (found := database.rows(workspace, query)):
            raise InputError(
                f"This workspace has no run '{run_id}' of your own; shipped runs come without predictions."
            )
        sweep = choose_sweep(workspace, found[0]["dataset"], sweep_id=found[0]["sweep_id"])
        if sweep["outdated"]:
            raise InputError(
                f"The dataset '{sweep['dataset']}' has changed since run {run_id} was made. Sweep it again."
            )
        dataset = datasets.load(workspace, sweep["dataset"])
        dataset.check_files()
        if class_name is not None and class_name not in dataset.legend.names:
            raise InputError(f"There is no class '{class_name}'. Choose from {', '.join(dataset.legend.names)}.")
        focus = None if class_name is None else dataset.legend.names.index(class_name)
        runs = SweepRuns.of(workspace, sweep)
        return cls(runs, next(run for run in runs.runs if run["run_id"] == run_id), ScoredGround(dataset, focus))

    @property
    def workspace(self) -> Workspace:
        return self.runs.workspace

    @property
    def folder(self) -> RunFolder:
        return RunFolder.of(self.workspace, self.run["run_id"])

    @property
    def configuration(self) -> Configuration:
        return Configuration(tuple(self.run["bands"].split("+")), self.run["level"], self.run["degradation"])

    @cached_property
    def siblings(self) -> list[Row]:
        """One run for each of the sweep's configurations: those of this seed."""
        return [run for run in self.runs.runs if run["seed"] == self.run["seed"]]

    @property
    def sibling_folders(self) -> tuple[RunFolder, ...]:
        return tuple(RunFolder.of(self.workspace, run["run_id"]) for run in self.siblings)

    @property
    def usual_baseline(self) -> Row:
        """The most bands at the finest level; for that run itself, the fewest at the coarsest."""
        ranked = sorted(self.siblings, key=lambda run: (run["level"], -run["n_bands"]))
        return ranked[0] if ranked[0]["run_id"] != self.run["run_id"] else ranked[-1]

    def overlaps_with_siblings(self) -> list[Row]:
        """With this run as the baseline."""
        by_id = {run["run_id"]: run for run in self.siblings}
        return [
            {**{key: by_id[rate["run_id"]][key] for key in ("bands", "n_bands", "level")}, **rate}
            for rate in recurrence.recurrence(self.ground, self.sibling_folders).rates()
            if rate["baseline_id"] == self.run["run_id"] != rate["run_id"]
        ]

    def confusion_matrix(self) -> np.ndarray:
        return details.confusion_matrix(self.workspace, self.runs.sweep, self.run["run_id"])

    def threshold_curves(self) -> dict[str, dict[str, np.ndarray]]:
        """For `validation` and `test` ground; empty for a multi-class run, which takes the likeliest class."""
        counts: dict[str, np.ndarray] = {}
        for row in results.details(self.workspace, "probability_counts", [self.run["run_id"]]):
            part = counts.setdefault(row["part"], np.zeros((2, confusion.STEPS + 1), np.int64))
            part[:, row["percent"]] = row["negatives"], row["positives"]
        return {part: confusion.curves(histogram) for part, histogram in counts.items()}

    def suggested_threshold(self) -> Row | None:
        """The one with the best IoU on validation ground, and what it then scores on test ground."""
        if not (curves := self.threshold_curves()):
            return None
        best = int(np.nan_to_num(curves["validation"]["iou"]).argmax())
        names = "iou", "precision", "recall"
        scores = listed(np.array([curves["test"][name][best] for name in names]))
        return {"threshold": float(confusion.THRESHOLDS[best]), **dict(zip(names, scores, strict=True))}


def compare(inspected: Inspected, baseline: Inspected) -> Row:
    """The run's IoU less the baseline's, what became of the errors, and how far they overlap."""
    if inspected.ground != baseline.ground:
        raise InputError("The two runs were scored on different datasets, so their errors cannot be compared.")
    found = recurrence.recurrence(inspected.ground, (inspected.folder, baseline.folder))
    (ours, both), (_, theirs) = sum(found.shared.values(), np.zeros((2, 2), int)).tolist()
    difference, spread = inspected.runs.difference(inspected.run, baseline.run, inspected.ground.focus)
    return {
        "difference": difference,
        "difference_low": spread and spread.low,
        "difference_high": spread and spread.high,
        **dict(zip(CHANGES, (theirs - both, ours - both, both), strict=True)),
        "overlap": [{key: rate[key] for key in ("error", "ror", "chance")} for rate in found.rates()[1::4]],
    }
