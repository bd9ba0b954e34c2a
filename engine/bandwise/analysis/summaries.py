"""The tables of the Results page. None of them mixes sweeps in one figure."""

from collections.abc import Sequence

import pandas as pd

from bandwise.core.configuration import NAMED_SUBSETS, in_spectral_order
from bandwise.metrics import shapes
from bandwise.store import database, results
from bandwise.store.database import Row, literal
from bandwise.store.workspace import Workspace

LISTED_RUNS = 5000
SCORES = (
    "iou",
    "iou_val",
    "iou_coarse",
    "miou",
    "f1",
    "precision",
    "recall",
    "accuracy",
    "area_bias",
    *shapes.SCORES,
)
EXAMPLE_QUERIES = {
    "Best subset at each level, chosen on validation": """\
SELECT sweep_id, level, arg_max(bands, validation) AS bands, round(arg_max(test, validation), 2) AS test_iou
FROM (
    SELECT sweep_id, level, bands, avg(iou_val) AS validation, avg(iou) AS test
    FROM results WHERE source <> 'published' AND model = 'lite' GROUP BY ALL
)
GROUP BY ALL ORDER BY ALL""",
    "What near-infrared adds to each subset": """\
SELECT sweep_id, level, without.bands, round(avg(with_nir.iou - without.iou), 2) AS gain
FROM results AS without JOIN results AS with_nir USING (sweep_id, level, seed)
WHERE with_nir.bands = without.bands || '+nir'
GROUP BY ALL ORDER BY gain DESC""",
    "Cheng et al. beside our runs, on the degraded grid": """\
SELECT source, dataset, model, protocol, steps, level, round(avg(iou_coarse), 2) AS iou_coarse, convention
FROM results WHERE n_bands = 4 AND classes = 2 AND iou_coarse IS NOT NULL
GROUP BY sweep_id, source, dataset, model, protocol, steps, level, convention ORDER BY ALL""",
    "How many errors of the all-band native run recur": """\
SELECT run.sweep_id, run.seed, run.bands, run.level, error, round(ror, 1) AS ror, round(chance, 1) AS chance
FROM overlap_rates JOIN results AS run USING (run_id) JOIN results AS baseline ON baseline.run_id = baseline_id
WHERE baseline.n_bands = 4 AND baseline.level = 0 AND run.run_id <> baseline_id ORDER BY ALL""",
    "The worst test scene of each run": """\
SELECT run_id, dataset, bands, level, arg_min(scene, scenes.iou) AS scene, round(min(scenes.iou), 2) AS iou
FROM results JOIN scene_scores AS scenes USING (run_id) GROUP BY ALL ORDER BY iou""",
    "Printed figures that do not reproduce": "SELECT name, note FROM published.catalogue WHERE note IS NOT NULL",
}


def listing(
    workspace: Workspace, sweep_ids: Sequence[str], bands: Sequence[str], levels: Sequence[float]
) -> pd.DataFrame:
    """Runs that use all of `bands`, at any of `levels`."""
    conditions = [f"sweep_id IN {results.listed(sweep_ids)}"]
    conditions += [f"list_contains(string_split(bands, '+'), {literal(band)})" for band in bands]
    conditions += [f"level IN ({', '.join(repr(float(level)) for level in levels)})"] * bool(levels)
    order = "list_position(['local', 'reference'], source), dataset, model, sweep_id, level, n_bands DESC, bands, seed"
    return _frame(workspace, f"FROM results WHERE {' AND '.join(conditions)} ORDER BY {order} LIMIT {LISTED_RUNS}")


def bands_and_levels(workspace: Workspace) -> tuple[list[str], list[float]]:
    query = "SELECT DISTINCT unnest(string_split(bands, '+')) AS band, level FROM runs WHERE bands IS NOT NULL"
    rows = database.rows(workspace, query)
    return list(in_spectral_order(sorted({row["band"] for row in rows}))), sorted({row["level"] for row in rows})


