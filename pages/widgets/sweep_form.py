"""The options of a sweep."""

import streamlit as st

from bandwise.core.configuration import MAX_BANDS_FOR_ALL
from bandwise.core.dataset import Dataset
from bandwise.core.optics import OPTICS, RESAMPLE
from bandwise.experiments.settings import DEFAULT_PROTOCOL, GREEDY, PROTOCOLS, SweepRequest
from bandwise.models.networks.catalog import model_names
from bandwise.models.recipes import PIXEL_MODELS, PRESET_NAMES, budget_unit, recipe_for
from pages.widgets.choices import LEVEL_HELP, choose


def sweep_form(dataset: Dataset) -> SweepRequest:
    left, right = st.columns(2)
    with left:
        model = choose(
            "Model",
            [model_names()[0], *PIXEL_MODELS, *model_names()[1:]],
            "network",
            help="lite suits a CPU. svm and forest see one pixel at a time. -w0.25 is a quarter of the width. "
            "-pretrained downloads ImageNet weights.",
        )
        bands = st.text_input(
            "Band subsets",
            "all" if len(dataset.bands) <= MAX_BANDS_FOR_ALL else GREEDY,
            key="subsets",
            bind="query-params",
            help="all: every subset. named: RGB, RG-NIR, RGB-NIR and every band. greedy: add the best band in turn. "
            "Or a list such as red+nir,nir.",
        )
        protocol = choose(
            "Protocol",
            PROTOCOLS,
            "protocol",
            index=PROTOCOLS.index(DEFAULT_PROTOCOL),
            help="scratch trains every run from random weights. warm trains one parent, tunes it briefly for each "
            "run, and checks three runs against scratch.",
        )
        seeds = st.number_input("Seeds", 1, 10, 1, key="seeds", bind="query-params", help="More measure seed noise.")
    with right:
        preset = choose("Recipe", PRESET_NAMES, "preset", help="Ours, or a paper's optimiser, schedule and patches.")
        levels = st.text_input("Levels", "0,1,2", key="levels", bind="query-params", help=LEVEL_HELP)
        recipe = recipe_for(model, preset, dataset.training_pixels)
        steps = st.number_input(
            budget_unit(model).capitalize(),
            1,
            value=None,
            step=100,
            placeholder=str(recipe.steps),
            key="steps",
            bind="query-params",
        )
        degradation = choose(
            "Degradation", (RESAMPLE, OPTICS), "degradation", help="optics adds a real sensor's blur and noise."
        )
    keep = st.toggle("Keep weights", True, key="weights", bind="query-params", help="Explore needs them.")
    return SweepRequest(
        dataset=dataset.name,
        model=model,
        preset=preset,
        protocol=protocol,
        degradation=degradation,
        steps=steps,
        bands=bands,
        levels=levels,
        seeds=tuple(range(recipe.seed, recipe.seed + seeds)),
        keep_weights=keep,
    )
