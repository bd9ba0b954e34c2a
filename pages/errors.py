import streamlit as st

from bandwise.analysis.errors.inspection import Inspected
from bandwise.store.workspace import Workspace
from pages.widgets import error_charts, error_places, error_tables
from pages.widgets.choices import choose, choose_dataset, choose_view
from pages.widgets.error_map import choose_baseline, comparison, error_map
from pages.widgets.frame import open_tab
from pages.widgets.run_picker import pick_run, trained_run
from pages.widgets.text import plain

workspace = Workspace.current()
with st.sidebar:
    dataset = choose_dataset(workspace)
    picked = pick_run(workspace, dataset)
st.subheader(
    plain(f"Errors of {picked.configuration} on {dataset.name}{' (synthetic)' * dataset.synthetic}"), anchor=False
)
run = trained_run(picked, needs_weights=False)

with st.sidebar:
    many = dataset.legend.count > 2
    focus = choose("Class", dataset.legend.names, "class", index=None, placeholder="All classes") if many else None
    inspected = Inspected.of(workspace, run["run_id"], focus)
    baseline = Inspected.of(workspace, choose_baseline(inspected), focus)
    view = choose_view(dataset)
    opacity = st.slider("Opacity", 0.0, 1.0, 0.85, 0.05, key="opacity", bind="query-params")

comparison(inspected, baseline)
map_column, details = st.columns([4, 3], gap="medium")
with map_column:
    error_map(inspected, baseline, view, opacity)

panels = {
    "Worst first": lambda: error_places.worst_first(inspected, view),
    "Overlap": lambda: error_charts.overlap(inspected, baseline),
    "Shapes": lambda: error_tables.shapes(inspected),
    "Confusion": lambda: error_tables.confusion(inspected),
    "Threshold": lambda: error_charts.threshold(inspected),
}
with details:
    open_tab(panels, "panel")
