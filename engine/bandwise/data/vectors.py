"""Read labels that are polygons or points.

GeoPandas is imported only when a file is read: it brings pandas and a second GDAL, which rasters do not need.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import shapely
from rasterio.crs import CRS
from rasterio.features import rasterize
from rasterio.transform import from_bounds

from bandwise.core.assets import Grid
from bandwise.core.files import file_stamp
from bandwise.core.legend import BACKGROUND, NO_VALUE, LabelReading, text_key
from bandwise.core.windows import Window
from bandwise.data import geography
from bandwise.data.rasters import crs_text
from bandwise.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

SUFFIXES = (".shp", ".zip", ".gpkg", ".geojson", ".json", ".fgb", ".kml")
SHAPEFILE_PARTS = (".dbf", ".prj", ".cpg")
FOOTPRINT_SIDE = 1000
POINT, POLYGON = 0, 2
# Neighbours that share less of the smaller one's area only have a roughly drawn border.
SLIVER = 0.01


@dataclass(frozen=True, eq=False)
class Features:
    """The single polygons and points of a vector file, with multi-part features taken apart.

    For each shape, `owners` numbers the feature that it is a part of, and `attributes` holds that feature's label
    field: a number, a text or None. `repaired` and `skipped` count features.
    """

    path: Path
    shapes: np.ndarray
    owners: np.ndarray
    attributes: list[int | str | None]
    crs: str | None
    repaired: int
    skipped: int
    _indexes: dict[str | None, shapely.STRtree] = field(default_factory=dict)

    @property
    def are_points(self) -> bool:
        """Whether every shape is a point."""
        return bool((shapely.get_dimensions(self.shapes) == POINT).all())

    @property
    def texts(self) -> list[str]:
        """The attributes that are texts, with their spacing tidied."""
        return [" ".join(value.split()) for value in self.attributes if isinstance(value, str)]

    @property
    def footprint(self) -> Grid:
        """A grid over the box around the shapes."""
        west, south, east, north = shapely.total_bounds(self.shapes)
        pad = 1e-6 * max(east - west, north - south, 1)
        transform = from_bounds(west - pad, south - pad, east + pad, north + pad, FOOTPRINT_SIDE, FOOTPRINT_SIDE)
        return Grid(shape=(FOOTPRINT_SIDE, FOOTPRINT_SIDE), crs=self.crs, transform=transform[:6])

    def index(self, crs: str | None) -> shapely.STRtree:
        """Return a spatial index of the shapes in `crs`. If either CRS is missing, coordinates stay as they are."""
        if crs not in self._indexes:
            shapes = self.shapes
            if crs and self.crs and crs != self.crs:
                shapes = shapely.transform(shapes, geography.transformer(self.crs, crs).transform, interleaved=False)
            self._indexes[crs] = shapely.STRtree(shapes)
        return self._indexes[crs]


@dataclass(frozen=True)
class VectorLabels:
    """Features with a label value for each shape, and the value of the land `outside` them."""

    features: Features
    values: np.ndarray
    outside: int
    smaller_wins: bool

    def rasterise(self, grid: Grid, window: Window) -> np.ndarray:
        """Return the value of the polygon over each pixel's centre in the window.

        Of several, the smallest wins, and of equals the last in the file. Without `smaller_wins`, the last always does.
        """
        index = self.features.index(grid.crs)
        near = np.sort(index.query(shapely.box(*geography.bounds(grid, window, grid.crs))))
        if self.smaller_wins:
            near = near[np.argsort(-shapely.area(self.features.shapes[near]), kind="stable")]
        values = np.full(window.shape, self.outside, np.int32)
        if near.size:
            shapes = zip(index.geometries[near], self.values[near].tolist(), strict=True)
            rasterize(shapes, out=values, transform=geography.window_transform(grid, window))
        return values

    def pixels(self, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        """Return the fractional row and column of each point."""
        x, y = shapely.get_coordinates(self.features.index(grid.crs).geometries).T
        return geography.to_pixels(grid, x, y, grid.crs)

    def count_overlapping(self) -> int:
        """Count the polygons that overlap one of another value by more than a sliver."""
        shapes = self.features.shapes
        if self.features.are_points or (self.values == self.values[0]).all():
            return 0
        pairs = self.features.index(self.features.crs).query(shapes)
        first, second = pairs
        pairs = pairs[:, (first < second) & (self.values[first] != self.values[second])]
        shared = shapely.area(shapely.intersection(*shapes[pairs]))
        smaller = shapely.area(shapes)[pairs].min(axis=0)
        return len(np.unique(pairs[:, shared > SLIVER * smaller]))


def is_vector(path: Path) -> bool:
    """Tell by its suffix whether a file holds vectors."""
    return path.suffix.lower() in SUFFIXES


def sidecars(path: Path) -> list[Path]:
    """List the files beside a shapefile that hold its attributes, CRS and encoding."""
    if path.suffix.lower() != ".shp":
        return []
    parts = [path.with_suffix(suffix.upper() if path.suffix.isupper() else suffix) for suffix in SHAPEFILE_PARTS]
    return [part for part in parts if part.exists()]


def fields(path: Path, encoding: str | None) -> list[str]:
    """List the attribute fields of a vector file."""
    return _layer(path, encoding)[1]


def read_features(path: Path, reading: LabelReading) -> Features:
    """Read a vector file's polygons and points, repairing invalid ones. They are cached until the file changes."""
    stamps = tuple(file_stamp(part) for part in [path, *sidecars(path)])
    return _read_features(path, stamps, reading.field, reading.encoding)


