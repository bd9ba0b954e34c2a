"""Errors by boundary and parcel, and the confusion matrix."""

from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from bandwise.analysis.errors import shapes as parcels
from bandwise.analysis.errors import zones
from bandwise.analysis.errors.inspection import Inspected
from bandwise.analysis.fit_scores import SCORES
from bandwise.metrics import shapes
from pages.widgets.choices import reset_with
from pages.widgets.tables import shaded_matrix
from pages.widgets.text import figure, glossary, plain


def shapes(inspected: Inspected) -> None:
    ground, run = inspected.ground, inspected.run
    if run["boundary_f"] is not None:
        names = [name for name in shapes.SCORES if run[name] is not None]
        st.markdown(
            plain(" · ".join(f"{SCORES[name].label} {figure(run[name])}" for name in names)),
            help=glossary({SCORES[name].label: SCORES[name].meaning for name in names}),
        )
    usual = zones.usual_buffer(ground)
    reset_with(ground.dataset.name, buffer=usual)
    buffer = st.number_input(
        f"Boundary buffer, {zones.buffer_unit(ground)}",
        value=usual,
        step=usual / 2,
        format="%g",
        key="buffer",
        bind="query-params",
    )
    _table(pd.DataFrame(zones.by_zone(ground, inspected.folder, buffer)).set_index("error").T)
    st.caption("By chance: the share at boundaries if errors fell anywhere on the ground where they are possible.")
    if not ground.is_binary:
        st.info("Choose a class in the sidebar to see its errors by parcel size.")
        return
    _table(pd.DataFrame(parcels.by_parcel_size(ground, inspected.folder)).set_index("size").T)
    st.caption("A parcel is a connected piece of the class, so parcels that touch are one.")


def confusion(inspected: Inspected) -> None:
    names = inspected.ground.dataset.legend.names
    options = {"key": "matrix", "on_select": partial(_light, names), "selection_mode": "single-cell"}
    shaded_matrix(inspected.confusion_matrix(), names, **options)
    st.caption(
        "Test pixels, with the truth in rows and the prediction in columns. Click a cell to light it on the map."
    )


def chosen_cell(inspected: Inspected) -> tuple[int, int]:
    """The one that was clicked, or else the commonest confusion."""
    matrix = inspected.confusion_matrix()
    with suppress(KeyError, ValueError):
        truth, predicted = map(int, st.query_params["cell"].split("_"))
        if 0 <= truth < len(matrix) and 0 <= predicted < len(matrix):
            return truth, predicted
    return divmod(int((matrix - np.diag(matrix.diagonal())).argmax()), len(matrix))


def _light(names: tuple[str, ...]) -> None:
    for row, column in st.session_state["matrix"].selection.cells:
        if column in names:
            st.query_params["cell"] = f"{row}_{names.index(column)}"
            st.session_state["mode"] = "Cell"


def _table(table: pd.DataFrame) -> None:
    shown = table.apply(lambda row: row.map(partial(figure, pattern=".1f" if "%" in str(row.name) else ",.0f")), axis=1)
    st.table(shown, border="horizontal")
