"""How the labels of a crop study look through the season, and where two of them differ."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
import scipy  # Its subpackages load on first use, so reading stored results does not wait for them.

from bandwise.analysis.crops import line_colours
from bandwise.analysis.crops.result import CropResult
from bandwise.core import colours
from bandwise.core.legend import Legend, matching_labels
from bandwise.data.layer_names import layer_named
from bandwise.data.samples import Samples
from bandwise.errors import InputError
from bandwise.models.features import INDICES, Stack, available
from bandwise.store.samples import SplitSamples

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

FEWEST_SHOWN = 3


@dataclass(frozen=True, eq=False, repr=False)
class _ByDate(CropResult):
    rows: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each line of its figure on each date."""
        return self.rows.copy()

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return its one table."""
        return {"By date": self.to_frame()}


@dataclass(frozen=True, eq=False, repr=False)
class Profiles(_ByDate):
    """Each label's median and quartiles of one band or index, on each date."""

    feature: str
    crops: tuple[str, ...]
    legend: Legend
    is_index: bool

    @classmethod
    def of(cls, samples: Samples, period: int, feature: str) -> Self:
        """Measure a feature on composites of `period` days."""
        name, known = layer_named(feature) or feature, available(samples.patch.bands)
        if name not in known:
            raise InputError(f"There is no feature '{feature}'. Choose from {', '.join(known)}.")
        stack, labels, rows = Stack.of(samples.patch, period), samples.places.labels, []
        for label in np.unique(labels).tolist():
            quartiles = np.percentile(stack.profile(name)[:, labels == label], [25, 50, 75], axis=1).T.tolist()
            rows += [(label, str(day), *three) for day, three in zip(stack.dates, quartiles, strict=True)]
        table = pd.DataFrame(rows, columns=["class", "date", "lower", "median", "upper"])
        return cls(table, name, samples.sorting.crops, samples.legend, name in INDICES)

    def figure(self) -> "Figure":
        """Plot the crops' medians with the middle half of their samples shaded. The legend offers the other labels."""
        labels = list(dict.fromkeys([*self.crops, *self.rows["class"]]))
        lines = {label: self.rows[self.rows["class"] == label] for label in labels}
        hidden = labels[max(len(self.crops), FEWEST_SHOWN) :]
        chart = _shaded_lines(lines, line_colours.for_labels(labels, self.legend), "median", hidden, outlined=True)
        return chart.update_yaxes(
            title=self.feature.upper() if self.is_index else f"Reflectance in {self.feature}, 0 to 1"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Differences(_ByDate):
    """One label's mean less another's, by band and date, with a 95 % margin that takes blocks as the units."""

    @classmethod
    def of(cls, split: SplitSamples, period: int, first: str, second: str) -> Self:
        """Measure every band on composites of `period` days."""
        stack, labels = Stack.of(split.samples.patch, period), split.samples.places.labels
        known = np.unique(labels).tolist()
        ours, theirs = (np.isin(labels, matching_labels([label], known)) for label in (first, second))
        block = np.unique(split.folds.blocks, axis=0, return_inverse=True)[1]
        count, rows = min(len(np.unique(block[ours])), len(np.unique(block[theirs]))), []

        def residuals(values: np.ndarray, members: np.ndarray) -> np.ndarray:
            return np.bincount(block, members * (values - values[members].mean()) / members.sum())

        for band in stack.patch.bands:
            for day, values in zip(stack.dates, stack.profile(band), strict=True):
                squares = ((residuals(values, ours) - residuals(values, theirs)) ** 2).sum()
                margin = np.nan
                if count > 1:
                    margin = scipy.special.stdtrit(count - 1, 0.975) * np.sqrt(squares * count / (count - 1))
                rows.append((band, str(day), float(values[ours].mean() - values[theirs].mean()), float(margin)))
        return cls(pd.DataFrame(rows, columns=["band", "date", "difference", "margin"]))

    def figure(self) -> "Figure":
        """Plot each band's difference with its interval shaded."""
        difference, margin = self.rows["difference"], self.rows["margin"]
        rows = self.rows.assign(lower=difference - margin, upper=difference + margin)
        lines = {str(band): part for band, part in rows.groupby("band", sort=False)}
        chart = _shaded_lines(lines, line_colours.for_bands(list(lines)), "difference")
        return chart.update_yaxes(title="Difference in mean reflectance", zeroline=True, zerolinewidth=2)


def _shaded_lines(
    lines: Mapping[str, pd.DataFrame],
    palette: Sequence[str],
    middle: str,
    hidden: Collection[str] = (),
    outlined: bool = False,
) -> "Figure":
    """Plot lines with their ranges. A map's colours need to be `outlined` to show on a light and on a dark page."""
    from plotly.graph_objects import Figure

    chart = Figure(layout={"legend": {"orientation": "h", "y": -0.12}})
    outline = colours.css(colours.SLATE)
    for (name, rows), colour in zip(lines.items(), palette, strict=True):
        shared = {"legendgroup": name, "visible": "legendonly" if name in hidden else True, "name": escape(name)}
        chart.add_scatter(
            x=[*rows["date"], *rows["date"][::-1]],
            y=[*rows["lower"], *rows["upper"][::-1]],
            fill="toself",
            fillcolor=colour,
            opacity=0.15,
            mode="none",
            showlegend=False,
            hoverinfo="skip",
            **shared,
        )
        shared |= {"x": rows["date"], "y": rows[middle]}
        if outlined:
            chart.add_scatter(
                mode="lines", line={"color": outline, "width": 4}, showlegend=False, hoverinfo="skip", **shared
            )
        marker = {"size": 7, "line": {"color": outline, "width": 1}} if outlined else {"size": 4}
        chart.add_scatter(mode="lines+markers", marker=marker, line={"color": colour, "width": 2.5}, **shared)
    return chart
