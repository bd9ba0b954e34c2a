"""A fit's picture: contours over pixel size and bands, or the score along whichever of the two was varied."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import numpy as np
import plotly.graph_objects as go

from bandwise.analysis.estimators import Point
from bandwise.analysis.fits import Fit
from bandwise.analysis.measurements import Measurements
from bandwise.analysis.planning.choices import Choice
from bandwise.analysis.sensor_marks import mark_sensors
from bandwise.analysis.surface import Stop, extent_of
from bandwise.core import colours
from bandwise.errors import FitError

TARGET, SECOND, MUTED = map(colours.css, (colours.VERMILION, colours.PURPLE, colours.SLATE))
HEIGHT = 440
GRID_LINES, MOST_CONTOURS = 41, 16
JITTER = 0.055


@dataclass(frozen=True)
class _Axes:
    """What a chart sets against what: bands against pixel size, or else the score against one of them."""

    has_bands: bool
    has_levels: bool

    @property
    def has_both(self) -> bool:
        return self.has_bands and self.has_levels

    def place(self, n_bands: float, level: float, score: float) -> tuple[float, float]:
        return level if self.has_levels else n_bands, n_bands if self.has_both else score


def with_fit(fit: Fit, target: float, second: Fit | None, sensors: Sequence[Choice]) -> go.Figure:
    """Draw a fit over its measured points, and shade what lies beyond those."""
    axes, measured = _Axes(fit.has_bands, fit.has_levels), fit.measurements
    if second and (fit.has_bands > second.has_bands or fit.has_levels > second.has_levels):
        lacking = "pixel size" if second.has_bands else "number of bands"
        raise FitError(f"The second fit has only one {lacking}, so it cannot lie over this one. Choose another.")
    stops = fit.profile(target)
    ends = [end for stop in stops if not stop.extrapolated for end in (stop.low, stop.high) if end is not None]
    others = _along(second, stops) if second else []
    chart = _empty(measured, axes, target, [*(stop.predicted for stop in stops), *ends, *others])
    _shade_beyond(chart, fit, axes)
    if axes.has_both:
        _draw_contours(chart, fit, target, second)
    else:
        _draw_profile(chart, stops, second, axes)
    _draw_points(chart, measured, fit.points, axes)
    if fit.has_levels:
        mark_sensors(chart, sensors, lambda estimate: axes.place(estimate.n_bands, estimate.level, estimate.score))
    return chart


def points_alone(measured: Measurements, included: Sequence[Point], target: float) -> go.Figure:
    """Draw the measured points with no fit."""
    counts, levels = {point.n_bands for point in measured.points}, {point.level for point in measured.points}
    axes = _Axes(len(counts) > 1, len(levels) > 1)
    chart = _empty(measured, axes, target)
    _draw_points(chart, measured, included, axes)
    return chart


def _empty(measured: Measurements, axes: _Axes, target: float, fitted: Sequence[float] = ()) -> go.Figure:
    """Lay out the axes. Where one is the score, the target and the baseline are lines across the chart."""
    (finest, coarsest), (fewest, most) = extent_of(measured.points)
    ticks = np.arange(0, coarsest, 0.5).tolist()
    by_level = {
        "title": "Pixel size",
        "range": (finest - 0.2, coarsest),
        "tickvals": ticks,
        "ticktext": list(map(measured.sweep.pixel_size, ticks)),
    }
    by_bands = {"title": "Number of bands", "range": (fewest - 0.3, most), "dtick": math.ceil(most / 16)}
    scores = [target, *fitted, *(point.score for point in measured.points)]
    room = max(0.15 * (max(scores) - min(scores)), 1)
    by_score = {"title": escape(f"Test {measured.kind.label}, %"), "range": (min(scores) - room, max(scores) + room)}
    fixed = {"fixedrange": True, "zeroline": False, "showgrid": False, "automargin": True, "ticks": "outside"}
    chart = go.Figure().update_layout(
        xaxis=(by_level if axes.has_levels else by_bands) | fixed,
        yaxis=(by_bands if axes.has_both else by_score) | fixed,
        template="none",
        height=HEIGHT,
        margin={"l": 50, "r": 10, "t": 30, "b": 45},
        paper_bgcolor="rgba(0,0,0,0)",
        plot_bgcolor="rgba(0,0,0,0)",
        legend={"orientation": "h", "y": 1, "yanchor": "bottom", "itemclick": False, "itemdoubleclick": False},
        hovermode="closest",
    )
    if not axes.has_both:
        across = list(chart.layout.xaxis.range)
        _draw_line(chart, across, [target] * 2, f"Target {target:g}", TARGET, 2)
        if (baseline := measured.baseline) is not None:
            _draw_line(chart, across, [baseline] * 2, f"Baseline {baseline:.1f}", MUTED, 3, "dashdot")
    return chart


def _shade_beyond(chart: go.Figure, fit: Fit, axes: _Axes) -> None:
    """Shade a frame that has the measured range as its hole."""
    (left, right), (bottom, top) = chart.layout.xaxis.range, chart.layout.yaxis.range
    (x0, y0), (x1, y1) = map(axes.place, fit.band_range, fit.level_range, (bottom, top))
    chart.add_scatter(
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


def _draw_contours(chart: go.Figure, fit: Fit, target: float, second: Fit | None) -> None:
    _draw_surface(chart, fit, "Fitted", MUTED, "solid")
    if second:
        _draw_surface(chart, second, "Second fit", SECOND, "dot")
        _draw_target(chart, second, target, "Second fit's target", SECOND)
    _draw_target(chart, fit, target, f"Target {target:g}", TARGET)
    if (baseline := fit.measurements.baseline) is not None:
        x, y = (each.tolist() for each in fit.contour_line(baseline))
        # Off the chart it still needs a point, to have a line in the legend.
        _draw_line(chart, x or [None], y or [None], f"Baseline {baseline:.1f}", MUTED, 3, "dashdot")


def _draw_surface(chart: go.Figure, fit: Fit, name: str, colour: str, dash: str) -> None:
    """Draw contours at round scores. Left to choose them, Plotly would reuse those of the chart's last figure."""
    (left, right), (bottom, top) = chart.layout.xaxis.range, chart.layout.yaxis.range
    levels, bands = np.linspace(left, right, GRID_LINES), np.linspace(bottom, top, GRID_LINES)
    scores = fit.predict(bands[:, None], levels).round(4)
    least = max(float(np.ptp(scores)), 0.1) / MOST_CONTOURS
    step = next(size for times in (1, 2, 5, 10) if (size := times * 10.0 ** math.floor(math.log10(least))) >= least)
    spacing = {"start": math.floor(scores.min() / step) * step, "end": math.ceil(scores.max() / step) * step}
    chart.add_contour(
        x=levels.tolist(),
        y=bands.tolist(),
        z=scores.tolist(),
        autocontour=False,
        contours={**spacing, "size": step, "coloring": "none", "showlabels": True, "labelfont": {"color": colour}},
        line={"color": colour, "width": 1, "dash": dash},
        name=name,
        hoverinfo="skip",
    )


