"""Spectral indices, from reflectance of 0 to 1."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

# Dark or hazy pixels can bring a denominator near 0.
LEAST_DENOMINATOR = np.float32(1e-3)


class Index(NamedTuple):
    """`needs` gives, for each argument of the formula, the bands that can serve, the best first."""

    formula: Callable[..., np.ndarray]
    needs: tuple[tuple[str, ...], ...]

    def bands(self, present: Collection[str]) -> list[str]:
        """Empty if one is absent."""
        found = [next((band for band in choices if band in present), "") for choices in self.needs]
        return found if all(found) else []


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    above /= np.maximum(below, LEAST_DENOMINATOR, out=below)
    return above.clip(-1, 1, out=above)


def _difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return _ratio(first - second, first + second)


def _evi(nir: np.ndarray, red: np.ndarray, blue: np.ndarray) -> np.ndarray:
    return _ratio(2.5 * (nir - red), nir + 6 * red - 7.5 * blue + 1)


NIR = "nir", "nir08"
INDICES = {
    "ndvi": Index(_difference, (NIR, ("red",))),
    "evi": Index(_evi, (NIR, ("red",), ("blue",))),
    "ndbi": Index(_difference, (("swir1",), NIR)),
    "mndwi": Index(_difference, (("green",), ("swir1",))),
    "rei": Index(_difference, (NIR, ("rededge1", "rededge", "rededge2", "rededge3"))),
}


def available(layers: Collection[str]) -> tuple[str, ...]:
    """The layers, and then the indices that they give."""
    return *layers, *(name for name, index in INDICES.items() if name not in layers and index.bands(layers))


def remarks(layers: Collection[str]) -> list[str]:
    absent = [
        f"{name.upper()} (no {next(choices[0] for choices in index.needs if not set(choices) & set(layers))})"
        for name, index in INDICES.items()
        if name not in available(layers)
    ]
    return [f"Left out for want of a band: {', '.join(absent)}."] * bool(absent)
