"""Plan from a sweep's levels 0, 1 and 2, and set that against its runs at other levels; and optics against resample.

bandwise sweep s2glc --protocol scratch --bands rgb-nir,rgb,red+nir,blue+green,green --levels 0.5,1.5
python -m benchmarks.planning s2glc
"""

import argparse

import numpy as np
import pandas as pd

from bandwise.analysis import iso_iou
from bandwise.analysis.curves import Curves, Target
from bandwise.analysis.iso_iou import Evidence
from bandwise.core.configuration import DEFAULT_LEVELS
from bandwise.store.workspace import Workspace
from bandwise.workflows.choose_sweep import all_sweeps, choose_sweep


def interpolation(evidence: Evidence) -> pd.DataFrame:
    known = [place for place, point in enumerate(evidence.points) if point.level in DEFAULT_LEVELS]
    held_out = [point for point in evidence.points if point.level not in DEFAULT_LEVELS]
    assert evidence.draws is not None
    curves = Curves.of([evidence.points[place] for place in known], evidence.draws[:, known], borrow=False)
    plane, rows = evidence.fit("joint", [point.name for point in held_out]), []
    for point in held_out:
        (planned,) = curves.outlooks(
            next(each for each in curves.curves if each.bands == point.bands), [point.level], Target(0)
        )
        covered = (planned.low or np.nan) <= point.score <= (planned.high or np.nan)
        errors = {
            "error": planned.score - point.score,
            "plane's": float(plane.predict(point.n_bands, point.level)) - point.score,
        }
        rows.append({"point": point.name, "measured": point.score, **errors, "covered": covered})
    return pd.DataFrame(rows).set_index("point")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset")
    workspace, dataset = Workspace.current(), parser.parse_args().dataset
    sweep = choose_sweep(workspace, dataset)
    resampled = iso_iou.gather(workspace, sweep)
    table = interpolation(resampled)
    print(table.round(2), table.abs().agg(["mean", "max"]).round(2), sep="\n")
    wanted = {key: sweep[key] for key in ("source", "fingerprint", "recipe", "protocol")} | {"degradation": "optics"}
    plain = {point.name: point.score for point in resampled.points}
    for other in (each for each in all_sweeps(workspace) if wanted.items() <= each.items()):
        losses = [
            (point.bands, point.level, point.score - plain[point.name])
            for point in iso_iou.gather(workspace, other).points
        ]
        by_level = pd.DataFrame(losses, columns=["bands", "level", "optics less resample"]).pivot(
            index="bands", columns="level"
        )
        print(by_level.round(2), by_level.mean().round(2), sep="\n")
