"""A finished prediction: its map, its files, and its score against any labels."""

from pathlib import Path

import streamlit as st

from bandwise import Workspace, score
from pages.widgets import file_inputs
from pages.widgets.choices import reset_with
from pages.widgets.scene_map import TileLayer, scene_map
from pages.widgets.tables import download
from pages.widgets.text import CONTROLS, figure, plain, shown_errors

LARGEST_DOWNLOAD = 200e6


def prediction_view(workspace: Workspace) -> None:
    """Show one of the latest maps, at first the newest, and offer its files and its scores."""
    if not (previews := workspace.previews()):
        st.info("The map appears here. It is saved as a Cloud Optimized GeoTIFF on the image's own grid.")
        return
    by_name = {str(preview.map.path): preview for preview in previews}
    reset_with(previews[0], shown=next(iter(by_name)))
    left, right = st.columns([3, 2])
    preview = by_name[left.selectbox("Prediction", by_name, key="shown", bind="query-params")]
    opacity = right.slider("Opacity", 0.0, 1.0, 0.5, 0.05, key="map_opacity", bind="query-params")
    layers = [
        TileLayer("imagery", [], preview.imagery_tile, ("imagery", preview)),
        TileLayer("prediction", preview.key, preview.prediction_tile, ("prediction", preview), opacity),
    ]
    scene_map(preview.frame, layers, {})
    mapped = preview.map
    made_by = [f"Run {mapped.run_id}."] if mapped.run_id else []
    st.caption(plain(" ".join(made_by + mapped.notes)))
    with st.container(horizontal=True):
        for kind, path in mapped.outputs.items():
            if path.exists() and path.stat().st_size < LARGEST_DOWNLOAD:
                download(kind.capitalize(), path.read_bytes, path.name)
    st.markdown("**Score it**")
    with shown_errors():
        _score_form(workspace, mapped.path)


def _score_form(workspace: Workspace, prediction: Path) -> None:
    pattern = file_inputs.path_or_upload(workspace, CONTROLS["labels"], "truth", "A raster, polygons or points")
    if not pattern:
        return
    reading = file_inputs.label_reading(pattern, "truth")
    left, middle, right = st.columns(3)
    positive = left.text_input(CONTROLS["positive"], key="truth_positive", bind="query-params")
    ignore = middle.text_input(CONTROLS["ignore"], key="truth_ignored", bind="query-params")
    predicted = right.text_input(CONTROLS["predicted_positive"], key="predicted_positive", bind="query-params")
    if st.button("Score"):
        found = score(
            prediction,
            pattern,
            positive=positive.strip() or (),
            ignore=ignore.strip() or (),
            predicted_positive=predicted,
            **reading.model_dump(exclude_unset=True),
        )
        rows = found.to_frame().itertuples(index=False)
        st.table({plain(name): figure(value, ".2f") for name, value in rows}, border="horizontal")
        st.caption(plain(" ".join(["In percent but for kappa.", found.scores.summary, *found.notes])))
