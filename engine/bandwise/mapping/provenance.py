"""What a map says of its own making, so that it can be scored fairly wherever it is taken."""

import base64
import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize

from bandwise.core.assets import Grid
from bandwise.core.record import Record
from bandwise.core.windows import Window
from bandwise.data import geography
from bandwise.data.sorting import Sorting

TAG = "BANDWISE_TRAINING"
# Edges are cut this short, in pixels, so that they can bend from one CRS to another.
LONGEST_EDGE = 64


class Provenance(Record):
    """The name and the grid of the image that was mapped, and the land on it that the model has learned from.

    `trained` is that land in the grid's columns and rows, as compressed WKB, or None if it is not known. A crop map
    also has its study's `sorting` of the labels, and says whether the land outside its polygons was non-cropland.
    """

    image: str
    grid: Grid
    trained: str | None = None
    sorting: Sorting | None = None
    outside_is_background: bool = False

    @property
    def tags(self) -> dict[str, str]:
        """The tags in which a raster holds it."""
        return {TAG: self.model_dump_json(exclude_defaults=True)}

    def trained_land(self, grid: Grid) -> "TrainedLand":
        """Return that land on the map's grid, which may since have been cut or warped."""
        shapes = unpacked(self.trained) if self.trained else np.array([], object)
        return TrainedLand(shapes if grid == self.grid else carried(shapes, self.grid, grid))


@dataclass(frozen=True, eq=False)
class TrainedLand:
    """The land that a model trained or validated on, as polygons in a map's columns and rows."""

    shapes: np.ndarray

    def mask(self, window: Window) -> np.ndarray:
        """Mark its pixels in a window."""
        near = self.shapes[self._index.query(box(window))]
        if not len(near):
            return np.zeros(window.shape, bool)
        return rasterize(near, window.shape, transform=Affine.translation(window.col, window.row), dtype="uint8") > 0

    def area_in(self, window: Window) -> float:
        """Measure how many of a window's pixels it holds."""
        return float(shapely.area(shapely.intersection(self.shapes, box(window))).sum())

    @cached_property
    def _index(self) -> shapely.STRtree:
        return shapely.STRtree(self.shapes)


def box(window: Window) -> shapely.Polygon:
    """Return a window as a polygon in columns and rows."""
    return shapely.box(window.col, window.row, window.right, window.bottom)


def carried(shapes: np.ndarray, source: Grid, target: Grid) -> np.ndarray:
    """Carry shapes from one grid's columns and rows to another's. If either lacks a CRS, it is taken as the same."""
    crs = source.crs or target.crs
    source, target = (grid.model_copy(update={"crs": grid.crs or crs}) for grid in (source, target))

    def move(cols: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows, cols = geography.to_pixels(target, *geography.to_crs(source, rows, cols, target.crs), target.crs)
        return cols.round(3), rows.round(3)

    bent = shapely.segmentize(shapes, LONGEST_EDGE) if source.crs != target.crs else shapes
    return shapely.make_valid(
        shapely.transform(bent, move, interleaved=False), method="structure", keep_collapsed=False
    )


def packed(shape: shapely.Geometry) -> str:
    """Write a shape as short text."""
    return base64.b64encode(zlib.compress(shapely.to_wkb(shape))).decode()


def unpacked(text: str) -> np.ndarray:
    """Return the polygons of a shape that was `packed`."""
    parts = shapely.get_parts(shapely.from_wkb(zlib.decompress(base64.b64decode(text))))
    return parts[shapely.area(parts) > 0]
