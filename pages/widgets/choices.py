"""Choices that several pages offer. Each is kept in the URL."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import streamlit as st

from engine.core.dataset import Dataset
from engine.store import datasets
from engine.store.database import Row
from engine.store.workspace import Workspace
from engine.workflows import demo
from engine.workflows.audit import audit
from engine.workflows.choose_sweep import describe
from engine.workflows.fit_scores import scores_of
from engine.workflows.iso_iou import Evidence
from engine.workflows.views import View, scene_names, views_of
from pages.widgets.text import glossary, plain

Option = TypeVar("Option")

LEVEL_HELP = "Each level halves the resolution: level 1 has pixels twice the native size, level 2 four times."


def choose(label: str, options: Sequence[Option], key: str, name: Callable[[Option], str] = str, **more: Any) -> Option:
    return st.selectbox(label, options, format_func=name, key=key, bind="query-params", **more)


def reset_with(owner: object, **defaults: object) -> None:
    """Put choices back when what they belong to changes. On a first visit the URL's values stand."""
    for key, default in defaults.items():
        if st.session_state.get(f"{key}_owner", owner) != owner:
            st.session_state[key] = default
        st.session_state[f"{key}_owner"] = owner


def choose_dataset(workspace: Workspace) -> Dataset:
    with st.spinner("Drawing the synthetic demo landscape"):
        demo.start_if_empty(workspace)
    names = sorted(datasets.names(workspace), key=lambda name: name == demo.NAME)
    if not names:
        st.info("There is no dataset yet. Add your imagery on the Data page, or try the demo.")
        st.button("Add the synthetic demo", on_click=demo.start, args=(workspace,))
        st.stop()
    dataset = datasets.load(workspace, choose("Dataset", names, "dataset"))
    if dataset.synthetic:
        synthetic_badge()
    return dataset


def choose_view(dataset: Dataset) -> View:
    views = views_of(dataset, choose("Scene", scene_names(dataset), "scene"))
    return views[choose("Tile", list(views), "tile")] if len(views) > 1 else next(iter(views.values()))


def choose_sweep(label: str, sweeps: Sequence[Row], key: str, **more: Any) -> Row:
    by_id = {sweep["sweep_id"]: sweep for sweep in sweeps}
    return by_id.get(choose(label, list(by_id), key, lambda sweep_id: describe(by_id[sweep_id]), **more), {})


def choose_score(workspace: Workspace, sweep: Row) -> str:
    scores = scores_of(workspace, sweep)
    return choose(
        "Score", list(scores), "fit_score", help=glossary({name: each.meaning for name, each in scores.items()})
    )


def choose_target(evidence: Evidence) -> float:
    reset_with((evidence.sweep["sweep_id"], evidence.score), target=evidence.typical)
    return st.number_input("Target, %", -100.0, 100.0, evidence.typical, 0.5, "%.1f", key="target", bind="query-params")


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
