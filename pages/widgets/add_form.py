"""From files to a saved dataset, showing at each step what was found."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from bandwise.data.splitting import METHODS
from bandwise.store.workspace import Workspace
from bandwise.workflows import add
from bandwise.workflows.add_inspection import AddRequest, Inspection, find, inspect
from pages.widgets import file_inputs, navigation
from pages.widgets.choices import choose
from pages.widgets.dataset_map import dataset_map
from pages.widgets.text import glossary, plain, shown_errors

LISTED_NOTES = 8


def add_form(workspace: Workspace) -> None:
    form, preview = st.columns([2, 3], gap="large")
    with form, shown_errors():
        images = file_inputs.path_or_upload(workspace, "Images", "images", "/data/scenes/*.tif")
        labels = file_inputs.path_or_upload(workspace, "Labels", "labels", "/data/parcels.shp")
        if not (images and labels):
            preview.info("Point at your images and their labels: rasters, or polygons such as a shapefile.")
            return
        request = _ask_about_files(AddRequest("preview", (images,), (labels,)))
        with st.spinner("Reading every pixel"):
            found = inspect(request)
        request = _ask_about_classes(request, found)
        with st.spinner("Splitting the ground"):
            drafted = add.draft(request)
        with preview, shown_errors():
            _show(drafted)
        name = st.text_input("Dataset name", key="new_name", bind="query-params").strip()
        if st.button("Save dataset", type="primary"):
            add.save(workspace, drafted.named(name))
            st.success(plain(f"Saved {name}."))
            navigation.remember(dataset=name)
            navigation.link("explore", dataset=name)


def _ask_about_files(request: AddRequest) -> AddRequest:
    bands, suggested = file_inputs.band_names(request.images[0], "names")
    images, labels = find(replace(request, bands=bands))
    gsd_m = None if all(image.grid.crs for image in images) else file_inputs.pixel_size("gsd")
    reading = file_inputs.label_reading(labels[0], "add")
    if not (bands or suggested):
        st.info(f"Found {len(images)} image{'s' * (len(images) > 1)}. Name the bands: their order is never assumed.")
        st.stop()
    return replace(request, bands=bands, gsd_m=gsd_m, reading=reading)


def _ask_about_classes(request: AddRequest, found: Inspection) -> AddRequest:
    values = sorted(found.values)
    name = found.reading.for_values(values).name
    left, right = st.columns(2)
    positive, ignore = (
        tuple(column.multiselect(label, values, format_func=name, key=key, bind="query-params", placeholder=empty))
        for column, label, key, empty in (
            (left, "Positive classes", "positive", "None: map every class"),
            (right, "Ignored classes", "ignore", "None"),
        )
    )
    names = [scene.name for scene in found.scenes]
    test = right.multiselect("Or test on these scenes", names, key="test", bind="query-params", placeholder="None")
    with left:
        split = choose("Test ground", list(METHODS), "split", help=glossary(METHODS), disabled=bool(test))
    sharpened = st.toggle("The imagery is pan-sharpened", key="pansharpened", bind="query-params")
    return replace(request, positive=positive, ignore=ignore, split=split, test=tuple(test), pansharpened=sharpened)


def _show(drafted: add.Draft) -> None:
    st.markdown(plain(drafted.dataset.summary))
    for note in drafted.notes[:LISTED_NOTES]:
        st.caption(plain(note))
    if drafted.notes[LISTED_NOTES:]:
        st.expander("More notes").code("\n".join(drafted.notes[LISTED_NOTES:]), language=None)
    dataset_map(drafted.dataset)
    table = pd.DataFrame(drafted.classes, columns=["Label value", "Role", "Share, %"])
    st.dataframe(table.round(2), hide_index=True)
