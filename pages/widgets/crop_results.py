"""A crop study's accuracy, its samples, and its labels through the season."""

import streamlit as st

from bandwise import CropStudy
from pages.widgets import charts, controls
from pages.widgets.band_inputs import band_title
from pages.widgets.crop_tasks import meanings, require_assessed, table
from pages.widgets.tables import download, shaded_matrix
from pages.widgets.text import glossary, plain

HEADLINE_HELP = (
    "On held-out samples, with a 95 % interval. The baseline always answers the commonest class. Skill is tested on "
    "the difference between the two, block by block, so it can be clear even where this interval holds the baseline."
)
MORAN_HELP = "Moran's I is 0 for independent samples, and 1 if each equals its eight nearest neighbours."


def headline(crops: CropStudy) -> None:
    """Give the accuracy from end to end and the IoU beside their baselines, and warn of any stage that has no skill."""
    found = crops.assess()
    if found.stages:
        last = list(found.stages.values())[-1]
        scores = f"**{last.accuracy:.1f}**, against a baseline of {last.baseline:.1f}"
        st.markdown(f"Overall accuracy, %: {scores}.", help=HEADLINE_HELP)
        st.caption(plain(f"Mean over the classes: {crops.run.scores.summary}"))
    if remarks := found.skill_remarks:
        st.warning("\n\n".join(map(plain, remarks)), icon=":material/warning:")


def accuracy(crops: CropStudy) -> None:
    """Show the scores of every stage, and one stage's classes and confusion matrix."""
    require_assessed(crops)
    found = crops.assess()
    if scored := list(found.stages):
        stages = found.stage_table()
        table(stages.assign(stage=stages["stage"].str.capitalize()))
    blocks = found.blocks_remark(crops.run.scores.bootstrap_blocks)
    st.caption(plain(f"95 % intervals are in brackets. {found.split_remark} {blocks}"), help=glossary(meanings()))
    if scored:
        stage = controls.segments("Stage", scored, "crop_stage", str.capitalize, default=scored[-1])
        st.caption(plain(f"{found.STAGES[stage].capitalize()}."))
        table(found.class_table(stage))
        matrix = found.confusion(stage)
        shaded_matrix(matrix, list(matrix.index))
        st.caption("Numbers of samples, with the truth in rows and the prediction in columns.")
    st.caption("\n\n".join(map(plain, found.notes)))
    with st.expander("The settings that tuning chose"):
        st.caption("\n\n".join(map(plain, found.setting_remarks)))


def samples(crops: CropStudy) -> None:
    """Show where the samples lie and how alike neighbours are, and offer their held-out classes."""
    require_assessed(crops)
    found = crops.assess()
    if found.spacing:
        st.markdown(plain(found.spacing_remark), help=MORAN_HELP)
        left, right = st.columns(2, gap="large")
        with left:
            charts.show(found.folds_figure(), 460)
        with right:
            charts.show(found.distances_figure(), 210)
            if found.spacing.semivariogram.lags:
                charts.show(found.semivariogram_figure(), 230)
    else:
        st.info(found.spacing_remark)
    download("Each sample's held-out class, CSV", lambda: found.samples_csv().encode("utf-8-sig"), "samples.csv")


def seasons(crops: CropStudy) -> None:
    """Show each label through the season, and the difference between two. Nothing need be trained for that."""
    labels = crops.sampled_labels
    left, right = st.columns(2, gap="large")
    with left:
        features = sorted(crops.features, key=lambda name: name != "ndvi")
        feature = controls.choose("Band or index", features, "crop_feature", lambda name: feature_title(crops, name))
        charts.show(crops.profiles(feature).figure(), 420)
        st.caption("Medians, with the middle half of the samples shaded. The legend shows and hides a label.")
    if len(labels) < 2:
        return
    with right:
        with st.container(horizontal=True):
            first = controls.choose("Difference of", labels, "crop_first")
            second = controls.choose("less", [label for label in labels if label != first], "crop_second")
        charts.show(crops.differences(first, second).figure(), 420)
        st.caption("With 95 % intervals over blocks. The bands and dates farthest from 0 tell the two apart.")


def feature_title(crops: CropStudy, name: str) -> str:
    """Write a band with its wavelength, and an index in capitals."""
    return name.upper() if name in crops.INDICES else band_title(name)
