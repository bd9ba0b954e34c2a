"""The tabs of the Errors page: worst places, overlap rates, shapes, the confusion matrix, thresholds and samples."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
import streamlit as st

from bandwise import SCORES, Comparison, Errors, Place, Run, RunChoice, View, Window
from pages.widgets.charts import show
from pages.widgets.choices import reset_with
from pages.widgets.scene_map import Flight
from pages.widgets.tables import download, shaded_matrix
from pages.widgets.text import figure, glossary, plain

PLACES_IN_A_ROW, PLACES_SHOWN = 3, 6
ACROSS: dict[str, Literal["bands", "levels", "all"]] = {"Band subsets": "bands", "Levels": "levels", "All runs": "all"}


def worst_first(comparison: Comparison, view: View) -> None:
    """Show the worst places, each a click from the map, and offer the scene's errors as files."""
    errors = comparison.errors
    with st.container(horizontal=True, vertical_alignment="center"):
        by_tiles = segments("Rank", ("Patches", "Tiles"), "rank") == "Tiles"
        places = errors.worst_places("tiles" if by_tiles else "patches")
        if not st.toggle("Show 24", key="more", bind="query-params"):
            places = places[:PLACES_SHOWN]
    if not places:
        st.info("This run has no errors on the test set.")
    for number, place in enumerate(places):
        if number % PLACES_IN_A_ROW == 0:
            columns = st.columns(PLACES_IN_A_ROW)
        column, pattern = columns[number % PLACES_IN_A_ROW], ".3g" if place.area < 100 else ",.0f"
        column.image(errors.thumbnail(place), width="stretch", output_format="PNG")
        column.button(
            f"{number + 1}: {place.area:{pattern}} {errors.area_unit}",
            key=f"place-{number + 1}",
            help=plain(f"Fly to these {place.kind} pixels in {errors.dataset.scenes[place.scene].name}"),
            width="stretch",
            on_click=_fly,
            args=(errors, place),
        )
    with st.container(horizontal=True):
        _download("Patches, GeoPackage", errors, "patches", view)
        _download("Overlay, COG", errors, "overlay", view)


def overlap(comparison: Comparison, view: View | None) -> None:
    """Chart how far the baseline's errors recur in the rest of its sweep."""
    baseline = comparison.baseline
    across = "all" if baseline.dataset.samples else ACROSS[segments("Across", ACROSS, "across")]
    if (chart := baseline.overlap_figure(across)) is None:
        st.info("The baseline's sweep has no other run of this kind yet.")
        return
    show(chart)
    st.caption(
        plain(
            f"The share of the errors of {baseline.run.short_name} that recur in each run, over the whole "
            "test set (Cheng et al. 2026). The yellow mark is what chance would give. In SQL: overlap_rates."
        )
    )


def shapes(comparison: Comparison, view: View) -> None:
    """Tabulate the errors by their distance from a boundary, and by parcel size."""
    errors, values = comparison.errors, comparison.errors.run.scores
    if known := {name: score for name, score in SCORES.items() if score.sums == "shapes" and values[name] is not None}:
        st.markdown(
            plain(" · ".join(f"{score.label} {figure(values[name])}" for name, score in known.items())),
            help=glossary({score.label: score.meaning for score in known.values()}),
        )
    usual = errors.usual_buffer
    reset_with(errors.dataset.name, buffer=usual)
    label = f"Boundary buffer, {errors.buffer_unit}"
    buffer = st.number_input(label, value=usual, step=usual / 2, format="%g", key="buffer", bind="query-params")
    _turned_table(errors.zones(buffer))
    st.caption("By chance: the share at boundaries if errors fell anywhere that they are possible.")
    if not errors.is_binary:
        st.info("Choose a class in the sidebar to see its errors by parcel size.")
        return
    _turned_table(errors.parcel_sizes())
    st.caption("A parcel is a connected piece of the class, so parcels that touch are one.")


def confusion(comparison: Comparison, view: View | None) -> None:
    """Show the confusion matrix, whose cells light up on the map."""
    errors, names = comparison.errors, comparison.errors.dataset.legend.names
    light = partial(_light, names)
    shaded_matrix(errors.confusion_matrix(), names, key="matrix", on_select=light, selection_mode="single-cell")
    hint = " Click a cell to light it on the map." if view else ""
    st.caption(f"Test {errors.unit}, with the truth in rows and the prediction in columns.{hint}")


