"""The folium map. Its base depends on the frame alone, so the view stays put while layers are swapped."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path
from typing import Any

import folium
import numpy as np
import streamlit as st
from branca.element import MacroElement
from jinja2 import Template
from streamlit_folium import st_folium

from bandwise import Dots, MapFrame, Picture, Window
from pages import server

HEIGHT = 580
BASEMAP = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"
Key = list[tuple[str, tuple[int, int, int]]]
Options = dict[str, Any]

OUTLINES: dict[str, Options] = {"test": {"color": "#ffffff"}, "validation": {"color": "#ffffff", "dash_array": "4 6"}}
STYLE = """<style>
.leaflet-container { background: #8883; cursor: crosshair; font-family: sans-serif; }
.leaflet-image-layer, .leaflet-tile { image-rendering: pixelated; }
.muted { filter: saturate(0.55) brightness(0.9); }
.swipe { position: absolute; top: 0; bottom: 0; z-index: 700; width: 20px; margin-left: -10px; cursor: ew-resize;
    touch-action: none; background: linear-gradient(90deg, #0000 8px, #fff 8px 12px, #0000 12px); }
.swipe::after { content: "↔"; position: absolute; top: 50%; left: -6px; width: 32px; border-radius: 50%;
    font: 20px/32px sans-serif; text-align: center; color: #222; background: #fff; box-shadow: 0 0 4px #000a; }
</style>"""


@dataclass(frozen=True)
class Layer:
    """One picture over the whole frame, or samples as dots. `identity` must change whenever the picture does."""

    name: str
    picture: Picture
    identity: object
    opacity: float = 1.0
    muted: bool = False
    pane: str = "pictures"

    @property
    def key(self) -> Key:
        """The names of its colours."""
        return self.picture.key

    def element(self, frame: MapFrame, options: Options) -> MacroElement:
        """Return the Leaflet layer that shows it."""
        if isinstance(self.picture, Dots):
            return _dots(self.picture, frame, {**options, "name": self.name})

        def encode() -> bytes:
            return replace(self.picture, values=frame.project(self.picture.values)).png()

        url = server.layer_url((self.identity, frame), encode) + ".png"
        style = "muted" if self.muted else ""
        return Leaflet("imageOverlay", url, frame.corners, {**options, "alt": self.name, "className": style})


@dataclass(frozen=True)
class TileLayer:
    """A layer of tiles, for a frame too large for one picture. `tile` takes zoom, x and y."""

    name: str
    key: Key
    tile: Callable[[int, int, int], Picture]
    identity: object
    opacity: float = 1.0
    pane: str = "pictures"

    def element(self, frame: MapFrame, options: Options) -> MacroElement:
        """Return the Leaflet layer that shows it."""
        url = server.layer_url(self.identity, lambda *place: self.tile(*place).png(), tiled=True) + "/{z}/{x}/{y}.png"
        return Leaflet("tileLayer", url, {**options, **_zooms(frame), "bounds": frame.corners, "className": self.name})


@dataclass(frozen=True)
class Flight:
    """A window that the map flies to, once for each `ticket`."""

    window: Window
    ticket: str


class Leaflet(MacroElement):
    """A layer by its Leaflet name. folium's own ImageOverlay would try to open a relative URL as a file."""

    _template = Template("""{% macro script(this, kwargs) %}
        L.{{ this.kind }}(...{{ this.arguments|tojson }}).addTo({{ this._parent.get_name() }});
    {% endmacro %}""")

    def __init__(self, kind: str, *arguments: object) -> None:
        super().__init__()
        self.kind, self.arguments = kind, arguments


class Setup(MacroElement):
    """The script that fits the first view, and gives Leaflet the swipe, the flight, the marks and the dots."""

    _template = Template("""{% macro script(this, kwargs) %}
        ({{ this.source }})({{ this._parent.get_name() }}, {{ this.corners|tojson }});
    {% endmacro %}""")

    def __init__(self, frame: MapFrame) -> None:
        super().__init__()
        self.source, self.corners = Path(__file__).with_suffix(".js").read_text(encoding="utf-8"), frame.corners


def scene_map(
    frame: MapFrame,
    layers: Sequence[Layer | TileLayer],
    outlines: dict[str, list[Window]],
    basemap: bool = False,
    flight: Flight | None = None,
    marks: Sequence[tuple[int, int, str]] = (),
) -> tuple[int, int] | None:
    """Show the map, and return the row and column of the pixel that was last clicked.

    Layers in the panes `left` and `right` get a swipe. Each of `marks` is a row, a column and what to say of it.
    """
    key = f"map-{hashlib.sha256(repr(frame).encode()).hexdigest()[:12]}"
    click = (st.session_state.get(key) or {}).get("last_clicked")
    pixel = frame.pixel_at(click["lat"], click["lng"]) if click else None
    group = folium.FeatureGroup()
    if basemap and frame.on_earth:
        folium.TileLayer(BASEMAP, attr="© OpenStreetMap contributors", max_zoom=24, max_native_zoom=19).add_to(group)
    for depth, layer in enumerate(layers):
        layer.element(frame, {"opacity": layer.opacity, "zIndex": depth, "pane": layer.pane}).add_to(group)
    for part, windows in outlines.items():
        if rings := [[*ring, ring[0]] for ring in map(frame.outline, windows)]:
            folium.PolyLine(rings, weight=1.5, **OUTLINES[part]).add_to(group)
    if any(layer.pane == "left" for layer in layers):
        Leaflet("swipe").add_to(group)
    if flight:
        folium.Polygon(frame.outline(flight.window), color="#ffff00", weight=2).add_to(group)
        around = flight.window.grow(max(flight.window.shape) // 4 + 8)
        Leaflet("flight", frame.outline(around), flight.ticket).add_to(group)
    if marks:
        rows, cols, texts = zip(*marks, strict=True)
        places = frame.places(np.add(rows, 0.5), np.add(cols, 0.5))
        Leaflet("marks", list(zip(places, texts, strict=True))).add_to(group)
    if pixel:
        folium.Polygon(frame.outline(Window(*pixel, 1, 1)), color="#ffffff", weight=3).add_to(group)
    _legend(layers, outlines, frame)
    st_folium(
        _base(frame),
        key=key,
        height=HEIGHT,
        use_container_width=True,
        feature_group_to_add=group,
        returned_objects=["last_clicked"],
    )
    return pixel


def _dots(dots: Dots, frame: MapFrame, options: Options) -> MacroElement:
    """Pack each dot as its place, its value and the number of its text. The pale ones go first, so as to lie below."""
    texts, numbers = np.unique(dots.texts, return_inverse=True)
    places = np.round(frame.places(dots.rows, dots.cols), 6).tolist()
    packed = [[*places[each], int(dots.values[each]), int(numbers[each])] for each in np.argsort(dots.values > 0)]
    palette = [_css(colour) for colour in dots.palette or ()]
    return Leaflet("dots", packed, texts.tolist(), palette, {**options, "radius": dots.radius})


def _css(colour: Sequence[int]) -> str:
    return f"#{bytes(colour).hex()}"


def _zooms(frame: MapFrame) -> dict[str, Any]:
    return {"minZoom": 1, "maxZoom": server.MOST_ZOOM} if frame.on_earth else {"minZoom": -8, "maxZoom": 6}


def _base(frame: MapFrame) -> folium.Map:
    base = folium.Map(
        frame.corners[0],
        tiles=None,
        crs="EPSG3857" if frame.on_earth else "Simple",
        zoom_start=1,
        control_scale=frame.on_earth,
        zoomSnap=0.1,
        **_zooms(frame),
    )
    base.default_js = [("leaflet", f"{server.LEAFLET}/leaflet.js")]
    base.default_css = [("leaflet_css", f"{server.LEAFLET}/leaflet.css")]
    base.get_root().header.add_child(folium.Element(STYLE))  # type: ignore[attr-defined]
    Setup(frame).add_to(base)
    return base


def _legend(layers: Sequence[Layer | TileLayer], outlines: dict[str, list[Window]], frame: MapFrame) -> None:
    box = "display:inline-block;width:.85em;height:.85em;margin:0 .3em -.08em .7em"
    swatch = f'<span style="display:inline-block"><span style="{box};{{}}"></span>{{}}</span>'
    entries = [
        f"<b>{escape(layer.name.capitalize())}</b>"
        + "".join(
            swatch.format(f"background:{_css(colour)};outline:1px solid #8886", escape(label))
            for label, colour in dict.fromkeys(layer.key)
        )
        for layer in reversed(layers)
        if layer.key and layer.pane != "left"
    ]
    lines = {"test": "solid", "validation": "dashed"}
    if drawn := [swatch.format(f"border:1.5px {lines[part]}", part) for part, windows in outlines.items() if windows]:
        entries.append("<b>Split</b>" + "".join(drawn))
    if not frame.on_earth:
        entries.append("Shown in pixel space")
    row = "display:flex;flex-wrap:wrap;gap:.2em 1.8em;font-size:.875rem"
    st.html(f'<div class="map-legend" style="{row}">{"".join(f"<span>{entry}</span>" for entry in entries)}</div>')
