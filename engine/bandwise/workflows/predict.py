"""Map whole images with a trained run."""

import time
from concurrent.futures import as_completed
from functools import partial

from bandwise.core.progress import Report, Status
from bandwise.experiments.executors import executor_for
from bandwise.mapping.planning import Mapping, PredictRequest, mappings
from bandwise.store.workspace import Workspace

SECONDS_BETWEEN_REPORTS = 0.3


def predict(workspace: Workspace, request: PredictRequest, report: Report = lambda status: None) -> list[Mapping]:
    planned = mappings(workspace, request)
    from bandwise.mapping.mapper import map_image  # Imports torch, which a refusal need not wait for.

    start = last = time.monotonic()

    def progress(done: int, share_of_next: float) -> None:
        nonlocal last
        if time.monotonic() - last > SECONDS_BETWEEN_REPORTS:
            last, share = time.monotonic(), (done + share_of_next) / len(planned)
            report(Status(done, len(planned), share, (last - start) * (1 / share - 1) if share else None, "image"))

    if request.scheduler:
        with executor_for(len(planned), 1, request.scheduler) as cluster:
            futures = [cluster.submit(map_image, workspace, mapping, request.preview) for mapping in planned]
            for done, future in enumerate(as_completed(futures), 1):
                future.result()
                progress(done, 0)
    else:
        for done, mapping in enumerate(planned):
            map_image(workspace, mapping, request.preview, partial(progress, done))
    report(Status(len(planned), len(planned), 1.0, None, "image"))
    return planned
