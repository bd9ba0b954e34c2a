"""A fit's figures, its residuals, and its slopes beside other sweeps'."""

from html import escape

import pandas as pd
import plotly.express as px
import streamlit as st

from bandwise.analysis import iso_iou
from bandwise.analysis.fit import Fit
from bandwise.analysis.iso_iou import Evidence
from bandwise.analysis.surface import MEANINGS
from bandwise.store.database import Row
from bandwise.store.workspace import Workspace
from bandwise.workflows.choose_sweep import describe
from pages.widgets.charts import PALETTE, show
from pages.widgets.text import plain

COMPARED_SWEEPS = 16


def fit_report(evidence: Evidence, fit: Fit, target: float) -> None:
    figures, residuals = st.columns(2, gap="large")
    with figures:
        st.markdown("**The fit**")
        terms = [
            {"Term": f"{term}: {MEANINGS[term]}", "Value": f"{value:.3f}", "95 %": str(fit.intervals.get(term, "none"))}
            for term, value in fit.terms.items()
        ]
        st.table(pd.DataFrame(terms).set_index("Term"), border="horizontal")
        answers = {"Bands that one halving is worth": fit.bands_per_halving()}
        answers |= {f"Bands needed at level {level:g}": fit.bands_needed(target, level) for level in fit.levels}
        st.table({name: plain(answer) for name, answer in answers.items()}, border="horizontal")
        st.caption(plain(f"{fit.quality}. Intervals: {evidence.basis}."))
    with residuals:
        st.markdown("**Residuals: what the number of bands does not explain**")
        table = pd.DataFrame(
            {
                "Subset": point.bands or f"mean of {point.n_bands}",
                "Level": f"{point.level:g}",
                "n": point.n_bands,
                "Residual": residual,
            }
            for point, residual in zip(fit.points, fit.residuals, strict=True)
        ).sort_values(["n", "Level"])
        chart = px.scatter(
            table, x="Residual", y="Subset", color="Level", symbol="Level", color_discrete_sequence=PALETTE
        )
        chart.update_xaxes(title="Measured less fitted, points", zeroline=True, zerolinewidth=2)
        show(chart.update_yaxes(title=None, type="category", dtick=1), height=420)


def overlay_remark(first: Evidence, second: Evidence, fit: Fit) -> str:
    terms = ", ".join(f"{term} {value:.2f}" for term, value in fit.terms.items())
    differs = f" Its convention differs: {second.convention}." * (first.convention != second.convention)
    name = f"Second fit ({fit.method}) of {describe(second.sweep)}"
    return f"{name}: {terms}. Its levels count from its own pixel size.{differs}"


def slopes_across_models(workspace: Workspace, sweeps: list[Row], method: str, score: str) -> None:
    st.markdown("**c1 and c2 across models** " + plain(f"({method} fits of {score}, with 95 % intervals)"))
    rows = [
        {
            "Sweep": escape(describe(evidence.sweep)),
            "term": f"{term}: {MEANINGS[term]}",
            "Points": fit.terms[term],
            "above": fit.intervals[term].high - fit.terms[term] if fit.intervals else None,
            "below": fit.terms[term] - fit.intervals[term].low if fit.intervals else None,
            "Source": evidence.sweep["source"],
            "Convention": evidence.convention,
        }
        for evidence, fit in iso_iou.fit_each(workspace, sweeps[:COMPARED_SWEEPS], method, score)
        for term in ("c1", "c2")
    ]
    if not rows:
        return
    chart = px.scatter(
        pd.DataFrame(rows),
        x="Points",
        y="Sweep",
        error_x="above",
        error_x_minus="below",
        color="Source",
        facet_col="term",
        hover_data=["Convention"],
        color_discrete_sequence=PALETTE,
    )
    chart.update_xaxes(matches=None, zeroline=True, zerolinewidth=2, rangemode="tozero").update_yaxes(title=None)
    show(chart.for_each_annotation(lambda note: note.update(text=note.text.partition("=")[2])), 16 * len(rows) + 110)
    st.caption("Published scores are on the degraded grid and follow other conventions; compare them with iou_coarse.")
