"""A run's record.json, which holds its rows of the database, so that either can be made again from the other."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import fields
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from bandwise.core.files import short_hash, write_whole
from bandwise.core.record import Record
from bandwise.core.runs import Sweep
from bandwise.errors import DamageError, require_format
from bandwise.store import migrations
from bandwise.store.migrations import FORMAT
from bandwise.store.run_files import RunFolder
from bandwise.store.workspace import Store

Row = dict[str, Any]
Columns = dict[str, list]


class StoredRun(Record):
    """A run's row, its sweep's row, and its columns of each other table. Format 1 had no sweep or checksum."""

    format: int = 1
    checksum: str | None = None
    sweep: Row | None = None
    run: Row
    details: dict[str, Columns]

    @property
    def id(self) -> str:
        """The run's id."""
        return self.run["run_id"]

    @property
    def true_checksum(self) -> str:
        """The hash of its values, however its file is laid out."""
        return short_hash(self.sweep, self.run, self.details)


def sweep_row(sweep: Sweep) -> Row:
    """Describe a sweep as a record holds it."""
    return {"sweep_id": sweep.id, **{each.name: getattr(sweep, each.name) for each in fields(Sweep)}}


def read(folder: RunFolder) -> StoredRun:
    """Read a run's record."""
    try:
        given = dict(json.loads(folder.record.read_bytes()))
        require_format(given.get("format", 1), FORMAT, folder.record)
        stored = StoredRun.model_validate(given)
    except (FileNotFoundError, ValueError, TypeError) as error:
        raise DamageError(f"{folder.record} is damaged or gone.") from error
    if not {"run_id", "sweep_id"} <= stored.run.keys():
        raise DamageError(f"{folder.record} does not name its run.")
    return stored


def find(folder: RunFolder) -> StoredRun | None:
    """Read a run's record, if it is sound and lies in that run's folder."""
    with suppress(DamageError):
        stored = read(folder)
        is_unaltered = stored.checksum == stored.true_checksum if stored.sweep or stored.format > 1 else True
        if is_unaltered and stored.id == folder.path.name:
            return stored
    return None


def write(folder: RunFolder, stored: StoredRun) -> None:
    """Write a run's record."""
    write_whole(folder.record, json.dumps(dict(stored) | {"checksum": stored.true_checksum}))


def amend(folder: RunFolder, table: str, columns: Columns) -> None:
    """Replace one table in a run's record, if that is sound."""
    if (stored := find(folder)) and stored.details.get(table) != columns:
        write(folder, stored.model_copy(update={"details": stored.details | {table: columns}}))


def insert(connection: DuckDBPyConnection, stored: StoredRun) -> None:
    """Put a run into the database, replacing it if it is there. Its sweep is added if that is not."""
    assert stored.sweep
    tables = _detail_tables(connection)
    if connection.execute("FROM runs WHERE run_id = ?", [stored.id]).fetchall():
        for table in ("runs", *tables):
            connection.execute(f"DELETE FROM {table} WHERE run_id = ?", [stored.id])
    if not connection.execute("FROM sweeps WHERE sweep_id = ?", [stored.sweep["sweep_id"]]).fetchall():
        names = [column[0] for column in connection.execute("FROM sweeps LIMIT 0").description]
        insert_columns(connection, "sweeps", {name: [stored.sweep.get(name)] for name in names})
    insert_columns(connection, "runs", {name: [value] for name, value in stored.run.items()})
    for table in tables:
        if columns := stored.details.get(table):
            insert_columns(connection, table, {"run_id": [stored.id] * len(next(iter(columns.values()))), **columns})
    if stored.format < FORMAT:
        migrations.fill_newer_scores(connection, stored.id)


def insert_columns(connection: DuckDBPyConnection, table: str, columns: Columns) -> None:
    """Add rows to a table."""
    import pyarrow  # Here, so that commands that only read start sooner.

    # from_pandas turns NaN, an undefined score, into NULL.
    incoming = pyarrow.table({name: pyarrow.array(values, from_pandas=True) for name, values in columns.items()})
    connection.register("incoming", incoming).execute(f"INSERT INTO {table} BY NAME FROM incoming")


