"""The form that holds the settings of a sweep."""

import streamlit as st

from bandwise import Dataset, SweepRequest
from pages.widgets.choices import LEVEL_HELP, choose
from pages.widgets.text import CONTROLS

HELP = {
    "model": "lite suits a CPU. svm and forest see one pixel at a time. -w0.25 is a quarter of the width. "
    "-pretrained downloads ImageNet weights.",
    "bands": "all: every subset. named: RGB, RG-NIR, RGB-NIR and every band. greedy: add the best band in turn. "
    "Or a list such as red+nir,nir.",
    "protocol": "scratch trains every run from random weights. warm trains one parent, tunes it briefly for each run, "
    "and checks three runs against scratch.",
    "seeds": "More measure seed noise.",
    "preset": "Ours, or a paper's optimiser, schedule and patches.",
    "steps": "The training budget of a run. For svm and forest, the pixels to train on.",
    "degradation": "optics adds a real sensor's blur and noise.",
    "weights": "Explore and Predict need them.",
}


def sweep_form(dataset: Dataset) -> SweepRequest:
    """Ask for the settings of a sweep of a dataset's scenes."""
    options = dataset.sweep_options
    left, right = st.columns(2)
    with left:
        model = choose(CONTROLS["model"], options.models, "network", help=HELP["model"])
        bands = st.text_input(CONTROLS["bands"], options.bands, key="subsets", bind="query-params", help=HELP["bands"])
        protocol = choose(CONTROLS["protocol"], ("scratch", "warm"), "protocol", help=HELP["protocol"])
        seeds = st.number_input("Seeds", 1, 10, 1, key="seeds", bind="query-params", help=HELP["seeds"])
    with right:
        preset = choose(CONTROLS["preset"], options.presets, "preset", help=HELP["preset"])
        levels = st.text_input(CONTROLS["levels"], "0,1,2", key="levels", bind="query-params", help=LEVEL_HELP)
    recipe = dataset.recipe(model, preset)
    with right:
        steps = st.number_input(
            CONTROLS["steps"],
            1,
            value=None,
            step=100,
            placeholder=str(recipe.steps),
            key="steps",
            bind="query-params",
            help=HELP["steps"],
        )
        degradation = choose("Degradation", ("resample", "optics"), "degradation", help=HELP["degradation"])
    weights = st.toggle(CONTROLS["weights"], True, key="weights", bind="query-params", help=HELP["weights"])
    return SweepRequest(
        dataset=dataset.name,
        model=model,
        preset=preset,
        protocol=protocol,
        degradation=degradation,
        steps=steps,
        bands=bands,
        levels=levels,
        seed=range(recipe.seed, recipe.seed + seeds),
        weights=weights,
    )
