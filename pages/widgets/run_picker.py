"""Choose a run by model, bands and level, and offer to train it if there is none."""

from datetime import date

import streamlit as st

from bandwise import Configuration, Dataset, Priority, Run, RunChoice, Sweep
from pages.widgets import navigation
from pages.widgets.choices import LEVEL_HELP, choose, choose_shared, reset_with
from pages.widgets.job_panel import show_error, wait_for_results
from pages.widgets.text import plain

TRAINING_HELP = (
    "The sweep: scratch trains every run from random weights, and warm tunes one parent. optics adds a real sensor's "
    "blur and noise. Then come its budget and its id."
)
SAMPLES_HELP = "The sweep: its preset, any other settings of its own, and its id."


def pick_run(dataset: Dataset) -> RunChoice:
    """Offer a dataset's models, sweeps, bands, levels or dates, and seeds."""
    sweeps = RunChoice.sweeps(dataset)
    model = choose_shared("Model", list(dict.fromkeys(sweep.model for sweep in sweeps)), "model")
    by_settings = {sweep.settings: sweep for sweep in sweeps if sweep.model == model}
    names = {settings: RunChoice.training(sweep) for settings, sweep in by_settings.items()}
    meaning = SAMPLES_HELP if dataset.samples else TRAINING_HELP
    sweep = by_settings[choose_shared("Training", list(names), "training", name=names.__getitem__, help=meaning)]
    reset_with(dataset.name, bands=list(dataset.bands))
    navigation.resume("bands", dataset.bands)
    chosen = st.pills(
        "Bands", dataset.bands, selection_mode="multi", default=dataset.bands, key="bands", bind="query-params"
    )
    bands = tuple(band for band in dataset.bands if band in chosen)
    level, dates = (0.0, _choose_dates(sweep)) if dataset.samples else (_choose_level(sweep), ())
    seeds = sorted({run.seed or 0 for run in sweep.runs}) or [dataset.split.seed]
    seed = choose_shared("Seed", seeds, "seed", help="Of the random start.") if len(seeds) > 1 else seeds[0]
    navigation.remember(bands=list(bands), level=level, sweep_of=(sweep.id, dataset.name))
    return RunChoice(sweep, Configuration(bands, level, sweep.degradation or "resample", dates), seed)


def link_parameters(run: Run) -> dict[str, str | list[str]]:
    """Return the query that makes `pick_run` choose this run."""
    query: dict[str, str | list[str]] = {
        "dataset": run.sweep.dataset,
        "model": run.sweep.model,
        "training": RunChoice.training(run.sweep),
        "bands": list(run.bands),
        "seed": str(run.seed),
    }
    if not run.sweep.samples:
        query["level"] = f"{run.level:g}"
    elif run.configuration.dates:
        query["dates"] = _dates_name(run.configuration.dates)
    return query


def trained_run(picked: RunChoice, needs_weights: bool = True) -> Run:
    """Return the chosen run. If it is missing, offer to train it, and stop the page."""
    if not picked.configuration.bands:
        st.info("Choose at least one band.")
        st.stop()
    if not (run := picked.run) or (needs_weights and not run.has_weights):
        _offer_to_train(picked, needs_weights)
        st.stop()
    return run


def _choose_level(sweep: Sweep) -> float:
    levels = RunChoice.levels(sweep)
    navigation.resume("level", levels)
    level = st.segmented_control(
        "Level",
        levels,
        default=0.0,
        required=True,
        format_func="{:g}".format,
        key="level",
        bind="query-params",
        help=LEVEL_HELP,
    )
    return level or 0.0


def _choose_dates(sweep: Sweep) -> tuple[date, ...]:
    schedules = sorted({(), *(run.configuration.dates for run in sweep.runs)}, key=lambda dates: (len(dates), dates))
    by_name = {_dates_name(dates): dates for dates in schedules}
    return by_name[choose("Dates", list(by_name), "dates")] if len(by_name) > 1 else ()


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
            shown = {"bands": list(best.bands), "level": best.level, "seed": best.seed}
            shown["dates"] = _dates_name(best.configuration.dates)
            which = "a trained run" if best.sweep.samples else "the best trained run"
            label = plain(f"Or show {which}, {RunChoice(best.sweep, best.configuration, picked.seed)}")
            st.button(label, on_click=st.session_state.update, args=(shown,))
    if under_way:
        wait_for_results(workspace, lambda: next(iter(picked.jobs()), None))
    elif (last := workspace.job_for(picked.request)) and last.failure:
        show_error(last.failure)
