"""The pages as one journey: what comes next, and the choices that follow the user from page to page."""

from collections.abc import Collection
from typing import Any, NamedTuple

import streamlit as st


class Stop(NamedTuple):
    title: str
    icon: str
    purpose: str


STOPS = {
    "data": Stop("Data", "folder_open", "add your images and labels"),
    "sweeps": Stop("Sweeps", "play_circle", "train over band subsets and resolutions"),
    "explore": Stop("Explore", "map", "see a run on the map"),
    "errors": Stop("Errors", "troubleshoot", "find where and why it is wrong"),
    "results": Stop("Results", "table", "set all runs side by side"),
    "iso_iou": Stop("Iso-IoU", "ssid_chart", "trade bands against resolution"),
    "plan": Stop("Plan", "satellite_alt", "choose a sensor"),
    "predict": Stop("Predict", "layers", "map a whole scene"),
    "crops": Stop("Crops", "agriculture", "map crop types from a time series"),
}
FIRST = "explore"


def navigate() -> None:
    pages = {
        name: st.Page(f"pages/{name}.py", title=stop.title, icon=f":material/{stop.icon}:", default=name == FIRST)
        for name, stop in STOPS.items()
    }
    page = st.navigation(list(pages.values()), position="top")
    here, state = page.url_path or FIRST, st.session_state
    if state.get("journey_page", here) != here:
        state["journey_pending"] = set(state.get("journey", ())) - set(st.query_params)
    state["journey_page"] = here
    page.run()
    for following in list(STOPS)[list(STOPS).index(here) + 1 :][:1]:
        link(following, "Next: ")


def link(name: str, lead: str = "", **query: Any) -> None:
    stop = STOPS[name]
    st.page_link(
        f"pages/{name}.py",
        label=f"{lead}{stop.title}, to {stop.purpose}",
        icon=":material/arrow_forward:",
        query_params=query,
    )


def remember(**choices: Any) -> None:
    st.session_state.setdefault("journey", {}).update(choices)


def remembered(name: str) -> Any:
    return st.session_state.get("journey", {}).get(name)


def is_due(name: str) -> bool:
    """True once after coming to a page, unless the link that led there made this choice itself."""
    pending = st.session_state.get("journey_pending", set())
    due = name in pending
    pending.discard(name)
    return due


def resume(key: str, options: Collection[Any]) -> None:
    """Before a widget with this key is drawn, gives it the choice that was made on an earlier page."""
    value = remembered(key)
    if is_due(key) and all(each in options for each in (value if isinstance(value, list) else [value])):
        st.session_state[key] = value
