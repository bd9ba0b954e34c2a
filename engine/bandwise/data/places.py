"""Labelled sample locations, and the cleaning of their coordinates."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from pyproj import CRS

from bandwise.core.assets import Grid
from bandwise.core.legend import text_key
from bandwise.core.text import counted
from bandwise.data import geography
from bandwise.data.geography import DEGREES
from bandwise.errors import InputError

MOST_SAMPLES = 50_000
# How many times nearer the others a sample must come by swapping its coordinates.
SWAP_GAIN = 10


@dataclass(frozen=True)
class Places:
    """The location and label of each sample.

    `x` and `y` are NaN in a table without coordinates, and in metres if there is no `crs`. Samples with the same
    number in `fields` are never split apart. `rows` gives each one's position in its source.
    """

    x: np.ndarray
    y: np.ndarray
    crs: str | None
    labels: np.ndarray
    fields: np.ndarray
    rows: np.ndarray
    are_points: bool = True
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, x: np.ndarray, y: np.ndarray, crs: str | None, labels: list[str], fields: np.ndarray | None = None
    ) -> Self:
        """Make places from coordinates and labels, giving each label its commonest spelling."""
        if len(labels) > MOST_SAMPLES:
            raise InputError(f"There are {len(labels):,} samples, and the limit is {MOST_SAMPLES:,}. Draw fewer.")
        spellings = {text_key(text): text for text in reversed(pd.Series(labels, dtype=str).value_counts().index)}
        names = np.array([spellings[text_key(text)] for text in labels], str)
        rows = np.arange(len(labels))
        return cls(x, y, crs, names, rows if fields is None else fields, rows)

    def __len__(self) -> int:
        return len(self.x)

    @property
    def located(self) -> bool:
        """Whether any sample has coordinates."""
        return bool(np.isfinite(self.x).any())

    def without(self, dropped: np.ndarray, why: str) -> Self:
        """Leave out the `dropped` samples, with a note that counts them and says `why`."""
        if not dropped.any():
            return self
        notes = (*self.notes, f"Left out: {counted(dropped.sum(), 'sample')} {why}.")
        if dropped.all():
            raise InputError(f"No sample is left. {' '.join(notes)} Check the samples' CRS and columns.")
        arrays = {name: getattr(self, name)[~dropped] for name in ("x", "y", "labels", "fields", "rows")}
        return replace(self, **arrays, notes=notes)

    def metres(self) -> np.ndarray:
        """Return (places, 2) metres east and north of the samples' middle."""
        if not self.crs:
            return np.column_stack([self.x, self.y])
        lon, lat = geography.transformer(self.crs, DEGREES).transform(self.x, self.y)
        middle = np.degrees(np.angle(np.exp(1j * np.radians(lon)).mean()))
        local = f"+proj=aeqd +lon_0={middle:.2f} +lat_0={np.median(lat):.2f} +datum=WGS84"
        return np.column_stack(geography.transformer(DEGREES, local).transform(lon, lat))

    def pixels(self, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        """Return each sample's whole row and column, as floats, since one on the far side of the Earth has none."""
        with np.errstate(invalid="ignore"):
            rows, cols = geography.to_pixels(grid, self.x, self.y, self.crs or grid.crs)
        return np.floor(rows), np.floor(cols)


def cleaned(places: Places, grid: Grid | None = None) -> Places:
    """Fix swapped coordinates, and leave out samples that are unlabelled, misplaced, repeated or off the `grid`.

    Where one place has two labels, both are left out.
    """
    places = places.without(places.labels == "", "with no label")
    if not places.located:
        return places
    places = places.without(~np.isfinite(places.x + places.y), "with no coordinates")
    places = places.without((places.x == 0) & (places.y == 0), "at (0, 0)")
    turned = replace(places, x=places.y, y=places.x)
    if grid:
        swapped = ~grid.whole.holds(*places.pixels(grid)) & grid.whole.holds(*turned.pixels(grid))
    else:
        swapped = _look_swapped(places)
    if swapped.any():
        x, y = np.where(swapped, [places.y, places.x], [places.x, places.y])
        note = f"Fixed: {counted(swapped.sum(), 'sample')} with latitude and longitude swapped."
        places = replace(places, x=x, y=y, notes=(*places.notes, note))
    if grid:
        places = places.without(~grid.whole.holds(*places.pixels(grid)), "outside the imagery")
    elif _in_degrees(places):
        places = places.without((np.abs(places.y) > 90) | (np.abs(places.x) > 360), "not on the Earth")
    repeats = pd.DataFrame({"x": places.x, "y": places.y, "label": places.labels}).duplicated().to_numpy()
    places = places.without(repeats, "with the same place and label as another")
    conflicts = pd.DataFrame({"x": places.x, "y": places.y}).duplicated(keep=False).to_numpy()
    return places.without(conflicts, "in conflict, with another label at the same place")


def _look_swapped(places: Places) -> np.ndarray:
    """Mark the samples whose latitude is impossible, or that swapping would bring from far away to the others."""
    if not _in_degrees(places):
        return np.zeros(len(places), bool)
    # As complex numbers, so that a distance is an absolute value.
    given, turned = places.x + 1j * places.y, places.y + 1j * places.x
    impossible = (np.abs(places.y) > 90) & (np.abs(places.x) <= 90)
    sure = turned[impossible] if impossible.mean() > 0.25 else np.where(impossible, turned, given)
    middle = np.median(sure.real) + 1j * np.median(sure.imag)
    far = np.abs(given - middle) > np.maximum(SWAP_GAIN * np.abs(turned - middle), 2)
    return impossible | (far & (np.abs(places.x) <= 90))


def _in_degrees(places: Places) -> bool:
    return bool(places.crs and CRS(places.crs).is_geographic)
