"""How far a warm sweep's scores lie from those of the same configurations trained from scratch."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from bandwise.analysis.iso_iou import by_configuration
from bandwise.store import results
from bandwise.store.database import Row
from bandwise.store.workspace import Workspace

SHARED_SETTINGS = ("source", "fingerprint", "model", "degradation", "recipe")


@dataclass(frozen=True)
class Audit:
    """Warm and scratch IoU for each configuration that has both."""

    pairs: dict[tuple[str, float], tuple[float, float]]

    @property
    def differences(self) -> np.ndarray:
        return np.array([warm - scratch for warm, scratch in self.pairs.values()])

    def __str__(self) -> str:
        if not self.pairs:
            return "This warm sweep has not been audited: no configuration was also trained from scratch."
        worst = int(np.abs(self.differences).argmax())
        bands, level = list(self.pairs)[worst]
        return (
            f"Audit against scratch on {len(self.pairs)} configuration{'s' * (len(self.pairs) > 1)}: warm differs by "
            f"{np.abs(self.differences).mean():.2f} points on average ({self.differences.mean():+.2f} signed), and "
            f"most for {bands} at level {level:g} ({self.differences[worst]:+.2f})."
        )


def audit(workspace: Workspace, sweep: Row) -> Audit | None:
    """None for a sweep that is not warm."""
    if sweep["protocol"] != "warm":
        return None
    twin = scratch_twin(workspace, sweep)
    warm = _means(results.runs(workspace, sweep["sweep_id"]))
    scratch = _means(results.runs(workspace, twin["sweep_id"])) if twin else {}
    return Audit({key: (warm[key], scratch[key]) for key in warm if key in scratch})


def scratch_twin(workspace: Workspace, sweep: Row) -> Row | None:
    alike = (other for other in results.sweeps(workspace) if all(other[key] == sweep[key] for key in SHARED_SETTINGS))
    return next((other for other in alike if other["protocol"] == "scratch"), None)


def _means(runs: list[Row]) -> dict[tuple[str, float], float]:
    groups = by_configuration(runs)
    return {(group[0]["bands"], group[0]["level"]): fmean(run["iou"] for run in group) for group in groups}
