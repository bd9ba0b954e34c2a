"""The workspace's database, opened briefly under a lock because DuckDB admits one writing process at a time."""

import re
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from bandwise.core.files import file_hash, file_stamp, staged
from bandwise.errors import FormatError, require_format
from bandwise.store.workspace import PROJECT_ROOT, Workspace

FORMAT = 1
LOCK_SECONDS = 20
LARGE_BYTES = 64 << 20
SHIPPED = PROJECT_ROOT / "results.duckdb"
RUN_TABLES = (
    "block_counts",
    "block_shapes",
    "probability_counts",
    "overlap_rates",
    "class_scores",
    "scene_scores",
    "validation_scores",
    "curves",
    "runs",
)

Row = dict[str, Any]


@contextmanager
def reading(workspace: Workspace) -> Iterator[DuckDBPyConnection]:
    with workspace.lock("database"):
        _bring_up_to_date(workspace)
        with open_checked(workspace.database) as connection:
            yield connection


@contextmanager
def writing(workspace: Workspace) -> Iterator[DuckDBPyConnection]:
    """One transaction."""
    with workspace.lock("database"):
        _bring_up_to_date(workspace)
        with _connected(workspace.database) as connection:
            _mark(workspace).write_text(uuid.uuid4().hex)
            connection.begin()
            yield connection
            connection.commit()


def rows(workspace: Workspace, query: str) -> list[Row]:
    """Answers are kept until the database changes, and are shared: do not alter them."""
    return _kept_rows(workspace, query, version(workspace))


def version(workspace: Workspace) -> tuple[object, ...]:
    """Changes whenever the contents may have. A file's time alone can be too coarse for that."""
    mark = _mark(workspace).read_text() if _mark(workspace).exists() else ""
    return mark, *(file_stamp(path) for path in (workspace.database, _log(workspace.database), SHIPPED))


def is_large(workspace: Workspace) -> bool:
    return workspace.database.stat().st_size > LARGE_BYTES


def for_query(workspace: Workspace, snapshot: Path) -> Path:
    """A copy, so that no writer waits; but a large database takes longer to copy than most queries do."""
    with workspace.lock("database"):
        _bring_up_to_date(workspace)
        if is_large(workspace):
            return workspace.database
        for source, target in ((workspace.database, snapshot), (_log(workspace.database), _log(snapshot))):
            if source.exists():
                shutil.copyfile(source, target)
    return snapshot


def create(path: Path) -> None:
    with _disk_errors(path), duckdb.connect() as connection:
        # The default block of 256 KB is mostly empty in the small tables; below 64 KB, counts are not bit-packed.
        connection.execute(f"ATTACH {literal(path)} AS created (BLOCK_SIZE 65536); USE created")
        connection.execute(Path(__file__).with_name("schema.sql").read_text(encoding="utf-8"))
        connection.execute(f"INSERT INTO meta VALUES ({FORMAT}, NULL); CHECKPOINT")


@contextmanager
def open_checked(path: Path) -> Iterator[DuckDBPyConnection]:
    """Read-only, so that a file of another format is left untouched."""
    with _connected(path, read_only=True) as connection:
        try:
            found = _rows(connection, "SELECT format FROM meta")[0]["format"]
        except (duckdb.CatalogException, duckdb.BinderException, IndexError):
            found = "unknown"
        require_format(found, FORMAT, str(path))
        yield connection


def delete_runs(connection: DuckDBPyConnection, condition: str) -> None:
    """`condition` is on the columns of `results`. Sweeps that are left empty go too."""
    for table in RUN_TABLES:
        doomed = f"SELECT run_id FROM runs JOIN sweeps USING (sweep_id) WHERE {condition}"
        connection.execute(f"DELETE FROM {table} WHERE run_id IN ({doomed})")
    connection.execute("DELETE FROM sweeps WHERE sweep_id NOT IN (SELECT sweep_id FROM runs)")


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


@contextmanager
def _connected(path: Path, read_only: bool = False) -> Iterator[DuckDBPyConnection]:
    """Waits for a user's query, which holds DuckDB's own lock but not ours."""
    deadline = time.monotonic() + LOCK_SECONDS
    with _disk_errors(path):
        while True:
            try:
                connection = duckdb.connect(path, read_only=read_only)
                break
            except duckdb.IOException as error:
                if not re.search("lock|another process", str(error)) or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)
        with connection:
            yield connection


@contextmanager
def _disk_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        duckdb.IOException,
        duckdb.FatalException,
        duckdb.TransactionException,
        duckdb.SerializationException,
    ) as error:
        raise FormatError(
            f"{path} cannot be used ({str(error).splitlines()[0]}). Free some room on its disk, close any other "
            "program that has it open, or upgrade Bandwise if a later release wrote it."
        ) from error


def _rows(connection: DuckDBPyConnection, query: str) -> list[Row]:
    result = connection.execute(query)
    columns = [column[0] for column in result.description]
    return [dict(zip(columns, row, strict=True)) for row in result.fetchall()]


_current: dict[Path, tuple[object, ...]] = {}


def _bring_up_to_date(workspace: Workspace) -> None:
    if _current.get(workspace.database) == version(workspace):
        return
    if not workspace.database.exists():
        # The log of a database that was deleted would be replayed into the new one.
        _log(workspace.database).unlink(missing_ok=True)
        with staged(workspace.database) as draft:
            create(draft)
    shipped = file_hash(SHIPPED)
    with open_checked(workspace.database) as connection:
        stale = _rows(connection, "SELECT shipped FROM meta")[0]["shipped"] != shipped
    if stale:
        with _connected(workspace.database) as connection:
            _take_shipped(connection, shipped)
    _current[workspace.database] = version(workspace)


def _take_shipped(connection: DuckDBPyConnection, shipped: str) -> None:
    connection.execute(f"ATTACH {literal(SHIPPED)} AS shipped (READ_ONLY); BEGIN")
    delete_runs(connection, "source <> 'local'")
    for table in ("sweeps", *RUN_TABLES):
        connection.execute(f"INSERT INTO {table} BY NAME FROM shipped.{table}")
    connection.execute("""
        CREATE TABLE IF NOT EXISTS crop_scores AS FROM shipped.crop_scores LIMIT 0;
        DELETE FROM crop_scores WHERE source <> 'local';
        INSERT INTO crop_scores BY NAME FROM shipped.crop_scores
    """)
    connection.execute("DROP SCHEMA IF EXISTS published CASCADE; CREATE SCHEMA published")
    listing = "SELECT table_name FROM duckdb_tables() WHERE database_name = 'shipped' AND schema_name = 'published'"
    for (table,) in connection.execute(listing).fetchall():
        connection.execute(f"CREATE TABLE published.{table} AS FROM shipped.published.{table}")
    connection.execute(f"UPDATE meta SET shipped = '{shipped}'; COMMIT")


@lru_cache(maxsize=128)
def _kept_rows(workspace: Workspace, query: str, version: object) -> list[Row]:
    with reading(workspace) as connection:
        return _rows(connection, query)


def _mark(workspace: Workspace) -> Path:
    return workspace.folder("locks") / "last-write"


def _log(database: Path) -> Path:
    return database.with_name(f"{database.name}.wal")
