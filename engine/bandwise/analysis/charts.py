"""The charts of fits: the Iso-IoU contours, the residuals, and the slopes of several fits side by side."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from html import escape

import numpy as np
import pandas as pd
import plotly.express as px
import plotly.graph_objects as go

from bandwise.analysis.fits import Fit
from bandwise.analysis.planning.choices import Choice
from bandwise.core import colours

SENSORS, TARGET, SECOND, MUTED = map(colours.css, (colours.BLUE, colours.VERMILION, colours.PURPLE, colours.SLATE))
GRID_LINES = 41
JITTER = 0.055


def contours(fit: Fit, target: float, second: Fit | None, sensors: Sequence[Choice]) -> go.Figure:
    """Draw a fit's contours over its measured points, and shade what lies beyond those."""
    (first_level, last_level), (fewest, most) = fit.extent
    x_range, y_range = (first_level - 0.2, last_level), (fewest - 0.3, most)
    levels, bands = np.linspace(*x_range, GRID_LINES), np.linspace(*y_range, GRID_LINES)
    chart = go.Figure(_beyond(fit, x_range, y_range))
    chart.add_trace(_contours(fit, levels, bands, MUTED, "solid", "Fitted"))
    if second:
        chart.add_trace(_contours(second, levels, bands, SECOND, "dot", "Second fit"))
        chart.add_traces(_target_line(second, target, SECOND, "Second fit's target"))
    chart.add_traces(_target_line(fit, target, TARGET, f"Target {target:g}"))
    if (baseline := fit.measurements.baseline) is not None:
        x, y = (each.tolist() for each in fit.contour_line(baseline))
        line = {"color": MUTED, "width": 3, "dash": "dashdot"}
        # Off the chart it still needs a point, to have a line in the legend.
        chart.add_scatter(
            x=x or [None], y=y or [None], mode="lines", line=line, hoverinfo="skip", name=f"Baseline {baseline:.1f}"
        )
    chart.add_traces([_points(fit), _sensors(sensors, last_level)])
    native, ticks = fit.sweep.native_gsd_m, np.arange(0, last_level, 0.5).tolist()
    names = [f"{level:g}<br>{native * 2**level:.3g} m" if native else f"{level:g}" for level in ticks]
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


def residuals(fit: Fit) -> go.Figure:
    """Draw each subset's residual at each level."""
    table = fit.residual_table().sort_values(["n_bands", "level"])
    table["Subset"] = table["bands"].fillna(table["n_bands"].map("mean of {}".format))
    table["Level"] = table["level"].map("{:g}".format)
    chart = px.scatter(
        table, x="residual", y="Subset", color="Level", symbol="Level", color_discrete_sequence=colours.CHART
    )
    chart.update_xaxes(title="Measured less fitted, points", zeroline=True, zerolinewidth=2)
    return chart.update_yaxes(title=None, type="category", dtick=1)


def slopes(fits: Sequence[Fit]) -> go.Figure:
    """Draw c1 and c2 of each fit, with their 95 % intervals."""
    table = pd.DataFrame(
        {
            "Sweep": escape(str(fit.sweep)),
            "term": f"{row.term}: {row.meaning}",
            "Points": row.value,
            "above": None if row.high is None else row.high - row.value,
            "below": None if row.low is None else row.value - row.low,
            "Source": fit.sweep.source,
            "Convention": fit.measurements.convention,
        }
        for fit in fits
        for row in fit.rows()
        if row.term in ("c1", "c2")
    )
    chart = px.scatter(
        table,
        x="Points",
        y="Sweep",
        error_x="above",
        error_x_minus="below",
        color="Source",
        facet_col="term",
        hover_data=["Convention"],
        color_discrete_sequence=colours.CHART,
        height=32 * len(fits) + 110,
    )
    chart.update_xaxes(matches=None, zeroline=True, zerolinewidth=2, rangemode="tozero").update_yaxes(title=None)
    return chart.for_each_annotation(lambda note: note.update(text=note.text.partition("=")[2]))


def _beyond(fit: Fit, x_range: tuple[float, float], y_range: tuple[float, float]) -> go.Scatter:
    """Shade a frame that has the measured range as its hole."""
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


def _target_line(fit: Fit, target: float, colour: str, name: str) -> list[go.Scatter]:
    """Draw a target's contour dashed throughout, and solid on top where it is within the measurements."""
    levels, bands = (each.tolist() for each in fit.contour_line(target))
    line = {"x": levels, "mode": "lines", "hoverinfo": "skip", "name": name}
    measured = [count if fit.covers(count, level) else None for level, count in zip(levels, bands, strict=True)]
    return [
        go.Scatter(y=bands, line={"color": colour, "width": 2, "dash": "dash"}, showlegend=False, **line),
        go.Scatter(y=measured, line={"color": colour, "width": 4}, **line),
    ]


def _sensors(choices: Sequence[Choice], last_level: float) -> go.Scatter:
    """Mark each sensor just above the subset that the plan would use. Sensors at one place share a mark."""
    names: dict[tuple[float, int], list[str]] = defaultdict(list)
    for choice in choices:
        if choice.estimate and not choice.estimate.lacks_skill and choice.estimate.level < last_level:
            names[choice.estimate.level, choice.estimate.n_bands].append(escape(choice.name))
    return go.Scatter(
        x=[level for level, _ in names],
        y=[n_bands + 0.13 for _, n_bands in names],
        text=[first.partition(",")[0] + (f" +{len(rest)}" if rest else "") for first, *rest in names.values()],
        hovertext=["<br>".join(group) for group in names.values()],
        hoverinfo="text",
        mode="markers+text",
        textposition="top center",
        marker={"symbol": "triangle-down", "size": 11, "color": SENSORS},
        name="Sensors",
    )


def _points(fit: Fit) -> go.Scatter:
    """Draw the measured points. The subsets at one place lie side by side, from the worst to the best.

    Those with no skill are hollow.
    """
    points = sorted(fit.measurements.points, key=lambda point: point.score)
    crowd, placed = Counter((point.n_bands, point.level) for point in points), Counter[tuple[int, float]]()
    offsets, symbols = [], []
    for point in points:
        place = point.n_bands, point.level
        offsets.append((placed[place] - (crowd[place] - 1) / 2) * JITTER * min(1, 6 / crowd[place]))
        placed[place] += 1
        symbol = "circle-open" if point.has_skill is False else "circle" if point.bands else "diamond"
        symbols.append(symbol if point in fit.points else "x")
    return go.Scatter(
        x=[point.level + offset for point, offset in zip(points, offsets, strict=True)],
        y=[point.n_bands for point in points],
        customdata=[point.name for point in points],
        text=[", no skill" if point.has_skill is False else "" for point in points],
        mode="markers",
        marker={
            "color": [point.score for point in points],
            "symbol": symbols,
            "colorscale": "Viridis",
            "size": 12,
            "line": {"color": MUTED, "width": 1},
            "colorbar": {"title": "Measured", "thickness": 10, "outlinewidth": 0},
        },
        hovertemplate="%{customdata}: %{marker.color:.2f}%{text}<br>Click to exclude or include<extra></extra>",
        showlegend=False,
    )
