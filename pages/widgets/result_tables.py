"""The tables of the Results page."""

from typing import Any

import pandas as pd
import streamlit as st

from bandwise.analysis import summaries
from bandwise.store import results
from bandwise.store.database import Row
from bandwise.store.workspace import Workspace
from bandwise.workflows.choose_sweep import all_sweeps
from pages.widgets.choices import choose
from pages.widgets.run_picker import level_name, link_parameters
from pages.widgets.text import plain

FIRST_COLUMNS = ["source", "dataset", "synthetic", "model", "bands", "level", "gsd_m", "iou", "iou_low", "iou_high"]
PUBLISHED_BENCHMARK = "five-billion-pixels"
LEADERBOARD_NAMES = {
    "model": "Model",
    "band_set": "Bands",
    "miou": "mIoU",
    "accuracy": "OA",
    "iou": "IoU",
    "iou_low": "low",
    "iou_high": "high",
    "train_seconds": "Train, s",
    "tile_ms": "Tile, ms",
}


def runs(workspace: Workspace, sweeps: list[Row]) -> None:
    all_bands, all_levels = summaries.bands_and_levels(workspace)
    left, right = st.columns(2)
    bands = left.multiselect("Uses bands", all_bands, key="only_bands", bind="query-params", placeholder="Any")
    levels = right.multiselect(
        "Level", all_levels, format_func=level_name, key="only_level", bind="query-params", placeholder="All"
    )
    table = summaries.listing(workspace, [sweep["sweep_id"] for sweep in sweeps], bands, levels)
    order = [*FIRST_COLUMNS, *table.columns.drop(FIRST_COLUMNS)]
    chosen = _show(table, column_order=order, on_select="rerun", selection_mode="single-row", height=460).selection.rows
    if not chosen:
        cut = f" Only the first {len(table):,} are listed." * (len(table) == summaries.LISTED_RUNS)
        st.caption(
            f"Select a row for its details, and to open a local run in Explore. Conventions differ by source.{cut}"
        )
        return
    run = table.iloc[chosen[0]].to_dict()
    if (
        run["source"] == "local"
        and not next(each for each in sweeps if each["sweep_id"] == run["sweep_id"])["outdated"]
    ):
        st.page_link(
            "pages/explore.py", label="Open in Explore", icon=":material/map:", query_params=link_parameters(run)
        )
    st.caption(
        plain(
            " ".join(text for text in (f"Scores: {run['convention']}.", run["note"], run["citation"]) if pd.notna(text))
        )
    )
    for column, name in zip(st.columns(2), ("class_scores", "scene_scores"), strict=True):
        if rows := results.details(workspace, name, [run["run_id"]]):
            with column:
                _show(pd.DataFrame(rows).drop(columns=["run_id", "number"], errors="ignore").sort_values("iou"))


def leaderboard(workspace: Workspace, sweeps: list[Row]) -> None:
    measured, printed = st.columns(2, gap="medium")
    with measured:
        ours = [sweep for sweep in sweeps if sweep["source"] != "published" and not sweep["outdated"]]
        if names := list(dict.fromkeys(sweep["dataset"] for sweep in sorted(ours, key=lambda each: -each["classes"]))):
            dataset = choose("Measured on", names, "board")
            ours = [sweep for sweep in ours if sweep["dataset"] == dataset]
            _board(summaries.leaderboard(workspace, [sweep["sweep_id"] for sweep in ours]))
            remarks = (
                "Synthetic data. " * ours[0]["synthetic"] + f"IoU: {ours[0]['convention']}, with its 95 % interval."
            )
            st.caption(plain(f"{remarks} A tile is 256² pixels. Rows differ in source, budget and device: see right."))
        else:
            st.info("No measured sweep matches the filters.")
    with printed:
        st.selectbox("Published by Ramos and Sappa (2025) on", [PUBLISHED_BENCHMARK], disabled=True)
        theirs = [sweep for sweep in all_sweeps(workspace) if sweep["dataset"] == PUBLISHED_BENCHMARK]
        theirs = [sweep for sweep in theirs if sweep["source"] == "published"]
        board = summaries.leaderboard(workspace, [sweep["sweep_id"] for sweep in theirs])
        _board(board.drop(columns=["protocol", "degradation", "source", "sweep_id"]))
        st.caption(plain(f"Scores: {theirs[0]['convention']}; trained on four A100 GPUs. {theirs[0]['note']}"))


def crops(workspace: Workspace) -> None:
    table = summaries.crop_scores(workspace)
    _show(table.drop(columns="citation"), height=460)
    credits = " ".join(table["citation"].dropna().unique())
    st.caption(plain(f"Held-out accuracy from the Crops page. Each class's scores are in crop_scores. {credits}"))


def published(workspace: Workspace) -> None:
    tables = summaries.published_tables(workspace)
    entry = tables[choose("Table", list(tables), "table")]
    st.markdown(plain(entry["holds"]))
    if entry["note"]:
        st.warning(plain(entry["note"]))
    st.dataframe(summaries.published_table(workspace, entry["name"]), hide_index=True)
    st.caption(plain(entry["citation"]))


def _board(table: pd.DataFrame) -> None:
    rounded = table.assign(train_seconds=table["train_seconds"].round().astype("Int64"))
    _show(rounded.dropna(axis="columns", how="all").rename(columns=LEADERBOARD_NAMES))


def _show(table: pd.DataFrame, **options: Any) -> Any:
    two_decimals = dict.fromkeys(
        table.select_dtypes("float").columns.drop(["level", "gsd_m", "tile_seconds"], errors="ignore")
    )
    formats = {name: st.column_config.NumberColumn(format="%.2f") for name in two_decimals}
    return st.dataframe(table, hide_index=True, column_config=formats, placeholder="", **options)
