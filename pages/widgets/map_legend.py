"""The legend under a map."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from html import escape

import streamlit as st

Key = Sequence[tuple[str, tuple[int, int, int]]]

LINES = {"test": "solid", "validation": "dashed"}


def map_legend(keys: Iterable[tuple[str, Key]], parts: Iterable[str], notes: Iterable[str]) -> None:
    """Show each layer's colours, once for layers that share them, then the outlined `parts` of the split and notes."""
    sharing = defaultdict(list)
    for name, key in keys:
        if key:
            sharing[tuple(dict.fromkeys(key))].append(name)
    entries = [
        f"<b>{escape(' and '.join(dict.fromkeys(names)).capitalize())}</b>"
        + "".join(_entry(swatch(colour), label) for label, colour in key)
        for key, names in sharing.items()
    ]
    if outlined := "".join(_entry(_box(f"border:1.5px {LINES[part]}"), f"{part} set") for part in parts):
        entries.append(f"<b>Outlines</b>{outlined}")
    entries += [f'<span style="opacity:.75">{escape(note)}</span>' for note in dict.fromkeys(notes) if note]
    row = "display:flex;flex-wrap:wrap;gap:0 1.5em;font-size:.875rem"
    st.html(f'<div class="map-legend" style="{row}">{"".join(f"<span>{entry}</span>" for entry in entries)}</div>')


def swatch(colour: Sequence[int]) -> str:
    """Write a small square of a colour as HTML."""
    return _box(f"background:{css(colour)};outline:1px solid #8886")


def css(colour: Sequence[int]) -> str:
    """Write a colour as #rrggbb."""
    return f"#{bytes(colour).hex()}"


def _box(style: str) -> str:
    return f'<span style="display:inline-block;width:.85em;height:.85em;margin:0 .35em -.08em 0;{style}"></span>'


def _entry(symbol: str, label: str) -> str:
    return f' <span style="display:inline-block;margin-left:.5em">{symbol}{escape(label)}</span>'
