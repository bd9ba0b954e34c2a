"""The Iso-IoU chart: contours, measured points, and the ground beyond them shaded."""

from collections import Counter
from html import escape

import numpy as np
import plotly.graph_objects as go

from bandwise.analysis.contour import Stop, contour, extent
from bandwise.analysis.fit import Fit
from bandwise.analysis.iso_iou import Evidence
from bandwise.analysis.planning.choices import Choice
from pages.widgets.charts import PALETTE

TARGET, SECOND = PALETTE[1], PALETTE[3]
GRID_LINES = 41
JITTER = 0.055


def contour_figure(
    evidence: Evidence, fit: Fit, stops: list[Stop], target: float, second: Fit | None, sensors: list[Choice]
) -> go.Figure:
    (first_level, last_level), (fewest, most) = extent(fit)
    x_range, y_range = (first_level - 0.2, last_level), (fewest - 0.3, most)
    levels, bands = np.linspace(*x_range, GRID_LINES), np.linspace(*y_range, GRID_LINES)
    chart = go.Figure(_beyond(fit, x_range, y_range))
    chart.add_trace(_contours(fit, levels, bands, "#8a8f98", "solid", "Fitted"))
    if second:
        chart.add_trace(_contours(second, levels, bands, SECOND, "dot", "Second fit"))
        chart.add_traces(_target_line(contour(second, target, None), SECOND, "Second fit's target"))
    chart.add_traces(_target_line(stops, TARGET, f"Target {target:g}"))
    chart.add_trace(_points(evidence, fit))
    chart.add_trace(_sensors(sensors, x_range[1]))
    native = evidence.sweep["native_gsd_m"]
    ticks = np.arange(0, last_level, 0.5).tolist()
    names = [f"{level:g}" + (f"<br>{native * 2**level:.3g} m" if native else "") for level in ticks]
    fixed = {"fixedrange": True, "zeroline": False, "showgrid": False, "automargin": True, "ticks": "outside"}
    chart.update_xaxes(title="Level (coarser →)", range=x_range, tickvals=ticks, ticktext=names, **fixed)
    chart.update_yaxes(title="Number of bands", range=y_range, dtick=1, **fixed)
    return chart.update_layout(
        template="none",
        height=520,
        margin={"l": 50, "r": 10, "t": 30, "b": 60},
        paper_bgcolor="rgba(0,0,0,0)",
        plot_bgcolor="rgba(0,0,0,0)",
        legend={"orientation": "h", "y": 1, "yanchor": "bottom", "itemclick": False, "itemdoubleclick": False},
        hovermode="closest",
    )


def _beyond(fit: Fit, x_range: tuple[float, float], y_range: tuple[float, float]) -> go.Scatter:
    """A frame with the measured range as its hole."""
    (left, right), (bottom, top) = x_range, y_range
    (x0, x1), (y0, y1) = fit.level_range, fit.band_range
    return go.Scatter(
        x=[left, right, right, left, left, x0, x0, x1, x1, x0],
        y=[bottom, bottom, top, top, bottom, y0, y1, y1, y0, y0],
        mode="none",
        fill="toself",
        fillpattern={
            "shape": "/",
            "fgcolor": "rgba(128,128,128,0.35)",
            "bgcolor": "rgba(128,128,128,0.08)",
            "solidity": 0.12,
        },
        name="Extrapolated",
        hoverinfo="skip",
    )


def _contours(fit: Fit, levels: np.ndarray, bands: np.ndarray, colour: str, dash: str, name: str) -> go.Contour:
    return go.Contour(
        x=levels.tolist(),
        y=bands.tolist(),
        z=fit.predict(bands[:, None], levels).round(4).tolist(),
        contours={"coloring": "none", "showlabels": True, "labelfont": {"color": colour}},
        line={"color": colour, "width": 1, "dash": dash},
        ncontours=16,
        name=name,
        hoverinfo="skip",
    )


def _target_line(stops: list[Stop], colour: str, name: str) -> list[go.Scatter]:
    """Dashed throughout, and solid on top where it is within the measurements."""
    levels = [stop.level for stop in stops]
    line = {"x": levels, "mode": "lines", "hoverinfo": "skip", "name": name}
    measured = [None if stop.extrapolated else stop.n_bands for stop in stops]
    return [
        go.Scatter(
            y=[stop.n_bands for stop in stops],
            line={"color": colour, "width": 2, "dash": "dash"},
            showlegend=False,
            **line,
        ),
        go.Scatter(y=measured, line={"color": colour, "width": 4}, **line),
    ]


def _sensors(choices: list[Choice], last_level: float) -> go.Scatter:
    """At the subset that the plan would use, just above the measured points. Sensors at one place share a mark."""
    names: dict[tuple[float, int], list[str]] = {}
    for choice in choices:
        if choice.outlook and choice.outlook.level < last_level:
            names.setdefault((choice.outlook.level, choice.outlook.n_bands), []).append(escape(choice.sensor.name))
    return go.Scatter(
        x=[level for level, _ in names],
        y=[n_bands + 0.13 for _, n_bands in names],
        text=[f"{group[0].partition(',')[0]}{f' +{len(group) - 1}' * (len(group) > 1)}" for group in names.values()],
        hovertext=["<br>".join(group) for group in names.values()],
        hoverinfo="text",
        mode="markers+text",
        textposition="top center",
        marker={"symbol": "triangle-down", "size": 11, "color": PALETTE[0]},
        name="Sensors",
    )


def _points(evidence: Evidence, fit: Fit) -> go.Scatter:
    """The subsets at one place stand side by side, from the worst to the best."""
    points = sorted(evidence.points, key=lambda point: point.score)
    crowd, placed = Counter((point.n_bands, point.level) for point in points), Counter[tuple[int, float]]()
    offsets = []
    for point in points:
        place = point.n_bands, point.level
        offsets.append((placed[place] - (crowd[place] - 1) / 2) * JITTER * min(1, 6 / crowd[place]))
        placed[place] += 1
    return go.Scatter(
        x=[point.level + offset for point, offset in zip(points, offsets, strict=True)],
        y=[point.n_bands for point in points],
        customdata=[point.name for point in points],
        mode="markers",
        marker={
            "color": [point.score for point in points],
            "symbol": ["x" if point not in fit.points else "circle" if point.bands else "diamond" for point in points],
            "colorscale": "Viridis",
            "size": 12,
            "line": {"color": "#8a8f98", "width": 1},
            "colorbar": {"title": "Measured", "thickness": 10, "outlinewidth": 0},
        },
        hovertemplate="%{customdata}: %{marker.color:.2f}<br>Click to exclude or include<extra></extra>",
        showlegend=False,
    )
