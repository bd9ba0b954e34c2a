"""The crop map, with its areas and its comparison with other maps."""

import streamlit as st

from bandwise.crops.samples import Samples
from bandwise.data.web_map import MapFrame
from bandwise.store.database import Row
from bandwise.store.workspace import Workspace
from bandwise.workflows.crops import areas, demo, layers, loading, mapping, tasks, wording
from bandwise.workflows.crops.request import CropRequest, Product, Study
from pages.widgets import file_inputs
from pages.widgets.choices import choose
from pages.widgets.crop_results import result_of, table
from pages.widgets.scene_map import TileLayer, scene_map
from pages.widgets.text import plain, shown_errors

MOST_MARKS = 1000
DOWNLOADS = {mapping.CROPS: "Crops", mapping.CROPLAND: "Cropland", mapping.MODEL: "Model"}


def crop_map(workspace: Workspace, study: Study) -> None:
    request = _request(workspace, study)
    found = result_of(
        workspace,
        request,
        "Make the map",
        "Judges the classifier on held-out ground, trains it on every sample, and maps the series.",
    )
    samples, folds = loading.load(workspace, study)
    frame, imagery, overlays = layers.map_layers(workspace, request, samples)
    left, right = st.columns([3, 2], gap="medium")
    with left:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            name = choose("Layer", list(overlays), "crop_layer", width=260)
            opacity = st.slider("Opacity", 0.0, 1.0, 0.75, 0.05, key="crop_opacity", bind="query-params", width=130)
            marked = st.toggle(
                "Wrong samples", True, key="marks", bind="query-params", help="Misclassified when held out."
            )
        shown = [
            TileLayer(label, tiles.key, tiles.tile, tiles.path, share)
            for label, tiles, share in (("imagery", imagery, 1.0), (name, overlays[name], opacity))
        ]
        marks = _marks(frame, samples, layers.sample_rows(samples, folds, found)) if marked else []
        scene_map(frame, shown, {}, marks=marks[:MOST_MARKS])
        if marked:
            st.caption(
                f"Dots: {f'{MOST_MARKS:,} of ' * (len(marks) > MOST_MARKS)}the {len(marks):,} samples that were "
                "wrong when held out."
            )
    with right:
        stage = wording.stage_rows(found)[-1]
        st.markdown(plain(f"End to end on held-out samples: OA {stage['OA']}, kappa {stage['kappa']}."))
        _areas(workspace, study, found)
        with st.container(horizontal=True):
            for file, path in tasks.map_files(workspace, request).items():
                label = DOWNLOADS.get(file, file.removesuffix(".tif").replace("_", " ").capitalize())
                st.download_button(
                    plain(label),
                    path.read_bytes,
                    f"{study.inputs.name}_{file}",
                    on_click="ignore",
                    icon=":material/download:",
                )
    if "products" in found:
        for title, rows in wording.product_tables(found).items():
            st.markdown(f"**{title}**")
            table(rows)
        st.caption(plain(" ".join(found["comparison_notes"])))


def _request(workspace: Workspace, study: Study) -> CropRequest:
    if study.inputs.synthetic:
        reference, products = demo.other_maps(workspace)
        return CropRequest(task="map", study=study, reference=reference, products=products)
    with st.sidebar.expander("Other maps"):
        true = st.text_input(
            "Reference map",
            key="reference",
            bind="query-params",
            help="A raster or polygons. If its codes differ from the samples', add those of cropland: map.tif=11,12",
        )
        others = st.text_area(
            "Products",
            key="products",
            bind="query-params",
            help="One a line, with its cropland: tile.tif=worldcover, =esri or =1,2",
        )
        hectares = st.number_input(
            "True cropland, ha", 0.01, value=None, format="%g", key="true_ha", bind="query-params"
        )
    return CropRequest(
        task="map",
        study=study,
        reference=Product.parse(true, needs_values=False) if true.strip() else None,
        products=tuple(Product.parse(line) for line in others.splitlines() if line.strip()),
        reference_ha=hectares,
    )


def _areas(workspace: Workspace, study: Study, found: Row) -> None:
    if st.toggle("The samples are a probability sample", key="declared", bind="query-params", help=areas.DECLARATION):
        other = st.text_input(
            "Or take these points as one", key="validation", bind="query-params", placeholder="A table or points"
        ).strip()
        with shown_errors():
            found = {
                **found,
                **areas.adjusted_areas(
                    workspace, study, found, file_inputs.one_file(other, "The points") if other else None
                ),
            }
    for rows in wording.area_tables(found).values():
        table(rows)
    st.caption(plain(" ".join(wording.area_remarks(found))))


def _marks(frame: MapFrame, samples: Samples, columns: dict) -> list[tuple[int, int, str]]:
    places = zip(
        *samples.places.pixels(frame.grid), columns["label"], columns["held_out_class"], columns["wrong"], strict=True
    )
    return [(row, col, f"{label}, mapped as {mapped}") for row, col, label, mapped, wrong in places if wrong]
