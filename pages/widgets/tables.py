"""Tables and download buttons that several pages show."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

# What people see in place of a column's name.
HEADINGS = {
    "bands": "Bands",
    "dataset": "Dataset",
    "gsd_m": "Pixel size, m",
    "has_skill": "Skill",
    "iou": "IoU, %",
    "iou_baseline": "Baseline IoU, %",
    "iou_high": "IoU to, %",
    "iou_low": "IoU from, %",
    "iou_val": "Validation IoU, %",
    "model": "Model",
    "n_bands": "Number of bands",
}


def show(table: pd.DataFrame, headings: Mapping[str, str] | None = None, decimals: int = 1, **options: Any) -> Any:
    """Show a table under plain headings: these, else the usual ones, else its columns' names written as words."""
    known, columns = HEADINGS | dict(headings or {}), dict[str, Any]()
    for name in table.columns:
        heading = known.get(name, name[:1].upper() + name[1:].replace("_", " "))
        digits = "%.3g" if name in ("gsd_m", "kappa") else f"%.{decimals}f"
        is_float = pd.api.types.is_float_dtype(table[name])
        columns[name] = st.column_config.NumberColumn(heading, format=digits) if is_float else heading
    return st.dataframe(table, hide_index=True, column_config=columns, placeholder="", **options)


def download(label: str, contents: Callable[[], bytes | str], name: str, **options: Any) -> None:
    """Offer a file whose contents are made only when it is asked for, without rerunning the page."""
    st.download_button(label, contents, name, on_click="ignore", icon=":material/download:", **options)


def shaded_matrix(counts: Any, names: Sequence[str], **options: Any) -> None:
    """Show a confusion matrix, with each cell shaded by its share of its row."""
    matrix = np.array(counts)
    shares = matrix / matrix.sum(1, keepdims=True).clip(1)
    shades = np.vectorize(lambda share: f"background-color: rgba(0, 114, 178, {0.55 * share**0.5:.2f})")(shares)
    table = pd.DataFrame(matrix, pd.Index(names, name="truth"), names)
    st.dataframe(table.style.apply(lambda _: shades, axis=None).format("{:,}"), **options)
