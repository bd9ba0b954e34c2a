"""The app's state, held once for all pages as the parameters of the browser's address.

Streamlit's own binding writes labels in place of ids, drops parameters between pages, and leaves nothing for Back to
undo. So controls read from here and write to here, and a small script keeps the browser's address the same.
"""

import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import ParamSpec
from urllib.parse import parse_qs, urlencode

import streamlit as st

Value = str | int | float | Sequence[str] | None
"""A parameter's value. None takes the parameter out."""
Arguments = ParamSpec("Arguments")

_script = st.components.v2.component("address", js=Path(__file__).with_suffix(".js").read_text(encoding="utf-8"))


@dataclass
class _State:
    """One browser tab's parameters. `step` counts the user's changes, and `visit` the uses of Back and Forward."""

    parameters: dict[str, list[str]] = field(default_factory=dict)
    session: str = field(default_factory=secrets.token_hex)
    page: str | None = None
    step: int = 0
    visit: int = 0
    serial: int = 0
    is_from_link: bool = False
    unknown: dict[str, str] = field(default_factory=dict)


def begin(name: str) -> None:
    """Take in the browser's address if a link, a reload, Back or Forward led here. Otherwise the state carries on."""
    state, linked = _state(), st.query_params  # noqa: TID251
    visit = (st.session_state.get("address-begin") or {}).get("visit")
    if visit and visit["number"] != state.visit:
        state.visit = visit["number"]
        _adopt(parse_qs(visit["query"], keep_blank_values=True))
    elif state.page is None or (name != state.page and linked):
        _adopt({key: linked.get_all(key) for key in linked})
    elif name != state.page:
        state.unknown.clear()
    state.page = name
    write("begin")


def write(place: str, **more: object) -> None:
    """Bring the browser's address up to date. Each call in one run of the script needs its own `place`."""
    state = _state()
    state.serial += 1
    counters = {name: getattr(state, name) for name in ("session", "step", "visit", "serial")}
    data = {**counters, "query": _query(state.parameters), "listens": place == "begin", **more}
    _script(key=f"address-{place}", data=data, on_visit_change=lambda: None)


def leave_for(path: str, **values: Value) -> None:
    """Have the browser follow a link to a page. Streamlit's `switch_page` would give Back two steps to undo."""
    write("leave", leave={"to": f"/{path}?{_query(parameters(**values))}", "ticket": secrets.token_hex()})


def fragment(function: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """Make a part of a page that reruns by itself, and whose changes reach the browser's address."""

    @wraps(function)
    def writing(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> None:
        function(*arguments, **keywords)
        write(function.__name__)

    return st.fragment(writing)


def page() -> str | None:
    """Return the name of the page that is open."""
    return _state().page


def get(key: str) -> str | None:
    """Return a parameter, or None if the address has none of this name."""
    return _state().parameters.get(key, [None])[-1]


def get_all(key: str) -> list[str] | None:
    """Return a parameter that has any number of values, or None if the address has none of this name."""
    values = _state().parameters.get(key)
    return None if values is None else list(filter(None, values))


def change(**values: Value) -> None:
    """Change parameters as one step of the user's, which Back undoes."""
    state = _state()
    state.step, state.is_from_link, state.unknown = state.step + 1, False, {}
    amend(**values)


def amend(**values: Value) -> None:
    """Change parameters within the current step: to write out a default, or to follow a map as it is moved."""
    _state().parameters = parameters(**values)


def parameters(**values: Value) -> dict[str, list[str]]:
    """Return the parameters as they would be with these values, for a link."""
    changed = dict(_state().parameters)
    for key, value in values.items():
        if value is None:
            changed.pop(key, None)
        else:
            changed[key] = [str(value)] if isinstance(value, str | int | float) else list(value) or [""]
    return changed


def without(keys: Iterable[str]) -> dict[str, Value]:
    """Return the values that take these parameters out."""
    return dict.fromkeys(keys)


def drop_unknown(key: str, label: str, always_tell: bool = False) -> None:
    """Take out a parameter that names nothing. The user is told if a link brought it, and not their own last change."""
    state = _state()
    if state.is_from_link or always_tell:
        named = ", ".join(state.parameters[key])
        state.unknown[key] = f"The link names something that is not here. {label}: “{named}”."
    amend(**{key: None})


def unknown() -> list[str]:
    """List what the address has named in vain since the user's last step."""
    return list(_state().unknown.values())


def _query(parameters: dict[str, list[str]]) -> str:
    return urlencode(sorted(parameters.items()), doseq=True)


def _adopt(parameters: dict[str, list[str]]) -> None:
    state = _state()
    state.parameters, state.is_from_link, state.unknown = parameters, True, {}


def _state() -> _State:
    if "address" not in st.session_state:
        st.session_state["address"] = _State()
    return st.session_state["address"]
