"""The crop map, with its areas and its comparison with other maps."""

import streamlit as st

from bandwise import CropMap, CropRequest, CropStudy
from pages.widgets import file_inputs
from pages.widgets.choices import choose
from pages.widgets.crop_results import require_done, run_links, table
from pages.widgets.scene_map import TileLayer, scene_map
from pages.widgets.tables import download
from pages.widgets.text import CONTROLS, plain, shown_errors

MOST_MARKS = 1000
PURPOSE = "Scores the classifier on held-out samples, trains it on every sample, and maps the series."
DOWNLOADS = {"classes.tif": "Crops", "model.safetensors": "Model"}


def crop_map(crops: CropStudy) -> None:
    """Show the map beside its areas and its files, and any comparison below."""
    request = _request(crops)
    require_done(crops, request, "Make the map", PURPOSE)
    found = crops.map(reference=request.reference, product=request.products, reference_ha=request.reference_ha)
    left, right = st.columns([3, 2], gap="medium")
    with left:
        _map(found)
    with right:
        if overall := found.assessment.stages.get("overall"):
            scores = (
                f"OA {overall.accuracy:.1f} against a baseline of {overall.baseline:.1f}; kappa {overall.kappa:.3f}"
            )
            st.markdown(plain(f"End to end on held-out samples: {scores}."))
        _areas(crops, found)
        with st.container(horizontal=True):
            for file, path in found.files.items():
                label = DOWNLOADS.get(file, file.removesuffix(".tif").replace("_", " ").capitalize())
                name = f"{crops.study.name}_{file}"
                download(plain(label), path.read_bytes, name)
        run_links(crops)
    if found.comparison:
        for title, rows in found.product_tables().items():
            st.markdown(f"**{title}**")
            table(rows)
        st.caption(plain(" ".join(found.comparison.notes)))


def _request(crops: CropStudy) -> CropRequest:
    if crops.study.synthetic:
        demo = CropStudy.demo_request(crops.workspace)
        return crops.map_request(demo.reference, demo.products)
    with st.sidebar.expander("Other maps"):
        reference = st.text_input(
            "Reference map",
            key="reference",
            bind="query-params",
            help="A raster or polygons. If its codes differ from the samples', add those of cropland: map.tif=11,12",
        )
        products = st.text_area(
            "Products",
            key="products",
            bind="query-params",
            help="One a line, with its cropland: tile.tif=worldcover, =esri or =1,2",
        )
        hectares = st.number_input(
            f"{CONTROLS['reference_ha']}, ha", 0.01, value=None, format="%g", key="true_ha", bind="query-params"
        )
    return crops.map_request(reference.strip(), [line for line in products.splitlines() if line.strip()], hectares)


def _map(found: CropMap) -> None:
    preview, layers = found.preview, found.layers()
    if not preview:
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = choose("Layer", list(layers), "crop_layer", width=260)
        opacity = st.slider("Opacity", 0.0, 1.0, 0.75, 0.05, key="crop_opacity", bind="query-params", width=130)
        marked = st.toggle("Wrong samples", True, key="marks", bind="query-params", help="Misclassified when held out.")
    layer, wrong = layers[name], found.wrong_samples()
    shown = [
        TileLayer("imagery", [], preview.imagery_tile, (preview.folder, "imagery")),
        TileLayer(name, layer.key, layer.tile, layer.path, opacity),
    ]
    dots = wrong.head(MOST_MARKS if marked else 0).itertuples()
    marks = [(dot.row, dot.col, f"{dot.label}, mapped as {dot.held_out_class}") for dot in dots]
    scene_map(preview.frame, shown, {}, marks=marks)
    if marked:
        some = f"{MOST_MARKS:,} of " if len(wrong) > MOST_MARKS else ""
        st.caption(f"Dots: {some}the {len(wrong):,} samples that were wrong when held out.")


def _areas(crops: CropStudy, found: CropMap) -> None:
    areas = found.areas
    with st.expander("Error-adjusted areas", expanded=True):
        download(CONTROLS["draw"], found.points_to_label, f"{crops.study.name}_points.csv")
        typed = st.text_input(
            CONTROLS["validation"],
            key="validation",
            bind="query-params",
            placeholder="Those points, once labelled",
            help="Fill in their labels from the top down; a few hundred will do. Other points need the switch below.",
        ).strip()
        declared = st.toggle(
            CONTROLS["probability_sample"], key="declared", bind="query-params", help=crops.DECLARATION
        )
    if typed or declared:
        with shown_errors():
            points = file_inputs.one_file(typed, "The points") if typed else None
            areas = crops.map(probability_sample=declared, validation=points).areas
    for rows in areas.tables().values():
        table(rows)
    st.caption(plain(" ".join(areas.remarks)))
