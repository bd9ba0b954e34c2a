"""Choose a view of a dataset, and show its imagery, labels and split on a map."""

import streamlit as st

from bandwise import Configuration, Dataset, View
from pages.widgets import controls


def choose_view(dataset: Dataset, key: str = "") -> View | None:
    """Choose a scene, and a tile of a large one: at first where most is tested. Samples without imagery have none.

    With a `key`, the choice is not the selection's, and its parameters begin with that.
    """
    if not (names := View.scene_names(dataset)):
        return None
    scene, tile, *of_tile = (_own(key, name) for name in ("scene", "tile", "view", "pixel"))
    name = names[0]
    if not dataset.samples:
        told = "Those with the most test pixels come first. Type to search."
        name = controls.choose("Scene", names, scene, pinned=not key, clears=(tile, *of_tile), help=told)
    views = View.of_scene(dataset, name)
    first = View.most_tested(views.values(), dataset.workspace.store).tile
    if len(views) == 1:
        return views[first]
    told = "A large scene is shown one part at a time."
    return views[controls.choose("Tile", views, tile, default=first, pinned=not key, clears=of_tile, help=told)]


def dataset_map(dataset: Dataset, key: str = "", reserved: float = 16) -> None:
    """Show a dataset, or with a `key` a draft that is not selected. `reserved` is as in `scene_map`."""
    # Here, so that a page that only chooses a view paints before folium and pandas have loaded.
    from pages.widgets.scene_map import Layer, scene_map

    left, right = st.columns(2)
    with left:
        view = choose_view(dataset, key)
    if view is None:
        st.caption("These samples come with their own values, and have no imagery to show.")
        return
    identity = view.scene.files, view.scene.bands, dataset.legend
    layers = [Layer("imagery", view.imagery(Configuration(dataset.bands)), ("imagery", identity))]
    if view.scene.labels:
        with right:
            opacity = controls.number(
                "Labels' opacity", _own(key, "label_opacity"), 0.4, 0.0, 1.0, step=0.05, widget=st.slider
            )
        layers.append(Layer("labels", view.labels(), ("labels", identity, view.scene.labels), opacity))
    scene_map(view.frame, layers, view.held_out(), key=_own(key, "view"), reserved=reserved)


def _own(key: str, name: str) -> str:
    return f"{key}_{name}" if key else name
