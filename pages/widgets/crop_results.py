"""A crop study's accuracy, its samples, and its labels through the season."""

import pandas as pd
import streamlit as st

from bandwise import Assessment, CropRequest, CropStudy
from pages.widgets import navigation
from pages.widgets.charts import show
from pages.widgets.choices import choose
from pages.widgets.job_panel import job_for
from pages.widgets.run_picker import link_parameters
from pages.widgets.tables import download, shaded_matrix
from pages.widgets.text import glossary, plain

MORAN_HELP = "Moran's I is 0 for independent samples, and 1 if each equals its eight nearest neighbours."


def require_done(crops: CropStudy, request: CropRequest, button: str, purpose: str) -> None:
    """Stop the page until a request is done, and offer to start it. The demo's map and accuracy start by themselves."""
    if not crops.is_done(request):
        st.write(purpose)
        job_for(crops.workspace, request, button, crops.study.synthetic and request.task in ("map", "assess"))
        navigation.stop()


def require_assessed(crops: CropStudy) -> None:
    """Stop the page until the study is assessed."""
    purpose = "Samples the imagery, then trains the classifier and scores it on held-out samples."
    require_done(crops, CropRequest(task="assess", study=crops.study), "Assess", purpose)


def summary(crops: CropStudy) -> None:
    """Say how the labels are sorted, and warn of any stage that has no skill."""
    if crops.is_done(CropRequest(task="assess", study=crops.study)):
        st.markdown(plain(" ".join(crops.sorting.sentences)))
        for remark in crops.assess().skill_remarks:
            st.warning(plain(remark), icon=":material/warning:")


def table(rows: pd.DataFrame) -> None:
    """Show a table, with the meaning of each score's heading."""
    columns = {name: st.column_config.Column(help=text) for name, text in Assessment.HEADINGS.items()}
    st.dataframe(rows.round(1), hide_index=True, column_config=columns, placeholder="", height="content")


def run_links(crops: CropStudy) -> None:
    """Link to the study's run on the pages that show any run."""
    query = link_parameters(crops.run)
    with st.container(horizontal=True):
        navigation.link("explore", "", **query)
        navigation.link("errors", "", **query)


def accuracy(crops: CropStudy) -> None:
    """Show the scores of every stage, and one stage's classes and confusion matrix."""
    require_assessed(crops)
    found = crops.assess()
    table(found.stage_table())
    st.caption(
        plain(f"In percent but for kappa, with 95 % intervals. {found.split_remark}"), help=glossary(found.HEADINGS)
    )
    if scored := list(found.stages):
        meanings = glossary(found.STAGES)
        stage = st.segmented_control(
            "Stage", scored, default=scored[-1], required=True, key="stage", bind="query-params", help=meanings
        )
        table(found.class_table(stage))
        matrix = found.confusion(stage)
        shaded_matrix(matrix, list(matrix.index))
        st.caption("Samples, with the truth in rows and the prediction in columns. In SQL: crop_scores.")
    st.caption("\n\n".join(map(plain, [*found.notes, *found.setting_remarks])))
    run_links(crops)


def samples(crops: CropStudy) -> None:
    """Show where the samples lie and how alike neighbours are, and offer their held-out classes."""
    require_assessed(crops)
    found = crops.assess()
    if found.spacing:
        st.markdown(plain(found.spacing_remark), help=MORAN_HELP)
        left, right = st.columns(2, gap="large")
        with left:
            show(found.folds_figure(), 520)
        with right:
            show(found.distances_figure(), 240)
            if found.spacing.semivariogram.lags:
                show(found.semivariogram_figure(), 260)
    else:
        st.info(found.spacing_remark)
    download("Each sample's held-out class, CSV", lambda: found.samples_csv().encode("utf-8-sig"), "samples.csv")


def seasons(crops: CropStudy) -> None:
    """Show each label through the season, and the difference between two."""
    require_assessed(crops)
    labels = crops.sampled_labels
    left, right = st.columns(2, gap="large")
    with left:
        feature = choose("Band or index", sorted(crops.features, key=lambda name: name != "ndvi"), "profile")
        show(crops.profiles(feature).figure(), 480)
        st.caption("Medians, with the middle half of the samples shaded. Click the legend for the other classes.")
    with right:
        with st.container(horizontal=True):
            first = choose("Difference of", labels, "first")
            second = choose("less", [label for label in labels if label != first], "second")
        show(crops.differences(first, second).figure(), 480)
        st.caption("With 95 % intervals over blocks. The bands and dates farthest from 0 tell the two apart.")
