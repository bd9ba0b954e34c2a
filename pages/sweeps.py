import streamlit as st

from bandwise.experiments import jobs
from bandwise.experiments.estimate import estimate, size
from bandwise.experiments.settings import SweepRequest
from bandwise.experiments.tasks import SweepPlan
from bandwise.store.workspace import Workspace
from bandwise.workflows.choose_sweep import all_sweeps
from bandwise.workflows.prune import prunable, prune
from pages.widgets.choices import choose_dataset, choose_sweep
from pages.widgets.job_panel import job_panel
from pages.widgets.learning_curves import learning_curves
from pages.widgets.sweep_form import sweep_form
from pages.widgets.text import plain, shown_errors

workspace = Workspace.current()
form, panel = st.columns([2, 3], gap="large")

with form:
    st.subheader("New sweep", anchor=False)
    dataset = choose_dataset(workspace)
    request = sweep_form(dataset)

with panel:
    st.subheader("Jobs", anchor=False)
    job_panel(workspace, SweepRequest)

sweeps = [sweep for sweep in all_sweeps(workspace) if (sweep["source"], sweep["dataset"]) == ("local", dataset.name)]
if sweeps:
    st.subheader("Learning curves", anchor=False)
    sweep = choose_sweep("Sweep", sweeps, "curves")
    learning_curves(workspace, sweep)
    if files := prunable(workspace, sweep["sweep_id"], keep_best=1):
        with st.popover(f"Prune weights ({size(sum(path.stat().st_size for path in files))})"):
            st.write(f"Deletes the weights of {len(files)} runs, all but the best. Scores and predictions stay.")
            if st.button("Delete these weights"):
                prune(workspace, sweep["sweep_id"], keep_best=1)
                st.rerun()

# Last, because timing a network takes a moment and the rest of the page need not wait for it.
with form, shown_errors():
    with st.spinner("Timing this network"):
        cost = estimate(SweepPlan(workspace, request))
    st.caption(plain(f"{cost}." if cost.runs else "All these runs are trained already."))
    if st.button("Start sweep", type="primary", disabled=not cost.runs):
        jobs.submit(workspace, request)
        st.rerun()
