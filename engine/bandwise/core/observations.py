"""Dated values of pixels or samples, as they were observed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

PER_UNIT = 10_000
MISSING = np.iinfo(np.int16).min
# What exports write for a value that they do not have.
NO_VALUES = (65535, -9999, -32768)
# Stands for the date of a single composite that has none.
UNDATED = date(2000, 7, 1)


@dataclass(frozen=True)
class Observations:
    """`values` is (dates, layers, places) int16, in 1/PER_UNIT of reflectance or of an index, or MISSING.

    That is Sentinel-2's own precision, in half the memory of floats. Dates rise, and may repeat.
    """

    dates: tuple[date, ...]
    layers: tuple[str, ...]
    values: np.ndarray

    @property
    def seen(self) -> np.ndarray:
        """The places that have every layer on some date."""
        return (self.values.max(0) != MISSING).all(0)

    def at(self, places: np.ndarray | slice) -> "Observations":
        return replace(self, values=self.values[..., places])

    def on(self, kept: Sequence[int]) -> "Observations":
        return Observations(tuple(self.dates[index] for index in kept), self.layers, self.values[list(kept)])


def pack(values: np.ndarray, missing: np.ndarray, scale: float, offset: float = 0.0) -> np.ndarray:
    """`values × scale + offset` is in reflectance."""
    if values.dtype != np.uint16 or scale * PER_UNIT != 1:
        values = np.rint(np.where(missing, 0, values) * (scale * PER_UNIT))
    packed = (values.clip(-30_000 * (values.dtype.kind == "f"), 30_000)).astype(np.int16)
    if offset:
        packed += round(offset * PER_UNIT)
    np.putmask(packed, missing, MISSING)
    return packed


def scale_of(typical: float) -> float:
    """Reflectance comes as 0 to 1, or times 10,000."""
    return 1.0 if typical < 2 else 1 / PER_UNIT
