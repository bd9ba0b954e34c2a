"""A stamp of the jobs, which the server gives out so that a browser can tell when its tray is out of date."""

from collections.abc import Iterable

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

import bandwise

JOBS_URL = "/jobs/stamp"


def stamp_of(listed: Iterable["bandwise.JobSummary"]) -> str:
    """Return a text that changes whenever the tray would, and means nothing to another process."""
    return str(hash(tuple((each.job.id, each.job.state, each.job.status, each.job.sweep) for each in listed)))


def serve_stamp(request: Request) -> Response:
    """Answer with the stamp of the workspace's jobs."""
    return PlainTextResponse(stamp_of(bandwise.JobSummary.listing(bandwise.Workspace())))