def load(path: Path, reading: LabelReading) -> VectorLabels:
    """Read a vector file as labels. A feature with no value is unlabelled, not background."""
    return _with_values(read_features(path, reading), reading)


@lru_cache(maxsize=64)
def _with_values(features: Features, reading: LabelReading) -> VectorLabels:
    known = {text_key(text): value for value, text in enumerate(reading.texts, 1)}
    found = [known.get(text_key(each)) if isinstance(each, str) else each for each in features.attributes]
    values = np.array([NO_VALUE if each is None else each for each in found], np.int32)
    outside = NO_VALUE if reading.outside_is_unlabelled or features.are_points else BACKGROUND
    return VectorLabels(features, values, outside, reading.smaller_wins)


def _layer(path: Path, encoding: str | None) -> tuple[str, list[str]]:
    """Return the name and the fields of the file's one layer with geometry."""
    import pyogrio

    try:
        layers = [name for name, geometry in pyogrio.list_layers(path) if geometry]
        if len(layers) != 1:
            raise InputError(f"{path} has {len(layers)} layers with geometry ({', '.join(layers)}). Export just one.")
        return layers[0], pyogrio.read_info(path, layer=layers[0], encoding=encoding)["fields"].tolist()
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, UnicodeError, LookupError) as error:
        raise InputError(f"{path} cannot be read as vector labels ({error}). Replace it or leave it out.") from error


@lru_cache(maxsize=64)
def _read_features(path: Path, stamps: object, column: str | None, encoding: str | None) -> Features:
    import geopandas
    from pyogrio.errors import DataLayerError

    layer, known = _layer(path, encoding)
    if column is not None and column not in known:
        hint = "" if "".join(known).isascii() else ' If they look garbled, name their encoding, as in `encoding="gbk"`.'
        raise InputError(f"{path} has no field '{column}'. Its fields are: {', '.join(known) or 'none'}.{hint}")
    columns = [column] if column else []
    try:
        frame = geopandas.read_file(
            path, engine="pyogrio", layer=layer, columns=columns, encoding=encoding, force_2d=True, on_invalid="fix"
        )
    except (DataLayerError, UnicodeError, LookupError) as error:
        raise InputError(f"{path} cannot be read ({error}). If its text is not UTF-8, use `encoding`.") from error

    invalid = ~frame.is_valid & ~frame.geometry.isna()
    frame.loc[invalid, "geometry"] = frame[invalid].make_valid(method="structure", keep_collapsed=False)
    shapes, owners = shapely.get_parts(frame.geometry.to_numpy(), return_index=True)
    usable = np.isin(shapely.get_dimensions(shapes), (POINT, POLYGON)) & ~shapely.is_empty(shapes)
    if not usable.any():
        raise InputError(f"{path} holds no polygons or points, so it labels nothing.")
    attributes = _attributes(frame[column], path) if column else [1] * len(frame)
    used = np.unique(owners[usable])
    return Features(
        path=path,
        shapes=shapes[usable],
        owners=owners[usable],
        attributes=[attributes[owner] for owner in owners[usable]],
        crs=crs_text(CRS.from_user_input(frame.crs.srs)) if frame.crs else None,
        repaired=int(invalid.iloc[used].sum()),
        skipped=len(frame) - len(used),
    )


def _attributes(column: "pd.Series", path: Path) -> Sequence[int | str | None]:
    """Return a field's values as class codes or as texts, and None for blanks. Texts of whole numbers are codes."""
    texts = column.astype(str)
    blank = column.isna() | (texts.str.strip() == "")
    if column.dtype.kind not in "biuf" and not texts[~blank].str.fullmatch(r"\s*-?\d{1,9}\s*").all():
        return [None if is_blank else text for text, is_blank in zip(texts, blank, strict=True)]
    if odd := [each for each in column[~blank] if float(each) % 1 or abs(float(each)) >= 2**31]:
        raise InputError(
            f"The field {column.name} of {path} holds {odd[0]}, but class codes are whole numbers below 2³¹."
        )
    return [None if is_blank else int(each) for each, is_blank in zip(column, blank, strict=True)]
