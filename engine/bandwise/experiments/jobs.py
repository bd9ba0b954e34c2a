"""Long work as jobs: a file that any process can read, and perhaps a process that outlives its starter."""

import os
import subprocess
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import Any, Literal, TypeVar

import psutil
from pydantic import ValidationError

from bandwise.core.files import require_writable, write_whole
from bandwise.core.progress import Report, Status, silent
from bandwise.core.record import Record
from bandwise.core.requests import CropRequest, PredictRequest, RepairRequest, Request, SweepRequest
from bandwise.errors import BandwiseError, CancelledError
from bandwise.store.integrity import is_intact
from bandwise.store.workspace import Store

QUEUE_POLL_SECONDS = 0.3
MOST_ENDED_JOBS = 50
# The module that a job's own process runs. It lies above this one, since it must reach every kind of work.
WORKER = "bandwise.api.worker"

if sys.platform == "win32":
    APART: dict[str, Any] = {"creationflags": subprocess.DETACHED_PROCESS}
else:
    # A process group of its own is spared the terminal's Ctrl-C. A session of its own would be spared its niceness
    # too, where Linux schedules by session.
    APART: dict[str, Any] = {"process_group": 0}

State = Literal["queued", "running", "done", "failed", "cancelled", "died"]
Result = TypeVar("Result")


class Priority(IntEnum):
    """How urgent a job is, as its process's niceness. It waits for the earlier jobs that are at least as urgent."""

    AWAITED = 5
    NORMAL = 10
    BACKGROUND = 19


class Job(Record):
    """A request that is being carried out, or has been: in a process of its own, or else in its caller's."""

    id: str
    sweep: SweepRequest | None = None
    prediction: PredictRequest | None = None
    crops: CropRequest | None = None
    repair: RepairRequest | None = None
    priority: Priority
    own_process: bool
    pid: int
    born: float
    submitted: float
    state: State = "queued"
    status: Status = Status()
    message: str = ""

    @property
    def request(self) -> Request:
        """What it was asked to do."""
        request = self.sweep or self.prediction or self.crops or self.repair
        assert request
        return request

    @property
    def is_active(self) -> bool:
        """Whether it is queued or running."""
        return self.state in ("queued", "running")

    @property
    def failure(self) -> str:
        """Why it failed or died, or nothing if it did neither."""
        if self.state not in ("failed", "died"):
            return ""
        return self.message

    def process(self) -> psutil.Process | None:
        """Return its process, or None once that has ended, even if another has taken its number."""
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            if abs(_birth(process) - self.born) < 2 and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None


def submit(store: Store, request: Request, priority: Priority = Priority.NORMAL) -> Job:
    """Start a request in a process of its own, unless it is already queued or running."""
    with store.lock("jobs"):
        if (twin := latest(store, request)) and twin.is_active:
            return twin
        job_id = uuid.uuid4().hex[:12]
        command = [sys.executable, "-P", "-m", WORKER, str(store.root), job_id]
        # The job keeps the working folder, which a request's paths may be relative to, and imports this very package.
        paths = os.pathsep.join(filter(None, [str(Path(__file__).parents[2]), os.getenv("PYTHONPATH")]))
        require_writable(store.folder("jobs"))
        with log_path(store, job_id).open("wb") as log:
            process = subprocess.Popen(
                command,
                env=os.environ | {"PYTHONPATH": paths},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **APART,
            )
        return _register(store, job_id, request, priority, process.pid)


def run_here(store: Store, request: Request, work: Callable[[Report], Result], report: Report) -> Result:
    """Do a request's work at once in this process, as a job that the app can see and cancel."""
    with store.lock("jobs"):
        job = _register(store, uuid.uuid4().hex[:12], request, Priority.NORMAL, os.getpid())
    return _run(store, job, work, report)


def run_in_turn(store: Store, job_id: str, perform: Callable[[Request, Report], object]) -> None:
    """Carry out a submitted job in this process, which is its own, once the jobs before it have ended."""
    with store.lock("jobs"):
        job = _read(_path(store, job_id))
    assert job is not None
    with suppress(psutil.AccessDenied):
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS if sys.platform == "win32" else job.priority.value)
    while any(_goes_before(other, job) for other in listing(store)):
        time.sleep(QUEUE_POLL_SECONDS)
    _run(store, job, lambda report: perform(job.request, report), silent)


def listing(store: Store) -> list[Job]:
    """List the jobs, the newest first."""
    jobs = filter(None, map(_read, store.folder("jobs").glob("*.json")))
    return sorted(jobs, key=lambda job: job.submitted, reverse=True)


def active_sweeps(store: Store, dataset: str) -> list[tuple[Job, SweepRequest]]:
    """List the sweeps of a dataset that are queued or running."""
    return [(job, job.sweep) for job in listing(store) if job.is_active and job.sweep and job.sweep.dataset == dataset]


