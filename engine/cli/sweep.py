import shlex
from argparse import Namespace

from engine.cli.printing import print_table
from engine.cli.progress import progress_bar
from engine.store import results
from engine.store.workspace import Workspace
from engine.workflows import jobs
from engine.workflows.audit import audit
from engine.workflows.choose_sweep import describe
from engine.workflows.estimate import estimate
from engine.workflows.sweep_plan import SweepPlan
from engine.workflows.sweep_settings import SweepRequest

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
