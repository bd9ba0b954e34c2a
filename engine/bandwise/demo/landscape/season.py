"""A synthetic growing season over the landscape, in Sentinel-2's bands, with clouds."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from bandwise.demo.landscape.appearance import noise, photograph
from bandwise.demo.landscape.canvas import OVERSAMPLING
from bandwise.demo.landscape.layout import lay_out
from bandwise.demo.landscape.surfaces import Cover

BANDS = "B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B11", "B12", "SCL"
DATES = [date(2023, 3, 17) + timedelta(15 * number) for number in range(16)]
SHRINK = 4
CLEAR, SHADOW, CLOUD = 4, 3, 9

# Reflectance in percent.
SOIL = 9, 12, 15, 17, 19, 21, 22, 23, 30, 26
LEAF = 3, 7, 3.5, 11, 33, 42, 45, 46, 19, 9
WATER = 5, 6, 4.5, 4, 3, 3, 2.5, 2.5, 1.5, 1
PAVING = 13, 14, 15.5, 16, 17, 17.5, 18, 18, 21, 19


@dataclass(frozen=True)
class Kind:
    """A land cover's course through the year.

    It greens up and dies back on the days `rises` and `falls`, and its leaves cover from `least` to `most` of its
    `base`.
    """

    name: str
    rises: int
    falls: int
    least: float
    most: float
    base: tuple[float, ...] = SOIL
    infrared: float = 1.0


RICE = Kind("rice", 180, 268, 0, 0.8, infrared=0.95)
CROPS = (
    Kind("wheat", 100, 178, 0.02, 0.85),
    Kind("maize", 168, 262, 0, 0.85),
    RICE,
    Kind("soybean", 176, 256, 0, 0.85, infrared=1.1),
)
OTHERS = {
    Cover.GRASS: Kind("grass", 115, 265, 0.2, 0.7),
    Cover.WOODLAND: Kind("woodland", 115, 290, 0.35, 0.95, tuple(0.45 * value for value in SOIL), 0.8),
    Cover.BUILT: Kind("built-up", 0, 0, 0, 0, PAVING),
    Cover.ROAD: Kind("road", 0, 0, 0, 0, PAVING),
    Cover.WATER: Kind("water", 0, 0, 0, 0, WATER),
}
KINDS = *CROPS, *OTHERS.values()
FLOODED_DAYS = 130, 190


class Season:
    """A landscape sown with crops and seen on each of DATES. `kinds` gives each pixel's place in KINDS."""

    def __init__(self, seed: int, side: int) -> None:
        self.rng = rng = np.random.default_rng(seed)
        canvas = lay_out(rng, side)
        _, cover = photograph(canvas, rng)
        owner = np.arange(len(canvas.patches)) - [patch.twin for patch in canvas.patches]
        step = SHRINK // 2
        self.patches = owner[np.asarray(canvas.image)[:: step * OVERSAMPLING, :: step * OVERSAMPLING]]
        sown = rng.choice(len(CROPS), len(owner), p=(0.3, 0.33, 0.17, 0.2))[self.patches]
        self.fine = np.where(
            cover[::step, ::step] == Cover.CROPLAND,
            sown,
            len(CROPS) + np.searchsorted(list(OTHERS), cover[::step, ::step]),
        )
        self.kinds = self.fine[::2, ::2]

    def images(self) -> Iterator[np.ndarray]:
        """Yield each date's image: (BANDS, H, W) uint16 of reflectance × 10000."""
        rng, side = self.rng, len(self.fine)

        def of_kind(name: str) -> np.ndarray:
            return np.array([getattr(kind, name) for kind in KINDS], np.float32)[self.fine]

        def by_patch(spread: float) -> np.ndarray:
            return rng.normal(0, spread, self.patches.max() + 1).astype(np.float32)[self.patches]

        rises, falls = of_kind("rises") + by_patch(6), of_kind("falls") + by_patch(6)
        least = of_kind("least")
        gain = (of_kind("most") - least) * (1 + by_patch(0.08) + 0.05 * noise(rng, side, 30, 6))
        base = np.moveaxis(of_kind("base"), -1, 0) * (1 + by_patch(0.1))
        leaf = _planes(LEAF) * np.where(_planes(LEAF) > 30, of_kind("infrared") + by_patch(0.04), 1)
        for day in (each.timetuple().tm_yday for each in DATES):
            green = (least + gain * expit((day - rises) / 9) * expit((falls - day) / 9)).clip(0, 1)
            flooded = (self.fine == KINDS.index(RICE)) & (FLOODED_DAYS[0] < day < FLOODED_DAYS[1])
            below = np.where(flooded, _planes(WATER), base)
            fine = below + green * (leaf - below)
            yield _sense(rng, np.mean([fine[:, row::2, col::2] for row, col in np.ndindex(2, 2)], axis=0))


def _planes(spectrum: tuple[float, ...]) -> np.ndarray:
    return np.array(spectrum, np.float32)[:, None, None]


def _sense(rng: Generator, percent: np.ndarray) -> np.ndarray:
    side = percent.shape[1]
    cloud = noise(rng, side, 90, 30, 10) > rng.choice([9, 9, 1.2, 0.6])
    shadow = np.roll(cloud, (-9, -9), (0, 1)) & ~cloud
    percent = np.where(cloud, 55, percent * (1 - 0.6 * shadow)) + 0.5 * rng.standard_normal(percent.shape, np.float32)
    classes = np.select([cloud, shadow], [CLOUD, SHADOW], CLEAR)
    return np.concatenate([(100 * percent).clip(1), classes[None]]).astype(np.uint16)
