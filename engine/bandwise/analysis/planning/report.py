"""A plan as one HTML file that opens offline."""

import base64
import io
from datetime import date
from pathlib import Path

from jinja2 import Environment
from plotly.offline import get_plotlyjs

from bandwise.analysis.audit import audit
from bandwise.analysis.errors import pictures
from bandwise.analysis.errors.inspection import Inspected
from bandwise.analysis.planning import charts, wording
from bandwise.analysis.planning.band_worth import band_worth
from bandwise.analysis.planning.plan import Plan
from bandwise.analysis.views import first_test_view
from bandwise.core.colours import css
from bandwise.store import results
from bandwise.store.database import Row
from bandwise.workflows.choose_sweep import describe


def report(plan: Plan) -> str:
    sweep, worth = plan.evidence.sweep, band_worth(plan.workspace, plan.evidence.sweep)
    figures = {"Score against data volume": charts.volume_chart(plan)}
    figures |= {"Score against cost": charts.cost_chart(plan)} if plan.has_prices else {}
    figures |= {"What each band is worth": charts.worth_chart(worth)} if worth else {}
    template = Environment(autoescape=True).from_string(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))
    return template.render(
        title=f"Sensor plan for {wording.goal(plan)} on {sweep['dataset']}{' (synthetic)' * sweep['synthetic']}",
        origin=f"Made by Bandwise on {date.today()} from the sweep {describe(sweep)}.",
        verdict=wording.verdict(plan),
        checks=[wording.check_remark(plan, choice) for choice in plan.choices if choice.check],
        tables={
            "Sensors": wording.sensor_rows(plan),
            "Band subsets": wording.configuration_rows(plan, plan.configurations or plan.options),
        },
        figures={
            name: figure.update_layout(template="simple_white").to_html(include_plotlyjs=False, full_html=False)
            for name, figure in figures.items()
        },
        plotly=get_plotlyjs(),
        map=_map(plan),
        assumptions=[*wording.assumptions(plan), *filter(None, [audit(plan.workspace, sweep)])],
        sources={choice.sensor.name: choice.sensor.source for choice in plan.choices},
        commands=wording.commands(plan),
    )


def _map(plan: Plan) -> Row | None:
    """Of the best checked sensor, or else of the run nearest the best configuration. Shipped sweeps have no maps."""
    sweep, best = plan.evidence.sweep, plan.options[0]
    if sweep["source"] != "local" or sweep["outdated"]:
        return None
    runs = [run for run in results.runs(plan.workspace, sweep["sweep_id"]) if run["bands"] == best.bands]
    nearest = min(runs, key=lambda run: abs(run["level"] - best.level))
    inspected = Inspected.of(
        plan.workspace, next((each.check.run for each in plan.choices if each.check), nearest)["run_id"]
    )
    view, buffer = first_test_view(inspected.ground.dataset), io.BytesIO()
    errors = pictures.errors(inspected, view)
    image = pictures.overlaid(view.imagery(inspected.configuration), errors)
    image.convert("RGB").save(buffer, "JPEG", quality=90, subsampling=0)
    return {
        "jpeg": base64.b64encode(buffer.getvalue()).decode(),
        "caption": f"Test errors of {inspected.configuration} ({inspected.run['degradation']}) in {view.scene.name}.",
        "key": [(name, css(colour)) for name, colour in errors.key],
    }
