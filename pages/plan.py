import streamlit as st

from bandwise.analysis import iso_iou
from bandwise.analysis.planning import wording
from bandwise.analysis.planning.choices import Limits
from bandwise.analysis.planning.plan import Plan, plannable
from bandwise.analysis.planning.report import report
from bandwise.store.workspace import Workspace
from bandwise.workflows.choose_sweep import all_sweeps
from pages.widgets import plan_panels, sensor_panel
from pages.widgets.choices import choose_score, choose_target, follow_sweep, sweep_provenance
from pages.widgets.frame import open_tab
from pages.widgets.text import plain

workspace = Workspace.current()
heading = st.empty()
sweep = follow_sweep("Sweep", plannable(all_sweeps(workspace)), "planned", "several levels or subsets")


def amount(label: str, key: str, default: float | None = None, least: float = 0.0) -> float | None:
    return st.number_input(
        label, least, value=default, format="%g", step=1.0, key=key, bind="query-params", placeholder="Any"
    )


with st.sidebar:
    score = choose_score(workspace, sweep)
    target = choose_target(iso_iou.gather(workspace, sweep, score))
    area = amount("Area, km²", "area", Limits.area_km2, least=0.01) or Limits.area_km2
    limits = Limits(
        area,
        amount("Budget for a season", "budget"),
        amount("Revisit, at most days", "revisit"),
        st.toggle("Free only", key="free", bind="query-params"),
    )
    gsd_m = None if sweep["native_gsd_m"] else amount("The dataset's pixel size, m", "native", least=0.01)
    plan = Plan.of(workspace, sweep, target, score, limits, gsd_m)
    st.download_button(
        "Report", lambda: report(plan), "plan.html", "text/html", on_click="ignore", icon=":material/download:"
    )

heading.subheader(
    plain(f"Plan for {wording.goal(plan)} on {sweep['dataset']}{' (synthetic)' * sweep['synthetic']}"), anchor=False
)
(st.success if plan.recommendation else st.info if plan.configurations else st.warning)(
    "\n\n".join(map(plain, wording.verdict(plan)))
)

panels = {
    "Sensors": sensor_panel.sensors,
    "Bands and pixel size": plan_panels.configurations,
    "Band worth": plan_panels.worth,
    "Prices and own sensors": sensor_panel.catalogue,
    "Transfer": plan_panels.carried,
    "Assumptions": plan_panels.assumptions,
}
open_tab(panels, "view", plan)
sweep_provenance(workspace, sweep, plan.evidence.convention)
