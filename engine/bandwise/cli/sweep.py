import shlex
from argparse import Namespace

from bandwise.analysis.audit import audit
from bandwise.cli.printing import print_table
from bandwise.cli.progress import progress_bar
from bandwise.experiments import jobs
from bandwise.experiments.estimate import estimate
from bandwise.experiments.settings import SweepRequest
from bandwise.experiments.tasks import SweepPlan
from bandwise.store import results
from bandwise.store.workspace import Workspace
from bandwise.workflows.choose_sweep import describe

COLUMNS = ("run_id", "bands", "level", "seed", "iou", "iou_low", "iou_high", "iou_val", "iou_ceiling", "levelled_off")


def run(options: Namespace) -> None:
    workspace = Workspace.current()
    given = {name: value for name, value in vars(options).items() if name in SweepRequest.model_fields}
    request = SweepRequest(**{name: value for name, value in given.items() if value is not None})
    plan = SweepPlan(workspace, request)
    print(describe(plan.sweep.row()))
    plan.sweep.dataset.check_files()
    print(f"{estimate(plan)}{', if run on this machine' * bool(request.scheduler)}.", flush=True)
    if options.dry_run:
        return
    with progress_bar() as show:
        jobs.run_here(workspace, request, show)
    sweep = plan.sweep
    if request.until_level:
        print("Each doubling is a sweep of its own. These are the first; the Results page has the rest.")
    print_table(COLUMNS, ([row[name] for name in COLUMNS] for row in results.runs(workspace, sweep.id)))
    if checked := audit(workspace, sweep.row()):
        print(checked)
    print(f"Next: bandwise fit {shlex.quote(request.dataset)} --sweep {sweep.id}, or bandwise app")
