from argparse import Namespace

from engine.store.workspace import Workspace
from engine.workflows.choose_sweep import choose_sweep, describe
from engine.workflows.estimate import size
from engine.workflows.prune import prune


def run(options: Namespace) -> None:
    workspace = Workspace.current()
    sweep = choose_sweep(workspace, options.dataset, options.model, options.sweep)
    freed = prune(workspace, sweep["sweep_id"], options.keep_best)
    print(f"Freed {size(freed)} from {describe(sweep)}. Scores and predictions stay.")
