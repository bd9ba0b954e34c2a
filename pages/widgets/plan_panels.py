"""The Plan page's panels."""

import pandas as pd
import streamlit as st

from bandwise import Fit, Plan, Sweep, Workspace
from pages.widgets.charts import show
from pages.widgets.choices import choose, choose_sweep
from pages.widgets.job_panel import job_for
from pages.widgets.scene_map import Layer, scene_map
from pages.widgets.text import plain

HELP = {
    "probability": "That the score on land like the test set reaches the target, in percent",
    "validation": "The score by which the choice is made",
    "checked": "The test score when simulated with its optics and trained until converged",
    "has_skill": "Whether every run that it rests on clearly beats a map of one class everywhere",
    "low": "Of the 95 % interval",
}
TERMS = {"price_per_km2": "Price per km²", "minimum_km2": "Minimum order, km²"}


def plannable(workspace: Workspace) -> list[Sweep]:
    """List the sweeps that a plan can rest on, the real ones first."""
    return sorted((sweep for sweep in workspace.sweeps() if sweep.can_plan), key=lambda sweep: sweep.synthetic)


def sensors(workspace: Workspace, plan: Plan) -> None:
    """Show the verdict on each sensor, and offer to check one."""
    if not plan.choices:
        st.info("Enter the dataset's pixel size in the sidebar.")
        return
    if not (placed := plan.to_frame().dropna(subset="bands")).empty:
        _table(placed)
    unplaced = [choice for choice in plan.choices if not choice.estimate]
    for verdict in dict.fromkeys(choice.verdict for choice in unplaced):
        names = "; ".join(choice.name for choice in unplaced if choice.verdict == verdict)
        st.caption(plain(f"{verdict.capitalize()}: {names}."))
    if checkable := [choice.name for choice in plan.choices if choice.request]:
        _check(workspace, plan, choose("Sensor to check", checkable, "sensor", width=400))
    elif plan.sweep.source != "local":
        st.caption("Checking a sensor needs the imagery. Add your own on the Data page, and sweep it.")
    if costs := plan.cost_figure():
        show(costs, 320)


def configurations(workspace: Workspace, plan: Plan) -> None:
    """Show the subsets that reach the target, and the scores against the volume of data."""
    st.markdown(
        "**Each subset at the coarsest pixels that reach the target**" if plan.is_reached else "**The closest**"
    )
    _table(plan.configurations())
    show(plan.volume_figure())


def band_worth(workspace: Workspace, plan: Plan) -> None:
    """Show each band's Shapley value."""
    if not (figure := plan.band_worth_figure()):
        st.info("Shapley values need every subset of the bands at one level. Sweep with band subsets set to all.")
        return
    show(figure)
    st.caption(
        "With 95 % intervals. At each level they sum to the gain over a map of one class, "
        f"which scores {plan.measurements.iou_baseline:.1f}."
    )


def catalogue(workspace: Workspace, plan: Plan) -> None:
    """Take the user's prices and own sensors."""
    known = {sensor.name: sensor for sensor in workspace.sensors}
    priced, added = st.columns(2, gap="large")
    with priced:
        sensor = known[choose("Your terms for", list(known), "priced")]
        with st.form(f"terms-{sensor.name}", border=False):
            terms = {
                key: st.number_input(label, 0.0, value=getattr(sensor, key) or None, format="%g")
                for key, label in TERMS.items()
            }
            acquisitions = st.number_input("Acquisitions per season", 1, value=sensor.acquisitions)
            if st.form_submit_button("Save terms"):
                workspace.sensors.update(sensor.name, **terms, acquisitions=acquisitions)
                st.rerun()
        st.caption(plain(f"Source of its figures: {sensor.source}"))
    with added, st.form("own", border=False):
        name = st.text_input("Name of your own sensor").strip()
        bands = st.text_input(
            "Its bands", placeholder="490, 560, 665, 842", help="Centre wavelengths in nm, or band names."
        )
        pixel_m = st.number_input("Its pixel size, m", 0.001, value=None, format="%g")
        revisit = st.number_input("Its revisit, days", 0.01, value=None, format="%g")
        if st.form_submit_button("Add sensor"):
            workspace.sensors.add(name, bands, pixel_m, revisit)
            st.rerun()
    st.caption(plain(f"These, and blur, noise and bit depth, can be edited in {workspace.sensors.path}"))


def transfer(workspace: Workspace, plan: Plan) -> None:
    """Carry the sweep's fit to another dataset, and show its errors there."""
    others = [each for each in plannable(workspace) if each.dataset != plan.sweep.dataset]
    others.sort(key=lambda each: each.model != plan.sweep.model)
    left, right = st.columns([3, 1])
    with left:
        other = choose_sweep("Carry this sweep's fit to", others, "to") or others[0]
    with right:
        method = choose("Method", list(Fit.METHODS), "transfer_method")
    carried = plan.measurements.fit(method).transfer(other)
    st.markdown(plain(carried))
    _table(carried.to_frame())
    st.caption(plain(f"The other sweep's scores: {carried.other.convention}."))


def assumptions(workspace: Workspace, plan: Plan) -> None:
    """List what the plan rests on, and the commands that reproduce it."""
    st.markdown("\n".join(f"- {plain(line)}" for line in plan.assumptions))
    st.code("\n".join(plan.commands), language="shell", wrap_lines=True)


def _check(workspace: Workspace, plan: Plan, sensor: str) -> None:
    choice = plan.choice(sensor)
    st.markdown(plain(plan.check_remark(sensor)))
    if choice.check and choice.check.finished:
        run = workspace.run(choice.check.run.id)
        errors = run.errors()
        view = errors.first_view()
        layers = [
            Layer("imagery", view.imagery(run.configuration), ("checked imagery", run.id), muted=True),
            Layer("errors", errors.picture(view), ("checked errors", run.id), 0.85),
        ]
        scene_map(view.frame, layers, {"test": view.held_out()["test"]})
    elif choice.request:
        st.caption("A check simulates the sensor's optics, and trains until converged.")
        job_for(workspace, choice.request, "Check this sensor")


def _table(table: pd.DataFrame) -> None:
    columns = {name: st.column_config.Column(help=text) for name, text in HELP.items()}
    columns |= dict.fromkeys(("bands", "verdict"), st.column_config.Column(width=140))
    shown = table.dropna(axis="columns", how="all").drop(columns="extrapolated", errors="ignore")
    rounded = shown.round({name: 2 if name in ("level", "gsd_m", "error") else 1 for name in shown})
    st.dataframe(rounded, hide_index=True, column_config=columns, placeholder="")
