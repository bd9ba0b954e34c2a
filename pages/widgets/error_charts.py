"""Overlap rates, and scores against the threshold."""

import pandas as pd
import plotly.express as px
import streamlit as st

from bandwise.analysis.errors.inspection import Inspected
from bandwise.metrics.confusion import THRESHOLDS
from pages.widgets.charts import PALETTE, show
from pages.widgets.text import figure, plain

ACROSS = ("Band subsets", "Levels", "All runs")


def overlap(inspected: Inspected, baseline: Inspected) -> None:
    across = st.segmented_control(
        "Across",
        ACROSS,
        default=ACROSS[0],
        required=True,
        key="across",
        bind="query-params",
        label_visibility="collapsed",
    )
    held = {"Band subsets": "level", "Levels": "bands"}.get(across)
    rates = [rate for rate in baseline.overlaps_with_siblings() if not held or rate[held] == baseline.run[held]]
    if not rates:
        st.info("The baseline's sweep has no other run of this kind yet.")
        return
    table = pd.DataFrame(rates).assign(run=[f"{rate['bands']} @ {rate['level']:g}" for rate in rates])
    chart = px.bar(
        table,
        x="ror",
        y="run",
        color="error",
        facet_col="error",
        facet_col_spacing=0.08,
        color_discrete_sequence=PALETTE[1::-1],
    )
    chance = px.scatter(table, x="chance", y="run", facet_col="error")
    chart.add_traces(chance.update_traces(marker={"symbol": "line-ns", "line": {"width": 3, "color": "#e6c200"}}).data)
    chart.update_xaxes(range=[0, 100], title="Overlap rate, %").update_yaxes(title=None, type="category", dtick=1)
    chart.add_vline(50, line_dash="dot", line_color="gray").update_layout(showlegend=False)
    show(
        chart.for_each_annotation(lambda note: note.update(text=note.text.partition("=")[2])),
        24 * table["run"].nunique() + 110,
    )
    st.caption(
        plain(
            f"The share of the errors of {baseline.configuration} that recur in each run, over the whole test split "
            "(Cheng et al. 2026). The yellow mark is what chance would give. In SQL: overlap_rates."
        )
    )


def threshold(inspected: Inspected) -> None:
    if not (best := inspected.suggested_threshold()):
        st.info("A multi-class run takes the likeliest class, so it has no threshold.")
        return
    table = pd.concat(
        pd.DataFrame({"Threshold": THRESHOLDS, "%": scores[name], "Score": name, "Ground": part})
        for part, scores in sorted(inspected.threshold_curves().items())
        for name in ("iou", "precision", "recall")
    )
    chart = px.line(table, x="Threshold", y="%", color="Score", line_dash="Ground", color_discrete_sequence=PALETTE)
    show(
        chart.add_vline(best["threshold"], line_color="gray").update_layout(
            legend={"orientation": "h", "y": -0.2, "title": None}
        ),
        440,
    )
    st.caption(
        f"IoU on validation ground is highest at {best['threshold']:.2f}. On test ground that gives IoU "
        f"{figure(best['iou'])}, against {figure(inspected.run['iou'])} at 0.5."
    )
