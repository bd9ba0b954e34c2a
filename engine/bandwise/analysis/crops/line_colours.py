"""The colours of a crop study's charts, of which no two in one chart are the same."""

from collections.abc import Mapping, Sequence
from itertools import cycle

from bandwise.core import colours
from bandwise.core.legend import MAX_CLASSES, Legend

# Visible bands look as they are named. Each has a contrast of 3 or more against both a white and a dark page.
BANDS = {
    "coastal": "#6f6fe0",
    "blue": "#2b7de9",
    "green05": "#0f9d8a",
    "green": "#2a9d2a",
    "yellow": "#a89400",
    "red": "#e02424",
    "rededge": "#e8700a",
    "rededge1": "#e8700a",
    "rededge2": "#e56493",
    "rededge3": "#c92f8b",
    "nir": "#9b4fd6",
    "nir08": "#a584cf",
    "nir2": "#8a6a9c",
    "nir09": "#1f9bb5",
    "cirrus": "#5b8199",
    "swir1": "#96633a",
    "swir2": "#858585",
}
SAFE_LINES = 10


def for_bands(names: Sequence[str]) -> list[str]:
    """Give each band its own colour, and anything else, such as an index, one that is left."""
    return _completed(names, {name: BANDS[name] for name in names if name in BANDS})


def for_labels(labels: Sequence[str], legend: Legend | None = None) -> list[str]:
    """Give each label the colour that its class has on the map, and any other one that the map does not use."""
    return _completed(labels, dict(zip(legend.names, map(colours.css, legend.colours), strict=True)) if legend else {})


def _completed(names: Sequence[str], own: Mapping[str, str]) -> list[str]:
    further = map(colours.css, colours.categorical(MAX_CLASSES))
    spare = cycle(
        each for each in dict.fromkeys([*colours.for_lines(SAFE_LINES), *further]) if each not in own.values()
    )
    return [own.get(name) or next(spare) for name in names]
