"""A finished prediction: its map, its files, and its score against any labels."""

from pathlib import Path

import streamlit as st

from bandwise.mapping.scoring import ScoreRequest, score
from bandwise.store.previews import Preview
from bandwise.store.workspace import Workspace
from pages.widgets import file_inputs
from pages.widgets.choices import reset_with
from pages.widgets.run_scores import SCORES, interval_remark
from pages.widgets.scene_map import TileLayer, scene_map
from pages.widgets.text import figure, plain, shown_errors

LARGEST_DOWNLOAD = 200e6


def prediction_view(workspace: Workspace, kept: list[Preview]) -> None:
    by_name = {str(preview.about.outputs["classes"]): preview for preview in kept}
    reset_with(kept[0], shown=next(iter(by_name)))
    left, right = st.columns([3, 2])
    preview = by_name[left.selectbox("Prediction", by_name, key="shown", bind="query-params")]
    opacity = right.slider("Opacity", 0.0, 1.0, 0.5, 0.05, key="map_opacity", bind="query-params")
    layers = [
        TileLayer("imagery", [], preview.imagery_tile, ("imagery", preview)),
        TileLayer("prediction", preview.key, preview.prediction_tile, ("prediction", preview), opacity),
    ]
    scene_map(preview.frame, layers, {})
    st.caption(plain(f"Run {preview.about.run_id}. {preview.about.note}"))
    with st.container(horizontal=True):
        for kind, path in preview.about.outputs.items():
            if path.exists() and path.stat().st_size < LARGEST_DOWNLOAD:
                st.download_button(
                    kind.capitalize(), path.read_bytes, path.name, on_click="ignore", icon=":material/download:"
                )
    st.markdown("**Score it**")
    with shown_errors():
        _score(workspace, preview.about.outputs["classes"])


def _score(workspace: Workspace, prediction: Path) -> None:
    if not (pattern := file_inputs.path_or_upload(workspace, "Labels", "truth", "A raster, polygons or points")):
        return
    labels = file_inputs.one_file(pattern, "The labels")
    reading = file_inputs.label_reading(labels, "truth")
    positive, ignore = (
        column.text_input(label, key=f"truth_{label.split()[0].lower()}", bind="query-params")
        for column, label in zip(st.columns(2), ("Positive values", "Ignored values"), strict=True)
    )
    if st.button("Score"):
        found = score(ScoreRequest(prediction, labels, (positive,) * bool(positive), (ignore,) * bool(ignore), reading))
        st.table({label: figure(found[name]) for name, (label, _) in SCORES.items()}, border="horizontal")
        st.caption(plain(" ".join([interval_remark(found), *found["notes"]])))