def threshold(comparison: Comparison, view: View) -> None:
    """Chart the scores against the threshold."""
    errors = comparison.errors
    if not (best := errors.suggested_threshold()):
        st.info("A multi-class run takes the likeliest class, so it has no threshold.")
        return
    show(errors.threshold_figure())
    st.caption(
        f"IoU on the validation set is highest at {best.threshold:.2f}. On the test set that gives IoU "
        f"{figure(best.iou)}, against {figure(errors.run.scores.iou)} at 0.5."
    )


def samples(comparison: Comparison, view: View | None) -> None:
    """List the wrong samples, and offer them all as a file."""
    table = comparison.errors.samples()
    wrong = table[table["error"].notna()]
    places = {"x": wrong.geometry.x, "y": wrong.geometry.y} if view else {}
    st.dataframe(pd.DataFrame(wrong.drop(columns=["geometry", "truth"])).assign(**places), hide_index=True)
    st.caption(f"{len(wrong):,} of {len(table):,} samples are wrong. The file has them all.")
    _download("Samples, GeoPackage", comparison.errors, "samples")


OF_SCENES = {
    "Worst first": worst_first,
    "Overlap": overlap,
    "Shapes": shapes,
    "Confusion": confusion,
    "Threshold": threshold,
}
OF_SAMPLES = {"Confusion": confusion, "Overlap": overlap, "Samples": samples}


def segments(label: str, options: Collection[str], key: str) -> str:
    """Offer a row of choices without its label, starting at the first."""
    first = next(iter(options))
    chosen = st.segmented_control(
        label, list(options), default=first, required=True, key=key, bind="query-params", label_visibility="collapsed"
    )
    return chosen or first


def run_name(run: Run, beside: Run) -> str:
    """Name a run by its configuration, and by its seed and its sweep where they differ from another run's."""
    parts = [run.short_name]
    if run.seed != beside.seed:
        parts.append(f"seed {run.seed}")
    if run.sweep.id != beside.sweep.id:
        parts += [run.sweep.model, RunChoice.training(run.sweep)]
    return " · ".join(parts)


def flight_in(view: View) -> Flight | None:
    """Return the flight to the place that was last clicked, if that is in view."""
    with suppress(KeyError, ValueError):
        scene, row, col, height, width = map(int, st.query_params["place"].split("_"))
        if scene == view.index and (window := Window(row, col, height, width).intersect(view.window)).area:
            return Flight(window, f"{window} {st.session_state.get('flights', 0)}")
    return None


def chosen_cell(errors: Errors) -> tuple[int, int]:
    """Return the cell of the confusion matrix that was clicked, or else the commonest confusion."""
    matrix = errors.confusion_matrix().to_numpy()
    with suppress(KeyError, ValueError):
        truth, predicted = map(int, st.query_params["cell"].split("_"))
        if 0 <= truth < len(matrix) and 0 <= predicted < len(matrix):
            return truth, predicted
    return divmod(int((matrix - np.diag(matrix.diagonal())).argmax()), len(matrix))


def _download(
    label: str, errors: Errors, kind: Literal["overlay", "patches", "samples"], view: View | None = None
) -> None:
    scene = view.index if view else 0
    download(
        label,
        partial(errors.export_bytes, kind, scene),
        errors.export_name(kind, scene),
        help="Of this scene" if view else None,
        disabled=view is not None and not view.scene.test,
    )


def _fly(errors: Errors, place: Place) -> None:
    view = errors.view_of(place)
    st.query_params["place"] = "_".join(map(str, (place.scene, *place.window)))
    st.session_state.update(flights=st.session_state.get("flights", 0) + 1, scene=view.scene.name, tile=view.tile)


def _light(names: tuple[str, ...]) -> None:
    for row, column in st.session_state["matrix"].selection.cells:
        if column in names:
            st.query_params["cell"] = f"{row}_{names.index(column)}"
            st.session_state["mode"] = "Cell"


def _turned_table(table: pd.DataFrame) -> None:
    """Show a table with its first column as the header, percentages to one decimal, and counts whole."""
    indexed = table.set_index(table.columns[0])
    texts = indexed.apply(lambda column: column.map(partial(figure, pattern=".1f" if "%" in column.name else ",.0f")))
    st.table(texts.T, border="horizontal")
