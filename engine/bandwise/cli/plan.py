import json
from argparse import Namespace

from bandwise.analysis.planning import wording
from bandwise.analysis.planning.band_worth import band_worth
from bandwise.analysis.planning.choices import Limits
from bandwise.analysis.planning.plan import Plan
from bandwise.cli.printing import print_rows
from bandwise.core.files import check_outputs, write_whole
from bandwise.store.workspace import Workspace
from bandwise.workflows.choose_sweep import choose_sweep, describe


def run(options: Namespace) -> None:
    workspace = Workspace.current()
    check_outputs(filter(None, [options.report]), (), options.overwrite)
    sweep = choose_sweep(workspace, options.dataset, options.model, options.sweep)
    asked = (
        sweep,
        options.target,
        options.score,
        Limits(options.area, options.budget, options.revisit, options.free),
        options.gsd,
    )
    if options.check:
        _check(Plan.of(workspace, *asked), options.check)
    plan = Plan.of(workspace, *asked)
    if options.report:
        from bandwise.analysis.planning.report import report  # Brings Plotly and GDAL, which a plain plan does without.

        write_whole(options.report, report(plan))
    found: dict = {
        "sweep_id": sweep["sweep_id"],
        "verdict": wording.verdict(plan),
        "recommendation": plan.recommendation and plan.recommendation.sensor.name,
        "configurations": wording.configuration_rows(plan, plan.configurations),
        "closest": wording.configuration_rows(plan, [] if plan.configurations else plan.options[:3]),
        "pareto_front": wording.configuration_rows(plan, plan.volume_front),
        "sensors": wording.sensor_rows(plan),
        "checks": [wording.check_remark(plan, choice) for choice in plan.choices if choice.check],
        "band_worth": band_worth(workspace, sweep),
        "assumptions": wording.assumptions(plan),
    }
    if options.json:
        print(json.dumps(found, indent=2))
        return
    print(f"Sweep: {describe(sweep)}\n", *found["verdict"], *found["checks"], sep="\n")
    print_rows("Subsets that reach the target, each at its coarsest", found["configurations"])
    print_rows("Closest", found["closest"])
    print_rows("Pareto front of score against data volume", found["pareto_front"])
    print_rows("Sensors", found["sensors"])
    print_rows("What each band is worth, in points of IoU", found["band_worth"])
    print("", *found["assumptions"], sep="\n")


def _check(plan: Plan, name: str) -> None:
    from bandwise.cli.progress import progress_bar
    from bandwise.experiments import jobs  # Only a check trains, so only it waits for these imports.

    request = plan.check_of(name)
    with progress_bar() as show:
        jobs.run_here(plan.workspace, request, show)
