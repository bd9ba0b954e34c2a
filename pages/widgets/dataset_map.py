"""A dataset's imagery, labels and split on a map."""

import streamlit as st

from bandwise.core.configuration import Configuration
from bandwise.core.dataset import Dataset
from pages.widgets.choices import choose_view
from pages.widgets.scene_map import Layer, scene_map


def dataset_map(dataset: Dataset) -> None:
    left, right = st.columns(2)
    with left:
        view = choose_view(dataset)
    opacity = right.slider("Labels' opacity", 0.0, 1.0, 0.4, 0.05, key="label_opacity", bind="query-params")
    imagery, labels = view.imagery(Configuration(dataset.bands)), view.labels()
    identity = view.scene.files, view.scene.bands, dataset.legend
    layers = [Layer("imagery", imagery, ("imagery", identity)), Layer("labels", labels, ("labels", identity), opacity)]
    scene_map(view.frame, layers, view.held_out())