def export(connection: DuckDBPyConnection, store: Store, run_id: str) -> None:
    """Write a run's record from the database. One that is there is first set aside if damaged, or backed up if old."""
    (run,) = rows(connection, "FROM runs WHERE run_id = ?", run_id)
    (sweep,) = rows(connection, "FROM sweeps WHERE sweep_id = ?", run["sweep_id"])
    details, folder = {}, RunFolder.of(store, run_id)
    for table in _detail_tables(connection):
        found = rows(connection, f"SELECT * EXCLUDE (run_id) FROM {table} WHERE run_id = ? ORDER BY rowid", run_id)
        details[table] = {name: [row[name] for row in found] for name in found[0]} if found else {}
    if not (former := find(folder)):
        store.set_aside(folder.record)
    elif former.format < FORMAT:
        migrations.back_up(store, folder.record, former.format)
    folder.note_weights()
    write(folder, StoredRun(format=FORMAT, sweep=sweep, run=run, details=details))


def export_lacking(connection: DuckDBPyConnection, store: Store) -> list[str]:
    """Write the records of the runs that have none of this format, and list those runs."""
    lacking = [
        run_id
        for run_id in _local_runs(connection)
        if not (stored := find(RunFolder.of(store, run_id))) or stored.format < FORMAT
    ]
    for run_id in lacking:
        export(connection, store, run_id)
    return lacking


def unrecorded(connection: DuckDBPyConnection, store: Store) -> list[RunFolder]:
    """List the folders whose records say what the database does not. A record is always written first."""
    runs, sweeps = _local_runs(connection), local_sweeps(connection)
    return [
        folder
        for folder, stored in _stored(store)
        if stored.sweep
        and not (_agree(stored.run, runs.get(stored.id)) and _agree(stored.sweep, sweeps.get(stored.run["sweep_id"])))
    ]


def take_in(connection: DuckDBPyConnection, store: Store, folder: RunFolder) -> None:
    """Make the database agree with a record, or set the record aside if its values do not fit the tables."""
    stored = read(folder)
    connection.begin()
    try:
        connection.execute("DELETE FROM sweeps WHERE sweep_id = ?", [stored.run["sweep_id"]])
        insert(connection, stored)
    except (duckdb.DataError, duckdb.ProgrammingError, duckdb.IntegrityError, ValueError, TypeError, KeyError):
        connection.rollback()
        store.set_aside(folder.record)
    else:
        connection.commit()


def follow_sweeps(connection: DuckDBPyConnection, store: Store, before: Mapping[str, Row]) -> None:
    """Write again the records of the sweeps whose rows have changed since `local_sweeps` gave these."""
    for sweep_id, row in local_sweeps(connection).items():
        if before.get(sweep_id, row) != row:
            for (run_id,) in connection.execute("SELECT run_id FROM runs WHERE sweep_id = ?", [sweep_id]).fetchall():
                export(connection, store, run_id)


def can_refill(store: Store) -> bool:
    """Tell whether the records can fill a database by themselves, which those of format 1 cannot."""
    return all(stored.sweep for _, stored in _stored(store))


def local_sweeps(connection: DuckDBPyConnection) -> dict[str, Row]:
    """Return the rows of the user's own sweeps, by id."""
    return {row["sweep_id"]: row for row in rows(connection, "FROM sweeps WHERE source = 'local'")}


def rows(connection: DuckDBPyConnection, query: str, *parameters: object) -> list[Row]:
    """Answer a query with a dictionary for each row."""
    names = [column[0] for column in connection.execute(query, parameters).description]
    return [dict(zip(names, row, strict=True)) for row in connection.fetchall()]


def _stored(store: Store) -> Iterator[tuple[RunFolder, StoredRun]]:
    return ((folder, stored) for folder in RunFolder.listing(store) if (stored := find(folder)))


def _local_runs(connection: DuckDBPyConnection) -> dict[str, Row]:
    query = "SELECT runs.* FROM runs JOIN sweeps USING (sweep_id) WHERE source = 'local'"
    return {row["run_id"]: row for row in rows(connection, query)}


def _agree(recorded: Row, row: Row | None) -> bool:
    """Tell whether a record's values are those of a row, in which NaN has become NULL."""
    return row is not None and all(row.get(name, value) == value or value != value for name, value in recorded.items())


def _detail_tables(connection: DuckDBPyConnection) -> list[str]:
    query = """SELECT table_name FROM duckdb_tables() WHERE database_name = current_database()
        AND schema_name = 'main' AND table_name NOT IN ('meta', 'sweeps', 'runs') ORDER BY ALL"""
    return [table for (table,) in connection.execute(query).fetchall()]
