from functools import partial

import streamlit as st

from bandwise.analysis import summaries
from bandwise.store.database import Row
from bandwise.store.workspace import Workspace
from bandwise.workflows.choose_sweep import SOURCES, all_sweeps, shipped_first
from pages.widgets import result_tables
from pages.widgets.choices import follow_sweep, sweep_provenance
from pages.widgets.frame import open_tab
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


def overview(workspace: Workspace, sweeps: list[Row]) -> None:
    sweep = follow_sweep("Sweep", sweeps, "sweep")
    sweep_overview(workspace, sweep, summaries.configurations(workspace, sweep))
    sweep_provenance(workspace, sweep)


def nothing() -> None:
    st.info("No results match these filters. Clear one, or start a sweep on the Sweeps page.")


filtered = {"Sweep": overview, "Runs": result_tables.runs, "Leaderboard": result_tables.leaderboard}
unfiltered = {"Crops": result_tables.crops, "SQL": sql_box, "Published tables": result_tables.published}
panels = {name: partial(show, workspace, sweeps) if sweeps else nothing for name, show in filtered.items()}
open_tab({**panels, **{name: partial(show, workspace) for name, show in unfiltered.items()}}, "tab")
