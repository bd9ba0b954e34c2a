import streamlit as st

from engine.store.workspace import Workspace
from engine.workflows import summaries
from engine.workflows.choose_sweep import SOURCES, all_sweeps, shipped_first
from pages.widgets import result_tables
from pages.widgets.choices import choose_sweep, sweep_provenance
from pages.widgets.sql_box import sql_box
from pages.widgets.sweep_overview import sweep_overview

workspace = Workspace.current()
sweeps = shipped_first(all_sweeps(workspace))

with st.sidebar:
    st.subheader("Filters", anchor=False)
    for column in ("source", "dataset", "model", "protocol"):
        options = SOURCES if column == "source" else sorted({sweep[column] for sweep in sweeps if sweep[column]})
        if wanted := st.multiselect(
            column.capitalize(), options, key=f"only_{column}", bind="query-params", placeholder="All"
        ):
            sweeps = [sweep for sweep in sweeps if sweep[column] in wanted]
    st.caption("Published: as printed in a paper. Reference: measured with Bandwise and shipped. Local: yours.")

overview, runs, leaderboard, sql, papers = st.tabs(
    ["Sweep", "Runs", "Leaderboard", "SQL", "Published tables"], key="tab", on_change="rerun", bind="query-params"
)
if sql.open:
    with sql:
        sql_box(workspace)
elif papers.open:
    with papers:
        result_tables.published(workspace)
elif not sweeps:
    st.info("No results match these filters. Clear one, or start a sweep on the Sweeps page.")
elif runs.open:
    with runs:
        result_tables.runs(workspace, sweeps)
elif leaderboard.open:
    with leaderboard:
        result_tables.leaderboard(workspace, sweeps)
else:
    with overview:
        sweep = choose_sweep("Sweep", sweeps, "sweep")
        sweep_overview(workspace, sweep, summaries.configurations(workspace, sweep))
        sweep_provenance(workspace, sweep)
