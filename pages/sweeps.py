"""The Sweeps page: start a sweep, watch its job, and see its learning curves."""

import streamlit as st

from bandwise import SweepRequest, Workspace, byte_size
from pages.widgets.choices import choose_dataset, choose_sweep
from pages.widgets.job_panel import job_panel
from pages.widgets.learning_curves import learning_curves
from pages.widgets.sweep_form import sweep_form
from pages.widgets.text import plain, shown_errors

workspace = Workspace()
form, panel = st.columns([2, 3], gap="large")

request = None
with form:
    st.subheader("New sweep", anchor=False)
    dataset = choose_dataset()
    if dataset.misread:
        st.warning(plain(dataset.notes[0]))
    with shown_errors():
        request = sweep_form(dataset)

with panel:
    st.subheader("Jobs", anchor=False)
    job_panel(workspace, SweepRequest)

if sweeps := dataset.sweeps():
    st.subheader("Learning curves", anchor=False)
    sweep = choose_sweep("Sweep", sweeps, "curves") or sweeps[0]
    learning_curves(sweep)
    if files := sweep.prunable():
        with st.popover(f"Prune weights ({byte_size(sum(path.stat().st_size for path in files))})"):
            st.write(f"Deletes the weights of {len(files)} runs, all but the best. Scores and predictions stay.")
            if st.button("Delete these weights"):
                sweep.prune()
                st.rerun()

# Last, because timing a network takes a moment and the rest of the page need not wait for it.
if request:
    with form, shown_errors():
        with st.spinner("Timing this network"):
            cost = dataset.estimate(request)
        st.caption(plain(f"{cost}." if cost.runs else "All these runs are trained already."))
        if st.button("Start sweep", type="primary", disabled=not (cost.runs or dataset.misread)):
            workspace.submit(request)
            st.rerun()
