import streamlit as st

from bandwise.analysis.explore import LAYERS, infer
from bandwise.store.workspace import Workspace
from pages.widgets.choices import choose_dataset, choose_view
from pages.widgets.run_picker import pick_run, trained_run
from pages.widgets.run_scores import run_scores
from pages.widgets.text import figure, plain

workspace = Workspace.current()

with st.sidebar:
    dataset = choose_dataset(workspace)
    picked = pick_run(workspace, dataset)
    view = choose_view(dataset)
    shown = st.pills(
        "Layers",
        LAYERS,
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
        disabled=dataset.legend.count > 2,
        help="Changes the map and the scores in view; stored scores use 0.5. One tuned on test ground flatters itself.",
    )
    basemap = st.toggle(
        "Online basemap",
        key="basemap",
        bind="query-params",
        disabled=not view.frame.on_earth,
        help="Fetches OpenStreetMap tiles, which tells its servers where you are looking.",
    )

size = f" · {view.scene.gsd_m * 2**picked.configuration.level:.3g} m" if view.scene.gsd_m else ""
st.subheader(plain(f"{dataset.name}{' (synthetic)' * dataset.synthetic} · {picked.configuration}{size}"), anchor=False)
run = trained_run(picked)
run_scores(dataset, picked, run)

with st.spinner("Running the model"):
    # Here, so that the app's first page paints before folium and pandas have loaded.
    from pages.widgets.scene_map import Layer, scene_map

    inference = infer(workspace, run["run_id"], view)
layers = [
    Layer(
        name,
        inference.picture(name, threshold),
        (run["run_id"], view.scene.name, name, threshold if name in ("prediction", "errors") else None),
        1.0 if name == "imagery" else opacity,
        muted=name == "imagery" and "errors" in shown,
    )
    for name in LAYERS
    if name in shown
]
map_column, side = st.columns([3, 1])
with map_column:
    clicked = scene_map(view.frame, layers, view.held_out(), basemap)
with side:
    ground, scores = inference.scores(threshold)
    st.markdown(f"**In view** ({ground})")
    in_view = {"IoU": scores["iou"], "Precision": scores["precision"], "Recall": scores["recall"]}
    st.table({name: figure(value) for name, value in in_view.items()}, border="horizontal")
    st.markdown("**Pixel**")
    if clicked:
        facts = inference.pixel(*clicked, threshold)
        st.table({plain(name): plain(value) for name, value in facts.items()}, border="horizontal")
    else:
        st.caption("Click the map for a pixel's values.")
    st.caption(plain(f"Inference took {1000 * inference.seconds:.0f} ms on {inference.device}. Run {run['run_id']}."))
