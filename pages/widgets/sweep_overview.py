"""One sweep's heat map, and its summary by number of bands."""

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from bandwise.analysis import summaries
from bandwise.store.database import Row
from bandwise.store.workspace import Workspace
from pages.widgets.charts import PALETTE, show
from pages.widgets.choices import choose
from pages.widgets.text import figure


def sweep_overview(workspace: Workspace, sweep: Row, table: pd.DataFrame) -> None:
    if not (scores := [name for name in summaries.SCORES if table[name].notna().any()]):
        st.info("This sweep has no band subsets to compare. Its scores are under Runs and Published tables.")
        return
    left, right = st.columns([3, 2], gap="large")
    with left:
        score = choose("Score", scores, "score", help="iou_val is on validation ground: choose subsets by it.")
        show(_heat_map(table, score), height=max(30 * table["subset"].nunique() + 90, 240))
        if (ceilings := table.groupby("level")["iou_ceiling"].first().dropna()).size:
            listed = ", ".join(f"{value:.1f} at level {level:g}" for level, value in ceilings.items())
            st.caption(f"± is half the 95 % interval of a run. A perfect model's IoU would be {listed}.")
    with right:
        level = choose("By number of bands, at level", sorted(set(table["level"])), "summary_level", "{:g}".format)
        summary = summaries.by_band_count(workspace, sweep, score, level)
        show(_spread(summary, score), height=260)
        st.dataframe(summary.rename(columns={"n_bands": "bands"}).round(2), hide_index=True)


def _heat_map(table: pd.DataFrame, score: str) -> go.Figure:
    margin = ((table["iou_high"] - table["iou_low"]) / 2).map(" ±{:.1f}".format, na_action="ignore").fillna("")
    size = table["gsd_m"].map(" ({:.3g} m)".format, na_action="ignore").fillna("")
    cells = table.assign(
        text=table[score].map(figure) + (margin.astype(str) if score == "iou" else ""),
        column=table["level"].map("level {:g}".format) + size.astype(str),
    )
    order = cells.sort_values(["n_bands", score])["subset"].unique()
    values, text = (
        cells.pivot(index="subset", columns="column", values=name).loc[
            order, cells.sort_values("level")["column"].unique()
        ]
        for name in (score, "text")
    )
    heat = go.Heatmap(
        z=values,
        x=values.columns,
        y=values.index,
        text=text.fillna(""),
        texttemplate="%{text}",
        hovertemplate="%{y}, %{x}: %{text}<extra></extra>",
        hoverongaps=False,
        colorscale="Viridis",
        colorbar={"title": f"{score}, %", "thickness": 12},
        xgap=2,
        ygap=2,
    )
    return go.Figure(heat).update_xaxes(side="top").update_yaxes(showgrid=False, type="category")


def _spread(summary: pd.DataFrame, score: str) -> go.Figure:
    reach = {"array": summary["max"] - summary["mean"], "arrayminus": summary["mean"] - summary["min"]}
    line = go.Scatter(x=summary["n_bands"], y=summary["mean"], error_y=reach, line_color=PALETTE[0])
    chart = go.Figure(line).update_xaxes(title="Bands (bars span the worst and best subset)", dtick=1)
    return chart.update_yaxes(title=f"{score}, %")
