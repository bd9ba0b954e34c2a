"""The process that `jobs.submit` starts."""

import sys
from pathlib import Path

from engine.store.workspace import Workspace
from engine.workflows.jobs import run_in_turn

if __name__ == "__main__":
    run_in_turn(Workspace(Path(sys.argv[1])), sys.argv[2])
