"""How each run of a sweep learnt."""

import streamlit as st

import bandwise
from pages.widgets import controls


def learning_curves(sweep: bandwise.Sweep) -> None:
    """Offer a sweep's curves, and warn of the runs that had not converged."""
    # Here, so that the form paints before pandas and Plotly have loaded.
    from pages.widgets.charts import show

    curves = bandwise.Overview.CURVES
    figure = sweep.learning_curves(controls.choose("Curve", curves, "sweep_curve", curves.__getitem__, width=260))
    if not figure.data:
        st.caption("These runs have no learning curves.")
        return
    runs = sweep.runs
    if rising := sum(run.converged is False for run in runs):
        which = f"{rising} of {len(runs)} runs" if runs[1:] else "The run"
        st.warning(f"{which} had not converged (dashed), so more steps would score higher.")
    show(figure)
