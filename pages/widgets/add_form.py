"""The form that makes a dataset of files, showing at each step what was found."""

import streamlit as st

from bandwise import SCENE_SPLITS, AddRequest, Dataset, Files, Status, Workspace, counted
from pages.widgets import file_inputs, navigation
from pages.widgets.calibration_inputs import scale_and_offset
from pages.widgets.choices import choose
from pages.widgets.dataset_map import dataset_map
from pages.widgets.text import CONTROLS, glossary, plain, shown_errors

LISTED_NOTES = 8
FOLDS_HELP = "Above 1, each run is cross-validated: every label is tested once, and a final model sees them all."


def add_form(workspace: Workspace) -> None:
    """Ask for files and how to read them, show the dataset that they would make, and offer to save it."""
    form, preview = st.columns([2, 3], gap="large")
    with form, shown_errors():
        images = file_inputs.path_or_upload(workspace, CONTROLS["images"], "images", "/data/scenes/*.tif")
        labels = file_inputs.path_or_upload(workspace, CONTROLS["labels"], "labels", "/data/parcels.shp")
        if not (images and labels):
            preview.info(
                "Point at your images and their labels: rasters, polygons such as a shapefile, LabelMe or COCO."
            )
            return
        request = _ask_about_classes(workspace, _ask_about_files(images, labels))
        with st.spinner("Choosing the test set"):
            draft = workspace.draft(request)
        with preview, shown_errors():
            _show(draft)
        name = st.text_input("Dataset name", key="new_name", bind="query-params").strip()
        replace = st.toggle(CONTROLS["replace"], help="Its results stay, marked as from before the change.")
        if st.button("Save dataset", type="primary"):
            workspace.save(draft, name, replace=replace)
            st.success(plain(f"Saved {name}."))
            navigation.remember(dataset=name)
            navigation.link("explore", dataset=name)


def _ask_about_files(images: str, labels: str) -> AddRequest:
    bands, suggested = file_inputs.band_names(images, "names")
    found = Files(images, "The images").images(bands)
    # Images of several pixel sizes can be read at the coarsest.
    is_plain = all(image.grid.crs for image in found) and len({image.grid.transform[0] for image in found}) == 1
    gsd = None if is_plain else file_inputs.pixel_size("gsd")
    given = scale_and_offset("add")
    reading = file_inputs.label_reading(labels, "add")
    if not (bands or suggested):
        st.info(f"Found {counted(len(found), 'image')}. Name the bands: their order is never assumed.")
        navigation.stop()
    answered = reading.model_dump(exclude_unset=True)
    return AddRequest(**answered, **given, name="preview", images=images, labels=labels, bands=bands, gsd=gsd)


def _ask_about_classes(workspace: Workspace, request: AddRequest) -> AddRequest:
    bar = st.empty()

    def show(status: Status) -> None:
        bar.progress(status.share, str(status))

    try:
        with st.spinner("Reading every pixel"):
            found = Workspace(workspace.root, progress=show).inspect(request)
    finally:
        bar.empty()
    names = found.label_names

    def label_values(key: str, if_none: str) -> list[int]:
        return st.multiselect(
            CONTROLS[key], names, format_func=names.__getitem__, key=key, bind="query-params", placeholder=if_none
        )

    left, right = st.columns(2)
    with right:
        ignore = label_values("ignore", "None")
        scenes = [scene.name for scene in found.scenes]
        test = st.multiselect(CONTROLS["test"], scenes, key="test", bind="query-params", placeholder="As Split chooses")
    with left:
        positive = label_values("positive", "None: map every class")
        split = choose(CONTROLS["split"], list(SCENE_SPLITS), "split", help=glossary(SCENE_SPLITS), disabled=bool(test))
        folds = st.number_input(CONTROLS["folds"], 1, 20, 1, key="folds", bind="query-params", help=FOLDS_HELP)
    sharpened = st.toggle("The imagery is pan-sharpened", key="pansharpened", bind="query-params")
    answered = request.model_dump(exclude_unset=True)
    return AddRequest(
        **answered, positive=positive, ignore=ignore, split=split, test=test, folds=folds, pansharpened=sharpened
    )


def _show(draft: Dataset) -> None:
    st.markdown(plain(draft.summary))
    for note in draft.notes[:LISTED_NOTES]:
        st.caption(plain(note))
    if more := draft.notes[LISTED_NOTES:]:
        st.expander("More notes").markdown("\n".join(f"- {plain(note)}" for note in more))
    dataset_map(draft)
    shares = [{"Label value": each.value, "Role": each.role, "Share, %": round(each.share, 2)} for each in draft.shares]
    st.dataframe(shares, hide_index=True)
