"""The Crops page's sidebar: the files, the crops and the classifier."""

from typing import Any

import streamlit as st

from bandwise import CropStudy, Study, Workspace
from pages.widgets import file_inputs
from pages.widgets.choices import choose, synthetic_badge
from pages.widgets.text import CONTROLS, glossary

DEMO, OWN = "Demo", "Your files"
IN_URL: dict[str, Any] = {"bind": "query-params"}
SEASONS_HELP = (
    "One a line, as in wheat=03-01:07-15. Each group of crops gets a forest; an earlier one takes precedence."
)
NAMED = "As the files name them"


def choose_study(workspace: Workspace) -> CropStudy:
    """Ask for a study's files and settings. Stops the page until enough is chosen."""
    source = st.sidebar.segmented_control("Data", (DEMO, OWN), default=DEMO, required=True, key="crop_data", **IN_URL)
    if source == DEMO:
        with st.spinner("Drawing a synthetic season"):
            study = CropStudy.demo(workspace).study
        with st.sidebar:
            synthetic_badge()
    else:
        study = _own_files(workspace)
    labels = CropStudy(workspace, study).labels()
    with st.sidebar:
        key, others = "demo_crops" if source == DEMO else "crops", "All other labels are non-cropland."
        crops = st.multiselect(CONTROLS["crops"], labels, study.crops, key=key, help=others, **IN_URL)
        with st.expander("Classifier"):
            study = _classifier(_changed(study, crops=crops), [label for label in labels if label not in crops])
        with st.expander("Imagery"):
            study = _imagery(study)
    if not crops:
        st.info("Choose in the sidebar which labels are crops.")
        st.stop()
    return CropStudy(workspace, study)


def _changed(study: Study, **settings: object) -> Study:
    return Study(**dict(study) | settings)


def _own_files(workspace: Workspace) -> Study:
    with st.sidebar:
        given = file_inputs.path_or_upload(workspace, "Samples", "samples", "A table, points, polygons or a raster")
        series = file_inputs.path_or_upload(workspace, CONTROLS["series"], "series", ".SAFE folders or dated GeoTIFFs")
    if not given:
        st.info(
            "Point at your labelled samples in the sidebar. For a map, add a Sentinel-2 time series; to assess the "
            "classifier, a table with columns such as B04_20210511 is enough."
        )
        st.stop()
    path = file_inputs.one_file(given, "The samples")
    with st.sidebar.expander("How to read the samples"):
        encoding = st.text_input(CONTROLS["encoding"], key="crop_encoding", placeholder="UTF-8", **IN_URL).strip()
        crs = st.text_input(CONTROLS["crs"], key="crop_crs", placeholder="Degrees", **IN_URL).strip()
        is_background = st.toggle(
            f"{CONTROLS['outside']} is background", key="crop_outside", help="That is, non-cropland.", **IN_URL
        )
        study = Study(
            samples=path,
            series=series or None,
            encoding=encoding or None,
            crs=crs or None,
            outside="background" if is_background else "unlabelled",
        )
        fields = CropStudy(workspace, study).fields()
        group = choose(
            CONTROLS["group_field"], fields, "crop_group", index=None, help="Samples of one field stay together."
        )
    if not fields:
        return study
    with st.sidebar:
        field = choose(CONTROLS["label_field"], fields, "crop_field", index=0 if len(fields) == 1 else None)
    if not field:
        st.info("Choose in the sidebar the field that holds the labels.")
        st.stop()
    return _changed(study, label_field=field, group_field=group)


def _classifier(study: Study, others: list[str]) -> Study:
    def explained(label: str, meanings: dict[str, str], key: str) -> str:
        return choose(label, list(meanings), key, help=glossary(meanings))

    preset = explained(CONTROLS["preset"], CropStudy.PRESETS, "crop_preset")
    method = explained("Method", CropStudy.METHODS, "crop_method")
    seasons = st.text_area("Seasons", key="seasons", help=SEASONS_HELP, **IN_URL)
    return _changed(
        study,
        preset=preset,
        method=method,
        season=[line for line in seasons.splitlines() if line.strip()],
        balanced=st.toggle("Weigh classes alike", key="balanced", help="Finds more of the rare classes.", **IN_URL),
        cropland=st.multiselect(CONTROLS["cropland"], others, key="untyped", placeholder="None", **IN_URL),
        ignore=st.multiselect(CONTROLS["ignore"], others, key="crop_ignore", placeholder="None", **IN_URL),
        split=explained(CONTROLS["split"], CropStudy.SPLITS, "crop_split"),
        folds=st.number_input(CONTROLS["folds"], 2, 20, study.folds, key="crop_folds", **IN_URL),
        block_km=st.number_input(
            CONTROLS["block_km"], 0.001, value=None, format="%g", key="block", placeholder="From the samples", **IN_URL
        ),
        period=st.number_input("Composite, days", 1, 366, study.period, key="period", **IN_URL),
    )


def _imagery(study: Study) -> Study:
    usual = f"{study.series_reading.cloud_limit:g}"
    limit = st.number_input(
        f"{CONTROLS['cloud_limit']}, %", 0.0, 100.0, None, 5.0, "%g", key="cloud", placeholder=usual, **IN_URL
    )
    bands = st.text_input(CONTROLS["bands"], key="series_bands", placeholder=NAMED, help="Of one date.", **IN_URL)
    dates = st.text_input(CONTROLS["dates"], key="dates", placeholder=NAMED, help="A list, or 2019-02-06+30", **IN_URL)
    is_raised = st.toggle(
        CONTROLS["offset"], key="offset", help="For exports from 2022 on that are not harmonised.", **IN_URL
    )
    return _changed(study, cloud_limit=limit, bands=bands, dates=dates, offset=-1000 if is_raised else 0)
