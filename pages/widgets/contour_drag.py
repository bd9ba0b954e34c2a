"""A handle that is dragged along the target's contour. The engine works out every stop; the browser only picks one."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import streamlit as st

from bandwise.analysis.contour import contour
from bandwise.analysis.fit import Fit
from bandwise.analysis.iso_iou import Evidence
from bandwise.analysis.planning.choices import Choice
from pages import server
from pages.widgets.contour_figure import contour_figure
from pages.widgets.text import plain

KEY = "contour_drag"

_component = st.components.v2.component(
    KEY,
    **{kind: Path(__file__).with_suffix(f".{kind}").read_text(encoding="utf-8") for kind in ("html", "css", "js")},
    # Plotly puts its own styles in the document's head, which a shadow root would not see.
    isolate_styles=False,
)


def contour_drag(
    evidence: Evidence, fit: Fit, target: float, overlay: tuple[Evidence, Fit] | None, sensors: list[Choice]
) -> None:
    stops = contour(fit, target, evidence.sweep["native_gsd_m"])
    level = None
    with suppress(KeyError, ValueError):
        level = float(st.query_params["at"])
    _component(
        key=KEY,
        data={
            "plotly": server.PLOTLY,
            "figure": json.loads(
                contour_figure(evidence, fit, stops, target, overlay and overlay[1], sensors).to_json()
            ),
            "score": evidence.kind.label,
            "stops": list(map(asdict, stops)),
            "points": [{"name": point.name, "score": point.score} for point in fit.points],
            "level": level if level is not None and abs(level) < 100 else None,
        },
        on_released_change=_keep_level,
        on_toggled_change=_toggle_point,
    )
    if not stops:
        st.warning(
            f"The surface does not reach {target:g} anywhere on this chart. Choose a target within its contours."
        )
    elif reason := fit.why_no_rate(sum(fit.level_range) / 2):
        st.warning(plain(f"Do not trade bands for resolution on this contour: {reason}."))


def _keep_level() -> None:
    if (level := st.session_state[KEY].released) is not None:
        st.query_params["at"] = f"{float(level):.4f}"


def _toggle_point() -> None:
    if name := st.session_state[KEY].toggled:
        st.session_state["excluded"] = sorted(set(st.session_state["excluded"]) ^ {name})
