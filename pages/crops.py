"""The Crops page: map cropland and crop types from a time series, and see how accurate that is."""

import streamlit as st

from bandwise import Workspace
from pages.widgets import controls, crop_experiments, crop_map, crop_results
from pages.widgets.crop_form import choose_study
from pages.widgets.text import plain

crops = choose_study(Workspace())
title = f"Crops from {crops.study.name}"
st.subheader(plain(f"{title} (synthetic)" if crops.study.synthetic else title), anchor=False)
crop_results.summary(crops)

panels = {
    "Map": crop_map.crop_map,
    "Accuracy": crop_results.accuracy,
    "Samples": crop_results.samples,
    "Through the season": crop_results.seasons,
    "Experiments": crop_experiments.experiments,
}
if not crops.study.series:
    del panels["Map"]
controls.tabs(panels, "crop_tab", crops)
