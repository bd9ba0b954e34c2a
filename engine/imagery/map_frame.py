"""Lay a window of a scene on a Leaflet map: in Web Mercator, or in pixel space when it has no CRS."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from affine import Affine
from rasterio.transform import from_bounds
from rasterio.warp import reproject

from engine.core.dataset import Grid
from engine.core.windows import Window
from engine.imagery import geography
from engine.imagery.geography import DEGREES

MERCATOR = "EPSG:3857"
# Above √2, no pixel can fall between the samples of a rotated grid, so no lone error is lost.
OVERSAMPLING = 1.5

LatLng = tuple[float, float]


@dataclass(frozen=True)
class MapFrame:
    """In pixel space a pixel's latitude is minus its row, and its longitude is its column."""

    grid: Grid
    window: Window

    @cached_property
    def on_earth(self) -> bool:
        """Web Mercator can show neither the poles nor one picture across the antimeridian."""
        if not self.grid.crs:
            return False
        west, south, east, north = geography.bounds(self.grid, self.window, DEGREES)
        return east - west < 180 and south > -85 and north < 85

    @cached_property
    def corners(self) -> tuple[LatLng, LatLng]:
        """South-west and north-east."""
        if not self.on_earth:
            return (-self.window.bottom, self.window.col), (-self.window.row, self.window.right)
        west, south, east, north = geography.bounds(self.grid, self.window, DEGREES)
        return (south, west), (north, east)

    def outline(self, window: Window) -> list[LatLng]:
        rows = np.array([window.row, window.row, window.bottom, window.bottom], float)
        cols = np.array([window.col, window.right, window.right, window.col], float)
        return self.places(rows, cols)

    def places(self, rows: np.ndarray, cols: np.ndarray) -> list[LatLng]:
        lng, lat = geography.to_crs(self.grid, rows, cols, DEGREES) if self.on_earth else (cols, -rows)
        return list(zip(lat.tolist(), lng.tolist(), strict=True))

    def pixel_at(self, lat: float, lng: float) -> tuple[int, int] | None:
        """Row and column in the scene; None outside the window."""
        place = geography.to_pixels(self.grid, np.array(lng), np.array(lat), DEGREES) if self.on_earth else (-lat, lng)
        rows, cols = map(np.asarray, place)
        return (int(rows), int(cols)) if self.window.holds(rows, cols) else None

    def project(self, values: np.ndarray) -> np.ndarray:
        """From the window's pixels to the picture that spans `corners`, with 0 outside the window."""
        return np.append(values.dtype.type(0), values).take(self._lookup) if self.on_earth else values

    @cached_property
    def _lookup(self) -> np.ndarray:
        """For each pixel of the picture, which of the window's it shows, counted from 1."""
        west, south, east, north = geography.bounds(self.grid, self.window, MERCATOR)
        rows, cols = self.window.row + np.array([0, 1, 0]), self.window.col + np.array([0, 0, 1])
        x, y = geography.to_crs(self.grid, rows, cols, MERCATOR)
        step = np.hypot(x[1:] - x[0], y[1:] - y[0]).min() / OVERSAMPLING
        lookup = np.zeros((math.ceil((north - south) / step), math.ceil((east - west) / step)), np.int32)
        reproject(
            np.arange(1, self.window.area + 1, dtype=np.int32).reshape(self.window.shape),
            lookup,
            src_transform=Affine(*self.grid.transform) @ Affine.translation(self.window.col, self.window.row),
            src_crs=self.grid.crs,
            dst_transform=from_bounds(west, south, east, north, lookup.shape[1], lookup.shape[0]),
            dst_crs=MERCATOR,
        )
        return lookup
