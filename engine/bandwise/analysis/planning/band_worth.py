"""Each band's exact Shapley value, in IoU, at each level where every subset was measured."""

import numpy as np

from bandwise.analysis import iso_iou
from bandwise.analysis.shapley import shapley_weights
from bandwise.metrics import confusion
from bandwise.metrics.bootstrap import interval
from bandwise.store import details
from bandwise.store import results
from bandwise.store.database import Row
from bandwise.store.workspace import Workspace


def band_worth(workspace: Workspace, sweep: Row) -> list[Row]:
    """At each level the values sum to the gain of all bands over `without_bands`."""
    if sweep["source"] == "published":
        return []
    evidence, floor, rows = iso_iou.gather(workspace, sweep), without_bands(workspace, sweep), []
    gains = np.array([point.score for point in evidence.points]) - floor
    for level in sorted({point.level for point in evidence.points}):
        if (weights := shapley_weights(evidence.points, evidence.bands, level)) is None:
            continue
        for band, row in zip(evidence.bands, weights, strict=True):
            low, high = (None, None) if evidence.draws is None else interval((evidence.draws - floor) @ row)
            rows.append({"band": band, "level": level, "points": float(row @ gains), "low": low, "high": high})
    return rows


def without_bands(workspace: Workspace, sweep: Row) -> float:
    """The IoU of the best map that is one class everywhere."""
    run = results.runs(workspace, sweep["sweep_id"])[0]
    true = details.block_tallies(workspace, sweep, [run["run_id"]]).tallies[0].sum(0)[1]
    return float(np.nanmax(confusion.iou(confusion.tally(true[:, None] * np.eye(len(true))[:, None]))))
