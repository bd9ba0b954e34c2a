"""The Plan page: go from a target to a checked, costed choice of sensor."""

from operator import attrgetter

import streamlit as st

from pages.widgets import controls, plan_panels, selection
from pages.widgets.sensor_form import sensor_form
from pages.widgets.sweep_choices import choose_score, choose_target, choose_usable_sweep, sweep_provenance
from pages.widgets.tables import download
from pages.widgets.text import plain

USUAL_AREA_KM2 = 100.0
GSD_HELP = "This sweep does not know it, and no sensor can be placed without it."

workspace = selection.current().workspace
sweep = choose_usable_sweep(attrgetter("can_plan"), "A plan")

with st.sidebar:
    score = choose_score(sweep)
    target = choose_target(sweep, score)
    gsd = None
    if not sweep.native_gsd_m:
        gsd = controls.optional_number("The dataset's pixel size, m", "plan_gsd", 0.001, help=GSD_HELP)
    area = controls.number("Area, km²", "plan_area", USUAL_AREA_KM2, 0.01, step=10.0, format="%g")
currency = workspace.sensors.currency
with st.sidebar:
    budget_label = f"Budget for a season, {currency}" if currency else "Budget for a season"
    budget = controls.optional_number(budget_label, "plan_budget", 0.0, placeholder="Any")
    revisit = controls.optional_number("Days between visits, at most", "plan_revisit", 0.01, placeholder="Any")
    free = controls.toggle("Free imagery only", "plan_free")

plan = sweep.plan(target, score=score, area=area, budget=budget, revisit=revisit, free=free, gsd=gsd)
with st.container(horizontal=True, vertical_alignment="center"):
    st.subheader(plain(plan), anchor=False)
    download("Report", plan.to_html, "plan.html", mime="text/html", help="One file with charts and a map.")
plan_panels.verdict(plan)

panels = {
    "Sensors": plan_panels.sensors,
    "Prices and own sensors": sensor_form,
    "Subsets": plan_panels.subsets,
    "Band worth": plan_panels.band_worth,
    "Other land": plan_panels.transfer,
    "Assumptions": plan_panels.assumptions,
}
controls.tabs(panels, "plan_tab", workspace, plan)
sweep_provenance(sweep, plan.measurements.convention)
plan_panels.next_step(workspace, plan)
