"""A plan's charts, for the page and the report."""

from html import escape

import plotly.graph_objects as go

from bandwise.analysis.curves import Outlook
from bandwise.analysis.planning.plan import Plan
from bandwise.core import colours
from bandwise.store.database import Row

FRONT, REST, TARGET = colours.css(colours.BLUE), "#8a8f98", colours.css(colours.VERMILION)


def volume_chart(plan: Plan) -> go.Figure:
    def volume(outlook: Outlook) -> float:
        return plan.megabytes(outlook) or outlook.relative_volume

    everything, front = (
        [(f"{each.name} @ {each.level:g}", volume(each), each) for each in part]
        for part in (plan.measured, plan.volume_front)
    )
    title = "Data for one acquisition, MB" if plan.native_m else "Data, in native bands"
    return _front(plan, everything, front).update_xaxes(title=title, type="log", dtick="D2")


def cost_chart(plan: Plan) -> go.Figure:
    everything, front = (
        [(each.sensor.name, cost, outlook) for each, cost, outlook in part] for part in (plan.priced, plan.cost_front)
    )
    return _front(plan, everything, front).update_xaxes(title="Cost for a season", rangemode="tozero")


def worth_chart(rows: list[Row]) -> go.Figure:
    chart = go.Figure(layout={"yaxis": {"title": {"text": "Shapley value, points of IoU"}}, "colorway": colours.CHART})
    for level in dict.fromkeys(row["level"] for row in rows):
        here = [row for row in rows if row["level"] == level]
        bars = _error_bars([(row["low"], row["points"], row["high"]) for row in here])
        chart.add_bar(
            x=[row["band"] for row in here], y=[row["points"] for row in here], error_y=bars, name=f"level {level:g}"
        )
    return chart


def _front(
    plan: Plan, everything: list[tuple[str, float, Outlook]], front: list[tuple[str, float, Outlook]]
) -> go.Figure:
    def trace(points: list[tuple[str, float, Outlook]], **style: object) -> dict:
        names, costs, scores = (
            [escape(name) for name, _, _ in points],
            [cost for _, cost, _ in points],
            [each.score for *_, each in points],
        )
        return {
            "type": "scatter",
            "x": costs,
            "y": scores,
            "text": names,
            "hovertemplate": "%{text}: %{y:.1f}<extra></extra>",
            **style,
        }

    bars = _error_bars([(each.low, each.score, each.high) for *_, each in front])
    level = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": plan.target.value, "y1": plan.target.value}
    return go.Figure(
        [
            trace(everything, mode="markers", marker={"color": REST}, name="All"),
            trace(
                front,
                mode="lines+markers",
                line={"color": FRONT},
                error_y=bars,
                name="Pareto front, chosen on validation",
            ),
        ],
        {
            "shapes": [
                {
                    **level,
                    "line": {"color": TARGET, "dash": "dash", "width": 2},
                    "opacity": 1,
                    "label": {"text": "target", "textposition": "start"},
                }
            ],
            "yaxis": {"title": {"text": escape(f"Test {plan.evidence.kind.label}, %")}},
            "legend": {"orientation": "h", "y": 1, "yanchor": "bottom"},
        },
    )


def _error_bars(spans: list[tuple[float | None, float, float | None]]) -> dict:
    above = [high and high - value for _, value, high in spans]
    return {
        "array": above,
        "arrayminus": [low and value - low for low, value, _ in spans],
        "thickness": 1,
        "color": REST,
    }
