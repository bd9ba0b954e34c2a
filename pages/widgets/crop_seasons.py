"""Each class through the season, and the difference between two."""

from html import escape

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from bandwise.core import colours
from bandwise.models import features
from bandwise.crops import profiles
from bandwise.store.workspace import Workspace
from bandwise.workflows.crops import loading
from bandwise.workflows.crops.request import Study
from pages.widgets.charts import show
from pages.widgets.choices import choose
from pages.widgets.crop_results import assessment


def seasons(workspace: Workspace, study: Study) -> None:
    assessment(workspace, study)
    samples, folds = loading.load(workspace, study)
    features = features.available(samples.observations.layers)
    labels = list(dict.fromkeys([*samples.crops, *sorted(set(samples.places.labels.tolist()))]))
    left, right = st.columns(2, gap="large")
    with left:
        feature = choose("Band or index", sorted(features, key=lambda name: name != "ndvi"), "profile")
        table = pd.DataFrame(profiles.profiles(samples, feature))
        lines = {label: table[table["class"] == label] for label in labels}
        show(_lines(lines, "median", hidden=labels[max(len(samples.crops), 3) :]).update_yaxes(title=feature), 480)
        st.caption("Medians, with the middle half of the samples shaded. Click the legend for the other classes.")
    with right:
        with st.container(horizontal=True):
            first = choose("Difference of", labels, "first")
            second = choose("less", [label for label in labels if label != first], "second")
        table = pd.DataFrame(profiles.differences(samples, folds, first, second)).astype({"margin": float})
        table = table.assign(lower=table["difference"] - table["margin"], upper=table["difference"] + table["margin"])
        chart = _lines({str(band): rows for band, rows in table.groupby("band", sort=False)}, "difference", hidden=[])
        show(chart.update_yaxes(title="Difference in mean reflectance", zeroline=True, zerolinewidth=2), 480)
        st.caption("With 95 % intervals over blocks. The bands and dates farthest from 0 tell the two apart.")


def _lines(lines: dict[str, pd.DataFrame], middle: str, hidden: list[str]) -> go.Figure:
    chart = go.Figure(layout={"legend": {"orientation": "h", "y": -0.12}})
    for (name, rows), colour in zip(lines.items(), colours.for_lines(len(lines)), strict=True):
        shared = {"legendgroup": name, "visible": "legendonly" if name in hidden else True, "name": escape(name)}
        around = {"x": [*rows["date"], *rows["date"][::-1]], "y": [*rows["lower"], *rows["upper"][::-1]]}
        chart.add_scatter(
            **around,
            **shared,
            fill="toself",
            fillcolor=colour,
            opacity=0.15,
            mode="none",
            showlegend=False,
            hoverinfo="skip",
        )
        chart.add_scatter(
            x=rows["date"], y=rows[middle], **shared, mode="lines+markers", marker_size=4, line_color=colour
        )
    return chart
