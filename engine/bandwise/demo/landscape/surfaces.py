"""The surfaces that a landscape is made of. Spectra are reflectances in percent, in the order of BANDS."""

from dataclasses import dataclass
from enum import IntEnum

BANDS = ("blue", "green", "red", "nir")
Spectrum = tuple[float, float, float, float]


class Cover(IntEnum):
    """The land-cover classes, by their codes in the labels."""

    CROPLAND = 1
    GRASS = 2
    WOODLAND = 3
    BUILT = 4
    ROAD = 5
    WATER = 6


@dataclass(frozen=True)
class Surface:
    """A top layer that hides a share of a base layer; the textures move that share up and down."""

    cover: Cover
    base: Spectrum
    top: Spectrum
    share: tuple[float, float] = (0.3, 0.7)
    rows: float = 0.0
    tramlines: float = 0.0
    mottle: float = 0.1
    spread: float = 0.13  # of brightness, from one patch to the next


SOIL = (8.6, 12.2, 15.0, 22.0)
DAMP_SOIL = (5.0, 7.0, 8.6, 14.0)
LEAF = (3.2, 7.2, 3.6, 47.0)
SWARD = (3.2, 7.9, 4.3, 41.0)
STRAW = (11.5, 17.5, 21.5, 33.0)
DRY_GRASS = (9.0, 14.6, 16.0, 28.0)

GREEN_CROP = Surface(Cover.CROPLAND, SOIL, LEAF, (0.72, 0.9), rows=0.17, tramlines=0.25, mottle=0.045)
ROW_CROP = Surface(Cover.CROPLAND, SOIL, LEAF, (0.35, 0.7), rows=0.24, tramlines=0.15, mottle=0.05)
RIPE_CEREAL = Surface(Cover.CROPLAND, SWARD, (9.0, 15.5, 19.5, 35.0), (0.55, 0.9), 0.13, 0.3, mottle=0.05)
STUBBLE = Surface(Cover.CROPLAND, SOIL, STRAW, (0.4, 0.8), rows=0.33, tramlines=0.3)
PLOUGHED = Surface(Cover.CROPLAND, DAMP_SOIL, SOIL, (0.2, 0.9), rows=0.26)
CROPS = (GREEN_CROP,) * 3 + (ROW_CROP,) + (RIPE_CEREAL, STUBBLE, PLOUGHED) * 2

PASTURE = Surface(Cover.GRASS, DRY_GRASS, SWARD, (0.65, 0.95), mottle=0.06)
HAY = Surface(Cover.GRASS, DRY_GRASS, SWARD, (0.3, 0.75), rows=0.14, tramlines=0.1, mottle=0.06)
VERGE = Surface(Cover.GRASS, DRY_GRASS, SWARD, (0.45, 0.9), mottle=0.16)
UNDERGROWTH = Surface(Cover.WOODLAND, (2.8, 4.2, 3.4, 17.0), (2.4, 5.2, 3.0, 27.0), mottle=0.3)
CROWN = Surface(Cover.WOODLAND, (2.2, 4.4, 2.3, 27.0), (3.0, 7.0, 4.0, 40.0))

TILES = Surface(Cover.BUILT, (6.0, 8.0, 14.0, 19.0), (9.0, 12.5, 24.0, 29.0), (0, 1))
SLATE = Surface(Cover.BUILT, (7.0, 7.2, 7.2, 9.0), (23.0, 24.0, 24.0, 25.0), (0, 1), mottle=0.03)
YARD = Surface(Cover.BUILT, (12.0, 13.5, 14.5, 17.0), (19.0, 21.0, 23.0, 26.0))
ASPHALT = Surface(Cover.ROAD, (10.5, 11.0, 11.5, 13.0), (14.0, 15.0, 15.5, 17.0), spread=0.06)
TRACK = Surface(Cover.ROAD, (12.0, 14.5, 15.5, 24.0), (19.0, 21.5, 23.5, 28.0), mottle=0.25)
WATER = Surface(Cover.WATER, (3.8, 5.0, 3.0, 1.8), (5.4, 7.0, 5.0, 3.5), mottle=0.03, spread=0.06)
