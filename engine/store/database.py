"""The workspace's database, opened briefly under a lock because DuckDB admits one writing process at a time."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from engine.core.errors import FormatError, require_format
from engine.core.files import file_hash, file_stamp, staged
from engine.store.workspace import PROJECT_ROOT, Workspace

FORMAT = 1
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
        with duckdb.connect(workspace.database) as connection:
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


def copy_to(workspace: Workspace, target: Path) -> None:
    with workspace.lock("database"):
        _bring_up_to_date(workspace)
        if _log(workspace.database).exists():
            duckdb.connect(workspace.database).close()
        shutil.copyfile(workspace.database, target)


def create(path: Path) -> None:
    with duckdb.connect() as connection:
        # The default block of 256 KB is mostly empty in the small tables; below 64 KB, counts are not bit-packed.
        connection.execute(f"ATTACH {literal(path)} AS created (BLOCK_SIZE 65536); USE created")
        connection.execute(Path(__file__).with_name("schema.sql").read_text(encoding="utf-8"))
        connection.execute(f"INSERT INTO meta VALUES ({FORMAT}, NULL)")


@contextmanager
def open_checked(path: Path) -> Iterator[DuckDBPyConnection]:
    """Read-only, so that a file of another format is left untouched."""
    try:
        connection = duckdb.connect(path, read_only=True)
    except duckdb.Error as error:
        raise FormatError(
            f"{path} cannot be opened ({str(error).splitlines()[0]}). Close any other program that has it open."
        ) from error
    with connection:
        require_format(_rows(connection, "SELECT format FROM meta")[0]["format"], FORMAT, str(path))
        yield connection


def delete_runs(connection: DuckDBPyConnection, condition: str) -> None:
    """`condition` is on the columns of `results`. Sweeps that are left empty go too."""
    for table in RUN_TABLES:
        doomed = f"SELECT run_id FROM runs JOIN sweeps USING (sweep_id) WHERE {condition}"
        connection.execute(f"DELETE FROM {table} WHERE run_id IN ({doomed})")
    connection.execute("DELETE FROM sweeps WHERE sweep_id NOT IN (SELECT sweep_id FROM runs)")


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def _rows(connection: DuckDBPyConnection, query: str) -> list[Row]:
    result = connection.execute(query)
    columns = [column[0] for column in result.description]
    return [dict(zip(columns, row, strict=True)) for row in result.fetchall()]


_current: dict[Path, tuple[object, ...]] = {}


def _bring_up_to_date(workspace: Workspace) -> None:
    if _current.get(workspace.database) == version(workspace):
        return
    if not workspace.database.exists():
        with staged(workspace.database) as draft:
            create(draft)
    shipped = file_hash(SHIPPED)
    with open_checked(workspace.database) as connection:
        stale = _rows(connection, "SELECT shipped FROM meta")[0]["shipped"] != shipped
    if stale:
        with duckdb.connect(workspace.database) as connection:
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