def _draw_target(chart: go.Figure, fit: Fit, target: float, name: str, colour: str) -> None:
    """Draw a target's contour dashed throughout, and solid on top where it is within the measurements."""
    levels, bands = (each.tolist() for each in fit.contour_line(target))
    measured = [count if fit.covers(count, level) else None for level, count in zip(levels, bands, strict=True)]
    _draw_line(chart, levels, bands, None, colour, 2, "dash")
    _draw_line(chart, levels, measured, name, colour, 4)


def _draw_profile(chart: go.Figure, stops: Sequence[Stop], second: Fit | None, axes: _Axes) -> None:
    x = [axes.place(stop.n_bands, stop.level, stop.predicted)[0] for stop in stops]
    if all(stop.low is not None for stop in stops):
        chart.add_scatter(
            x=x + x[::-1],
            y=[stop.low for stop in stops] + [stop.high for stop in reversed(stops)],
            mode="none",
            fill="toself",
            fillcolor="rgba(128,128,128,0.2)",
            name="95 % interval",
            hoverinfo="skip",
        )
    _draw_line(chart, x, [stop.predicted for stop in stops], "Fitted", MUTED, 3)
    if second:
        _draw_line(chart, x, _along(second, stops), "Second fit", SECOND, 3, "dot")


def _along(fit: Fit, stops: Sequence[Stop]) -> list[float]:
    return [float(fit.predict(stop.n_bands, stop.level)) for stop in stops]


def _draw_line(
    chart: go.Figure,
    x: Sequence[float | None],
    y: Sequence[float | None],
    name: str | None,
    colour: str,
    width: int,
    dash: str = "solid",
) -> None:
    line = {"color": colour, "width": width, "dash": dash}
    chart.add_scatter(x=x, y=y, mode="lines", line=line, hoverinfo="skip", name=name, showlegend=bool(name))


def _draw_points(chart: go.Figure, measured: Measurements, included: Sequence[Point], axes: _Axes) -> None:
    """Draw the measured points. The subsets at one place lie side by side, from the worst to the best.

    Those with no skill are hollow, and those that are not `included` are crosses.
    """
    points = sorted(measured.points, key=lambda point: point.score)
    crowd, placed = Counter((point.n_bands, point.level) for point in points), Counter[tuple[int, float]]()
    places, symbols = [], []
    for point in points:
        cell = point.n_bands, point.level
        x, y = axes.place(point.n_bands, point.level, point.score)
        places.append((x + (placed[cell] - (crowd[cell] - 1) / 2) * JITTER * min(1, 6 / crowd[cell]), y))
        placed[cell] += 1
        symbol = "circle-open" if point.has_skill is False else "circle" if point.bands else "diamond"
        symbols.append(symbol if point in included else "x")
    chart.add_scatter(
        x=[x for x, _ in places],
        y=[y for _, y in places],
        customdata=[point.name for point in points],
        text=[escape(measured.title(point)) + ", no skill" * (point.has_skill is False) for point in points],
        mode="markers",
        marker={
            "color": [point.score for point in points],
            "symbol": symbols,
            "colorscale": "Viridis",
            "size": 12,
            "line": {"color": MUTED, "width": 1},
            "showscale": axes.has_both,
            "colorbar": {"title": "Measured", "thickness": 10, "outlinewidth": 0},
        },
        hovertemplate="%{text}: %{marker.color:.2f}<br>Click to exclude or include<extra></extra>",
        showlegend=False,
    )
