"""The map of the Errors page, and the baseline that it compares with."""

import streamlit as st

from bandwise.analysis.errors import pictures, recurrence
from bandwise.analysis.errors.inspection import CHANGES, Inspected, compare
from bandwise.analysis.run_choice import SweepRuns, sweeps_for
from bandwise.analysis.views import View
from bandwise.data.render import Picture
from bandwise.workflows.choose_sweep import settings_of
from pages.widgets.choices import choose
from pages.widgets.error_places import flight_in
from pages.widgets.error_tables import chosen_cell
from pages.widgets.scene_map import Layer, scene_map
from pages.widgets.text import figure, plain

MODES = ("Errors", "Swipe", "Changes", "Persistence", "Cell")


def choose_baseline(inspected: Inspected) -> str:
    """Any run of the same dataset."""
    names = {}
    for sweep in sweeps_for(inspected.workspace, inspected.ground.dataset):
        own = sweep["sweep_id"] == inspected.run["sweep_id"]
        for run in inspected.runs.runs if own else SweepRuns.of(inspected.workspace, sweep).runs:
            parts = [
                f"{run['bands']} @ {run['level']:g}",
                *[f"seed {run['seed']}"] * (run["seed"] != inspected.run["seed"]),
            ]
            names[run["run_id"]] = " · ".join(parts if own else [*parts, run["model"], settings_of(run)])
    usual = inspected.usual_baseline["run_id"]
    return choose("Baseline", list(names), "baseline", names.__getitem__, index=None, placeholder=names[usual]) or usual


def comparison(inspected: Inspected, baseline: Inspected) -> None:
    if inspected.folder == baseline.folder:
        st.caption("Train another configuration, or choose another baseline, to see what changes.")
        return
    found = compare(inspected, baseline)
    low, high = found["difference_low"], found["difference_high"]
    spread = (
        "too few blocks for an interval" if low is None else f"95 %: {low:+.1f} to {high:+.1f}, paired, with seed noise"
    )
    pixels = ", ".join(f"{found[change]:,} {change}" for change in CHANGES)
    st.markdown(
        plain(
            f"Against {baseline.configuration}, IoU changes by {found['difference']:+.1f} ({spread}). "
            f"Test pixels: {pixels}."
        )
    )


def error_map(inspected: Inspected, baseline: Inspected, view: View, opacity: float) -> None:
    mode = st.segmented_control(
        "Map", MODES, default=MODES[0], required=True, key="mode", bind="query-params", label_visibility="collapsed"
    )
    layers, remark = _layers(mode, inspected, baseline, view, opacity)
    scene_map(view.frame, layers, {"test": view.held_out()["test"]}, flight=flight_in(view))
    st.caption(
        plain(remark if view.held_out()["test"] else "There is no test ground here. Choose another scene or tile.")
    )


def _layers(
    mode: str, inspected: Inspected, baseline: Inspected, view: View, opacity: float
) -> tuple[list[Layer], str]:
    def imagery(of: Inspected, pane: str = "pictures") -> Layer:
        identity = "stretched", view.scene.files, view.scene.bands, of.configuration
        return Layer("imagery", view.imagery(of.configuration), identity, muted=True, pane=pane)

    def overlay(name: str, picture: Picture, *identity: object, pane: str = "pictures") -> Layer:
        return Layer(name, picture, (name, view.index, inspected.ground.focus, identity), opacity, pane=pane)

    def errors(of: Inspected, pane: str = "pictures") -> list[Layer]:
        return [imagery(of, pane), overlay("errors", pictures.errors(of, view), of.folder, pane=pane)]

    match mode:
        case "Swipe":
            remark = f"Left: the baseline, {baseline.configuration}. Right: {inspected.configuration}."
            return errors(baseline, "left") + errors(inspected, "right"), remark
        case "Changes":
            top = overlay("changes", pictures.changes(inspected, baseline, view), inspected.folder, baseline.folder)
            remark = f"From {baseline.configuration} to {inspected.configuration}."
        case "Persistence":
            top = overlay("persistence", pictures.persistence(inspected, view), inspected.sibling_folders)
            shares = recurrence.recurrence(inspected.ground, inspected.sibling_folders).persistence()
            remark = (
                "In how many of the sweep's configurations each pixel is wrong. "
                f"{figure(shares['always wrong %'])} % of the "
                f"test ground is wrong in all, which points at the labels or the model and not the sensor; "
                f"{figure(shares['never wrong %'])} % is wrong in none."
            )
        case "Cell":
            cell = chosen_cell(inspected)
            top = overlay("cell", pictures.confusion_cell(inspected, view, *cell), inspected.folder, cell)
            remark = "Click a cell under Confusion to light its pixels."
        case _:
            return errors(inspected), "Errors are shown on test ground only."
    return [imagery(inspected), top], remark
