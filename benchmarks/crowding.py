"""Fill a workspace's database with many runs."""

from bandwise.store import database
from bandwise.store.workspace import Workspace

RUNS = 100_000
SWEEPS_AT_ONCE = 100


def crowd(workspace: Workspace) -> None:
    """Copies of the largest shipped sweep, with every row of their details, as local sweeps of other datasets."""
    largest = (
        "SELECT sweep_id, count(*) AS runs FROM results WHERE source = 'reference' GROUP BY ALL ORDER BY runs DESC"
    )
    source, runs = database.rows(workspace, largest)[0].values()
    renamed = {
        "runs": ", renamed(sweep_id, copy) AS sweep_id",
        "overlap_rates": ", renamed(baseline_id, copy) AS baseline_id",
    }
    for first in range(0, -(-RUNS // runs), SWEEPS_AT_ONCE):
        copies = f"range({first}, {min(first + SWEEPS_AT_ONCE, -(-RUNS // runs))}) AS copies(copy)"
        with database.writing(workspace) as connection:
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