def configurations(workspace: Workspace, sweep: Row) -> pd.DataFrame:
    """One row for each subset and level, averaged over seeds."""
    means = ", ".join(f"avg({name}) AS {name}" for name in (*SCORES, "iou_low", "iou_high", "iou_ceiling"))
    return _frame(
        workspace,
        f"""SELECT coalesce(bands, 'mean of ' || n_bands || '-band subsets') AS subset, n_bands, level, gsd_m,
            count(*) AS seeds, {means}
        FROM results WHERE sweep_id = {literal(sweep["sweep_id"])} AND n_bands IS NOT NULL
        GROUP BY ALL ORDER BY n_bands, subset, level""",
    )


def by_band_count(workspace: Workspace, sweep: Row, score: str, level: float) -> pd.DataFrame:
    """Mean, least, greatest and range over the subsets of each size, as in Cheng et al. (2026), Tables 2 and 3."""
    if sweep["source"] == "published" and score in ("iou", "iou_coarse") and level == 0:
        return _frame(
            workspace,
            f"""PIVOT (
                SELECT n_bands, metric.replace('iou_', '') AS metric, value
                FROM (FROM published.cheng2026_table2_band_count UNION ALL FROM published.cheng2026_table3_band_count)
                WHERE lower(model) = {literal(sweep["model"])} AND lower(dataset) = {literal(sweep["dataset"])}
            ) ON metric IN ('mean', 'min', 'max', 'range') USING first(value) ORDER BY n_bands""",
        )
    table = configurations(workspace, sweep).query("level == @level").dropna(subset=score)
    summary = table.groupby("n_bands")[score].agg(["count", "mean", "min", "max"]).rename(columns={"count": "subsets"})
    return summary.assign(range=summary["max"] - summary["min"]).reset_index()


def leaderboard(workspace: Workspace, sweep_ids: Sequence[str]) -> pd.DataFrame:
    """Models by the three band sets of Ramos and Sappa (2025), at native size, averaged over seeds."""
    sets = ", ".join(f"('{'+'.join(bands)}', '{name.upper()}')" for name, bands in NAMED_SUBSETS.items())
    return _frame(
        workspace,
        f"""SELECT model, band_set, avg(miou) AS miou, avg(accuracy) AS accuracy, avg(train_seconds) AS train_seconds,
            1000 * avg(tile_seconds) AS tile_ms, source, avg(iou) AS iou, avg(iou_low) AS iou_low,
            avg(iou_high) AS iou_high, protocol, degradation, steps, any_value(device) AS device, sweep_id
        FROM results JOIN (VALUES {sets}) AS sets(bands, band_set) USING (bands)
        WHERE level = 0 AND sweep_id IN {results.listed(sweep_ids)}
        GROUP BY ALL ORDER BY miou DESC""",
    )


def crop_scores(workspace: Workspace) -> pd.DataFrame:
    return _frame(
        workspace,
        f"""SELECT source, samples, synthetic, preset, method, stage, oa, oa_low, oa_high, kappa, n, split, citation
        FROM crop_scores WHERE class IS NULL ORDER BY source, samples, preset, study_id, stage DESC, method
        LIMIT {LISTED_RUNS}""",
    )


def published_tables(workspace: Workspace) -> dict[str, Row]:
    return {row["name"]: row for row in database.rows(workspace, "FROM published.catalogue")}


def published_table(workspace: Workspace, name: str) -> pd.DataFrame:
    return _frame(workspace, f"FROM query_table({literal(f'published.{name}')})")


def schema(workspace: Workspace) -> pd.DataFrame:
    return _frame(
        workspace,
        """SELECT if(table_schema = 'main', '', table_schema || '.') || table_name AS "table",
            string_agg(column_name, ', ' ORDER BY ordinal_position) AS columns
        FROM information_schema.columns WHERE table_catalog = current_database() AND table_name <> 'meta'
        GROUP BY table_schema, table_name ORDER BY table_name <> 'results', table_schema, table_name""",
    )


def _frame(workspace: Workspace, query: str) -> pd.DataFrame:
    with database.reading(workspace) as connection:
        return connection.execute(query).df()
