"""The worst places, each a click from the map."""

from contextlib import suppress
from functools import partial

import streamlit as st

from bandwise.analysis.errors import export, pictures, worst
from bandwise.analysis.errors.inspection import Inspected
from bandwise.analysis.errors.worst import Place
from bandwise.analysis.views import View, tile_at
from bandwise.core.windows import Window
from pages.widgets.scene_map import Flight
from pages.widgets.text import plain

RANKINGS = {"Patches": worst.worst_patches, "Tiles": worst.worst_tiles}
ACROSS, SHOWN = 3, 6


def worst_first(inspected: Inspected, view: View) -> None:
    ground = inspected.ground
    with st.container(horizontal=True, vertical_alignment="center"):
        ranking = st.segmented_control(
            "Rank",
            RANKINGS,
            default="Patches",
            required=True,
            key="rank",
            bind="query-params",
            label_visibility="collapsed",
        )
        more = st.toggle(f"Show {worst.RANKED}", key="more", bind="query-params")
    places = RANKINGS[ranking](ground, inspected.folder)[: None if more else SHOWN]
    if not places:
        st.info("This run has no errors on the test ground.")
    for first in range(0, len(places), ACROSS):
        for column, (rank, place) in zip(
            st.columns(ACROSS), enumerate(places[first : first + ACROSS], first + 1), strict=False
        ):
            column.image(pictures.thumbnail(inspected, place), width="stretch", output_format="PNG")
            column.button(
                f"{rank}: {place.area:{'.3g' if place.area < 100 else ',.0f'}} {ground.area_unit}",
                key=f"place-{rank}",
                help=plain(f"Fly to these {place.kind} pixels in {ground.dataset.scenes[place.scene].name}"),
                width="stretch",
                on_click=_fly,
                args=(inspected, place),
            )
    with st.container(horizontal=True):
        for kind, label in (("patches", "Patches, GeoPackage"), ("overlay", "Overlay, COG")):
            make, name = (
                partial(_exported, inspected, view.index, kind),
                export.export_name(inspected, view.index, kind),
            )
            st.download_button(
                label,
                make,
                name,
                on_click="ignore",
                icon=":material/download:",
                help="Of this scene",
                disabled=not view.scene.test,
            )


def flight_in(view: View) -> Flight | None:
    with suppress(KeyError, ValueError):
        scene, row, col, height, width = map(int, st.query_params["place"].split("_"))
        if scene == view.index and (window := Window(row, col, height, width).intersect(view.window)).area:
            return Flight(window, f"{window} {st.session_state.get('flights', 0)}")
    return None


def _exported(inspected: Inspected, scene: int, kind: str) -> bytes:
    return export.export(inspected, scene, [kind])[kind]


def _fly(inspected: Inspected, place: Place) -> None:
    dataset = inspected.ground.dataset
    st.query_params["place"] = "_".join(map(str, (place.scene, *place.window)))
    st.session_state["flights"] = st.session_state.get("flights", 0) + 1
    st.session_state["scene"] = dataset.scenes[place.scene].name
    st.session_state["tile"] = tile_at(dataset, place.scene, place.window)
