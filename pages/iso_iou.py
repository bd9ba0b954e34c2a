"""The Iso-IoU page: trade bands against resolution on a sweep's fitted surface."""

import streamlit as st

from bandwise import Fit, Workspace
from pages.widgets.charts import show
from pages.widgets.choices import choose, choose_sweep, follow_sweep, reset_with
from pages.widgets.contour_drag import contour_drag
from pages.widgets.sweep_choices import choose_score, choose_target, shipped_first, sweep_provenance
from pages.widgets.text import glossary, plain, shown_errors

COMPARED_SWEEPS = 16

workspace = Workspace()
sweeps = [sweep for sweep in shipped_first(workspace) if sweep.can_fit]

heading = st.empty()
sweep = follow_sweep("Sweep", sweeps, "fitted", "two numbers of bands and two levels")

with st.sidebar:
    score = choose_score(sweep)
    method = choose("Method", list(Fit.METHODS), "method", index=1, help=glossary(dict(Fit.METHODS)))
    measured = sweep.measurements(score)
    target = choose_target(sweep, score)
    reset_with(sweep.id, excluded=[])
    excluded = st.multiselect(
        "Excluded points",
        [point.name for point in measured.points],
        key="excluded",
        bind="query-params",
        placeholder="None; or click a point",
    )
    other = choose_sweep("Overlay a second fit", sweeps, "overlay", index=None, placeholder="None")
    other_method = choose("Its method", list(Fit.METHODS), "overlay_method", index=1) if other else method

fit, second = measured.fit(method, excluded), None
if other:
    with shown_errors():
        second = other.fit(other_method, score)

heading.subheader(plain(f"Ways to reach {measured.kind.label} {target:g} on {sweep.dataset_label}"), anchor=False)
if remark := measured.baseline_remark(target):
    (st.warning if measured.baseline_reaches(target) else st.caption)(plain(remark))
contour_drag(fit, target, fit.contour_figure(target, second, sweep.plan(target, score=score).choices))
if second:
    remark = f"Second fit ({second.method}) of {second.sweep}: {second}. Its levels count from its own pixel size."
    if second.measurements.convention != measured.convention:
        remark += f" Its convention differs: {second.measurements.convention}."
    st.caption(plain(remark))
sweep_provenance(sweep, measured.convention)

figures, residuals = st.columns(2, gap="large")
with figures:
    st.markdown("**The fit**")
    terms = [
        {
            "Term": f"{row.term}: {row.meaning}",
            "Value": f"{row.value:.3f}",
            "95 %": str(fit.intervals.get(row.term, "none")),
        }
        for row in fit.rows()
    ]
    st.table(terms, border="horizontal", hide_index=True)
    answers = {"Bands that one halving is worth": fit.bands_per_halving()}
    answers |= {f"Bands needed at level {level:g}": fit.bands_needed(target, level) for level in fit.levels}
    st.table({name: plain(answer) for name, answer in answers.items()}, border="horizontal")
    st.caption(plain(f"{fit.quality}. Intervals: {measured.basis}. {fit.skill_remark or ''}"))
with residuals:
    st.markdown("**Residuals: what the number of bands does not explain**")
    show(fit.residual_figure(), height=420)

if slopes := workspace.results.slopes_figure(sweeps[:COMPARED_SWEEPS], method, score):
    st.markdown("**c1 and c2 across models** " + plain(f"({method} fits of {score}, with 95 % intervals)"))
    show(slopes)
    st.caption("Published scores are on the degraded grid and follow other conventions; compare them with iou_coarse.")
