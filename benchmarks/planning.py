"""Plan from a sweep's levels 0, 1 and 2, and set that against its runs at other levels; and optics against resample.

bandwise sweep s2glc --protocol scratch --bands rgb-nir,rgb,red+nir,blue+green,green --levels 0.5,1.5
python -m benchmarks.planning s2glc
"""

import argparse

import numpy as np
import pandas as pd

from bandwise import Workspace
from bandwise.analysis.measurements import Measurements
from bandwise.analysis.planning.curves import Curves
from bandwise.analysis.targets import Target
from bandwise.core.configuration import DEFAULT_LEVELS


def interpolation(measured: Measurements) -> pd.DataFrame:
    """Return the errors of the planner and of the plane at the levels that they were not shown."""
    known = [place for place, point in enumerate(measured.points) if point.level in DEFAULT_LEVELS]
    held_out = [point for point in measured.points if point.level not in DEFAULT_LEVELS]
    assert measured.test.scores
    curves = Curves.of([measured.points[place] for place in known], measured.test.scores.at(known))
    plane, rows = measured.fit("joint", [point.name for point in held_out]), []
    for point in held_out:
        (planned,) = curves.estimates(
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
    workspace, dataset = Workspace(), parser.parse_args().dataset
    sweep = workspace.sweep(dataset)
    resampled = sweep.measurements()
    table = interpolation(resampled)
    print(table.round(2), table.abs().agg(["mean", "max"]).round(2), sep="\n")
    wanted = sweep.source, sweep.fingerprint, sweep.recipe, sweep.protocol, "optics"
    plain = {point.name: point.score for point in resampled.points}
    for other in workspace.sweeps():
        if (other.source, other.fingerprint, other.recipe, other.protocol, other.degradation) != wanted:
            continue
        losses = [(point.bands, point.level, point.score - plain[point.name]) for point in other.measurements().points]
        by_level = pd.DataFrame(losses, columns=["bands", "level", "optics less resample"]).pivot(
            index="bands", columns="level"
        )
        print(by_level.round(2), by_level.mean().round(2), sep="\n")
