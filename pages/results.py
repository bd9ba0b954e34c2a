"""The Results page: set all runs side by side."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from bandwise import Workspace
from pages.widgets import controls, result_panels
from pages.widgets.sql_box import sql_box
from pages.widgets.sweep_choices import shipped_first

SOURCES = ("local", "reference", "published")


def nothing() -> None:
    """Stand in for a panel whose sweeps are all filtered out."""
    st.info("No results match these filters. Clear one, or start a sweep on the Sweeps page.")


workspace = Workspace()
sweeps = shipped_first(workspace)

with st.sidebar:
    st.subheader("Filters", anchor=False)
    for column in ("source", "dataset", "model", "protocol"):
        options = SOURCES if column == "source" else sorted({getattr(sweep, column) for sweep in sweeps} - {None})
        if wanted := st.multiselect(
            column.capitalize(), options, key=f"only_{column}", bind="query-params", placeholder="All"
        ):
            sweeps = [sweep for sweep in sweeps if getattr(sweep, column) in wanted]
    st.caption("Published: as printed in a paper. Reference: measured with Bandwise and shipped. Local: yours.")

panels: dict[str, Callable[[], None]] = {
    "Sweep": partial(result_panels.overview, sweeps) if sweeps else nothing,
    "Runs": partial(result_panels.runs, workspace, sweeps) if sweeps else nothing,
    "Leaderboard": partial(result_panels.leaderboard, workspace, sweeps) if sweeps else nothing,
    "Crops": partial(result_panels.crops, workspace),
    "SQL": partial(sql_box, workspace),
    "Published tables": partial(result_panels.published, workspace),
}
controls.tabs(panels, "tab")
