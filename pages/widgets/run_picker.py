"""Choose a run by model, bands and level, and offer to train it if there is none."""

from datetime import date
from operator import attrgetter

import streamlit as st

from bandwise import Configuration, Dataset, Priority, Run, RunChoice, Sweep
from pages.widgets import address, controls, navigation, selection
from pages.widgets.job_panel import wait_for_results
from pages.widgets.text import plain


def pick_run(dataset: Dataset) -> RunChoice:
    """Offer a dataset's sweeps, bands, pixel sizes or dates, and seeds."""
    sweeps = RunChoice.sweeps(dataset)
    if address.get("sweep") not in [sweep.id for sweep in sweeps]:
        address.amend(sweep=None, **address.without(selection.OF_SWEEP))
    sweep = controls.choose(
        "Model", sweeps, "sweep", attrgetter("title"), identify=attrgetter("id"), pinned=True, clears=selection.OF_SWEEP
    )
    bands = controls.pills("Bands", dataset.bands, "bands", default=dataset.bands, pinned=True)
    level, dates = 0.0, _choose_dates(sweep) if dataset.samples else ()
    if not dataset.samples:
        level = controls.segments(
            "Pixel size", RunChoice.levels(sweep), "level", sweep.pixel_size, identify="{:g}".format, pinned=True
        )
    seeds = sorted({run.seed or 0 for run in sweep.runs}) or [dataset.split.seed]
    seed = controls.choose("Seed", seeds, "seed", pinned=True) if len(seeds) > 1 else seeds[0]
    address.amend(seed=seed)
    return RunChoice(sweep, Configuration(tuple(bands), level, sweep.degradation or "resample", dates), seed)


def trained_run(picked: RunChoice, needs_weights: bool = True) -> Run:
    """Return the chosen run. If it is missing, offer to train it, and stop the page."""
    if not picked.configuration.bands:
        st.info("Choose at least one band.")
        navigation.stop()
    if not (run := picked.run) or (needs_weights and not run.has_weights):
        _offer_to_train(picked, needs_weights)
        navigation.stop()
    return run


def _choose_dates(sweep: Sweep) -> tuple[date, ...]:
    schedules = sorted({(), *(run.configuration.dates for run in sweep.runs)}, key=lambda dates: (len(dates), dates))
    if len(schedules) == 1:
        return ()
    return controls.choose("Dates", schedules, "dates", _dates_name, identify=lambda dates: ",".join(map(str, dates)))


def _dates_name(dates: tuple[date, ...]) -> str:
    if len(dates) > 3:
        return f"{len(dates)} from {dates[0]} to {dates[-1]}"
    return ", ".join(map(str, dates)) or "All"


def _offer_to_train(picked: RunChoice, needs_weights: bool) -> None:
    workspace, under_way = picked.sweep.workspace, picked.jobs()
    if under_way and under_way[0].priority == Priority.AWAITED:
        st.info(plain(f"Training {picked}. The map appears when it is done."))
    else:
        state = "has no stored weights" if picked.run else "is not trained yet"
        coming = " A running sweep will come to it." if under_way else ""
        st.info(plain(f"{picked} {state}.{coming}"))
        if st.button("Train it now", type="primary"):
            workspace.submit(picked.request, Priority.AWAITED)
            st.rerun()
        if best := picked.best_trained(needs_weights):
            which = "a trained run" if best.sweep.samples else "the best trained run"
            label = plain(f"Or show {which}, {RunChoice(best.sweep, best.configuration, picked.seed)}")
            st.button(label, on_click=address.change, kwargs=selection.of_run(best))
    if under_way:
        wait_for_results(workspace, lambda: next(iter(picked.jobs()), None))
    elif (last := workspace.job_for(picked.request)) and last.failure:
        show_error(last.failure)
