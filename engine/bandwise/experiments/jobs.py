"""Long work as jobs: a file that any process can read, and a process that outlives its starter."""

import os
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from enum import IntEnum
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import psutil
from pydantic import ValidationError

from bandwise.core.files import write_whole
from bandwise.core.progress import Report, Status
from bandwise.core.record import Record
from bandwise.errors import BandwiseError
from bandwise.experiments.settings import SweepRequest
from bandwise.experiments.sweeps import run_sweep
from bandwise.experiments.tasks import SweepPlan
from bandwise.mapping.planning import PredictRequest, mappings
from bandwise.store.workspace import Workspace
from bandwise.workflows.crops.request import CropRequest
from bandwise.workflows.predict import predict

QUEUE_POLL_SECONDS = 0.3
KEPT_JOBS = 50

if sys.platform == "win32":
    APART: dict[str, Any] = {"creationflags": subprocess.DETACHED_PROCESS}
else:
    # A process group of its own is spared the terminal's Ctrl-C. A session of its own would be spared its niceness
    # too, where Linux schedules by session.
    APART: dict[str, Any] = {"process_group": 0}

Request = SweepRequest | PredictRequest | CropRequest
State = Literal["queued", "running", "done", "failed", "cancelled", "died"]


class Niceness(IntEnum):
    """A job waits for the earlier ones that are no nicer than itself."""

    AWAITED = 5
    SWEEP = 10
    FILLER = 19


class Job(Record):
    id: str
    request: Request
    niceness: Niceness
    pid: int
    born: float
    submitted: float
    state: State = "queued"
    status: Status = Status()
    message: str = ""

    @property
    def is_active(self) -> bool:
        return self.state in ("queued", "running")

    @property
    def failure(self) -> str:
        """Empty unless it failed or died."""
        if self.state not in ("failed", "died"):
            return ""
        return self.message or "The last attempt's process ended without finishing."

    def process(self) -> psutil.Process | None:
        """None once it has ended, even if another process has taken its number."""
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            if abs(_birth(process) - self.born) < 2 and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None


def submit(workspace: Workspace, request: Request, niceness: Niceness = Niceness.SWEEP) -> Job:
    """A request that is already queued or running is not submitted twice."""
    if isinstance(request, SweepRequest):
        SweepPlan(workspace, request)
    elif isinstance(request, PredictRequest):
        mappings(workspace, request)
    with workspace.lock("jobs"):
        if (twin := latest(workspace, request)) and twin.is_active:
            return twin
        job_id = uuid.uuid4().hex[:12]
        command = [sys.executable, "-P", "-m", "bandwise.workflows.job_process", str(workspace.root), job_id]
        # The job keeps the working folder, which a request's paths may be relative to.
        environment = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join(filter(None, [str(Path(__file__).parents[2]), os.getenv("PYTHONPATH")])),
        }
        with log_path(workspace, job_id).open("wb") as log:
            process = subprocess.Popen(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **APART
            )
        return _register(workspace, job_id, request, niceness, process.pid)


def run_here(workspace: Workspace, request: Request, report: Report) -> None:
    """Run at once in this process, and let the app see it."""
    with workspace.lock("jobs"):
        job = _register(workspace, uuid.uuid4().hex[:12], request, Niceness.SWEEP, psutil.Process().pid)
    _run(workspace, job, report)


def run_in_turn(workspace: Workspace, job_id: str) -> None:
    with workspace.lock("jobs"):
        job = _read(_path(workspace, job_id))
    assert job is not None
    with suppress(psutil.AccessDenied):
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS if sys.platform == "win32" else job.niceness.value)
    while any(_goes_before(other, job) for other in listing(workspace)):
        time.sleep(QUEUE_POLL_SECONDS)
    _run(workspace, job, lambda status: None)


def listing(workspace: Workspace) -> list[Job]:
    """The newest first."""
    jobs = filter(None, map(_read, workspace.folder("jobs").glob("*.json")))
    return sorted(jobs, key=lambda job: job.submitted, reverse=True)


def active_sweeps(workspace: Workspace, dataset: str) -> list[tuple[Job, SweepRequest]]:
    sweeps = [(job, job.request) for job in listing(workspace) if isinstance(job.request, SweepRequest)]
    return [(job, request) for job, request in sweeps if job.is_active and request.dataset == dataset]


def latest(workspace: Workspace, request: Request) -> Job | None:
    return next((job for job in listing(workspace) if job.request == request), None)


def cancel(workspace: Workspace, job_id: str) -> None:
    """Finished runs stay. The job's workers end with it."""
    if (job := _read(_path(workspace, job_id))) and job.is_active and (process := job.process()):
        with suppress(psutil.NoSuchProcess):
            process.kill()
        while job.process():
            time.sleep(0.01)
        _write(workspace, job, state="cancelled")


def log_path(workspace: Workspace, job_id: str) -> Path:
    return _path(workspace, job_id).with_suffix(".log")


def _run(workspace: Workspace, job: Job, report: Report) -> None:
    job = _write(workspace, job, state="running")

    def record(status: Status) -> None:
        nonlocal job
        job = _write(workspace, job, status=status)
        report(status)

    try:
        if isinstance(job.request, SweepRequest):
            run_sweep(workspace, job.request, record)
        elif isinstance(job.request, PredictRequest):
            predict(workspace, job.request, record)
        else:
            import_module("bandwise.workflows.crops.tasks").perform(workspace, job.request, record)
    except KeyboardInterrupt:
        _write(workspace, job, state="cancelled")
        raise
    except Exception as error:
        message = str(error) if isinstance(error, BandwiseError) else f"{type(error).__name__}: {error}"
        _write(workspace, job, state="failed", message=message)
        raise
    _write(workspace, job, state="done")


def _register(workspace: Workspace, job_id: str, request: Request, niceness: Niceness, pid: int) -> Job:
    for old in [job for job in listing(workspace) if not job.is_active][KEPT_JOBS:]:
        _path(workspace, old.id).unlink()
        log_path(workspace, old.id).unlink(missing_ok=True)
    born = _birth(psutil.Process(pid))
    return _write(
        workspace, Job(id=job_id, request=request, niceness=niceness, pid=pid, born=born, submitted=time.time())
    )


def _birth(process: psutil.Process) -> float:
    """Since boot, which a change of the clock does not move."""
    return process.create_time() - psutil.boot_time()


def _goes_before(other: Job, job: Job) -> bool:
    return other.is_active and other.submitted < job.submitted and other.niceness <= job.niceness


def _read(path: Path) -> Job | None:
    try:
        job = Job.model_validate_json(path.read_bytes())
        if job.is_active and not job.process():
            # Read again: it may have finished properly just now.
            job = Job.model_validate_json(path.read_bytes())
            return job.model_copy(update={"state": "died"}) if job.is_active else job
    except (OSError, ValidationError):
        return None
    return job


def _write(workspace: Workspace, job: Job, **changes: object) -> Job:
    job = job.model_copy(update=changes)
    write_whole(_path(workspace, job.id), job.model_dump_json())
    return job


def _path(workspace: Workspace, job_id: str) -> Path:
    return workspace.folder("jobs") / f"{job_id}.json"
