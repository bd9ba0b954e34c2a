"""Choices that several pages offer. Each is held in the URL."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import streamlit as st

from bandwise import DEMO, Dataset, Sweep, Workspace
from pages.widgets import navigation
from pages.widgets.text import plain

Option = TypeVar("Option")

LEVEL_HELP = "Each level halves the resolution: level 1 has pixels twice the native size, level 2 four times."
SWEEP_HELP = "Runs of one model and budget over band subsets and levels. Sweeps are never pooled."


def choose(label: str, options: Sequence[Option], key: str, name: Callable[[Option], str] = str, **more: Any) -> Option:
    """Offer a choice that is held in the URL."""
    return st.selectbox(label, options, format_func=name, key=key, bind="query-params", **more)


def choose_shared(label: str, options: Sequence[Option], key: str, **more: Any) -> Option:
    """Offer a choice that follows the user from page to page."""
    navigation.resume(key, options)
    chosen = choose(label, options, key, **more)
    navigation.remember(**{key: chosen})
    return chosen


def reset_with(owner: object, **defaults: object) -> None:
    """Put choices back when what they belong to changes. On a first visit the URL's values stand."""
    for key, default in defaults.items():
        if st.session_state.get(f"{key}_owner", owner) != owner:
            st.session_state[key] = default
        st.session_state[f"{key}_owner"] = owner


def choose_dataset(workspace: Workspace, with_samples: bool = False) -> Dataset:
    """Choose among the datasets of scenes, and perhaps those of samples. Stops the page if there is none."""
    with st.spinner("Drawing the synthetic demo landscape"):
        workspace.start_demo(only_if_new=True)
    names = sorted(workspace.dataset_names(), key=lambda name: name == DEMO)
    sampled = workspace.dataset_names(sampled=True)
    names = [name for name in names if name not in sampled] + (sampled if with_samples else [])
    if not names:
        st.info("There is no dataset yet. Add your own imagery, or try the demo.")
        navigation.link("data")
        st.button("Add the synthetic demo", on_click=workspace.start_demo)
        st.stop()
    dataset = workspace.dataset(choose_shared("Dataset", names, "dataset"))
    if dataset.synthetic:
        synthetic_badge()
    return dataset


def choose_sweep(label: str, sweeps: Sequence[Sweep], key: str, **more: Any) -> Sweep | None:
    """Choose among sweeps by their descriptions."""
    by_id = {sweep.id: sweep for sweep in sweeps}
    return by_id.get(choose(label, list(by_id), key, lambda sweep_id: str(by_id[sweep_id]), **more))


def follow_sweep(label: str, sweeps: Sequence[Sweep], key: str, needs: str = "") -> Sweep:
    """Choose a sweep, starting from the one last used on another page. `needs` says what makes one eligible."""
    name = navigation.remembered("dataset")
    own = [sweep for sweep in sweeps if (sweep.source, sweep.dataset) == ("local", name)]
    last = [sweep for sweep in sweeps if (sweep.id, name) == navigation.remembered("sweep_of")]
    if navigation.is_due("dataset") and key not in st.query_params:
        shipped = [sweep for sweep in sweeps if sweep.source != "local"]
        st.session_state[key] = (last or own or shipped or sweeps)[0].id
    sweep = choose_sweep(label, sweeps, key, help=SWEEP_HELP) or sweeps[0]
    if sweep.has_imagery:
        name = sweep.dataset
        navigation.remember(dataset=name, model=sweep.model, training=sweep.settings)
    elif name and needs and not own:
        st.caption(plain(f"{name} has no sweep with {needs} yet. Start one on the Sweeps page; this one is shipped."))
    navigation.remember(sweep_of=(sweep.id, name))
    return sweep


def synthetic_badge() -> None:
    """Mark what is shown as synthetic."""
    st.badge(
        "Synthetic data", icon=":material/science:", color="orange", help="Generated, and no guide to real sensors."
    )
