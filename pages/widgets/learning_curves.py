"""How each run of a sweep learnt."""

import pandas as pd
import plotly.express as px
import streamlit as st

from bandwise.store import results
from bandwise.store.database import Row
from bandwise.store.workspace import Workspace
from pages.widgets.charts import PALETTE, show
from pages.widgets.choices import choose

CURVES = {"validation_score": "Validation IoU, %", "validation_loss": "Validation loss", "loss": "Training loss"}
STATES = {True: "levelled off", False: "still rising", None: "too few checks to tell"}


def learning_curves(workspace: Workspace, sweep: Row) -> None:
    runs = results.runs(workspace, sweep["sweep_id"])
    curve = choose("Curve", list(CURVES), "curve", CURVES.__getitem__, width=260)
    if rising := sum(run["levelled_off"] is False for run in runs):
        st.warning(
            f"{rising} of {len(runs)} runs had not levelled off (dashed), so more steps would raise their scores."
        )
    table = pd.DataFrame(results.details(workspace, "curves", [run["run_id"] for run in runs])).merge(
        pd.DataFrame([{**run, "state": STATES[run["levelled_off"]]} for run in runs])
    )
    chart = px.line(
        table.sort_values(["level", "n_bands", "step"]).astype({"n_bands": str}),
        x="step",
        y=curve,
        color="n_bands",
        line_dash="state",
        line_dash_map=dict(zip(STATES.values(), ("solid", "dash", "dot"), strict=True)),
        line_group="run_id",
        facet_col="level",
        facet_col_wrap=3,
        hover_name="bands",
        markers=True,
        labels={**CURVES, "n_bands": "Bands", "state": "training", "step": "Step"},
        color_discrete_sequence=PALETTE,
    )
    show(chart.update_traces(marker_size=4, line_width=1.5))
