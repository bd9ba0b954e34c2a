"""What all Plotly charts share."""

import plotly.graph_objects as go
import streamlit as st

from bandwise.core import colours

PALETTE = colours.CHART


def show(chart: go.Figure, height: int = 380) -> None:
    chart.update_layout(height=height, margin={"l": 0, "r": 0, "t": 30, "b": 0})
    st.plotly_chart(chart, config={"displaylogo": False})
