"""How each run of a sweep learnt."""

import streamlit as st

import bandwise
from pages.widgets.charts import show
from pages.widgets.choices import choose


def learning_curves(sweep: bandwise.Sweep) -> None:
    """Offer a sweep's curves, and warn of the runs that had not converged."""
    curves = bandwise.Overview.CURVES  # Here, so that the form above paints before pandas has loaded.
    figure = sweep.learning_curves(choose("Curve", list(curves), "curve", curves.__getitem__, width=260))
    if not figure.data:
        st.caption("These runs have no learning curves.")
        return
    runs = sweep.runs
    if rising := sum(run.converged is False for run in runs):
        st.warning(f"{rising} of {len(runs)} runs had not converged (dashed), so more steps would raise their scores.")
    show(figure)
