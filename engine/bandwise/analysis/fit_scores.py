"""The scores that a surface can be fitted to, and how each is drawn from the test ground."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bandwise.errors import FitError
from bandwise.metrics import bootstrap
from bandwise.metrics import confusion
from bandwise.metrics import shapes
from bandwise.metrics.bootstrap import Draws
from bandwise.store import details
from bandwise.store import results
from bandwise.store.database import Row
from bandwise.store.workspace import Workspace

OF_CLASS = "iou:"


@dataclass(frozen=True)
class FitScore:
    """`sense` is 1 where more is better, -1 where less is, and 0 where neither is."""

    label: str
    meaning: str
    sense: int = 1


SCORES = {
    "iou": FitScore("IoU", "on the native grid"),
    "iou_coarse": FitScore("coarse IoU", "on the degraded grid, as in Cheng et al. (2026)"),
    "miou": FitScore("mIoU", "the mean over all classes"),
    "area_bias": FitScore("area bias", "how far the predicted area exceeds the true one", 0),
    "boundary_f": FitScore("boundary F", "agreement of outlines within 3 native pixels"),
    "goc": FitScore("GOC", "how far true parcels are split; less is better", -1),
    "guc": FitScore("GUC", "how far they are merged or overrun; less is better", -1),
    "gtc": FitScore("GTC", "both together; less is better", -1),
    "small_parcel_recall": FitScore("small-parcel recall", "of true parcels under a hectare"),
}


def scores_of(workspace: Workspace, sweep: Row) -> dict[str, FitScore]:
    runs = results.runs(workspace, sweep["sweep_id"])
    classes = _classes(workspace, runs) if sweep["classes"] > 2 and sweep["source"] != "published" else []
    measured = {name: score for name, score in SCORES.items() if any(run[name] is not None for run in runs)}
    return measured | {OF_CLASS + name: FitScore(f"IoU of {name}", "that class against the rest") for name in classes}


def runs_with(workspace: Workspace, sweep: Row, score: str) -> list[Row]:
    """The sweep's runs for which the score is defined, each holding it and its `validation` value."""
    if score not in (known := scores_of(workspace, sweep)):
        raise FitError(
            f"The sweep {sweep['sweep_id']} has no score '{score}' to fit. It has: {', '.join(known) or 'none'}."
        )
    runs = results.runs(workspace, sweep["sweep_id"])
    if score.startswith(OF_CLASS):
        rows = results.details(workspace, "class_scores", [run["run_id"] for run in runs])
        values = {row["run_id"]: row["iou"] for row in rows if OF_CLASS + row["class"] == score}
        runs = [{**run, score: values[run["run_id"]]} for run in runs]
    rows = results.details(workspace, "validation_scores", [run["run_id"] for run in runs])
    validation = {row["run_id"]: row["value"] for row in rows if row["score"] == score}
    return [{**run, "validation": validation.get(run["run_id"])} for run in runs if run[score] is not None]


def draw(workspace: Workspace, sweep: Row, runs: Sequence[Row], score: str) -> Draws:
    run_ids = [run["run_id"] for run in runs]
    if score in shapes.SCORES:
        return bootstrap.draw_scores(details.shape_tallies(workspace, sweep, run_ids), shapes.SCORES[score])
    tallies = details.block_tallies(workspace, sweep, run_ids)
    if score in ("miou", "area_bias"):
        return bootstrap.draw_scores(tallies, lambda each: confusion.scores(each)[score])
    if score.startswith(OF_CLASS):
        return bootstrap.draw_scores(
            tallies, confusion.iou_of(_classes(workspace, runs).index(score.removeprefix(OF_CLASS)))
        )
    # Counts are kept for the native grid only, so a coarse score borrows its run's native deviations.
    draws = bootstrap.draw_scores(tallies)
    return (
        draws
        if draws.scores is None
        else replace(draws, scores=draws.scores + [run[score] - run["iou"] for run in runs])
    )


def _classes(workspace: Workspace, runs: Sequence[Row]) -> list[str]:
    rows = results.details(workspace, "class_scores", [runs[0]["run_id"]])
    return [row["class"] for row in sorted(rows, key=lambda row: row["number"])]
