"""How each run of a sweep learnt."""

import streamlit as st

from bandwise import Sweep
from pages.widgets.charts import show
from pages.widgets.choices import choose

CURVES = {"validation_score": "Validation IoU, %", "validation_loss": "Validation loss", "loss": "Training loss"}


def learning_curves(sweep: Sweep) -> None:
    """Offer a sweep's curves, and warn of the runs that had not converged."""
    figure = sweep.learning_curves(choose("Curve", list(CURVES), "curve", CURVES.__getitem__, width=260))
    if not figure.data:
        st.caption("These runs have no learning curves.")
        return
    runs = sweep.runs
    if rising := sum(run.converged is False for run in runs):
        st.warning(f"{rising} of {len(runs)} runs had not converged (dashed), so more steps would raise their scores.")
    show(figure)
