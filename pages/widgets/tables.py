"""Tables and download buttons that several pages show."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st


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
