"""The Predict page: map an image with a run, look at the map, and score it."""

from pathlib import Path

import streamlit as st

from bandwise import Files, PredictRequest, Priority, Workspace
from pages.widgets import file_inputs
from pages.widgets.calibration_inputs import scale_and_offset
from pages.widgets.job_panel import job_panel
from pages.widgets.prediction_view import prediction_view
from pages.widgets.run_picker import pick_run, trained_run
from pages.widgets.selection import choose_dataset
from pages.widgets.text import CONTROLS, figure, plain, shown_errors

PARCELS = {"None": None, "GeoPackage": "parcels.gpkg", "GeoParquet": "parcels.parquet"}

workspace = Workspace()
with st.sidebar:
    picked = pick_run(choose_dataset())
run = trained_run(picked)
form, result = st.columns([2, 3], gap="large")

with form:
    st.subheader("Map an image", anchor=False)
    tested = f"test IoU {figure(run.scores.iou)} (baseline {figure(run.scores.iou_baseline)})"
    st.caption(plain(f"With {run.sweep.model}, {run.configuration}: run {run.id}, {tested}."))
    with shown_errors():
        if image := file_inputs.path_or_upload(workspace, "Image", "image", "/data/scene.tif"):
            bands, _ = file_inputs.band_names(image, "image_bands")
            has_crs = Files(image, "The image").images(bands)[0].grid.crs
            gsd = None if has_crs else file_inputs.pixel_size("image_gsd")
            given = scale_and_offset("image")
            usual = str(workspace.root / "maps" / run.id)
            folder = Path(st.text_input("Output folder", key="folder", bind="query-params", placeholder=usual) or usual)
            parcels = PARCELS[st.selectbox("Parcels", PARCELS, key="parcels", bind="query-params")]
            probabilities = st.toggle(CONTROLS["probabilities"], key="probabilities", bind="query-params")
            overwrite = st.toggle(CONTROLS["overwrite"])
            if st.button("Predict", type="primary"):
                request = PredictRequest(
                    run_id=run.id,
                    image=image,
                    bands=bands,
                    gsd=gsd,
                    **given,
                    out=folder,
                    probabilities=folder if probabilities else None,
                    polygons=folder / parcels if parcels else None,
                    named_after_image=True,
                    overwrite=overwrite,
                    preview=True,
                )
                workspace.submit(request, Priority.AWAITED)
    job_panel(workspace, PredictRequest)

with result:
    prediction_view(workspace)
