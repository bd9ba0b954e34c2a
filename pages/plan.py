"""The Plan page: go from a target to a checked, costed choice of sensor."""

import streamlit as st

from bandwise import Workspace
from pages.widgets import controls, plan_panels
from pages.widgets.choices import follow_sweep
from pages.widgets.sweep_choices import choose_score, choose_target, sweep_provenance
from pages.widgets.tables import download
from pages.widgets.text import plain

USUAL_AREA_KM2 = 100.0


def amount(label: str, key: str, default: float | None = None, least: float = 0.01) -> float | None:
    """Ask for a number that may be left out."""
    return st.number_input(
        label, least, value=default, format="%g", step=1.0, key=key, bind="query-params", placeholder="Any"
    )


workspace = Workspace()
heading = st.empty()
sweep = follow_sweep("Sweep", plan_panels.plannable(workspace), "planned", "several levels or subsets")

with st.sidebar:
    score = choose_score(sweep)
    target = choose_target(sweep, score)
    area = amount("Area, km²", "area", USUAL_AREA_KM2) or USUAL_AREA_KM2
    budget = amount("Budget for a season", "budget", least=0.0)
    revisit = amount("Revisit, at most days", "revisit")
    free = st.toggle("Free only", key="free", bind="query-params")
    gsd = None if sweep.native_gsd_m else amount("The dataset's pixel size, m", "native")

plan = sweep.plan(target, score=score, area=area, budget=budget, revisit=revisit, free=free, gsd=gsd)
with st.sidebar:
    download("Report", plan.to_html, "plan.html", mime="text/html")
heading.subheader(plain(plan), anchor=False)
verdict = "\n\n".join(map(plain, plan.verdict))
if plan.measurements.baseline_reaches(target):
    st.warning(verdict)
elif plan.recommendation:
    st.success(verdict)
elif plan.is_reached:
    st.info(verdict)
else:
    st.warning(verdict)

panels = {
    "Sensors": plan_panels.sensors,
    "Bands and pixel size": plan_panels.configurations,
    "Band worth": plan_panels.band_worth,
    "Prices and own sensors": plan_panels.catalogue,
    "Transfer": plan_panels.transfer,
    "Assumptions": plan_panels.assumptions,
}
controls.tabs(panels, "view", workspace, plan)
sweep_provenance(sweep, plan.measurements.convention)