def follow_dataset(store: Store, dataset: str, new_name: str | None) -> None:
    """Point the ended sweeps of a dataset at its new name, or forget them if it has been deleted."""
    with store.lock("jobs"):
        for job in listing(store):
            if job.is_active or not job.sweep or job.sweep.dataset != dataset:
                continue
            if new_name:
                _write(store, job, sweep=job.sweep.model_copy(update={"dataset": new_name}))
            else:
                _path(store, job.id).unlink()


def latest(store: Store, request: Request) -> Job | None:
    """Return the newest job with this request, if there is one."""
    return next((job for job in listing(store) if job.request == request), None)


def cancel(store: Store, job_id: str) -> None:
    """Stop a job. Its finished runs stay.

    A process of its own is ended, with its workers. A caller's, which may be a notebook's, is only asked to stop.
    """
    if not (job := _read(_path(store, job_id))) or not job.is_active or not (process := job.process()):
        return
    if not job.own_process:
        _cancel_path(store, job_id).touch()
        return
    with suppress(psutil.NoSuchProcess):
        process.kill()
    while job.process():
        time.sleep(0.01)
    _write(store, job, state="cancelled")


def repair(store: Store) -> list[str]:
    """Set aside the jobs' files that cannot be read, and say so."""
    damaged = [path for path in store.folder("jobs").glob("*.json") if not is_intact(path)]
    for path in damaged:
        store.set_aside(path)
    return [f"Took the damaged job {path.stem} off the list. What it finished is stored." for path in damaged]


def log_path(store: Store, job_id: str) -> Path:
    """Return the file that holds what a job's own process printed."""
    return _path(store, job_id).with_suffix(".log")


def _run(store: Store, job: Job, work: Callable[[Report], Result], report: Report) -> Result:
    job = _write(store, job, state="running")

    def record(status: Status) -> None:
        nonlocal job
        if _cancel_path(store, job.id).exists():
            raise CancelledError("The work was cancelled. What it finished is stored; repeat it to carry on.")
        job = _write(store, job, status=status)
        report(status)

    try:
        result = work(record)
    except (KeyboardInterrupt, CancelledError):
        _write(store, job, state="cancelled")
        raise
    except Exception as error:
        message = str(error) if isinstance(error, BandwiseError) else f"{type(error).__name__}: {error}"
        _write(store, job, state="failed", message=message)
        raise
    _write(store, job, state="done", message=str(result) if job.repair else "")
    return result


def _register(store: Store, job_id: str, request: Request, priority: Priority, pid: int) -> Job:
    for old in [job for job in listing(store) if not job.is_active][MOST_ENDED_JOBS:]:
        for path in store.folder("jobs").glob(f"{old.id}.*"):
            path.unlink()
    job = Job(
        id=job_id,
        sweep=request if isinstance(request, SweepRequest) else None,
        prediction=request if isinstance(request, PredictRequest) else None,
        crops=request if isinstance(request, CropRequest) else None,
        repair=request if isinstance(request, RepairRequest) else None,
        priority=priority,
        own_process=pid != os.getpid(),
        pid=pid,
        born=_birth(psutil.Process(pid)),
        submitted=time.time(),
    )
    return _write(store, job)


def _birth(process: psutil.Process) -> float:
    """Return when a process began, counted from boot, which a change of the clock does not move."""
    return process.create_time() - psutil.boot_time()


def _goes_before(other: Job, job: Job) -> bool:
    return other.is_active and other.submitted < job.submitted and other.priority <= job.priority


def _read(path: Path) -> Job | None:
    try:
        job = Job.model_validate_json(path.read_bytes())
        if job.is_active and not job.process():
            # Read again: it may have finished properly just now.
            job = Job.model_validate_json(path.read_bytes())
            return job.model_copy(update={"state": "died", "message": _death(job, path)}) if job.is_active else job
    except (OSError, ValidationError, BandwiseError):
        return None
    return job


def _death(job: Job, path: Path) -> str:
    """Say that a job's process ended early, with the exception that it printed, if any."""
    log = path.with_suffix(".log")
    printed = log.read_text(encoding="utf-8", errors="replace") if log.exists() else ""
    cause = "It was killed, perhaps for lack of memory."
    if "Traceback (most recent call last)" in printed:
        cause = f"It printed: {printed.strip().splitlines()[-1][:300]} (see {log})."
    return (
        f"Its process ended without finishing, at {job.status.share:.0%}. {cause} What it finished is stored; start it "
        "again to carry on."
    )


def _write(store: Store, job: Job, **changes: object) -> Job:
    job = job.model_copy(update=changes)
    write_whole(_path(store, job.id), job.model_dump_json())
    return job


def _path(store: Store, job_id: str) -> Path:
    return store.folder("jobs") / f"{job_id}.json"


def _cancel_path(store: Store, job_id: str) -> Path:
    return _path(store, job_id).with_suffix(".cancel")
