"""A run's test scores, set against those of the run with all bands and dates at level 0."""

from dataclasses import replace

import streamlit as st

from bandwise import SCORES, Configuration, Dataset, Run, RunChoice
from pages.widgets.text import figure, plain

SHOWN = ("iou", "f1", "precision", "recall", "accuracy", "area_bias")


def run_scores(dataset: Dataset, picked: RunChoice, run: Run) -> None:
    """Show a run's scores in a row, with a caption that says how far to trust them."""
    everything = "all bands and dates" if dataset.samples else "all bands at level 0"
    fullest = replace(picked, configuration=Configuration(dataset.bands, 0, run.configuration.degradation)).run
    compared = fullest if fullest and fullest.id != run.id else None
    shown = {name: value for name in SHOWN if (value := run.scores[name]) is not None}
    columns = st.columns(len(shown) + 1)
    if run.scores.iou_baseline is not None:
        columns.pop(min(len(shown), 1)).metric(
            "Baseline IoU",
            figure(run.scores.iou_baseline),
            "no skill" if run.scores.has_skill is False else None,
            "red",
            delta_arrow="off",
            help="What the best map of one class everywhere scores. A run that does not clearly beat it has no skill.",
        )
    for column, (name, value) in zip(columns, shown.items(), strict=False):
        score, other = SCORES[name], compared.scores[name] if compared else None
        column.metric(
            capitalised(score.label),
            figure(value),
            None if other is None else f"{value - other:+.1f}",
            "normal" if score.sense else "off",
            help=f"{capitalised(score.meaning)}.",
        )
    scored = "all held-out samples" if dataset.samples else "the whole test set"
    averaged = ", as means over the classes but for accuracy" if dataset.legend.count > 2 else ""
    remarks = [f"In percent, on {scored}{averaged}.", run.scores.summary]
    if compared:
        spread = run.compare(compared).interval
        detail = f" (IoU {spread.low:+.1f} to {spread.high:+.1f}, seed noise included)" if spread else ""
        remarks.append(f"Changes are against {everything}{detail}.")
    elif not fullest:
        remarks.append(f"Train {everything} to see changes against it.")
    if run.level:
        remarks.append(f"A perfect model at this level would score {figure(run.scores.iou_ceiling)}.")
    if run.converged is False:
        remarks.append("Training had not converged.")
    if worst := run.worst_scene:
        remarks.append(f"The worst test scene is {worst.scene} ({worst.iou:.1f}).")
    st.caption(plain(" ".join(remarks)))


def capitalised(text: str) -> str:
    """Raise a text's first letter, and leave the rest as it is."""
    return text[:1].upper() + text[1:]
