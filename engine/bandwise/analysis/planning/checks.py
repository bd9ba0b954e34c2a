"""Check a sensor: simulate it with `optics`, and train from scratch until validation levels off."""

import math
from dataclasses import dataclass

from bandwise.analysis import iso_iou
from bandwise.analysis.curves import Curves, Outlook, Target
from bandwise.analysis.iso_iou import Evidence
from bandwise.core.sensors import Sensor
from bandwise.experiments.settings import SweepRequest
from bandwise.store import results
from bandwise.store.database import Row
from bandwise.store.workspace import Workspace
from bandwise.workflows.levelling import is_finished, is_level

SAME_LEVEL = 0.07


@dataclass(frozen=True)
class Check:
    """The run with the largest budget so far. An unfinished check decides nothing."""

    run: Row
    outlook: Outlook
    finished: bool
    levelled: bool


def level_of(pixel_m: float, native_m: float) -> float:
    """Within 5 % of the dataset's own pixel size is level 0."""
    level = math.log2(pixel_m / native_m)
    return round(level, 3) if abs(level) > SAME_LEVEL else 0.0


def check_request(sweep: Row, sensor: Sensor, sizes: dict[str, float], native_m: float) -> SweepRequest:
    """`sizes` gives the pixel size of each band to use."""
    return SweepRequest(
        **{key: sweep[key] for key in ("dataset", "model", "preset")},
        protocol="scratch",
        degradation=str(sensor.optics({band: max(size, native_m) for band, size in sizes.items()})),
        bands="+".join(sizes),
        levels=repr(max(level_of(min(sizes.values()), native_m), 0.0)),
        steps=sweep["steps"],
        until_level=True,
    )


def find_check(workspace: Workspace, evidence: Evidence, request: SweepRequest, target: Target) -> Check | None:
    alike = {
        "source": "local",
        "fingerprint": evidence.sweep["fingerprint"],
        "model": request.model,
        "preset": request.preset,
    }
    alike |= {"protocol": request.protocol, "degradation": request.degradation}
    by_steps = {sweep["steps"]: sweep for sweep in results.sweeps(workspace) if alike.items() <= sweep.items()}
    ladder: list[Row] = []
    steps, level = request.steps or 0, float(request.levels)
    while steps in by_steps and not is_finished([run["iou_val"] for run in ladder]):
        runs = results.runs(workspace, by_steps[steps]["sweep_id"])
        if not (run := next((run for run in runs if (run["bands"], run["level"]) == (request.bands, level)), None)):
            break
        ladder, steps = [*ladder, run], 2 * steps
    if not ladder:
        return None
    measured = iso_iou.gather(workspace, by_steps[ladder[-1]["steps"]], evidence.score)
    outlooks = Curves.of(measured.points, measured.draws, borrow=False).measured(target)
    outlook = next((each for each in outlooks if (each.bands, each.level) == (request.bands, level)), None)
    scores = [run["iou_val"] for run in ladder]
    return Check(ladder[-1], outlook, is_finished(scores), is_level(scores)) if outlook else None
