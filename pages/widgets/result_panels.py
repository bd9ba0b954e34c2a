"""The panels of the Results page."""

from typing import Any

import pandas as pd
import streamlit as st

from bandwise import Run, Sweep, Workspace
from pages.widgets.charts import show
from pages.widgets.choices import choose, follow_sweep
from pages.widgets.run_picker import link_parameters
from pages.widgets.sweep_choices import sources_caption, sweep_provenance
from pages.widgets.text import plain

LISTED_ROWS = 5000
FIRST_COLUMNS = [
    "source",
    "dataset",
    "synthetic",
    "model",
    "bands",
    "n_dates",
    "level",
    "gsd_m",
    "iou",
    "iou_low",
    "iou_high",
    "iou_baseline",
    "has_skill",
]
PUBLISHED_BENCHMARK = "five-billion-pixels"
LEADERBOARD_NAMES = {
    "model": "Model",
    "band_set": "Bands",
    "miou": "mIoU",
    "accuracy": "OA",
    "iou": "IoU",
    "iou_low": "low",
    "iou_high": "high",
    "iou_baseline": "Baseline",
    "has_skill": "Skill",
    "train_seconds": "Train, s",
    "tile_ms": "Tile, ms",
}


def overview(sweeps: list[Sweep]) -> None:
    """Show one sweep's heat map, and its summary by number of bands."""
    sweep = follow_sweep("Sweep", sweeps, "sweep")
    summary = sweep.overview()
    if not summary.scores:
        st.info("This sweep has no band subsets to compare. Its scores are under Runs, Crops or Published tables.")
        sweep_provenance(sweep)
        return
    table = summary.to_frame()
    left, right = st.columns([3, 2], gap="large")
    with left:
        score = choose("Score", summary.scores, "score", help="iou_val is on the validation set: choose subsets by it.")
        show(summary.heat_map(score))
        if (ceilings := table.groupby("level")["iou_ceiling"].first().dropna()).size:
            listed = ", ".join(f"{value:.1f} at level {level:g}" for level, value in ceilings.items())
            st.caption(f"± is half the 95 % interval of a run. A perfect model's IoU would be {listed}.")
    if levels := sorted(set(table.loc[table["n_bands"].notna() & table["dates"].isna(), "level"])):
        with right:
            level = choose("By number of bands, at level", levels, "summary_level", "{:g}".format)
            show(summary.band_count_figure(score, level), height=260)
            counts = summary.by_band_count(score, level)
            st.dataframe(counts.rename(columns={"n_bands": "bands"}).round(2), hide_index=True)
    sweep_provenance(sweep)


def runs(workspace: Workspace, sweeps: list[Sweep]) -> None:
    """List the runs, with the details of the one that is selected."""
    all_bands, all_levels = workspace.results.bands_and_levels()
    left, right = st.columns(2)
    bands = left.multiselect("Uses bands", all_bands, key="only_bands", bind="query-params", placeholder="Any")
    levels = right.multiselect(
        "Level", all_levels, format_func="{:g}".format, key="only_level", bind="query-params", placeholder="All"
    )
    table = workspace.results.runs(sweeps, bands, levels, LISTED_ROWS)
    order = [*FIRST_COLUMNS, *table.columns.drop([*FIRST_COLUMNS, "levelled_off"])]
    chosen = _show(table, column_order=order, on_select="rerun", selection_mode="single-row", height=460).selection.rows
    if chosen:
        _details(workspace.run(table["run_id"].iloc[chosen[0]]))
        return
    cut = f" Only the first {len(table):,} are listed." if len(table) == LISTED_ROWS else ""
    st.caption(f"Select a row for its details, and to open a local run in Explore. Conventions differ by source.{cut}")


def leaderboard(workspace: Workspace, sweeps: list[Sweep]) -> None:
    """Rank the models that were measured on one dataset, beside those of Ramos and Sappa (2025)."""
    measured, printed = st.columns(2, gap="medium")
    with measured:
        # Crop studies of format 1 have no dataset, so they count as outdated though nothing has changed.
        ours = [each for each in sweeps if each.source != "published" and not (each.outdated and each.fingerprint)]
        ranked = sorted(ours, key=lambda each: (each.samples is not None, -each.classes))
        if names := list(dict.fromkeys(sweep.dataset for sweep in ranked)):
            dataset = choose("Measured on", names, "board")
            ours = [sweep for sweep in ours if sweep.dataset == dataset]
            _board(workspace.results.leaderboard(ours))
            caveat = "Synthetic data. " if ours[0].synthetic else ""
            remark = f"{caveat}IoU: {ours[0].convention}, with its 95 % interval."
            st.caption(plain(f"{remark} A tile is 256² pixels. Rows differ in source, budget and device: see right."))
        else:
            st.info("No measured sweep matches the filters.")
    with printed:
        st.selectbox("Published by Ramos and Sappa (2025) on", [PUBLISHED_BENCHMARK], disabled=True)
        theirs = [
            each for each in workspace.sweeps() if (each.source, each.dataset) == ("published", PUBLISHED_BENCHMARK)
        ]
        board = workspace.results.leaderboard(theirs)
        _board(board.drop(columns=["preset", "protocol", "degradation", "source", "sweep_id"]))
        st.caption(plain(f"Scores: {theirs[0].convention}; trained on four A100 GPUs. {theirs[0].note}"))


def crops(workspace: Workspace) -> None:
    """List the accuracy of each stage of each crop study."""
    table = workspace.results.crop_scores(LISTED_ROWS)
    _show(table.drop(columns="citation"), height=460)
    citations = " ".join(table["citation"].dropna().unique())
    st.caption(plain(f"Held-out accuracy from the Crops page. Each class's scores are in crop_scores. {citations}"))


def published(workspace: Workspace) -> None:
    """Show one of the papers' tables."""
    tables = workspace.results.published_tables()
    entry = tables[choose("Table", list(tables), "table")]
    st.markdown(plain(entry.holds))
    if entry.note:
        st.warning(plain(entry.note))
    st.dataframe(workspace.results.published_table(entry.name), hide_index=True)
    st.caption(plain(entry.citation))


def _details(run: Run) -> None:
    sweep = run.sweep
    if sweep.has_imagery:
        query = link_parameters(run)
        st.page_link("pages/explore.py", label="Open in Explore", icon=":material/map:", query_params=query)
    sources_caption(sweep)
    for column, table in zip(st.columns(2), (run.class_scores(), run.scene_scores()), strict=True):
        if not table.empty:
            with column:
                _show(table.sort_values("iou"))


def _board(table: pd.DataFrame) -> None:
    rounded = table.assign(train_seconds=table["train_seconds"].round().astype("Int64"))
    _show(rounded.dropna(axis="columns", how="all").rename(columns=LEADERBOARD_NAMES))


def _show(table: pd.DataFrame, **options: Any) -> Any:
    rounded = table.select_dtypes("float").columns.drop(["level", "gsd_m", "tile_seconds"], errors="ignore")
    formats = {name: st.column_config.NumberColumn(format="%.2f") for name in rounded}
    return st.dataframe(table, hide_index=True, column_config=formats, placeholder="", **options)
