"""The order of the pages, and the choices that follow the user from one to the next."""

from collections.abc import Collection
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import streamlit as st


class Page(NamedTuple):
    """A page's title and icon, and what it is for."""

    title: str
    icon: str
    purpose: str


PAGES = {
    "data": Page("Data", "folder_open", "add your images and labels"),
    "sweeps": Page("Sweeps", "play_circle", "train over band subsets and resolutions"),
    "explore": Page("Explore", "map", "see a run on the map"),
    "errors": Page("Errors", "troubleshoot", "find where and why it is wrong"),
    "results": Page("Results", "table", "set all runs side by side"),
    "iso_iou": Page("Iso-IoU", "ssid_chart", "trade bands against resolution"),
    "plan": Page("Plan", "satellite_alt", "choose a sensor"),
    "predict": Page("Predict", "layers", "map a whole scene"),
    "crops": Page("Crops", "agriculture", "map crop types from a time series"),
}
FIRST = "explore"


def navigate() -> None:
    """Show the navigation bar, run the chosen page, and link to the next."""
    pages = {
        name: st.Page(_script(name), title=entry.title, icon=f":material/{entry.icon}:", default=name == FIRST)
        for name, entry in PAGES.items()
    }
    page = st.navigation(list(pages.values()), position="top")
    here, state = page.url_path or FIRST, st.session_state
    if state.get("navigation_page", here) != here:
        state["navigation_pending"] = set(state.get("remembered", ())) - set(st.query_params)
    state["navigation_page"] = here
    page.run()
    if following := dict(pairwise(PAGES)).get(here):
        link(following, "Next: ")


def link(name: str, lead: str = "", **query: Any) -> None:
    """Link to a page, with these query parameters."""
    entry = PAGES[name]
    st.page_link(
        _script(name),
        label=f"{lead}{entry.title}, to {entry.purpose}",
        icon=":material/arrow_forward:",
        query_params=query,
    )


def remember(**choices: Any) -> None:
    """Remember choices for the other pages."""
    st.session_state.setdefault("remembered", {}).update(choices)


def switch(key: str, value: Any) -> None:
    """Change a shared choice on the page's next run, since a widget that has been drawn cannot be set."""
    remember(**{key: value})
    st.session_state.setdefault("navigation_pending", set()).add(key)


def remembered(name: str) -> Any:
    """Return a choice that was made on any page, or None."""
    return st.session_state.get("remembered", {}).get(name)


def is_due(name: str) -> bool:
    """Tell, once after coming to a page, whether a remembered choice applies. The link that led there overrules it."""
    pending = st.session_state.get("navigation_pending", set())
    due = name in pending
    pending.discard(name)
    return due


def resume(key: str, options: Collection[Any]) -> None:
    """Give a widget, before it is drawn, the choice that was made for its key on an earlier page."""
    value = remembered(key)
    if is_due(key) and all(each in options for each in (value if isinstance(value, list) else [value])):
        st.session_state[key] = value


def _script(name: str) -> Path:
    return Path(__file__).parents[1] / f"{name}.py"
