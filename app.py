"""Bandwise's app: its navigation and routes. Start it with `bandwise app` or `streamlit run app.py`."""

import streamlit as st
from starlette.middleware import Middleware

from pages import server
from pages.gate import Gate


def main() -> None:
    """Draw the chosen page in its frame."""
    # Here, so that the browser can fetch its scripts while the server loads the library.
    from pages.widgets.frame import show_page

    show_page()


app = st.App(main, routes=server.ROUTES, middleware=[Middleware(Gate)], lifespan=server.lifespan)
