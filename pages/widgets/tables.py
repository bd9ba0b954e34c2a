"""Tables that several pages show."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st


def shaded_matrix(counts: Any, names: Sequence[str], **options: Any) -> None:
    """Show a confusion matrix, with each cell shaded by its share of its row."""
    matrix = np.array(counts)
    shares = matrix / matrix.sum(1, keepdims=True).clip(1)
    shades = np.vectorize(lambda share: f"background-color: rgba(0, 114, 178, {0.55 * share**0.5:.2f})")(shares)
    table = pd.DataFrame(matrix, pd.Index(names, name="truth"), names)
    st.dataframe(table.style.apply(lambda _: shades, axis=None).format("{:,}"), **options)
