"""Draw a plan's scores against their cost, and what each band is worth."""

from collections.abc import Callable, Sequence
from html import escape
from typing import NamedTuple

import plotly.graph_objects as go

from bandwise.analysis.measurements import Measurements
from bandwise.analysis.planning.band_worth import BandWorth
from bandwise.analysis.planning.curves import Estimate, best_for_their_cost
from bandwise.analysis.targets import Target
from bandwise.core import colours

FRONT, REST, TARGET = map(colours.css, (colours.BLUE, colours.SLATE, colours.VERMILION))


class Option(NamedTuple):
    """A configuration or a sensor, with its cost in data or in money."""

    name: str
    cost: float
    estimate: Estimate


def front(options: Sequence[Option], target: Target, measured: Measurements) -> go.Figure:
    """Draw test scores against cost, with the target, the baseline and the Pareto front of the validation scores."""
    costs, estimates = [option.cost for option in options], [option.estimate for option in options]
    best = [options[index] for index in best_for_their_cost(costs, estimates, target)]
    bars = _error_bars([(each.estimate.low, each.estimate.score, each.estimate.high) for each in best])
    unskilled = [option for option in options if option.estimate.lacks_skill]
    rest = _scatter([each for each in options if each not in unskilled], mode="markers", marker_color=REST, name="All")
    line = _scatter(
        best, mode="lines+markers", line_color=FRONT, error_y=bars, name="Best for its cost, chosen on validation"
    )
    figure = go.Figure([rest, line])
    if unskilled:
        figure.add_trace(
            _scatter(unskilled, mode="markers", marker={"color": REST, "symbol": "circle-open"}, name="No skill")
        )
    _rule(figure, target.value, "target", TARGET, "start")
    if measured.baseline is not None:
        _rule(figure, measured.baseline, f"baseline {measured.baseline:.1f}", REST, "end")
    legend = {"orientation": "h", "y": 1, "yanchor": "bottom"}
    return figure.update_layout(yaxis_title=escape(f"Test {measured.kind.label}, %"), legend=legend, showlegend=True)


def worth(rows: Sequence[BandWorth], pixel_size: Callable[[float], str]) -> go.Figure:
    """Draw each band's Shapley value, with a bar for each pixel size."""
    figure = go.Figure(
        layout={"yaxis_title": "Mean gain, points of IoU", "colorway": colours.CHART, "showlegend": True}
    )
    for level in dict.fromkeys(row.level for row in rows):
        here = [row for row in rows if row.level == level]
        figure.add_bar(
            x=[row.band for row in here],
            y=[row.points for row in here],
            error_y=_error_bars([(row.low, row.points, row.high) for row in here]),
            name=pixel_size(level),
        )
    return figure


def _rule(figure: go.Figure, score: float, text: str, colour: str, side: str) -> None:
    line, label = {"color": colour, "dash": "dash", "width": 2}, {"text": text, "textposition": side}
    figure.add_shape(type="line", xref="paper", x0=0, x1=1, y0=score, y1=score, line=line, opacity=1, label=label)


def _scatter(options: Sequence[Option], **style: object) -> go.Scatter:
    return go.Scatter(
        x=[option.cost for option in options],
        y=[option.estimate.score for option in options],
        text=[escape(option.name) for option in options],
        hovertemplate="%{text}: %{y:.1f}<extra></extra>",
        cliponaxis=False,
        **style,
    )


def _error_bars(spans: Sequence[tuple[float | None, float, float | None]]) -> dict[str, object]:
    above = [None if high is None else high - value for _, value, high in spans]
    below = [None if low is None else value - low for low, value, _ in spans]
    return {"array": above, "arrayminus": below, "thickness": 1, "color": REST}
