"""Set a warm sweep against two seeds of scratch, all already in the workspace.

python -m benchmarks.warm DATASET [--source reference]
"""

import argparse

import numpy as np
from scipy import stats

from bandwise.analysis import iso_iou
from bandwise.analysis.audit import audit, scratch_twin
from bandwise.store import results
from bandwise.store.workspace import Workspace
from bandwise.workflows.choose_sweep import all_sweeps


def compare(workspace: Workspace, dataset: str, source: str) -> dict[str, object]:
    wanted = dataset, source, "warm"
    warm = next(each for each in all_sweeps(workspace) if (each["dataset"], each["source"], each["protocol"]) == wanted)
    scratch, checked = scratch_twin(workspace, warm), audit(workspace, warm)
    assert scratch and checked
    warm_runs, scratch_runs = (results.runs(workspace, sweep["sweep_id"]) for sweep in (warm, scratch))
    seeds = np.abs([first["iou"] - second["iou"] for first, second in iso_iou.by_configuration(scratch_runs)])
    seconds = [sum(run["train_seconds"] for run in runs if run["seed"] == 0) for runs in (warm_runs, scratch_runs)]
    fits = [iso_iou.gather(workspace, sweep).fit("joint").terms for sweep in (warm, scratch)]
    return {
        "configurations": len(checked.pairs),
        "training seconds, warm and scratch": f"{seconds[0]:.0f}, {seconds[1]:.0f} ({seconds[0] / seconds[1]:.3f})",
        "mean absolute difference": f"{np.abs(checked.differences).mean():.2f}",
        "mean difference": f"{checked.differences.mean():+.2f}",
        "worst": f"{np.abs(checked.differences).max():.2f}",
        "between the two seeds, mean and worst": f"{seeds.mean():.2f}, {seeds.max():.2f}",
        "rank correlation": f"{stats.spearmanr(*zip(*checked.pairs.values(), strict=True)).statistic:.3f}",
        **{f"{term}, warm and scratch": f"{fits[0][term]:.2f}, {fits[1][term]:.2f}" for term in ("c1", "c2")},
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--source", default="local")
    options = parser.parse_args()
    for name, value in compare(Workspace.current(), options.dataset, options.source).items():
        print(f"| {name} | {value} |")
