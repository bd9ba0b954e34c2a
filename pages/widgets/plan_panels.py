"""The Plan page's panels."""

from collections.abc import Sequence
from operator import attrgetter

import pandas as pd
import streamlit as st

from bandwise import Plan, Run, Workspace
from pages.widgets import address, controls, navigation, selection, tables
from pages.widgets.charts import show
from pages.widgets.job_panel import job_for
from pages.widgets.sweep_choices import choose_method
from pages.widgets.text import plain

SCORES_EXPLAINED = (
    "Verdicts rest on the margin: the points by which the validation score beats the target, at the worse end of its "
    "interval. Chance is the probability that the score reaches the target on land like the test set."
)


def verdict(plan: Plan) -> None:
    """Give the plan's conclusions, in the colour of how they turned out."""
    first, *rest = map(plain, plan.verdict)
    if plan.measurements.baseline_reaches(plan.target.value) or not (plan.is_reached or plan.recommendation):
        box = st.warning
    else:
        box = st.success if plan.recommendation else st.info
    box(f"**{first}**\n\n{' '.join(rest)}")
    if plan.sweep.has_imagery and all(point.has_skill is False for point in plan.measurements.points):
        navigation.link("sweeps", "Start a sweep with more steps")


def sensors(workspace: Workspace, plan: Plan) -> None:
    """Offer to check a sensor, and show the verdict on each."""
    if not plan.choices:
        st.info("Enter the dataset's pixel size in the sidebar.")
        return
    checked = _offer_check(workspace, plan)
    if (placed := plan.tables.placed_sensors).rows:
        _table(placed.headings, placed.rows)
        _explain_scores(plan)
    unplaced = [choice for choice in plan.choices if not choice.estimate]
    for reason in dict.fromkeys(choice.verdict for choice in unplaced):
        names = "; ".join(choice.name for choice in unplaced if choice.verdict == reason)
        st.caption(plain(f"{reason.capitalize()}: {names}."))
    if checked:
        _error_map(checked)
    if costs := plan.cost_figure():
        show(costs, 320)


def subsets(workspace: Workspace, plan: Plan) -> None:
    """Show the subsets that reach the target, and the scores against the volume of data."""
    table = plan.tables.subsets
    st.markdown(f"**{table.title}**")
    _table(table.headings, table.rows)
    _explain_scores(plan)
    show(plan.volume_figure())


def band_worth(workspace: Workspace, plan: Plan) -> None:
    """Show each band's Shapley value."""
    if not (figure := plan.band_worth_figure()):
        st.info("To tell what each band is worth, a sweep needs every subset of the bands at one pixel size.")
        navigation.link("sweeps")
        return
    show(figure)
    st.caption(
        "Each band's mean gain over all orders of adding the bands (its Shapley value), with 95 % intervals. At each "
        f"pixel size they sum to the gain over a map of one class, which scores {plan.measurements.iou_baseline:.1f}."
    )


def transfer(workspace: Workspace, plan: Plan) -> None:
    """Carry the sweep's fit to another dataset, and show its errors there."""
    sweeps, score = workspace.sweeps(), plan.measurements.score
    others = [
        each
        for each in sweeps
        if each.can_fit and each.dataset != plan.sweep.dataset and score in each.fittable_scores()
    ]
    if not others:
        st.info(plain(f"No sweep of another dataset has the score “{plan.measurements.kind.label}”."))
        return
    if any(each.id == address.get("plan_other") and each not in others for each in sweeps):
        address.amend(plan_other=None)
    others.sort(key=lambda each: (each.model != plan.sweep.model, each.synthetic))
    st.caption("Does the trade between bands and pixel size hold elsewhere? The fit is shifted to one run there.")
    left, right = st.columns([2, 1])
    with left:
        other = controls.choose(
            "Carry this sweep's fit to",
            others,
            "plan_other",
            attrgetter("full_title"),
            identify=attrgetter("id"),
            pinned=True,
        )
    with right:
        method = choose_method("Method", "plan_method")
    carried = plan.measurements.fit(method).transfer(other)
    st.markdown(plain(carried))
    if carried.rows:
        rows = [(row.title, row.predicted, row.measured, row.error) for row in carried.rows]
        _table(["Point", "Predicted, %", "Measured, %", "Error, points"], rows)
    st.caption(plain(f"The other sweep's scores: {carried.other.convention}."))


def assumptions(workspace: Workspace, plan: Plan) -> None:
    """List what the plan rests on."""
    st.markdown("\n".join(f"- {plain(line)}" for line in plan.assumptions))


def next_step(workspace: Workspace, plan: Plan) -> None:
    """Link to mapping a scene, with the recommended sensor's run if there is one."""
    if (chosen := plan.recommendation) and chosen.check:
        label = plain(f"Map a whole scene with the run that checked {chosen.name}")
        navigation.link("predict", label, **selection.of_run(workspace.run(chosen.check.run.id)))
    else:
        navigation.link("predict" if plan.sweep.has_imagery else "data")


def _offer_check(workspace: Workspace, plan: Plan) -> Run | None:
    """Offer the sensors that can be checked, and return the chosen one's run if its check is finished."""
    if not plan.sweep.has_imagery:
        st.caption("Checking a sensor needs the imagery: a sweep of a dataset of your own, as that now is.")
        return None
    offered = [choice for choice in plan.choices if choice.request or choice.name == address.get("plan_sensor")]
    if not offered:
        st.caption("No sensor can be checked, since none has the bands and lies within the measured pixel sizes.")
        return None
    left, right = st.columns(2, vertical_alignment="bottom")
    with left:
        name = attrgetter("name")
        choice = controls.choose(
            "Sensor to check", offered, "plan_sensor", name, identify=name, pinned=True, clears=["plan_view"]
        )
    if choice.check and choice.check.finished:
        st.markdown(plain(plan.check_remark(choice.name)))
        return workspace.run(choice.check.run.id)
    if not choice.request:
        st.caption(plain(f"{choice.name} cannot be checked on this sweep: {choice.verdict}."))
        return None
    with right:
        job_for(workspace, choice.request, "Check this sensor")
    unfinished = plan.check_remark(choice.name) if choice.check else ""
    st.caption(plain(f"A check simulates the sensor's blur and noise, and trains until converged. {unfinished}"))
    return None


def _error_map(run: Run) -> None:
    from pages.widgets.scene_map import Layer, scene_map  # Here, since only a checked sensor has a map.

    errors = run.errors()
    view = errors.first_view()
    layers = [
        Layer("imagery", view.imagery(run.configuration), ("checked imagery", run.id), muted=True),
        Layer("errors", errors.picture(view), ("checked errors", run.id), 0.85),
    ]
    st.markdown("**Where the checked sensor's map is wrong**")
    scene_map(view.frame, layers, {"test": view.held_out()["test"]}, key="plan_view")


def _explain_scores(plan: Plan) -> None:
    st.caption(plain(f"{SCORES_EXPLAINED} Intervals: {plan.measurements.basis}."))


def _table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    tables.show(pd.DataFrame(rows, columns=headings))
