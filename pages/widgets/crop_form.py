"""The Crops page's sidebar: the files, the crops and the classifier."""

import streamlit as st

from bandwise.core.readings import SampleReading, SeriesReading
from bandwise.core.record import checked
from bandwise.crops.settings import METHODS, PERIOD_DAYS, PRESETS, SPLITS, CropSettings
from bandwise.store.workspace import Workspace
from bandwise.workflows.crops import demo, loading
from bandwise.workflows.crops.request import Inputs, Study, usual_cloud_limit
from pages.widgets import file_inputs
from pages.widgets.choices import choose, synthetic_badge
from pages.widgets.text import glossary

DEMO, OWN = "Demo", "Your files"
KEPT: dict = {"bind": "query-params"}


def choose_study(workspace: Workspace) -> Study:
    """Stops the page until enough is chosen."""
    source = st.sidebar.segmented_control("Data", (DEMO, OWN), default=DEMO, required=True, key="crop_data", **KEPT)
    if source == DEMO:
        with st.spinner("Growing a synthetic season"):
            inputs = demo.inputs(workspace)
        with st.sidebar:
            synthetic_badge()
    else:
        inputs = _own_inputs(workspace)
    labels = loading.labels_in(inputs.samples, inputs.sample_reading)
    with st.sidebar:
        usual, key = (demo.CROPS, "demo_crops") if source == DEMO else ((), "crops")
        crops = st.multiselect("Crops", labels, usual, key=key, help="All other labels are non-cropland.", **KEPT)
        with st.expander("Classifier"):
            settings = _settings([label for label in labels if label not in crops])
        with st.expander("Imagery"):
            reading = _series_reading(settings["preset"])
    if not crops:
        st.info("Choose in the sidebar which labels are crops.")
        st.stop()
    chosen = checked(CropSettings, {**settings, "crops": crops}, "The settings")
    return Study(inputs=inputs.model_copy(update={"series_reading": reading}), settings=chosen)


def _own_inputs(workspace: Workspace) -> Inputs:
    with st.sidebar:
        given = file_inputs.path_or_upload(workspace, "Samples", "samples", "A table, points, polygons or a raster")
        series = file_inputs.path_or_upload(workspace, "Time series", "series", ".SAFE folders or dated GeoTIFFs")
    if not given:
        st.info(
            "Point at your labelled samples in the sidebar. For a map, add a Sentinel-2 time series; to judge the "
            "classifier, a table with columns such as B04_20210511 is enough."
        )
        st.stop()
    path = file_inputs.one_file(given, "The samples")
    with st.sidebar.expander("How to read the samples"):
        encoding = st.text_input("Text encoding", key="crop_encoding", placeholder="UTF-8", **KEPT).strip() or None
        crs = st.text_input("CRS of a table", key="crop_crs", placeholder="Degrees", **KEPT).strip() or None
        outside = st.toggle("Ground outside the polygons is non-cropland", key="crop_outside", **KEPT)
        fields = loading.label_fields(path, encoding)
        group = choose(
            "Field identifier", fields, "crop_group", index=None, help="Samples of one field are never parted."
        )
    with st.sidebar:
        field = choose("Label field", fields, "crop_field", index=0 if len(fields) == 1 else None) if fields else None
    if fields and not field:
        st.info("Choose in the sidebar the field that holds the labels.")
        st.stop()
    reading = SampleReading(label_field=field, group_field=group, encoding=encoding, crs=crs, outside_is_other=outside)
    return Inputs(samples=path, series=series or None, sample_reading=reading)


def _settings(others: list[str]) -> dict:
    seasons = "One a line, as in wheat=03-01:07-15. Each group of crops gets a forest; an earlier one takes precedence."
    return {
        "preset": choose("Preset", list(PRESETS), "crop_preset", help=glossary(PRESETS)),
        "method": choose("Method", list(METHODS), "crop_method", help=glossary(METHODS)),
        "seasons": [
            line for line in st.text_area("Seasons", key="seasons", help=seasons, **KEPT).splitlines() if line.strip()
        ],
        "balanced": st.toggle("Weigh classes alike", key="balanced", help="Finds more of the rare classes.", **KEPT),
        "cropland": st.multiselect("Cropland of no known crop", others, key="untyped", placeholder="None", **KEPT),
        "ignore": st.multiselect("Ignored labels", others, key="crop_ignore", placeholder="None", **KEPT),
        "split": choose("Judged by", list(SPLITS), "crop_split", help=glossary(SPLITS)),
        "block_km": st.number_input(
            "Block, km", 0.001, value=None, format="%g", key="block", placeholder="From the samples", **KEPT
        ),
        "period_days": st.number_input("Composite, days", 1, 366, PERIOD_DAYS, key="period", **KEPT),
    }


def _series_reading(preset: str) -> SeriesReading:
    usual = usual_cloud_limit(preset)
    limit = st.number_input(
        "Cloud limit, %", 0.0, 100.0, None, 5.0, "%g", key="cloud", placeholder=f"{usual:g}", **KEPT
    )
    bands = st.text_input("Bands of one date", key="series_bands", placeholder="As the files name them", **KEPT)
    dates = st.text_input(
        "Dates", key="dates", placeholder="As the files name them", help="A list, or 2019-02-06+30", **KEPT
    )
    raised = st.toggle("Subtract 1,000", key="offset", help="For exports from 2022 on that are not harmonised.", **KEPT)
    return SeriesReading(
        bands=tuple(bands.split(",")) if bands.strip() else (),
        dates=dates,
        offset=-1000 if raised else 0,
        cloud_limit=usual if limit is None else limit,
    )
