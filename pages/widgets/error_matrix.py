"""The confusion matrix, whose cells light up on the map.

Streamlit's own table is too wide for a dozen classes, and cannot show their colours in its headings.
"""

from pathlib import Path

import numpy as np
import streamlit as st

from bandwise import Errors
from pages.widgets import address

_SCRIPT, _STYLE = (Path(__file__).with_suffix(ending).read_text(encoding="utf-8") for ending in (".js", ".css"))
_matrix = st.components.v2.component("error_matrix", js=_SCRIPT, css=_STYLE)


def confusion_matrix(errors: Errors, has_map: bool) -> None:
    """Show each cell's share of its true class, and its count."""
    legend = errors.dataset.legend
    shown = {
        "names": legend.names,
        "colours": legend.colours,
        "counts": errors.confusion_matrix().to_numpy().tolist(),
        "unit": errors.unit,
        "hasMap": has_map,
        "lit": chosen_cell(errors) if has_map and address.get("errors_mode") == "Cell" else None,
    }
    _matrix(key="errors-matrix", data=shown, on_cell_change=_light)
    hint = " Choose a cell to light it on the map." if has_map else ""
    st.caption(f"Each cell has its share of the true class in %, above its number of test {errors.unit}.{hint}")


def chosen_cell(errors: Errors) -> tuple[int, int]:
    """Return the row and column of the cell that was chosen, or else of the commonest confusion."""
    matrix = errors.confusion_matrix().to_numpy()
    cells = {f"{row},{col}": (row, col) for row, col in np.ndindex(matrix.shape)}
    if (held := address.get("errors_cell")) in cells:
        return cells[held]
    if held is not None:
        address.drop_unknown("errors_cell", "Cell")
    return divmod(int((matrix - np.diag(matrix.diagonal())).argmax()), len(matrix))


def _light() -> None:
    if cell := st.session_state["errors-matrix"].get("cell"):
        address.change(errors_cell=cell, errors_mode="Cell")
