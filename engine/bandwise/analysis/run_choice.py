"""Find the run behind a user's choices, and set it against the all-band native run."""

from dataclasses import dataclass

import numpy as np

from bandwise.analysis.iso_iou import by_configuration, seed_spread
from bandwise.core.configuration import DEFAULT_LEVELS, Configuration
from bandwise.core.dataset import Dataset
from bandwise.core.optics import OPTICS, RESAMPLE
from bandwise.experiments import jobs
from bandwise.experiments.settings import Sweep, SweepRequest
from bandwise.experiments.tasks import SweepPlan
from bandwise.metrics import bootstrap, confusion
from bandwise.metrics.bootstrap import Interval
from bandwise.store import details
from bandwise.store import results
from bandwise.store.database import Row
from bandwise.store.run_files import RunFolder
from bandwise.store.workspace import Workspace
from bandwise.workflows.choose_sweep import all_sweeps


@dataclass(frozen=True)
class SweepRuns:
    workspace: Workspace
    sweep: Row
    runs: list[Row]

    @classmethod
    def of(cls, workspace: Workspace, sweep: Row) -> "SweepRuns":
        return cls(workspace, sweep, results.runs(workspace, sweep["sweep_id"]))

    @property
    def levels(self) -> list[float]:
        return sorted({*DEFAULT_LEVELS, *(run["level"] for run in self.runs)})

    @property
    def seeds(self) -> list[int]:
        return sorted({run["seed"] for run in self.runs}) or [0]

    def find(self, configuration: Configuration, seed: int) -> Row | None:
        wanted = configuration.label, configuration.level, seed
        return next((run for run in self.runs if (run["bands"], run["level"], run["seed"]) == wanted), None)

    def best(self) -> Row | None:
        """On validation ground, of those that have weights."""
        ranked = sorted(self.runs, key=lambda run: -(run["iou_val"] or 0))
        return next(filter(self.has_weights, ranked), None)

    def has_weights(self, run: Row) -> bool:
        return RunFolder.of(self.workspace, run["run_id"]).weights.exists()

    def request(self, configuration: Configuration, seed: int) -> SweepRequest:
        """For one more run in this sweep."""
        settings = {
            name: self.sweep[name] for name in ("dataset", "model", "preset", "protocol", "degradation", "steps")
        }
        one: Row = {"bands": configuration.label, "levels": repr(configuration.level), "seeds": (seed,)}
        return SweepRequest(**settings, **one, audit=False, restore_weights=True)

    def jobs_for(self, configuration: Configuration, seed: int) -> list[jobs.Job]:
        """Those that would train this run, the most urgent first."""

        def includes(request: SweepRequest) -> bool:
            plan = SweepPlan(self.workspace, request)
            return (
                plan.sweep.id == self.sweep["sweep_id"] and seed in plan.seeds and configuration in plan.configurations
            )

        related = [
            job for job, request in jobs.active_sweeps(self.workspace, self.sweep["dataset"]) if includes(request)
        ]
        return sorted(related, key=lambda job: job.niceness)

    def difference(self, run: Row, baseline: Row, focus: int | None = None) -> tuple[float, Interval | None]:
        """Of IoU, or of one class's. The same blocks are drawn for both runs, and each one's seed noise is added."""
        if run["run_id"] == baseline["run_id"]:
            return 0.0, Interval(0.0, 0.0)
        tallies = details.block_tallies(self.workspace, self.sweep, [baseline["run_id"], run["run_id"]])
        score = confusion.iou_of(focus)
        difference = float(np.nan_to_num(np.diff(score(tallies.tallies.sum(1)))[0]))
        if (scores := bootstrap.draw_scores(tallies, score).scores) is None:
            return difference, None
        spread, _ = seed_spread(by_configuration(self.runs), "iou")
        noise = np.random.default_rng(1).normal(0, spread * 2**0.5, len(scores))
        return difference, bootstrap.interval(np.diff(scores)[:, 0] + noise)


def sweeps_for(workspace: Workspace, dataset: Dataset) -> list[Row]:
    """Those with runs, those under way, and an empty one for each degradation that has neither."""
    recorded = [sweep for sweep in all_sweeps(workspace) if sweep["source"] == "local"]
    recorded = [sweep for sweep in recorded if sweep["fingerprint"] == dataset.fingerprint]
    requests = [request for _, request in jobs.active_sweeps(workspace, dataset.name)]
    for degradation in (RESAMPLE, OPTICS):
        if degradation not in (*(sweep["degradation"] for sweep in recorded), *(each.degradation for each in requests)):
            # Nobody has chosen a protocol, and for a single run scratch is the quicker.
            steps = next(
                (sweep["steps"] for sweep in recorded if sweep["model"] == "lite"),
                requests[0].steps if requests else None,
            )
            requests.append(
                SweepRequest(dataset=dataset.name, protocol="scratch", degradation=degradation, steps=steps)
            )
    sweeps = {sweep["sweep_id"]: sweep for sweep in recorded}
    for request in requests:
        coming = Sweep.of(workspace, request).row()
        sweeps.setdefault(coming["sweep_id"], coming)
    return list(sweeps.values())
