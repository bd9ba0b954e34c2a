"""Bandwise's app: its navigation and routes. Start it with `bandwise app` or `streamlit run app.py`."""

import streamlit as st

from pages import server
from pages.widgets.frame import frame
from pages.widgets.text import shown_errors


def main() -> None:
    frame()
    pages = [
        st.Page("pages/data.py", title="Data", icon=":material/folder_open:"),
        st.Page("pages/explore.py", title="Explore", icon=":material/map:", default=True),
        st.Page("pages/sweeps.py", title="Sweeps", icon=":material/play_circle:"),
        st.Page("pages/errors.py", title="Errors", icon=":material/troubleshoot:"),
        st.Page("pages/results.py", title="Results", icon=":material/table:"),
        st.Page("pages/iso_iou.py", title="Iso-IoU", icon=":material/ssid_chart:"),
        st.Page("pages/plan.py", title="Plan", icon=":material/satellite_alt:"),
        st.Page("pages/predict.py", title="Predict", icon=":material/layers:"),
        st.Page("pages/crops.py", title="Crops", icon=":material/agriculture:"),
    ]
    with shown_errors():
        st.navigation(pages, position="top").run()


app = st.App(main, routes=server.ROUTES, middleware=server.MIDDLEWARE, lifespan=server.lifespan)
