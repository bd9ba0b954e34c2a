"""Record runs in the database, and read them back."""

from collections.abc import Sequence
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from bandwise.store import database
from bandwise.store.database import Row, literal
from bandwise.store.workspace import Workspace


@dataclass(frozen=True)
class RunRecord:
    """A row of `runs`, and the run's rows in the other tables, as columns by name."""

    run: Row
    details: dict[str, dict[str, list]]


def record(workspace: Workspace, sweep: Row, run: RunRecord) -> None:
    """Recording a run again replaces it."""
    run_id = run.run["run_id"]
    with database.writing(workspace) as connection:
        if connection.execute(f"FROM runs WHERE run_id = {literal(run_id)}").fetchall():
            database.delete_runs(connection, f"run_id = {literal(run_id)}")
        if not connection.execute(f"FROM sweeps WHERE sweep_id = {literal(sweep['sweep_id'])}").fetchall():
            _insert(connection, "sweeps", _columns([sweep]))
        _insert(connection, "runs", _columns([run.run]))
        for table, columns in run.details.items():
            _insert(connection, table, {"run_id": [run_id] * len(next(iter(columns.values()))), **columns})


def sweeps(workspace: Workspace) -> list[Row]:
    """Each with its numbers of `runs`, `band_counts` and `levels`, the largest first."""
    counts = """SELECT sweep_id, count(*) AS runs,
        count(DISTINCT n_bands) AS band_counts, count(DISTINCT level) AS levels FROM runs GROUP BY ALL"""
    return database.rows(workspace, f"FROM sweeps JOIN ({counts}) USING (sweep_id) ORDER BY runs DESC, sweep_id")


def runs(workspace: Workspace, sweep_id: str) -> list[Row]:
    query = f"FROM results WHERE sweep_id = {literal(sweep_id)} ORDER BY level, n_bands, bands, seed"
    return database.rows(workspace, query)


def details(workspace: Workspace, table: str, run_ids: Sequence[str]) -> list[Row]:
    return database.rows(workspace, f"FROM {table} WHERE {among(run_ids)}")


def record_overlaps(workspace: Workspace, rates: list[Row]) -> None:
    with database.writing(workspace) as connection:
        connection.execute(f"DELETE FROM overlap_rates WHERE {among(list({rate['run_id'] for rate in rates}))}")
        _insert(connection, "overlap_rates", _columns(rates))


def record_crop_scores(workspace: Workspace, rows: list[Row]) -> None:
    """Those of one study and method, which they replace."""
    with database.writing(workspace) as connection:
        same = " AND ".join(f"{key} = {literal(rows[0][key])}" for key in ("source", "study_id", "method"))
        connection.execute(f"DELETE FROM crop_scores WHERE {same}")
        _insert(connection, "crop_scores", _columns(rows))


def among(run_ids: Sequence[str]) -> str:
    """As a join, which scans four times as fast as a list."""
    return f"run_id IN (SELECT unnest({listed(run_ids)}))"


def listed(run_ids: Sequence[str]) -> str:
    return f"[{', '.join(map(literal, run_ids))}]::VARCHAR[]"


def _columns(rows: Sequence[Row]) -> dict[str, list]:
    return {key: [row.get(key) for row in rows] for key in {key: None for row in rows for key in row}}


def _insert(connection: DuckDBPyConnection, table: str, columns: dict[str, list]) -> None:
    import pyarrow  # Here, so that commands that only read start sooner.

    # from_pandas turns NaN, an undefined score, into NULL.
    incoming = pyarrow.table({name: pyarrow.array(values, from_pandas=True) for name, values in columns.items()})
    connection.register("incoming", incoming).execute(f"INSERT INTO {table} BY NAME FROM incoming")
