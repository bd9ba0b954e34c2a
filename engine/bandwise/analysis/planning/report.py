"""A plan as one HTML file that opens offline."""

import base64
import io
from datetime import date
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment
from plotly.offline import get_plotlyjs

from bandwise.analysis.audit import audit
from bandwise.analysis.errors.inspection import Errors
from bandwise.analysis.planning import wording
from bandwise.analysis.planning.plan import Plan
from bandwise.core.colours import css
from bandwise.store import datasets, results


class _Map(NamedTuple):
    jpeg: str
    caption: str
    key: list[tuple[str, str]]


def render(plan: Plan) -> str:
    """Return a plan's report, made from the template report.html."""
    figures = {
        "Score against data volume": plan.volume_figure(),
        "Score against cost": plan.cost_figure(),
        "What each band is worth": plan.band_worth_figure(),
    }
    audited = audit(plan.measurements.store, plan.sweep)
    template = Environment(autoescape=True).from_string(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))
    return template.render(
        title=f"Sensor plan for {wording.goal(plan)} on {plan.sweep.dataset_label}",
        origin=f"Made by Bandwise on {date.today()} from the sweep {plan.sweep.full_title}.",
        limits=wording.limits(plan),
        sweep_id=plan.sweep.id,
        verdict=plan.verdict,
        checks=[wording.check_remark(plan, choice) for choice in plan.choices if choice.check],
        tables=[plan.tables.sensors, plan.tables.subsets],
        figures={
            name: figure.update_layout(template="simple_white").to_html(include_plotlyjs=False, full_html=False)
            for name, figure in figures.items()
            if figure is not None
        },
        plotly=get_plotlyjs(),
        map=_map(plan) if plan.sweep.has_imagery else None,
        assumptions=[*plan.assumptions, audited] if audited else plan.assumptions,
        sources={choice.name: choice.sensor.source for choice in plan.choices},
    )


def _map(plan: Plan) -> _Map:
    """Map the errors of the best checked sensor, or else of the run that is nearest the best configuration."""
    store, best = plan.measurements.store, plan.options[0]
    runs = [run for run in results.runs(store, plan.sweep) if run.configuration.label == best.bands]
    nearest = min(runs, key=lambda run: abs(run.level - best.level))
    run = next((choice.check.run for choice in plan.choices if choice.check), nearest)
    errors = Errors(store, run, datasets.load(store, plan.sweep.dataset))
    view, buffer = errors.first_view(), io.BytesIO()
    errors.overlaid(view).convert("RGB").save(buffer, "JPEG", quality=90, subsampling=0)
    return _Map(
        base64.b64encode(buffer.getvalue()).decode(),
        f"Test errors of {run.title} ({run.sweep.title}) in {view.scene.name}.",
        [(name, css(colour)) for name, colour in errors.picture(view).key],
    )
