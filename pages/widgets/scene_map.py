"""The folium map. Its base depends on the frame alone, so the view stays put while layers are swapped."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from html import escape

import folium
import streamlit as st
from branca.element import MacroElement
from jinja2 import Template
from streamlit_folium import st_folium

from engine.core.files import short_hash
from engine.core.windows import Window
from engine.imagery.colours import css
from engine.imagery.map_frame import MapFrame
from engine.imagery.render import Picture
from pages import server

HEIGHT = 580
BASEMAP = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"
OUTLINES = {"test": {"color": "#ffffff"}, "validation": {"color": "#ffffff", "dash_array": "4 6"}}
STYLE = """<style>
.leaflet-container { background: #8883; cursor: crosshair; font-family: sans-serif; }
.leaflet-image-layer { image-rendering: pixelated; }
.muted { filter: saturate(0.55) brightness(0.9); }
</style>"""


@dataclass(frozen=True)
class Layer:
    """`identity` must change whenever the picture does."""

    name: str
    picture: Picture
    identity: object
    opacity: float = 1.0
    muted: bool = False


class Overlay(MacroElement):
    """folium's own ImageOverlay would try to open a relative URL as a file."""

    _template = Template("""{% macro script(this, kwargs) %}
        L.imageOverlay({{ this.url|tojson }}, {{ this.corners|tojson }}, {{ this.options|tojson }})
            .addTo({{ this._parent.get_name() }});
    {% endmacro %}""")

    def __init__(self, layer: Layer, frame: MapFrame, depth: int) -> None:
        super().__init__()
        picture = layer.picture
        self.url = server.layer_url(
            (layer.identity, frame), lambda: replace(picture, values=frame.project(picture.values)).png()
        )
        self.corners = frame.corners
        self.options = {"opacity": layer.opacity, "zIndex": depth, "alt": layer.name, "pane": "pictures"}
        self.options["className"] = "muted" * layer.muted


class Setup(MacroElement):
    """The frame has no width until Streamlit has laid it out, so the first view is fitted only then."""

    _template = Template("""{% macro script(this, kwargs) %}
        (function (map) {
            map.createPane("pictures").style.zIndex = 300;
            window.sceneMap = map;
            let fitted = false;
            new ResizeObserver(() => {
                map.invalidateSize();
                if (!fitted && map.getSize().x > 100) {
                    map.fitBounds({{ this.corners|tojson }}, {animate: false});
                    fitted = true;
                }
            }).observe(map.getContainer());
        })({{ this._parent.get_name() }});
    {% endmacro %}""")

    def __init__(self, frame: MapFrame) -> None:
        super().__init__()
        self.corners = frame.corners


def scene_map(
    frame: MapFrame, layers: Sequence[Layer], outlines: dict[str, list[Window]], basemap: bool = False
) -> tuple[int, int] | None:
    """Gives the row and column of the pixel that was last clicked."""
    key = f"map-{short_hash(repr(frame))}"
    click = (st.session_state.get(key) or {}).get("last_clicked")
    pixel = frame.pixel_at(click["lat"], click["lng"]) if click else None
    group = folium.FeatureGroup()
    if basemap and frame.on_earth:
        folium.TileLayer(BASEMAP, attr="© OpenStreetMap contributors", max_zoom=24, max_native_zoom=19).add_to(group)
    for depth, layer in enumerate(layers):
        Overlay(layer, frame, depth).add_to(group)
    for part, windows in outlines.items():
        if rings := [[*ring, ring[0]] for ring in map(frame.outline, windows)]:
            folium.PolyLine(rings, weight=1.5, **OUTLINES[part]).add_to(group)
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


def _base(frame: MapFrame) -> folium.Map:
    zooms: dict = {"minZoom": 1, "maxZoom": 24} if frame.on_earth else {"minZoom": -8, "maxZoom": 6}
    base = folium.Map(
        frame.corners[0],
        tiles=None,
        crs="EPSG3857" if frame.on_earth else "Simple",
        zoom_start=1,
        control_scale=frame.on_earth,
        zoomSnap=0.1,
        **zooms,
    )
    base.default_js = [("leaflet", f"{server.LEAFLET}/leaflet.js")]
    base.default_css = [("leaflet_css", f"{server.LEAFLET}/leaflet.css")]
    base.get_root().header.add_child(folium.Element(STYLE))  # type: ignore[attr-defined]
    Setup(frame).add_to(base)
    return base


def _legend(layers: Sequence[Layer], outlines: dict[str, list[Window]], frame: MapFrame) -> None:
    swatch = '<span style="display:inline-block;width:.85em;height:.85em;margin:0 .3em -.08em .7em;{}"></span>{}'
    entries = [
        f"<b>{escape(layer.name.capitalize())}</b>"
        + "".join(swatch.format(f"background:{css(colour)}", escape(label)) for label, colour in layer.picture.key)
        for layer in reversed(layers)
    ]
    lines = {"test": "solid", "validation": "dashed"}
    if drawn := [swatch.format(f"border:1.5px {lines[part]}", part) for part, windows in outlines.items() if windows]:
        entries.append("<b>Ground</b>" + "".join(drawn))
    if not frame.on_earth:
        entries.append("Shown in pixel space")
    row = "display:flex;flex-wrap:wrap;gap:.2em 1.8em;font-size:.875rem"
    st.html(f'<div class="map-legend" style="{row}">{"".join(f"<span>{entry}</span>" for entry in entries)}</div>')
