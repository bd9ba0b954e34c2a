"""Dialogs that stay open until they are answered or dismissed, though a job that ends reruns the page under them."""

from collections.abc import Callable
from typing import Any, Literal, NoReturn

import streamlit as st

from pages.widgets import address
from pages.widgets.text import shown_errors


def button(label: str, key: str, **more: Any) -> bool:
    """Offer a button that opens a dialog, and tell whether that dialog is to be shown."""
    own = address.page(), key
    st.button(label, key=f"open-{key}", on_click=st.session_state.update, args=({"dialog": (own, {})},), **more)
    return bool(st.session_state.get("dialog", [None])[0] == own)


def show(
    title: str, body: Callable[..., None], *arguments: object, width: Literal["small", "medium"] = "small"
) -> None:
    """Show a dialog, which `body` fills. `title` is Markdown."""

    @st.dialog(title, width=width, on_dismiss=_forget)
    def dialog() -> None:
        with shown_errors():
            body(*arguments)

    dialog()


def memory() -> dict[str, Any]:
    """Return what the open dialog remembers until it closes."""
    return st.session_state.get("dialog", (None, {}))[1]


def cancel() -> None:
    """Offer to close the dialog."""
    if st.button("Cancel", key="close-dialog"):
        close()


def close() -> NoReturn:
    """Close the dialog, and draw the page again."""
    _forget()
    st.rerun()


def _forget() -> None:
    st.session_state.pop("dialog", None)
