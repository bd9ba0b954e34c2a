"""The crop map, with its layers and its files."""

from contextlib import suppress

import streamlit as st

from bandwise import BandwiseError, CropMap, CropRequest, CropStudy
from pages.widgets import address, controls, crop_areas, selection
from pages.widgets.crop_tasks import classifiers, require_done
from pages.widgets.tables import download
from pages.widgets.text import plain

MOST_MARKS = 1000
DOWNLOADS = {"classes.tif": "Crops, GeoTIFF", "cropland.tif": "Cropland, GeoTIFF", "model.safetensors": "Model"}


def crop_map(crops: CropStudy) -> None:
    """Show the map, with a layer for each other map that it has been compared with, and offer its files."""
    request = crops.map_request()
    if not crops.is_done(request):
        _offer_other_maps()
    require_done(crops, request, "Make the map", crop_areas.MAPPING)
    # What is wrong with the other maps is said under Areas, where they are given.
    with suppress(BandwiseError):
        if crops.is_done(compared := crop_areas.comparison_request(crops)):
            request = compared
    found = crops.map(reference=request.reference, product=request.products, reference_ha=request.reference_ha)
    _map(found)
    with st.container(horizontal=True):
        for file, path in found.files.items():
            label = DOWNLOADS.get(file) or f"{file.removesuffix('.tif').replace('_', ' ').capitalize()}, GeoTIFF"
            download(plain(label), path.read_bytes, f"{crops.study.name}_{file}")


def _offer_other_maps() -> None:
    dataset = selection.current().dataset
    assert dataset
    for study, sweep in classifiers(dataset).items():
        if CropStudy(dataset.workspace, study).is_done(CropRequest(task="map", study=study)):
            label = plain(f"See the map that was made with {sweep.title}")
            st.button(label, f"map-of-{sweep.id}", on_click=address.change, kwargs=selection.of_sweep(sweep))


def _map(found: CropMap) -> None:
    from pages.widgets.scene_map import TileLayer, scene_map  # Here, so that the other tabs do without folium.

    preview, layers, wrong = found.preview, found.layers(), found.wrong_samples()
    if not preview:
        st.rerun()
    with st.sidebar:
        name = controls.choose("Layer", layers, "crop_layer")
        if "Cropland" in layers:
            st.caption("Land that is not cropland is left clear.")
        opacity = controls.number("Opacity", "crop_opacity", 0.75, 0.0, 1.0, step=0.05, widget=st.slider)
        about = "A dot on each sample that was misclassified when it was held out."
        marked = controls.toggle("Wrong samples", "crop_marks", help=about)
        if marked:
            some = f"{MOST_MARKS:,} of " if len(wrong) > MOST_MARKS else ""
            dots = f"Dots: {some}the {len(wrong):,} that were wrong when held out. Point at one for its label."
            st.caption(dots if len(wrong) else "No sample was wrong when held out.")
    layer = layers[name]
    shown = [
        TileLayer("imagery", [], preview.imagery_tile, (preview.folder, "imagery")),
        TileLayer(name, layer.key, layer.tile, layer.path, opacity),
    ]
    drawn = wrong.sample(min(len(wrong), MOST_MARKS) if marked else 0, random_state=0).itertuples()
    marks = [(dot.row, dot.col, f"{dot.label}, mapped as {dot.held_out_class}") for dot in drawn]
    scene_map(preview.frame, shown, {}, marks=marks, key="crop_view", reserved=19.5)
