"""Show a Plotly chart."""

from collections.abc import Callable

import plotly.graph_objects as go
import streamlit as st

USUAL_HEIGHT = 380


def show(figure: go.Figure, height: int | None = None, on_click: Callable[[str], None] | None = None) -> None:
    """Show a chart across its container, at this height or else at its own.

    One chart on a page may have an `on_click`, which is given the first of a clicked point's `customdata`.
    """
    figure.update_layout(
        height=height or figure.layout.height or USUAL_HEIGHT, margin={"l": 0, "r": 0, "t": 30, "b": 0}
    )
    if not on_click:
        st.plotly_chart(figure, config={"displaylogo": False})
        return
    # Each click makes a new chart, since the old one would keep its point selected, and take the next click to undo it.
    key = f"chart-{st.session_state.setdefault('chart-clicks', 0)}"

    def clicked() -> None:
        st.session_state["chart-clicks"] += 1
        for point in st.session_state[key].selection.points[:1]:
            on_click(point["customdata"][0])

    st.plotly_chart(figure, config={"displaylogo": False}, key=key, on_select=clicked, selection_mode="points")
