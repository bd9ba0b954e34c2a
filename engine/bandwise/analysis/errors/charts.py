"""Charts of overlap rates, and of scores against the threshold."""

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

from bandwise.core.colours import CHART
from bandwise.core.runs import Overlap, Run
from bandwise.metrics.scores import SCORES

if TYPE_CHECKING:
    import pandas as pd
    import plotly.graph_objects as go

CHANCE_MARK = {"symbol": "line-ns", "line": {"width": 3, "color": "#e6c200"}}


def overlap(rates: Sequence[tuple[Run, Overlap]]) -> "go.Figure":
    """Chart each run's overlap rates as bars, with a mark at what chance would give."""
    import pandas as pd
    import plotly.express as px

    table = pd.DataFrame([rate for _, rate in rates]).assign(run=[escape(run.short_name) for run, _ in rates])
    panels = {"y": "run", "facet_col": "error", "facet_col_spacing": 0.08}
    chart = px.bar(table, x="ror", color="error", color_discrete_sequence=[CHART[1], CHART[0]], **panels)
    chart.add_traces(px.scatter(table, x="chance", **panels).update_traces(marker=CHANCE_MARK).data)
    chart.update_xaxes(range=[0, 100], title="Overlap rate, %").update_yaxes(title=None, type="category", dtick=1)
    chart.add_vline(50, line_dash="dot", line_color="gray")
    chart.for_each_annotation(lambda note: note.update(text=note.text.removeprefix("error=")))
    margin = {"l": 0, "r": 0, "t": 30, "b": 0}
    return chart.update_layout(showlegend=False, height=24 * table["run"].nunique() + 110, margin=margin)


def thresholds(table: "pd.DataFrame", best: float) -> "go.Figure":
    """Chart a table of `Errors.thresholds`, with a line at the `best` threshold."""
    import plotly.express as px

    labelled = table.rename(columns={name: SCORES[name].label for name in table.columns if name in SCORES})
    long = labelled.melt(["set", "threshold"], var_name="score", value_name="%")
    chart = px.line(long, x="threshold", y="%", color="score", line_dash="set", color_discrete_sequence=CHART)
    chart.add_vline(best, line_color="gray").update_xaxes(title="Threshold")
    return chart.update_layout(legend={"orientation": "h", "y": -0.2, "title": None}, height=440)
