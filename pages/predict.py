from pathlib import Path

import streamlit as st

from bandwise.data.file_patterns import find_files
from bandwise.data.finding import find_images
from bandwise.experiments import jobs
from bandwise.mapping.planning import PredictRequest, usual_outputs
from bandwise.store import previews
from bandwise.store.workspace import Workspace
from pages.widgets import file_inputs
from pages.widgets.choices import choose_dataset
from pages.widgets.job_panel import job_panel
from pages.widgets.prediction_view import prediction_view
from pages.widgets.run_picker import pick_run, trained_run
from pages.widgets.text import figure, plain, shown_errors

PARCELS = {"None": None, "GeoPackage": ".gpkg", "GeoParquet": ".parquet"}

workspace = Workspace.current()
with st.sidebar:
    dataset = choose_dataset(workspace)
    picked = pick_run(workspace, dataset)
run = trained_run(picked)
form, result = st.columns([2, 3], gap="large")

with form:
    st.subheader("Map an image", anchor=False)
    st.caption(
        plain(f"With {run['model']}, {picked.configuration}: run {run['run_id']}, test IoU {figure(run['iou'])}.")
    )
    if image := file_inputs.path_or_upload(workspace, "Image", "image", "/data/scene.tif"):
        with shown_errors():
            bands, _ = file_inputs.band_names(image, "image_bands")
            found = find_images(find_files([image], "The image"), given=bands)
            gsd_m = None if found[0].grid.crs else file_inputs.pixel_size("image_gsd")
            usual = str(workspace.root / "maps" / run["run_id"])
            folder = st.text_input("Output folder", key="folder", bind="query-params", placeholder=usual) or usual
            parcels = st.selectbox("Parcels", PARCELS, key="parcels", bind="query-params")
            probabilities = st.toggle("Probabilities too", key="probabilities", bind="query-params")
            overwrite = st.toggle("Replace files that exist")
            if st.button("Predict", type="primary"):
                outputs = usual_outputs(Path(folder), found, probabilities, PARCELS[parcels])
                request = PredictRequest(
                    run_id=run["run_id"],
                    image=image,
                    bands=bands,
                    gsd_m=gsd_m,
                    overwrite=overwrite,
                    preview=True,
                    **outputs,
                )
                jobs.submit(workspace, request, jobs.Niceness.AWAITED)
    job_panel(workspace, PredictRequest)

with result:
    if kept := previews.listing(workspace):
        prediction_view(workspace, kept)
    else:
        st.info("The map appears here. It is saved as a Cloud Optimized GeoTIFF on the image's own grid.")
