"""Bandwise's app: its navigation and routes. Start it with `bandwise app` or `streamlit run app.py`."""

import streamlit as st
from starlette.middleware import Middleware

from pages import server
from pages.gate import Gate
from pages.widgets.frame import show_page

app = st.App(show_page, routes=server.ROUTES, middleware=[Middleware(Gate)], lifespan=server.lifespan)
