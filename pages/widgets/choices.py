"""Choices that several pages offer. Each is kept in the URL."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import streamlit as st

from bandwise.analysis.audit import audit
from bandwise.analysis.fit_scores import scores_of
from bandwise.analysis.iso_iou import Evidence
from bandwise.analysis.views import View, scene_names, views_of
from bandwise.core.dataset import Dataset
from bandwise.demo import farm
from bandwise.store import datasets
from bandwise.store.database import Row
from bandwise.store.workspace import Workspace
from bandwise.workflows.choose_sweep import describe, settings_of
from pages.widgets import journey
from pages.widgets.text import glossary, plain

Option = TypeVar("Option")

LEVEL_HELP = "Each level halves the resolution: level 1 has pixels twice the native size, level 2 four times."
TARGET_HELP = "The score that your map must reach. IoU is the overlap of prediction and truth over their union."
SWEEP_HELP = "Runs of one model and budget over band subsets and levels. Sweeps are never pooled."


def choose(label: str, options: Sequence[Option], key: str, name: Callable[[Option], str] = str, **more: Any) -> Option:
    return st.selectbox(label, options, format_func=name, key=key, bind="query-params", **more)


def choose_shared(label: str, options: Sequence[Option], key: str, **more: Any) -> Option:
    """A choice that follows the user from page to page."""
    journey.resume(key, options)
    chosen = choose(label, options, key, **more)
    journey.remember(**{key: chosen})
    return chosen


def reset_with(owner: object, **defaults: object) -> None:
    """Put choices back when what they belong to changes. On a first visit the URL's values stand."""
    for key, default in defaults.items():
        if st.session_state.get(f"{key}_owner", owner) != owner:
            st.session_state[key] = default
        st.session_state[f"{key}_owner"] = owner


def choose_dataset(workspace: Workspace) -> Dataset:
    with st.spinner("Drawing the synthetic demo landscape"):
        farm.start_if_empty(workspace)
    names = sorted(datasets.names(workspace), key=lambda name: name == farm.NAME)
    if not names:
        st.info("There is no dataset yet. Add your own imagery, or try the demo.")
        journey.link("data")
        st.button("Add the synthetic demo", on_click=farm.start, args=(workspace,))
        st.stop()
    dataset = datasets.load(workspace, choose_shared("Dataset", names, "dataset"))
    if dataset.synthetic:
        synthetic_badge()
    return dataset


def choose_view(dataset: Dataset) -> View:
    views = views_of(dataset, choose_shared("Scene", scene_names(dataset), "scene"))
    return views[choose_shared("Tile", list(views), "tile")] if len(views) > 1 else next(iter(views.values()))


def choose_sweep(label: str, sweeps: Sequence[Row], key: str, **more: Any) -> Row:
    by_id = {sweep["sweep_id"]: sweep for sweep in sweeps}
    return by_id.get(choose(label, list(by_id), key, lambda sweep_id: describe(by_id[sweep_id]), **more), {})


def follow_sweep(label: str, sweeps: Sequence[Row], key: str, needs: str = "", **more: Any) -> Row:
    """The sweep last used on another page, or else that dataset's largest. `needs` says what makes one eligible."""
    name = journey.remembered("dataset")
    own = [sweep for sweep in sweeps if (sweep["source"], sweep["dataset"]) == ("local", name)]
    last = [sweep for sweep in sweeps if (sweep["sweep_id"], name) == journey.remembered("sweep_of")]
    if journey.is_due("dataset") and key not in st.query_params:
        shipped = [sweep for sweep in sweeps if sweep["source"] != "local"]
        st.session_state[key] = (last or own or shipped or sweeps)[0]["sweep_id"]
    sweep = choose_sweep(label, sweeps, key, help=SWEEP_HELP, **more)
    if sweep["source"] == "local" and not sweep["outdated"]:
        name = sweep["dataset"]
        journey.remember(dataset=name, model=sweep["model"], training=settings_of(sweep))
    elif name and needs and not own:
        st.caption(plain(f"{name} has no sweep with {needs} yet. Start one on the Sweeps page; this one is shipped."))
    journey.remember(sweep_of=(sweep["sweep_id"], name))
    return sweep


def choose_score(workspace: Workspace, sweep: Row) -> str:
    scores = scores_of(workspace, sweep)
    return choose_shared(
        "Score", list(scores), "fit_score", help=glossary({name: each.meaning for name, each in scores.items()})
    )


def choose_target(evidence: Evidence) -> float:
    reset_with((evidence.sweep["sweep_id"], evidence.score), target=evidence.typical)
    if journey.is_due("target") and journey.remembered("target_of") == (evidence.sweep["sweep_id"], evidence.score):
        st.session_state["target"] = journey.remembered("target")
    target = st.number_input(
        "Target, %", -100.0, 100.0, evidence.typical, 0.5, "%.1f", key="target", bind="query-params", help=TARGET_HELP
    )
    journey.remember(target=target, target_of=(evidence.sweep["sweep_id"], evidence.score))
    return target


def synthetic_badge() -> None:
    st.badge(
        "Synthetic data", icon=":material/science:", color="orange", help="Generated, and no guide to real sensors."
    )


def sweep_provenance(workspace: Workspace, sweep: Row, convention: str | None = None) -> None:
    if sweep["synthetic"]:
        synthetic_badge()
    if sweep.get("outdated"):
        st.warning("The dataset has changed since this sweep was run.")
    if checked := audit(workspace, sweep):
        st.info(plain(checked), icon=":material/fact_check:")
    remarks = f"Scores: {convention or sweep['convention']}.", sweep["note"], sweep["citation"]
    st.caption(plain(" ".join(filter(None, remarks))))
