"""A study's accuracy, and how its samples lie."""

import pandas as pd
import plotly.express as px
import pyarrow
import streamlit as st

from bandwise.crops.assessment import STAGES
from bandwise.store import query
from bandwise.store.database import Row
from bandwise.store.workspace import Workspace
from bandwise.workflows.crops import kept, layers, loading, wording
from bandwise.workflows.crops.request import CropRequest, Study
from pages.widgets.charts import PALETTE, show
from pages.widgets.job_panel import job_for
from pages.widgets.tables import shaded_matrix
from pages.widgets.text import glossary, plain


def result_of(workspace: Workspace, request: CropRequest, button: str, purpose: str) -> Row:
    """Stops the page until there is one. The demo's map and accuracy start by themselves."""
    if not (found := kept.result(workspace, request)):
        st.write(purpose)
        job_for(workspace, request, button, request.study.inputs.synthetic and request.task in ("map", "assess"))
        st.stop()
    return found


def assessment(workspace: Workspace, study: Study) -> Row:
    purpose = "Samples the imagery, then trains and judges the classifier on held-out ground."
    return result_of(workspace, CropRequest(task="assess", study=study), "Assess", purpose)


def table(rows: list[Row]) -> None:
    columns = {name: st.column_config.Column(help=text) for name, text in wording.MEANINGS.items()}
    st.dataframe(pd.DataFrame(rows).round(1), hide_index=True, column_config=columns, placeholder="", height="content")


def accuracy(workspace: Workspace, study: Study) -> None:
    found = assessment(workspace, study)
    table(wording.stage_rows(found))
    st.caption(plain(f"Percent, with 95 % intervals. {wording.judged_by(found)[0]}"), help=glossary(wording.MEANINGS))
    scored = [stage for stage in STAGES if found[stage]["n"]]
    stage = st.segmented_control(
        "Stage", scored, default=scored[-1], required=True, key="stage", bind="query-params", help=glossary(STAGES)
    )
    table(list(map(wording.readable, found[stage]["classes"])))
    shaded_matrix(found[stage]["matrix"], [row["class"] for row in found[stage]["classes"]])
    st.caption("Samples, with the truth in rows and the prediction in columns. In SQL: crop_scores.")
    st.caption("\n\n".join(map(plain, [*found["notes"], *wording.judged_by(found)[1:]])))


def samples(workspace: Workspace, study: Study) -> None:
    found = assessment(workspace, study)
    loaded, folds = loading.load(workspace, study)
    columns = layers.sample_rows(loaded, folds, found)
    if spacing := found["independence"]:
        st.markdown(
            plain(wording.independence(found)[0]),
            help="Moran's I is 0 for independent samples, and 1 if each equals its eight nearest neighbours.",
        )
        left, right = st.columns(2, gap="large")
        with left:
            _places(
                pd.DataFrame(columns).assign(
                    **dict(zip(("east", "north"), loaded.places.metres().T / 1000, strict=True))
                )
            )
        with right:
            _spacing(spacing)
    else:
        st.info("The samples have no coordinates, so their spacing is unknown.")
    st.download_button(
        "Each sample's held-out class, CSV",
        lambda: query.as_csv(pyarrow.table(columns)).encode("utf-8-sig"),
        "samples.csv",
        on_click="ignore",
        icon=":material/download:",
    )


def _places(rows: pd.DataFrame) -> None:
    rows = rows.sort_values(["wrong", "fold"]).astype({"fold": str})
    chart = px.scatter(
        rows,
        x="east",
        y="north",
        color="fold",
        color_discrete_sequence=PALETTE,
        labels={"east": "East, km", "north": "North, km", "fold": "Fold"},
    )
    wrong = rows[rows["wrong"]]
    chart.update_traces(marker={"size": 4, "opacity": 0.6}, hoverinfo="skip", hovertemplate=None)
    chart.add_scatter(
        x=wrong["east"],
        y=wrong["north"],
        mode="markers",
        name="wrong",
        marker={"symbol": "x-thin", "size": 5, "line": {"width": 1.5, "color": "#8a8f98"}},
    )
    show(chart.update_yaxes(scaleanchor="x"), 520)


def _spacing(spacing: Row) -> None:
    histogram, variogram = spacing["nearest_histogram"], spacing["semivariogram"]
    chart = px.area(
        x=histogram["edges_m"],
        y=[*histogram["samples"], 0],
        line_shape="hv",
        log_x=True,
        color_discrete_sequence=PALETTE,
    )
    show(chart.update_xaxes(title="Distance to the nearest sample, m", dtick="D2").update_yaxes(title="Samples"), 240)
    if variogram["lags"]:
        chart = px.scatter(x=variogram["lags"], y=variogram["semivariance"], color_discrete_sequence=PALETTE)
        chart.add_scatter(
            x=variogram["lags"],
            y=variogram["model"],
            mode="lines",
            name="spherical model",
            line_color=PALETTE[1],
            showlegend=False,
        )
        show(chart.update_xaxes(title="Distance, m").update_yaxes(title="Semivariance", rangemode="tozero"), 260)
