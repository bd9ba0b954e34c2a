"""What surrounds a page and its panels."""

from collections.abc import Callable, Mapping

import streamlit as st

from pages.widgets.text import shown_errors

# Drawn here, because Streamlit would fetch a Material icon for the browser's tab from Google.
ICON = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 4 4">
<path d="M0 0h4v1H0z" fill="#0072b2"/><path d="M0 1h4v1H0z" fill="#009e73"/>
<path d="M0 2h4v1H0z" fill="#e69f00"/><path d="M0 3h4v1H0z" fill="#d55e00"/></svg>"""
STYLE = """<style>
[data-testid="stMainBlockContainer"] { padding: 4rem 2.5rem 2rem; }
[data-testid="stMetricValue"] { font-size: 1.7rem; }
[data-testid="stSidebarUserContent"] [data-testid="stVerticalBlock"] { gap: 0.6rem; }
</style>"""


def frame() -> None:
    """Set the title, icon and style that all pages share."""
    st.set_page_config(page_title="Bandwise", page_icon=ICON, layout="wide")
    st.html(STYLE)


def open_tab(panels: Mapping[str, Callable[..., None]], key: str, *arguments: object) -> None:
    """Show a tab for each panel, and call only the open one's, with `arguments`."""
    tabs = st.tabs(list(panels), key=key, on_change="rerun", bind="query-params")
    for tab, show in zip(tabs, panels.values(), strict=True):
        if tab.open:
            with tab, shown_errors():
                show(*arguments)
