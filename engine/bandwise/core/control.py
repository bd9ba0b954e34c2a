"""Georeferencing other than a geotransform."""

from bandwise.core.record import Record

ControlPoint = tuple[float, float, float, float, float]
"""A row and a column, and the x, y and z that they lie at."""


class Control(Record):
    """A raster's ground control `points` in `crs`, and its rational polynomial coefficients under GDAL's names.

    Where these alone place it, its grid's transform is the one that fits them best, and `bend` holds the rest: for
    each term of a cubic in the column and the row, how many columns and rows it moves a pixel.
    """

    points: tuple[ControlPoint, ...] = ()
    crs: str | None = None
    rpcs: tuple[tuple[str, str], ...] = ()
    has_transform: bool = False
    bend: tuple[tuple[float, float], ...] = ()
