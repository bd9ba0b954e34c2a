"""Overlap rates and persistence for a run's whole sweep, and the switches that follow.

    python -m benchmarks.errors RUN_ID [--times 10]

With --times, the test scenes are taken that many times over, each read afresh. It also prints the findings that
docs/errors.md quotes.
"""

import argparse
import resource
import time
from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from bandwise.analysis.errors import pictures, recurrence, shapes, worst, zones
from bandwise.analysis.errors.inspection import Inspected, compare
from bandwise.analysis.views import scene_names, views_of
from bandwise.store.workspace import Workspace


def timed(name: str, work: Callable[[], object]) -> None:
    start = time.perf_counter()
    work()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"| {name} | {time.perf_counter() - start:.2f} s | {peak:.2f} GB |", flush=True)


def enlarged(inspected: Inspected, times: int) -> Inspected:
    """Each copy differs a little in pixel size, so that no cache takes it for another."""
    dataset = inspected.ground.dataset
    scenes = [
        scene.model_copy(update={"gsd_m": (scene.gsd_m or 1) + copy * 1e-9})
        for copy in range(times)
        for scene in dataset.scenes
    ]
    return replace(
        inspected, ground=replace(inspected.ground, dataset=dataset.model_copy(update={"scenes": tuple(scenes)}))
    )


def findings(inspected: Inspected) -> None:
    ground = inspected.ground
    rates = pd.DataFrame(inspected.overlaps_with_siblings())
    same_level, same_bands = (rates[key] == inspected.run[key] for key in ("level", "bands"))
    print(rates[same_level].groupby(["error", "n_bands"])[["ror", "chance"]].agg(["min", "max"]).round(1))
    print(rates[same_bands][["error", "level", "ror", "chance"]].round(1))
    print(rates.groupby("error")["ror"].agg(["min", "max", lambda ror: (ror > 50).sum(), "count"]).round(1))
    print(pd.DataFrame(zones.by_zone(ground, inspected.folder, zones.usual_buffer(ground))).round(1).to_string())
    print(pd.DataFrame(shapes.by_parcel_size(ground, inspected.folder)).round(1).to_string())
    print(recurrence.recurrence(ground, inspected.sibling_folders).persistence())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run_id")
    parser.add_argument("--times", type=int, default=1)
    options = parser.parse_args()
    original = Inspected.of(Workspace.current(), options.run_id)
    run = enlarged(original, options.times)
    other = replace(Inspected.of(run.workspace, run.usual_baseline["run_id"]), ground=run.ground)
    view = next(iter(views_of(run.ground.dataset, scene_names(run.ground.dataset)[0]).values()))
    timed(
        f"All overlap rates of {len(run.siblings)} runs, and the persistence map",
        lambda: (run.overlaps_with_siblings(), pictures.persistence(run, view).png()),
    )
    timed("Another baseline", lambda: (other.overlaps_with_siblings(), compare(run, other)))
    timed(
        "Another run's worst patches",
        lambda: [pictures.thumbnail(other, place) for place in worst.worst_patches(other.ground, other.folder)[:6]],
    )
    timed(
        "Another run's boundaries and parcels",
        lambda: (zones.by_zone(other.ground, other.folder, 20), shapes.by_parcel_size(other.ground, other.folder)),
    )
    if options.times == 1:
        findings(original)
