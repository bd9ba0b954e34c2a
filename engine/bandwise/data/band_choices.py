"""What to ask about the bands of a user's images, and the likely answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from bandwise.core.configuration import Bands
from bandwise.core.wavelengths import (
    LANDSAT_8,
    RAPIDEYE,
    SENTINEL_2,
    SUPERDOVE,
    WAVELENGTHS,
    WORLDVIEW,
    number_in,
    wavelength_of,
)
from bandwise.data.band_files import band_files
from bandwise.data.file_patterns import in_natural_order
from bandwise.data.masks import mask_named

_SENTINEL_2 = tuple(SENTINEL_2[f"b{number}"] for number in (*range(1, 9), "8a", *range(9, 13)))
USUAL_ORDERS: dict[str, Bands] = {
    "Red, green, blue": ("red", "green", "blue"),
    "Blue, green, red": ("blue", "green", "red"),
    "NIR, red, green": ("nir", "red", "green"),
    "Green, red, NIR": ("green", "red", "nir"),
    "Blue, green, red, NIR": ("blue", "green", "red", "nir"),
    "Red, green, blue, NIR": ("red", "green", "blue", "nir"),
    "NIR, red, green, blue": ("nir", "red", "green", "blue"),
    "RapidEye": tuple(RAPIDEYE.values()),
    "Blue, green, red, NIR, SWIR 1 and 2": ("blue", "green", "red", "nir", "swir1", "swir2"),
    "Landsat 8 and 9": tuple(LANDSAT_8.values())[:7],
    "PlanetScope SuperDove": tuple(SUPERDOVE.values()),
    "WorldView": tuple(WORLDVIEW.values()),
    "Sentinel-2, the 10 and 20 m bands": tuple(
        band for band in _SENTINEL_2 if band not in ("coastal", "nir09", "cirrus")
    ),
    "Sentinel-2 L2A": tuple(band for band in _SENTINEL_2 if band != "cirrus"),
    "Sentinel-2 L1C": _SENTINEL_2,
}


@dataclass(frozen=True)
class BandChoices:
    """The bands of some images: a title for each, and their `own` names if the files give them.

    They are the `layers` of one file, of which the last may be tagged as alpha; `named files`, of which any can be
    chosen; `numbered files` of a sensor that cannot be told; or `plain files` on one grid, which may be the bands of
    one image or images of one band. CENTRES gives the standard names, with their wavelengths in nanometres.
    """

    CENTRES: ClassVar[dict[str, float]] = {name: each.centre for name, each in WAVELENGTHS.items()}

    kind: Literal["layers", "named files", "numbered files", "plain files"]
    titles: tuple[str, ...]
    own: Bands = ()
    has_alpha: bool = False

    @property
    def orders(self) -> dict[str, Bands]:
        """The usual orders of so many bands, by their titles. With an alpha band, some leave that out."""
        counts = len(self.titles), len(self.titles) - self.has_alpha
        return {title: order for title, order in USUAL_ORDERS.items() if len(order) in counts}

    @staticmethod
    def without_wavelength(names: Bands) -> Bands:
        """Return those of some names for bands to which no sensor can be matched."""
        return tuple(name for name in names if not wavelength_of(name) and not mask_named(name))


def numbers_in_names(paths: Sequence[Path]) -> tuple[str, ...]:
    """List the band numbers of the first image's files that mean nothing until the user names them."""
    files = list(band_files(paths).values())
    own = {file.word.upper() for file in files if file[2:] == files[0][2:] and number_in(file.band)}
    return tuple(sorted(own, key=in_natural_order))
