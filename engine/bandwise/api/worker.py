"""The process that carries out a submitted job."""

import sys

from bandwise.api.workspace import Workspace
from bandwise.core.progress import Report
from bandwise.core.requests import PredictRequest, Request, SweepRequest
from bandwise.experiments import jobs


def perform(workspace: Workspace, request: Request, report: Report) -> None:
    """Do the work that a request asks for."""
    if isinstance(request, SweepRequest):
        from bandwise.experiments.sweeps import run_sweep

        run_sweep(workspace.store, request, report)
    elif isinstance(request, PredictRequest):
        from bandwise.mapping.mapper import predict

        predict(workspace.store, request, report)
    else:
        from bandwise.api.crops import CropStudy

        CropStudy(workspace, request.study).perform(request, report)


if __name__ == "__main__":
    opened = Workspace(sys.argv[1])
    jobs.run_in_turn(opened.store, sys.argv[2], lambda request, report: perform(opened, request, report))
