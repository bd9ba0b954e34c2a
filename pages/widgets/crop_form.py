"""The Crops page's sidebar: the files, the crops and the classifier."""

from dataclasses import asdict
from typing import Any

import streamlit as st

from bandwise import CropStudy, Sorting, Study, Workspace, counted
from pages.widgets import file_inputs, navigation
from pages.widgets.calibration_inputs import scale_and_offset
from pages.widgets.choices import choose, synthetic_badge
from pages.widgets.text import CONTROLS, glossary, plain

DEMO, OWN = "Demo", "Your files"
IN_URL: dict[str, Any] = {"bind": "query-params"}
SEASONS_HELP = (
    "One a line, as in wheat=03-01:07-15. Each group of crops gets a forest; an earlier one takes precedence."
)
YEAR_HELP = "For samples with a year or a period of validity."
NAMED = "As the files name them"
KIND_KEYS = {
    "crops": "crops",
    "other_crops": "other_crops",
    "cropland": "untyped",
    "non_cropland": "non_cropland",
    "ignore": "crop_ignore",
}
KIND_HELP = {
    "crops": "Each is a class of the map.",
    "other_crops": "Together they are one more class of cropland.",
    "cropland": "It could bear any crop, so it only trains the cropland mask.",
    "non_cropland": "Forest, water, buildings and the like.",
    "ignore": "Their samples are left out.",
}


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
    keys = {kind: f"demo_{key}" if source == DEMO else key for kind, key in KIND_KEYS.items()}
    with st.sidebar:
        given = Sorting(crops=study.crops).with_rest(labels) if source == DEMO else Sorting()
        sorting = _sorting(labels, given, keys)
        with st.expander("Classifier"):
            study = _classifier(study)
        with st.expander("Imagery"):
            study = _imagery(study)
    if not sorting.crops:
        st.info("Choose in the sidebar which labels are the crops to map.")
        navigation.stop()
    if sorting.unsorted(labels):
        _offer_sorting(sorting, labels, keys)
        navigation.stop()
    if sorting != given:
        study = _changed(study, **asdict(sorting))
        # This refuses a label of two kinds at once, and not only when the job has started.
        Sorting.asked(study, labels)
    return CropStudy(workspace, study)


def _sorting(labels: list[str], given: Sorting, keys: dict[str, str]) -> Sorting:
    def of_kind(kind: str) -> tuple[str, ...]:
        options = {"key": keys[kind], "help": KIND_HELP[kind], "placeholder": "None", **IN_URL}
        return tuple(st.multiselect(CONTROLS[kind], labels, getattr(given, kind), **options))

    chosen = {kind: of_kind(kind) for kind in ("crops", "other_crops", "non_cropland")}
    with st.expander("Other labels"):
        return Sorting(**chosen, cropland=of_kind("cropland"), ignore=of_kind("ignore"))


def _offer_sorting(sorting: Sorting, labels: list[str], keys: dict[str, str]) -> None:
    """Show how the labels that are left would be sorted by their names, and offer to do that."""
    whole, rest = sorting.with_rest(labels), sorting.unsorted(labels)

    def accept() -> None:
        for kind, key in keys.items():
            st.session_state[key] = list(getattr(whole, kind))

    st.info(f"Sort the {counted(len(rest), 'other label')} in the sidebar, or as their names suggest:")
    for kind, own in asdict(whole.among(rest)).items():
        if own:
            st.markdown(f"**{CONTROLS[kind]}:** {plain('; '.join(own))}")
    st.button("Sort them this way", type="primary", on_click=accept)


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
        navigation.stop()
    with st.sidebar.expander("How to read the samples"):
        encoding = st.text_input(CONTROLS["encoding"], key="crop_encoding", placeholder="UTF-8", **IN_URL).strip()
        crs = st.text_input(CONTROLS["crs"], key="crop_crs", placeholder="Degrees", **IN_URL).strip()
        is_background = st.toggle(
            f"{CONTROLS['outside']} is background", key="crop_outside", help="That is, non-cropland.", **IN_URL
        )
        year = st.number_input(
            CONTROLS["year"], 1900, 2100, None, key="crop_year", placeholder="The imagery's", help=YEAR_HELP, **IN_URL
        )
        study = Study(
            samples=given,
            series=series or None,
            encoding=encoding or None,
            crs=crs or None,
            year=year,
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
        navigation.stop()
    return _changed(study, label_field=field, group_field=group)


def _classifier(study: Study) -> Study:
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
    given = scale_and_offset("series")
    return _changed(study, cloud_limit=limit, bands=bands, dates=dates, **given)
