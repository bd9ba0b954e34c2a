import streamlit as st

from bandwise.store.workspace import Workspace
from pages.widgets import crop_experiments, crop_map, crop_results, crop_seasons
from pages.widgets.crop_form import choose_study
from pages.widgets.frame import open_tab
from pages.widgets.text import plain

workspace = Workspace.current()
study = choose_study(workspace)
st.subheader(plain(f"Crops from {study.inputs.name}{' (synthetic)' * study.inputs.synthetic}"), anchor=False)

panels = {
    **({"Map": crop_map.crop_map} if study.inputs.series else {}),
    "Accuracy": crop_results.accuracy,
    "Samples": crop_results.samples,
    "Through the season": crop_seasons.seasons,
    "Experiments": crop_experiments.experiments,
}
open_tab(panels, "crop_tab", workspace, study)
