"""Choose a run by model, bands and level, and offer to train it if there is none."""

from dataclasses import dataclass

import streamlit as st

from bandwise.analysis.run_choice import SweepRuns, sweeps_for
from bandwise.core.configuration import Configuration
from bandwise.core.dataset import Dataset
from bandwise.experiments import jobs
from bandwise.store.database import Row
from bandwise.store.workspace import Workspace
from bandwise.workflows.choose_sweep import settings_of
from pages.widgets import navigation
from pages.widgets.choices import LEVEL_HELP, choose_shared, reset_with
from pages.widgets.job_panel import wait_for_results
from pages.widgets.text import plain

TRAINING_HELP = (
    "The sweep: scratch trains every run from random weights, and warm tunes one parent. optics adds a real sensor's "
    "blur and noise. Then come its budget and its id."
)


@dataclass(frozen=True)
class Picked:
    runs: SweepRuns
    configuration: Configuration
    seed: int

    @property
    def run(self) -> Row | None:
        return self.runs.find(self.configuration, self.seed)


def pick_run(workspace: Workspace, dataset: Dataset) -> Picked:
    sweeps = sweeps_for(workspace, dataset)
    model = choose_shared("Model", list(dict.fromkeys(sweep["model"] for sweep in sweeps)), "model")
    by_name = {settings_of(sweep): sweep for sweep in sweeps if sweep["model"] == model}
    runs = SweepRuns.of(workspace, by_name[choose_shared("Training", list(by_name), "training", help=TRAINING_HELP)])
    reset_with(dataset.name, bands=list(dataset.bands))
    navigation.resume("bands", dataset.bands)
    navigation.resume("level", runs.levels)
    chosen = st.pills(
        "Bands", dataset.bands, selection_mode="multi", default=dataset.bands, key="bands", bind="query-params"
    )
    level = st.segmented_control(
        "Level",
        runs.levels,
        default=0.0,
        required=True,
        format_func=level_name,
        key="level",
        bind="query-params",
        help=LEVEL_HELP,
    )
    seed = (
        choose_shared("Seed", runs.seeds, "seed", help="Of the random start.") if len(runs.seeds) > 1 else runs.seeds[0]
    )
    bands = tuple(band for band in dataset.bands if band in chosen)
    navigation.remember(bands=list(bands), level=level, sweep_of=(runs.sweep["sweep_id"], dataset.name))
    return Picked(runs, Configuration(bands, level or 0, runs.sweep["degradation"]), seed)


def link_parameters(run: Row) -> dict:
    """The query that makes `pick_run` choose this row of `results`."""
    return {
        "dataset": run["dataset"],
        "model": run["model"],
        "training": settings_of(run),
        "bands": run["bands"].split("+"),
        "level": level_name(run["level"]),
        "seed": str(int(run["seed"])),
    }


def level_name(level: float) -> str:
    return f"{level:g}"


def trained_run(picked: Picked, needs_weights: bool = True) -> Row:
    """Stops the page until the run exists."""
    if not picked.configuration.bands:
        st.info("Choose at least one band.")
        st.stop()
    if not (run := picked.run) or (needs_weights and not picked.runs.has_weights(run)):
        _offer_to_train(picked)
        st.stop()
    return run


def _offer_to_train(picked: Picked) -> None:
    runs, configuration, run = picked.runs, picked.configuration, picked.run
    request = runs.request(configuration, picked.seed)
    under_way = runs.jobs_for(configuration, picked.seed)
    if under_way and under_way[0].niceness == jobs.Niceness.AWAITED:
        st.info(plain(f"Training {configuration}. The map appears when it is done."))
    else:
        state = "has had its weights pruned" if run else "is not trained yet"
        st.info(plain(f"{configuration} {state}.{' A running sweep will come to it.' * bool(under_way)}"))
        if st.button("Train it now", type="primary"):
            jobs.submit(runs.workspace, request, jobs.Niceness.AWAITED)
            st.rerun()
        if best := runs.best():
            shown = {"bands": best["bands"].split("+"), "level": best["level"], "seed": best["seed"]}
            label = plain(f"Or show the best trained run, {best['bands']} at level {best['level']:g}")
            st.button(label, on_click=st.session_state.update, args=(shown,))
    if under_way:
        wait_for_results(runs.workspace, lambda: next(iter(runs.jobs_for(configuration, picked.seed)), None))
    elif (last := jobs.latest(runs.workspace, request)) and last.failure:
        st.error(plain(last.failure))
