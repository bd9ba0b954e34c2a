"""Build the results.duckdb that ships with Bandwise."""

from collections.abc import Sequence
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from bandwise.core.files import staged
from bandwise.store import database
from bandwise.store.database import RUN_TABLES, literal
from bandwise.store.published import load_published

PREFIX = "ref-"


def build(target: Path, measured: Sequence[Path], credits: dict[str, str]) -> None:
    """The published tables, and as `reference` the local sweeps of the `measured` workspace databases.

    Reference sweeps already in `target` stay unless they were measured again, since some need a GPU.
    `credits` gives the citation for each dataset or table of samples.
    """
    with staged(target) as draft:
        database.create(draft)
        with duckdb.connect() as connection:
            connection.execute(f"ATTACH {literal(draft)} AS built; USE built")
            load_published(connection)
            for path in measured:
                _copy_sweeps(connection, path, "local", PREFIX)
            if target.exists():
                _copy_sweeps(connection, target, "reference", "")
            for table, column in (("sweeps", "dataset"), ("crop_scores", "samples")):
                update = (
                    f"UPDATE {table} SET source = 'reference', citation = MAP(?::VARCHAR[], "
                    f"?::VARCHAR[])[{column}] WHERE source = 'local'"
                )
                connection.execute(update, [list(credits), list(credits.values())])


def _copy_sweeps(connection: DuckDBPyConnection, path: Path, source: str, prefix: str) -> None:
    """The prefix keeps a reference run apart from the same run repeated by a user."""
    sweep, run = f"'{prefix}' || sweep_id", f"'{prefix}' || run_id"
    connection.execute(f"""
        ATTACH {literal(path)} AS other (READ_ONLY);
        CREATE OR REPLACE TEMP TABLE wanted AS
        SELECT run_id, sweep_id FROM other.runs JOIN other.sweeps AS theirs USING (sweep_id)
        WHERE source = '{source}' AND NOT EXISTS (
            FROM sweeps AS ours WHERE ours.source <> 'published'
            AND (ours.dataset, ours.model, ours.preset, ours.protocol, ours.degradation, ours.steps)
              = (theirs.dataset, theirs.model, theirs.preset, theirs.protocol, theirs.degradation, theirs.steps)
        );
        INSERT INTO sweeps BY NAME
        SELECT * REPLACE ({sweep} AS sweep_id) FROM other.sweeps SEMI JOIN wanted USING (sweep_id);
    """)
    others = {"runs": f", {sweep} AS sweep_id", "overlap_rates": f", '{prefix}' || baseline_id AS baseline_id"}
    for table in RUN_TABLES:
        renamed = f"{run} AS run_id" + others.get(table, "")
        rows = f"SELECT * REPLACE ({renamed}) FROM other.{table} SEMI JOIN wanted USING (run_id) ORDER BY ALL"
        connection.execute(f"INSERT INTO {table} BY NAME {rows}")
    if connection.execute(
        "FROM duckdb_tables() WHERE (database_name, table_name) = ('other', 'crop_scores')"
    ).fetchall():
        connection.execute(f"""
            INSERT INTO crop_scores BY NAME
            SELECT * REPLACE ('{prefix}' || study_id AS study_id) FROM other.crop_scores
            ANTI JOIN crop_scores AS ours USING (samples, method, preset, settings) WHERE source = '{source}'
        """)
    connection.execute("DETACH other")
