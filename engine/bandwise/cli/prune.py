from argparse import Namespace

from bandwise.experiments.estimate import size
from bandwise.store.workspace import Workspace
from bandwise.workflows.choose_sweep import choose_sweep, describe
from bandwise.workflows.prune import prune


def run(options: Namespace) -> None:
    workspace = Workspace.current()
    sweep = choose_sweep(workspace, options.dataset, options.model, options.sweep)
    freed = prune(workspace, sweep["sweep_id"], options.keep_best)
    print(f"Freed {size(freed)} from {describe(sweep)}. Scores and predictions stay.")
