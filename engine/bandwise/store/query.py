"""A user's SQL: one SELECT, read-only, in a process that is killed when it takes too long or too much.

DuckDB's own limits are not enough. Its memory limit does not cover every function, and it still lets COPY write to
the temporary folder when external access is off.
"""

import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pyarrow
from pyarrow import ipc

from bandwise.errors import QueryError
from bandwise.store import database
from bandwise.store.workspace import Workspace


@dataclass(frozen=True)
class Limits:
    seconds: float = 10
    megabytes: int = 1000
    rows: int = 200_000
    result_megabytes: int = 100


@dataclass(frozen=True)
class Answer:
    table: pyarrow.Table
    truncated: bool


def run_query(workspace: Workspace, sql: str, limits: Limits = Limits()) -> Answer:
    with TemporaryDirectory(prefix="bandwise-") as name:
        folder = Path(name)
        source = database.for_query(workspace, folder / "snapshot.duckdb")
        (folder / "query.sql").write_text(sql, encoding="utf-8", errors="replace")
        script = str(Path(__file__).with_name("query_process.py"))
        command = [
            sys.executable,
            "-P",
            script,
            str(limits.rows + 1),
            str(limits.megabytes),
            str(limits.seconds),
            str(source),
        ]
        with subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
            try:
                _watch(process, limits)
            finally:
                process.kill()
        table = _collect(folder, process.returncode, limits)
    return Answer(table.slice(0, limits.rows), table.num_rows > limits.rows)


def _watch(process: subprocess.Popen, limits: Limits) -> None:
    deadline = time.monotonic() + limits.seconds
    while process.poll() is None:
        if time.monotonic() > deadline:
            raise QueryError(f"The query ran past the limit of {limits.seconds:g} s. Filter or aggregate sooner.")
        with suppress(psutil.Error):
            if psutil.Process(process.pid).memory_info().rss > limits.megabytes * 1e6:
                raise QueryError(f"The query needed more than {limits.megabytes} MB. Filter or aggregate sooner.")
        time.sleep(0.005)


def _collect(folder: Path, status: int, limits: Limits) -> pyarrow.Table:
    if (folder / "error.txt").exists():
        raise QueryError((folder / "error.txt").read_text(encoding="utf-8"))
    if status:
        raise QueryError(f"The query's process ended with status {status}. Try a simpler query.")
    if (folder / "answer.arrow").stat().st_size > limits.result_megabytes * 1e6:
        raise QueryError(f"The answer is larger than {limits.result_megabytes} MB. Select fewer rows or columns.")
    return ipc.open_stream((folder / "answer.arrow").read_bytes()).read_all()
