"""Ask for a scale and an offset to use in place of those that the files declare."""

from typing import Any

import streamlit as st

from pages.widgets import controls
from pages.widgets.text import CONTROLS

HELP = {
    "scale": "What turns the stored numbers into reflectance, such as 0.0001.",
    "offset": "Added to the stored numbers: -1000 for unharmonised Sentinel-2, or -1000@2022-01-25 from that date on.",
}


def scale_and_offset(key: str) -> dict[str, Any]:
    """Return those that are given, as keywords of a request."""
    given = {}
    for column, (keyword, text) in zip(st.columns(2), HELP.items(), strict=True):
        with column:
            given[keyword] = controls.text(
                CONTROLS[keyword], f"{key}_{keyword}", placeholder="The files' own", help=text
            )
    return {keyword: text.strip() for keyword, text in given.items() if text.strip()}
