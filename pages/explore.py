"""The Explore page: one run on the map."""

import streamlit as st

from bandwise import SCORES, Exploration, Workspace
from pages.widgets import navigation
from pages.widgets.dataset_map import choose_view
from pages.widgets.job_panel import job_for
from pages.widgets.run_picker import pick_run, trained_run
from pages.widgets.run_scores import capitalised, run_scores
from pages.widgets.selection import choose_dataset
from pages.widgets.text import figure, plain

workspace = Workspace()

with st.sidebar:
    dataset = choose_dataset()
    picked = pick_run(dataset)
    view = choose_view(dataset)
    shown = st.pills(
        "Layers",
        Exploration.LAYERS,
        selection_mode="multi",
        default=("imagery", "errors"),
        key="layers",
        bind="query-params",
        help="The imagery is as the model saw it. With many classes, probability is that of the predicted one.",
    )
    opacity = st.slider("Opacity", 0.0, 1.0, 0.85, 0.05, key="opacity", bind="query-params")
    threshold = st.slider(
        "Threshold",
        0.05,
        0.95,
        0.5,
        0.01,
        key="threshold",
        bind="query-params",
        disabled=dataset.legend.count > 2 or bool(dataset.samples),
        help="Changes the map and the scores in view; stored scores use 0.5. One tuned on a test set flatters itself.",
    )
    basemap = st.toggle(
        "Online basemap",
        key="basemap",
        bind="query-params",
        disabled=view is not None and not view.frame.on_earth,
        help="Fetches OpenStreetMap tiles, which tells its servers where you are looking.",
    )

gsd_m = view.scene.gsd_m if view else None
size = f" · {gsd_m * 2**picked.configuration.level:.3g} m" if gsd_m else ""
st.subheader(plain(f"{picked.sweep.dataset_label} · {picked}{size}"), anchor=False)
run = trained_run(picked, needs_weights=not dataset.is_cross_validated)
run_scores(dataset, picked, run)
if view is None and not run.errors().has_map:
    st.info("These samples have no coordinates, so there is no map. The Errors page has their confusion matrix.")
    navigation.stop()

with st.spinner("Running the model"):
    # Here, so that the app's first page paints before folium and pandas have loaded.
    from pages.widgets.scene_map import Layer, scene_map

    explored = run.explore(view)
    view = explored.view
    # A model of a time series takes seconds, and only its prediction needs it.
    inference = explored.inference if "prediction" in shown or not dataset.samples else None
layers = [
    Layer(
        layer,
        explored.picture(layer, threshold),
        (run.id, view.index, explored.has_model, layer, threshold if layer in ("prediction", "errors") else None),
        1.0 if layer == "imagery" else opacity,
        muted=layer == "imagery" and "errors" in shown,
    )
    for layer in explored.layers
    if layer in shown
]
map_column, side = st.columns([3, 1])
with map_column:
    clicked = scene_map(view.frame, layers, {} if explored.is_held_out else view.held_out(), basemap)
    if explored.is_held_out:
        remarks = [
            "The errors and the scores are of held-out predictions, each from a model that did not see its label."
        ]
        if explored.has_model:
            remarks.append("The prediction layer is the stored model's, which has seen every label.")
        if "probability" in explored.layers and dataset.legend.count == 2:
            remarks.append("The threshold changes only that layer.")
        if absent := [layer for layer in shown if layer not in explored.layers]:
            remarks.append(f"This run has no {' or '.join(absent)} to show.")
        st.caption(" ".join(remarks))
with side:
    scored, scores = explored.scores(threshold)
    st.markdown(f"**In view** ({scored})")
    in_view = {capitalised(SCORES[score].label): figure(scores[score]) for score in ("iou", "precision", "recall")}
    st.table(in_view, border="horizontal")
    if dataset.samples:
        st.caption("Point at a dot for its label and its held-out class.")
    if explored.has_model or not dataset.samples:
        st.markdown("**Pixel**")
        if clicked:
            facts = explored.pixel(*clicked, threshold)
            st.table({plain(heading): plain(text) for heading, text in facts.items()}, border="horizontal")
        else:
            st.caption("Click the map for a pixel's values.")
    took = f"Inference took {1000 * inference.seconds:.0f} ms on {inference.device}. " if inference else ""
    st.caption(plain(f"{took}Run {run.id}."))
    if view.has_imagery and not explored.has_model:
        st.caption("This run has no stored model, which the prediction layer needs.")
        job_for(workspace, picked.request, "Train the model")
