"""The Errors page: where one run is wrong, and what changed against another."""

import streamlit as st

from pages.widgets import controls, error_panels
from pages.widgets.choices import choose, choose_dataset
from pages.widgets.dataset_map import choose_view
from pages.widgets.error_map import choose_baseline, error_map
from pages.widgets.run_picker import pick_run, trained_run
from pages.widgets.text import plain

with st.sidebar:
    dataset = choose_dataset()
    picked = pick_run(dataset)
st.subheader(plain(f"Errors of {picked} on {picked.sweep.dataset_label}"), anchor=False)
run = trained_run(picked, needs_weights=False)

with st.sidebar:
    many = dataset.legend.count > 2
    focus = choose("Class", dataset.legend.names, "class", index=None, placeholder="All classes") if many else None
    baseline = choose_baseline(dataset, run)
    baseline_name = error_panels.run_name(baseline, run)
    comparison = run.compare(baseline, class_name=focus)
    errors = comparison.errors
    view = choose_view(dataset) or (errors.first_view() if errors.has_map else None)
    opacity = st.slider("Opacity", 0.0, 1.0, 0.85, 0.05, key="opacity", bind="query-params")

st.caption(plain(run.scores.summary))
if baseline.id == run.id:
    st.caption("Train another configuration, or choose another baseline, to see what changes.")
else:
    st.markdown(plain(f"Compared with {baseline_name}. {comparison}"))
if dataset.is_cross_validated:
    st.caption("These are held-out predictions, each from a model that did not see its label.")

map_column, details = st.columns([4, 3], gap="medium")
with map_column:
    if view:
        error_map(comparison, baseline_name, view, opacity)
    else:
        st.info("These samples have no coordinates, so there is no map.")
with details:
    controls.tabs(error_panels.OF_SAMPLES if dataset.samples else error_panels.OF_SCENES, "panel", comparison, view)
