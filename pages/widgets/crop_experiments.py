"""The experiments of Xu et al., each a click."""

import streamlit as st

from bandwise import CropRequest, CropStudy
from pages.widgets.charts import show
from pages.widgets.crop_results import require_assessed, require_done, table
from pages.widgets.text import plain, shown_errors

# Each experiment's task, and what it shows.
EXPERIMENTS = {
    "Methods": ("methods", "Two stages against one, and the SVM against the forest, on the same folds."),
    "Tuning": ("tuning", "Each classifier's own accuracy over its settings."),
    "Drop a feature": (
        "drop",
        "What is lost, class by class, without an index, or a band and the indices made from it.",
    ),
    "Dates": ("dates", "Accuracy with fewer dates, and with the season cut short."),
}


def experiments(crops: CropStudy) -> None:
    """Offer the experiments, and show the chosen one."""
    name = st.segmented_control(
        "Experiment",
        EXPERIMENTS,
        default="Methods",
        required=True,
        key="experiment",
        bind="query-params",
        label_visibility="collapsed",
    )
    task, purpose = EXPERIMENTS[name]
    features = _choose_features(crops) if task == "drop" else []
    require_done(crops, CropRequest(task=task, study=crops.study, features=features), "Run the experiment", purpose)
    if task == "tuning":
        _tuning(crops)
        return
    if task == "methods":
        found = crops.methods()
    elif task == "dates":
        found = crops.dates()
    else:
        found = crops.drop(features)
    for remark in found.findings:
        st.markdown(plain(remark))
    show(found.figure(), 340)
    table(found.table())
    st.caption(found.caption)


def _choose_features(crops: CropStudy) -> list[str]:
    require_assessed(crops)
    usual = "mndwi and nir, as in Xu et al."
    return st.multiselect(
        "Features, each in turn", crops.features, key="dropped", bind="query-params", placeholder=usual
    )


def _tuning(crops: CropStudy) -> None:
    found = crops.tuning()
    for place, surface in enumerate(found.surfaces):
        if place % 2 == 0:
            columns = st.columns(2, gap="large")
        with columns[place % 2], shown_errors():
            st.markdown(plain(f"The step for {surface.step}, against a baseline of {surface.baseline:.1f}"))
            show(found.figure(surface.step), 360)
    st.caption("For looking only: the reported accuracy comes from settings tuned within each fold's training samples.")
