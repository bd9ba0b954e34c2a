"""The experiments of Xu et al., each a click."""

from html import escape

import pandas as pd
import plotly.express as px
import streamlit as st

from bandwise.models import features
from bandwise.crops.experiments import QUICK_TREES
from bandwise.store.database import Row
from bandwise.store.workspace import Workspace
from bandwise.workflows.crops import loading, wording
from bandwise.workflows.crops.request import CropRequest, Study, Task
from pages.widgets.charts import PALETTE, show
from pages.widgets.crop_results import assessment, result_of, table
from pages.widgets.text import plain

EXPERIMENTS: dict[str, tuple[Task, str]] = {
    "Methods": ("methods", "Two stages against one, and the SVM against the forest, on the same folds."),
    "Tuning": ("tuning", "Each classifier's own accuracy over its settings."),
    "Drop a feature": ("drop", "What is lost, class by class, without a band or an index."),
    "Dates": ("dates", "Accuracy with fewer dates, and with the season cut short."),
}
PAIRED = "End to end, in percent, with 95 % intervals. Changes are paired on the same blocks."
QUICK = f"Forests have {QUICK_TREES} trees here, so the first row differs a little from the assessment."


def experiments(workspace: Workspace, study: Study) -> None:
    name = st.segmented_control(
        "Experiment",
        EXPERIMENTS,
        default="Methods",
        required=True,
        key="experiment",
        bind="query-params",
        label_visibility="collapsed",
    )
    (task, purpose), features = EXPERIMENTS[name], []
    if task == "drop":
        assessment(workspace, study)
        known = features.available(loading.load(workspace, study)[0].observations.layers)
        features = st.multiselect(
            "Features, each in turn",
            known,
            key="dropped",
            bind="query-params",
            placeholder="mndwi and nir, as in Xu et al.",
        )
    found = result_of(
        workspace, CropRequest(task=task, study=study, features=tuple(features)), "Run the experiment", purpose
    )
    if task == "tuning":
        _surfaces(found["surfaces"])
        return
    for verdict in found.get("verdicts", []):
        st.markdown(plain(verdict))
    (_by_dates if task == "dates" else _by_class)(found["rows"])
    table(list(map(wording.readable, found["rows"])))
    st.caption(PAIRED if task == "methods" else f"{PAIRED} {QUICK}")


def _with_bars(rows: pd.DataFrame, name: str) -> pd.DataFrame:
    low, value, high = (rows[name + end].astype(float) for end in ("_low", "", "_high"))
    return rows.assign(above=high - value, below=value - low)


def _by_class(rows: list[Row]) -> None:
    kind = next(iter(rows[0]))
    score, title = ("f1", "F1, %") if kind == "method" else ("change", "Change in F1, points")
    cells = [
        {**each, kind: row[kind], "class": escape(each["class"])}
        for row in rows[kind != "method" :]
        for each in row["classes"]
    ]
    chart = px.scatter(
        _with_bars(pd.DataFrame(cells), score),
        x="class",
        y=score,
        color=kind,
        error_y="above",
        error_y_minus="below",
        color_discrete_sequence=PALETTE,
    )
    if kind == "method":
        chart.update_yaxes(range=[min(each["f1_low"] or each["f1"] for each in cells) - 2, 101])
    show(
        chart.update_layout(scattermode="group", scattergap=0.5)
        .update_xaxes(title=None, type="category")
        .update_yaxes(title=title),
        340,
    )


def _by_dates(rows: list[Row]) -> None:
    scores = _with_bars(pd.DataFrame(rows), "oa")
    for column, (kind, x, title) in zip(
        st.columns(2),
        (("spread", "dates", "Dates, spread over the season"), ("cut short", "last", "Last date used")),
        strict=True,
    ):
        part = scores[scores["dates kept"].isin([kind, "all"])].sort_values(x)
        chart = px.line(
            part, x=x, y="oa", error_y="above", error_y_minus="below", markers=True, color_discrete_sequence=PALETTE
        )
        with column:
            show(chart.update_xaxes(title=title).update_yaxes(title="OA, %"), 320)


def _surfaces(surfaces: dict[str, list[Row]]) -> None:
    for place, (name, rows) in enumerate(surfaces.items()):
        if place % 2 == 0:
            columns = st.columns(2, gap="large")
        with columns[place % 2]:
            st.markdown(plain(f"The step for {name}"))
            if not rows:
                st.info("No fold holds two of its classes.")
                continue
            across, down, _ = rows[0]
            grid = (
                pd.DataFrame(rows)
                .pivot(index=down, columns=across, values="oa")
                .rename(index="{:g}".format, columns="{:.3g}".format)
            )
            chart = px.imshow(
                grid,
                text_auto=".1f",
                aspect="auto",
                origin="lower",
                color_continuous_scale="Viridis",
                labels={"color": "OA, %"},
            )
            show(chart.update_xaxes(type="category").update_yaxes(type="category"), 360)
    st.caption("For looking only: the reported accuracy comes from settings tuned within each fold's training samples.")
