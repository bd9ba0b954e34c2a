"""Offer a crop study's tasks where their results will stand, and show their tables."""

import pandas as pd
import streamlit as st

from bandwise import Assessment, CropRequest, CropStudy, Dataset, Study, Sweep
from pages.widgets import navigation, tables
from pages.widgets.job_panel import job_for

# What people see in place of the short headings that a terminal has room for.
HEADINGS = {
    "n": "Samples",
    "OA": "Overall accuracy, %",
    "OA baseline": "Baseline, %",
    "PA": "Producer's accuracy, %",
    "UA": "User's accuracy, %",
    "F1": "F1, %",
    "F1 baseline": "Baseline F1, %",
    "mean F1": "Mean F1, %",
    "mean F1 baseline": "Baseline mean F1, %",
    "change": "Change, points",
    "area bias": "Area bias, %",
    "ha": "Cropland, ha",
    "mapped ha": "Mapped area, ha",
    "adjusted ha": "Error-adjusted area, ha",
    "code": "Code in the raster",
    "dropped": "Without",
    "dates kept": "Choice of dates",
    "dates": "Number of dates",
    "last": "Last date",
}
ASSESSING = "Trains the classifier, and scores it on held-out samples."


def require_done(crops: CropStudy, request: CropRequest, button: str, purpose: str) -> None:
    """Stop the page until a request is done, and offer to start it, or show how far it has got."""
    if crops.is_done(request):
        return
    st.write(purpose)
    job = crops.active_job(request.task, *(["map"] if request.task == "assess" else []))
    job_for(crops.workspace, job.request if job else request, button)
    navigation.stop()


def require_assessed(crops: CropStudy) -> None:
    """Stop the page until the study is assessed."""
    require_done(crops, CropRequest(task="assess", study=crops.study), "Assess", ASSESSING)


def is_assessed(crops: CropStudy) -> bool:
    """Tell whether a study's own run is there."""
    return crops.is_done(CropRequest(task="assess", study=crops.study))


def classifiers(dataset: Dataset) -> dict[Study, Sweep]:
    """Return the studies of a dataset, one for each classifier that has been trained on it, with their sweeps."""
    studies = dict.fromkeys(CropStudy.of(dataset, each) for each in dataset.sweeps())
    return {crops.study: sweep for crops in studies if (sweep := crops.sweep)}


def table(rows: pd.DataFrame) -> None:
    """Show a table of a study's results, with the meaning of each score under its heading's pointer."""
    explained = {
        name: st.column_config.Column(HEADINGS.get(name, name.capitalize()), help=meaning)
        for name, meaning in Assessment.HEADINGS.items()
    }
    tables.show(rows, HEADINGS, column_config=explained, height="content")


def meanings() -> dict[str, str]:
    """Return the meaning of each score, by its heading."""
    return {HEADINGS.get(name, name.capitalize()): meaning for name, meaning in Assessment.HEADINGS.items()}
