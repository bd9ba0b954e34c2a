"""Bandwise's app: its navigation and routes. Start it with `bandwise app` or `streamlit run app.py`."""

import streamlit as st
from starlette.middleware import Middleware

from pages import server
from pages.gate import Gate
from pages.widgets.frame import frame
from pages.widgets.navigation import navigate
from pages.widgets.text import shown_errors


def main() -> None:
    """Draw the chosen page in its frame."""
    frame()
    with shown_errors():
        navigate()


app = st.App(main, routes=server.ROUTES, middleware=[Middleware(Gate)], lifespan=server.lifespan)
