"""A run's test scores, set against the all-band native run's."""

import streamlit as st

from bandwise.core.configuration import Configuration
from bandwise.core.dataset import Dataset
from bandwise.store import results
from bandwise.store.database import Row
from pages.widgets.run_picker import Picked
from pages.widgets.text import figure, plain

SCORES = {
    "iou": ("IoU", "Overlap of prediction and truth over their union. With more than two classes, the class mean."),
    "f1": ("F1", "Harmonic mean of precision and recall."),
    "precision": ("Precision", "Share of the predicted ground that is right."),
    "recall": ("Recall", "Share of the true ground that is found."),
    "accuracy": ("Accuracy", "Share of all labelled pixels that are right."),
    "area_bias": ("Area bias", "How much the predicted area exceeds the true one, in percent."),
}


def run_scores(dataset: Dataset, picked: Picked, run: Row) -> None:
    baseline = picked.runs.find(Configuration(dataset.bands), picked.seed)
    compared = baseline if baseline and baseline["run_id"] != run["run_id"] else None
    shown = [name for name in SCORES if run[name] is not None]
    for column, name in zip(st.columns(len(shown)), shown, strict=True):
        change = f"{run[name] - compared[name]:+.1f}" if compared and compared[name] is not None else None
        label, meaning = SCORES[name]
        column.metric(label, figure(run[name]), change, "off" if name == "area_bias" else "normal", help=meaning)
    remarks = ["In percent, on the whole test split.", interval_remark(run)]
    if compared:
        _, spread = picked.runs.difference(run, compared)
        detail = f" (IoU {spread.low:+.1f} to {spread.high:+.1f}, seed noise included)" if spread else ""
        remarks.append(f"Changes are against all bands at level 0{detail}.")
    elif not baseline:
        remarks.append("Train all bands at level 0 to see changes against it.")
    if run["level"]:
        remarks.append(f"A perfect model at this level would score {run['iou_ceiling']:.1f}.")
    if run["levelled_off"] is False:
        remarks.append("Training had not levelled off.")
    scenes = [
        row for row in results.details(picked.runs.workspace, "scene_scores", [run["run_id"]]) if row["iou"] is not None
    ]
    if len(scenes) > 1:
        worst = min(scenes, key=lambda row: row["iou"])
        remarks.append(f"The worst test scene is {worst['scene']} ({worst['iou']:.1f}).")
    st.caption(plain(" ".join(remarks)))


def interval_remark(scores: Row) -> str:
    blocks = f"{scores['bootstrap_blocks']} blocks of {scores['bootstrap_block_px']} px"
    if scores["iou_low"] is None:
        return f"IoU has no interval: {blocks} are too few to outreach the errors' correlation."
    return f"IoU's 95 % interval is {scores['iou_low']:.1f} to {scores['iou_high']:.1f} ({blocks})."
