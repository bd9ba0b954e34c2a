"""Choose a view of a dataset, and show its imagery, labels and split on a map."""

import streamlit as st

from bandwise import Configuration, Dataset, View
from pages.widgets.choices import choose_shared


def choose_view(dataset: Dataset) -> View | None:
    """Choose a scene, and a tile of a large one. Samples without imagery have none."""
    if not (names := View.scene_names(dataset)):
        return None
    views = View.of_scene(dataset, names[0] if dataset.samples else choose_shared("Scene", names, "scene"))
    return views[choose_shared("Tile", list(views), "tile")] if len(views) > 1 else next(iter(views.values()))


def dataset_map(dataset: Dataset) -> None:
    """Show a dataset, which may be a draft's that is not saved yet."""
    # Here, so that a page that only chooses a view paints before folium and pandas have loaded.
    from pages.widgets.scene_map import Layer, scene_map

    left, right = st.columns(2)
    with left:
        view = choose_view(dataset)
    if view is None:
        st.caption("These samples come with their own values, and have no imagery to show.")
        return
    identity = view.scene.files, view.scene.bands, dataset.legend
    layers = [Layer("imagery", view.imagery(Configuration(dataset.bands)), ("imagery", identity))]
    if view.scene.labels:
        opacity = right.slider("Labels' opacity", 0.0, 1.0, 0.4, 0.05, key="label_opacity", bind="query-params")
        layers.append(Layer("labels", view.labels(), ("labels", identity), opacity))
    scene_map(view.frame, layers, view.held_out())
