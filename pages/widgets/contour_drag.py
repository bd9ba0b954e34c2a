"""A handle that is dragged along the target's contour. The library works out every stop; the browser only picks one."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import streamlit as st
from plotly.graph_objects import Figure

from bandwise import Fit
from pages import server
from pages.widgets.text import plain

KEY = "contour_drag"

_component = st.components.v2.component(
    KEY,
    **{kind: Path(__file__).with_suffix(f".{kind}").read_text(encoding="utf-8") for kind in ("html", "css", "js")},
    # Plotly puts its own styles in the document's head, which a shadow root would not see.
    isolate_styles=False,
)


def contour_drag(fit: Fit, target: float, figure: Figure) -> None:
    """Show a fit's contour figure with the handle on it, and what the surface says at the handle."""
    stops = fit.contour(target)
    level = None
    with suppress(KeyError, ValueError):
        level = float(st.query_params["at"])
    _component(
        key=KEY,
        data={
            "plotly": server.PLOTLY,
            "figure": json.loads(figure.to_json()),
            "score": fit.measurements.kind.label,
            "native": fit.sweep.native_gsd_m,
            "stops": list(map(asdict, stops)),
            "points": [
                {"name": point.name + ", no skill" * (point.has_skill is False), "score": point.score}
                for point in fit.points
            ],
            "level": level if level is not None and abs(level) < 100 else None,
        },
        on_released_change=_store_level,
        on_toggled_change=_toggle_point,
    )
    if not stops:
        st.warning(
            f"The surface does not reach {target:g} anywhere on this chart. Choose a target within its contours."
        )
    elif reason := fit.bands_per_halving().reason:
        st.warning(plain(f"Do not trade bands for resolution on this contour: {reason}."))


def _store_level() -> None:
    if (level := st.session_state[KEY].released) is not None:
        st.query_params["at"] = f"{float(level):.4f}"


def _toggle_point() -> None:
    if name := st.session_state[KEY].toggled:
        st.session_state["excluded"] = sorted(set(st.session_state["excluded"]) ^ {name})
