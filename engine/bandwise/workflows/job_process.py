"""The process that `jobs.submit` starts."""

import sys
from pathlib import Path

from bandwise.experiments.jobs import run_in_turn
from bandwise.store.workspace import Workspace

if __name__ == "__main__":
    run_in_turn(Workspace(Path(sys.argv[1])), sys.argv[2])
