"""The map of the Errors page, and the baseline that it compares with."""

import streamlit as st

from bandwise import Comparison, Dataset, Errors, Picture, Run, View
from pages.widgets.choices import choose
from pages.widgets.error_panels import chosen_cell, flight_in, run_name, segments
from pages.widgets.scene_map import Layer, scene_map
from pages.widgets.text import figure, plain

MODES = ("Errors", "Swipe", "Changes", "Persistence", "Cell")


def choose_baseline(dataset: Dataset, run: Run) -> Run:
    """Choose any run of the same dataset, those of the run's own sweep first."""
    sweeps = [sweep for sweep in dataset.sweeps() if sweep.fingerprint == dataset.fingerprint]
    sweeps.sort(key=lambda sweep: sweep.id != run.sweep.id)
    runs = {each.id: each for sweep in sweeps for each in sweep.runs}
    names = {run_id: run_name(each, run) for run_id, each in runs.items()}
    usual = run.errors().usual_baseline.id
    chosen = choose("Baseline", list(names), "baseline", names.__getitem__, index=None, placeholder=names[usual])
    return runs[chosen or usual]


def error_map(comparison: Comparison, baseline_name: str, view: View, opacity: float) -> None:
    """Show the errors, or how they differ between runs, with a control to choose which."""
    layers, remark = _layers(segments("Map", MODES, "mode"), comparison, baseline_name, view, opacity)
    dataset, test = comparison.errors.dataset, view.held_out()["test"]
    scene_map(view.frame, layers, {} if dataset.is_cross_validated else {"test": test}, flight=flight_in(view))
    if dataset.samples:
        remark += " Small pale dots are the other samples."
    elif not test:
        remark = "None of the test set is here. Choose another scene or tile."
    st.caption(plain(remark))


def _layers(mode: str, comparison: Comparison, theirs: str, view: View, opacity: float) -> tuple[list[Layer], str]:
    errors, baseline = comparison.errors, comparison.baseline
    ours = errors.run.short_name

    def over_imagery(of: Errors, name: str, picture: Picture, identity: object, pane: str = "pictures") -> list[Layer]:
        top = Layer(name, picture, (name, of.run.id, view.index, of.class_name, identity), opacity, pane=pane)
        if not view.has_imagery:
            return [top]
        seen = "stretched", view.scene.files, view.scene.bands, of.run.configuration
        return [Layer("imagery", view.imagery(of.run.configuration), seen, muted=True, pane=pane), top]

    match mode:
        case "Swipe":
            layers = over_imagery(baseline, "errors", baseline.picture(view), None, "left")
            layers += over_imagery(errors, "errors", errors.picture(view), None, "right")
            remark = f"Left: the baseline, {theirs}. Right: {ours}."
        case "Changes":
            layers = over_imagery(errors, "changes", comparison.picture(view), baseline.run.id)
            remark = f"From {theirs} to {ours}."
        case "Persistence":
            siblings, shares = [run.id for run in errors.siblings], errors.persistence()
            layers = over_imagery(errors, "persistence", errors.persistence_picture(view), siblings)
            remark = (
                f"How many of the sweep's configurations get these {errors.unit} wrong. "
                f"{figure(shares.always_wrong)} % of the test set is wrong in all, which points at the labels or the "
                f"model and not the sensor; {figure(shares.never_wrong)} % is wrong in none."
            )
            if len(siblings) == 1:
                remark = "The sweep has one configuration. Train more, to see which errors recur in all of them."
        case "Cell":
            cell = chosen_cell(errors)
            layers = over_imagery(errors, "cell", errors.cell_picture(view, *cell), cell)
            remark = f"Click a cell under Confusion to light its {errors.unit}."
        case _:
            layers = over_imagery(errors, "errors", errors.picture(view), None)
            is_all_tested = errors.dataset.is_cross_validated
            remark = "Each label is tested once." if is_all_tested else "Errors are shown on the test set only."
    return layers, remark
