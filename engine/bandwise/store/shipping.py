"""Build the results.duckdb that ships with Bandwise."""

import tomllib
from collections.abc import Sequence
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from bandwise.core.files import staged
from bandwise.store import database
from bandwise.store.database import RUN_TABLES

PREFIX = "ref-"
PUBLISHED = Path(__file__).with_name("published")


def build(target: Path, measured: Sequence[Path], credits: dict[str, str]) -> None:
    """Write the published tables, and as `reference` the local sweeps of the `measured` workspace databases.

    Reference sweeps already in `target` stay unless they were measured again, since some need a GPU.
    `credits` gives the citation for each dataset.
    """
    with staged(target) as draft:
        database.create(draft)
        with duckdb.connect() as connection:
            database.attach(connection, draft, "built", "READ_WRITE")
            connection.execute("USE built")
            _load_published(connection)
            for path in measured:
                _copy_sweeps(connection, path, "local", PREFIX)
            if target.exists():
                _copy_sweeps(connection, target, "reference", "")
            connection.execute(
                "UPDATE sweeps SET source = 'reference', citation = MAP(?::VARCHAR[], ?::VARCHAR[])[dataset] "
                "WHERE source = 'local'",
                [list(credits), list(credits.values())],
            )


def _copy_sweeps(connection: DuckDBPyConnection, path: Path, source: str, prefix: str) -> None:
    """Copy the sweeps of one source. The prefix keeps a reference run apart from the same run repeated by a user."""
    sweep, run = f"'{prefix}' || sweep_id", f"'{prefix}' || run_id"
    database.attach(connection, path, "other")
    connection.execute(f"""
        CREATE OR REPLACE TEMP TABLE wanted AS
        SELECT run_id, sweep_id FROM other.runs JOIN other.sweeps AS theirs USING (sweep_id)
        WHERE source = '{source}' AND NOT EXISTS (
            FROM sweeps AS ours WHERE ours.source <> 'published'
            AND (ours.dataset, ours.model, ours.preset, ours.protocol, ours.degradation, ours.steps)
              IS NOT DISTINCT FROM
                (theirs.dataset, theirs.model, theirs.preset, theirs.protocol, theirs.degradation, theirs.steps)
        );
        INSERT INTO sweeps BY NAME
        SELECT * REPLACE ({sweep} AS sweep_id) FROM other.sweeps SEMI JOIN wanted USING (sweep_id);
    """)
    others = {
        "runs": f", {sweep} AS sweep_id",
        "overlap_rates": f", '{prefix}' || baseline_id AS baseline_id",
        "crop_studies": f", '{prefix}' || study_id AS study_id",
    }
    for table in RUN_TABLES:
        renamed = f"{run} AS run_id" + others.get(table, "")
        order = f"{table}.rowid" if table == "stage_scores" else "ALL"
        rows = f"SELECT * REPLACE ({renamed}) FROM other.{table} SEMI JOIN wanted USING (run_id) ORDER BY {order}"
        connection.execute(f"INSERT INTO {table} BY NAME {rows}")
    connection.execute("DETACH other")


def _load_published(connection: DuckDBPyConnection) -> None:
    """Load the papers' tables as printed into the schema `published`, and as results where they describe runs."""
    catalogue = tomllib.loads((PUBLISHED / "catalogue.toml").read_text(encoding="utf-8"))
    connection.execute("CREATE SCHEMA published")
    connection.execute("CREATE TABLE published.catalogue (name VARCHAR, holds VARCHAR, citation VARCHAR, note VARCHAR)")
    for name, entry in catalogue["tables"].items():
        source = "read_csv(?, auto_type_candidates = ['BIGINT', 'DOUBLE'])"
        connection.execute(f"CREATE TABLE published.{name} AS FROM {source}", [str(PUBLISHED / f"{name}.csv")])
        row = name, entry["holds"], catalogue["citations"][name.partition("_")[0]], entry.get("note")
        connection.execute("INSERT INTO published.catalogue VALUES (?, ?, ?, ?)", row)
    connection.execute("CREATE TEMP TABLE conventions (subject VARCHAR, convention VARCHAR)")
    connection.executemany("INSERT INTO conventions VALUES (?, ?)", list(catalogue["conventions"].items()))
    connection.execute((PUBLISHED / "as_results.sql").read_text(encoding="utf-8"))
