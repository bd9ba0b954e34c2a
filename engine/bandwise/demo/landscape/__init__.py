"""A seeded, synthetic farm landscape, so that there is something to sweep before the user brings imagery."""

from dataclasses import dataclass

import numpy as np

from bandwise.demo.landscape.appearance import photograph
from bandwise.demo.landscape.layout import lay_out
from bandwise.demo.landscape.surfaces import BANDS, Cover

__all__ = ["BANDS", "GSD_M", "Cover", "Landscape", "generate"]

GSD_M = 0.8
MIN_SIDE = 512


@dataclass(frozen=True)
class Landscape:
    """A synthetic scene's imagery and land cover."""

    pixels: np.ndarray  # (4, side, side) uint16, reflectance × 10000 in the order of BANDS
    labels: np.ndarray  # (side, side) uint8, codes of Cover


def generate(seed: int, side: int = 1024) -> Landscape:
    """Generate the square landscape of a seed."""
    if side < MIN_SIDE:
        raise ValueError(f"A side of {side} px has no room for every class: use {MIN_SIDE} or more.")
    rng = np.random.default_rng(seed)
    return Landscape(*photograph(lay_out(rng, side), rng))
