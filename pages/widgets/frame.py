"""What surrounds every page: the navigation, the selection, the tray of jobs and the style."""

from contextlib import suppress

import streamlit as st

from bandwise import Workspace
from pages.widgets import address, navigation, selection
from pages.widgets.text import plain, shown_errors
from pages.widgets.tray import tray

# Drawn here, because Streamlit would fetch a Material icon for the browser's tab from Google.
ICON = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 4 4">
<path d="M0 0h4v1H0z" fill="#0072b2"/><path d="M0 1h4v1H0z" fill="#009e73"/>
<path d="M0 2h4v1H0z" fill="#e69f00"/><path d="M0 3h4v1H0z" fill="#d55e00"/></svg>"""
STYLE = """<style>
[data-testid="stMainBlockContainer"] { padding: 4rem 2.5rem 2rem; }
[data-testid="stMetricValue"] { font-size: 1.7rem; }
[data-testid="stSidebarUserContent"] [data-testid="stVerticalBlock"] { gap: 0.6rem; }
[class*="st-key-address-"], [data-testid="stLayoutWrapper"]:has(> .st-key-notices:empty) { display: none; }
[data-testid^="stBaseButton-primary"]:enabled, [data-tag] { color: light-dark(#fff, #0e1117) !important; }
[data-testid="stCaptionContainer"] { opacity: 0.75 !important; }
</style>"""


def show_page() -> None:
    """Draw the chosen page in its frame."""
    st.set_page_config(page_title="Bandwise", page_icon=ICON, layout="wide")
    st.html(STYLE)
    page = navigation.navigation_bar()
    address.begin(page.url_path or navigation.FIRST)
    notices = st.container(key="notices")
    with shown_errors(), suppress(navigation.Stopped):
        workspace = Workspace()
        selection.resolve(workspace)
        tray(workspace)
        # In a container, so that what follows keeps its place however much the page draws.
        with st.container():
            page.run()
    for notice in address.unknown():
        notices.warning(plain(notice), icon=":material/link_off:")
    address.write("end")
