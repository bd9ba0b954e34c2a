"""Show a Plotly chart."""

import plotly.graph_objects as go
import streamlit as st

USUAL_HEIGHT = 380


def show(figure: go.Figure, height: int | None = None) -> None:
    """Show a chart across its container, at this height or else at its own."""
    figure.update_layout(
        height=height or figure.layout.height or USUAL_HEIGHT, margin={"l": 0, "r": 0, "t": 30, "b": 0}
    )
    st.plotly_chart(figure, config={"displaylogo": False})
