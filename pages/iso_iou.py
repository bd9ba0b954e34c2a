import streamlit as st

from bandwise.analysis import iso_iou
from bandwise.analysis.planning.choices import Limits
from bandwise.analysis.planning.plan import Plan
from bandwise.analysis.surface import METHODS
from bandwise.store.workspace import Workspace
from bandwise.workflows.choose_sweep import all_sweeps, shipped_first
from pages.widgets import fit_report
from pages.widgets.choices import (
    choose,
    choose_score,
    choose_sweep,
    choose_target,
    follow_sweep,
    reset_with,
    sweep_provenance,
)
from pages.widgets.contour_drag import contour_drag
from pages.widgets.text import glossary, plain, shown_errors

workspace = Workspace.current()
sweeps = iso_iou.fittable(shipped_first(all_sweeps(workspace)))

heading = st.empty()
sweep = follow_sweep("Sweep", sweeps, "fitted", "two numbers of bands and two levels")

with st.sidebar:
    score = choose_score(workspace, sweep)
    method = choose("Method", list(METHODS), "method", index=1, help=glossary(METHODS))
    evidence = iso_iou.gather(workspace, sweep, score)
    target = choose_target(evidence)
    reset_with(sweep["sweep_id"], excluded=[])
    excluded = st.multiselect(
        "Excluded points",
        [point.name for point in evidence.points],
        key="excluded",
        bind="query-params",
        placeholder="None; or click a point",
    )
    other = choose_sweep("Overlay a second fit", sweeps, "overlay", index=None, placeholder="None")
    other_method = choose("Its method", list(METHODS), "overlay_method", index=1) if other else method

fit, overlay = evidence.fit(method, excluded), None
if other:
    with shown_errors():
        other_evidence = iso_iou.gather(workspace, other, score)
        overlay = other_evidence, other_evidence.fit(other_method)

heading.subheader(
    plain(f"Ways to reach {evidence.kind.label} {target:g} on {sweep['dataset']}{' (synthetic)' * sweep['synthetic']}"),
    anchor=False,
)
sensors = Plan.of(workspace, sweep, target, score, Limits()).choices
contour_drag(evidence, fit, target, overlay, sensors)
if overlay:
    st.caption(plain(fit_report.overlay_remark(evidence, *overlay)))
sweep_provenance(workspace, sweep, evidence.convention)
fit_report.fit_report(evidence, fit, target)
fit_report.slopes_across_models(workspace, sweeps, method, score)
