"""Fill a workspace's database with many runs."""

import math

from bandwise import Workspace
from bandwise.store import database

RUNS = 100_000
SWEEPS_AT_ONCE = 100


def crowd(workspace: Workspace) -> None:
    """Copy the largest shipped sweep, with every row of its details, as local sweeps of other datasets."""
    largest = max((each for each in workspace.sweeps() if each.source == "reference"), key=lambda each: each.n_runs)
    source, needed = largest.id, math.ceil(RUNS / largest.n_runs)
    renamed = {
        "runs": ", renamed(sweep_id, copy) AS sweep_id",
        "overlap_rates": ", renamed(baseline_id, copy) AS baseline_id",
    }
    for first in range(0, needed, SWEEPS_AT_ONCE):
        copies = f"range({first}, {min(first + SWEEPS_AT_ONCE, needed)}) AS copies(copy)"
        with database.writing(workspace.store) as connection:
            connection.execute(f"""
                CREATE TEMP MACRO renamed(id, copy) AS md5(id || copy)[:12];
                INSERT INTO sweeps BY NAME SELECT sweeps.* REPLACE (
                    renamed(sweep_id, copy) AS sweep_id, 'local' AS source, 'survey ' || copy // 20 AS dataset
                ) FROM sweeps, {copies} WHERE sweep_id = '{source}';
                CREATE TEMP TABLE new AS SELECT run_id AS old, renamed(run_id, copy) AS fresh, copy
                FROM runs, {copies} WHERE sweep_id = '{source}';
            """)
            for table in database.RUN_TABLES:
                connection.execute(f"""
                    INSERT INTO {table} BY NAME SELECT {table}.* REPLACE (fresh AS run_id{renamed.get(table, "")})
                    FROM {table} JOIN new ON old = run_id ORDER BY copy, old, {table}.rowid
                """)
