"""Labels as polygons or points."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np
import shapely
from affine import Affine
from rasterio.crs import CRS
from rasterio.features import rasterize
from rasterio.transform import from_bounds

from bandwise.core.dataset import Grid
from bandwise.core.files import file_stamp
from bandwise.core.legend import BACKGROUND, NO_VALUE, LabelReading, text_key
from bandwise.core.windows import Window
from bandwise.data import geography
from bandwise.data.rasters import crs_text
from bandwise.errors import InputError

SUFFIXES = (".shp", ".zip", ".gpkg", ".geojson", ".json", ".fgb", ".kml")
SHAPEFILE_PARTS = (".dbf", ".prj", ".cpg")
FOOTPRINT_SIDE = 1000
POINT, POLYGON = 0, 2


@dataclass(frozen=True, eq=False)
class Features:
    """Single polygons and points. `attributes` holds each one's field as read: a number, a text or None.

    `owners` numbers the feature that each is a part of.
    """

    path: Path
    shapes: np.ndarray
    owners: np.ndarray
    attributes: list[float | str | None]
    crs: str | None
    repaired: int
    skipped: int
    _indexes: dict[str | None, shapely.STRtree] = field(default_factory=dict)

    @property
    def are_points(self) -> bool:
        return bool((shapely.get_dimensions(self.shapes) == POINT).all())

    @property
    def texts(self) -> list[str]:
        return [" ".join(value.split()) for value in self.attributes if isinstance(value, str)]

    @property
    def footprint(self) -> Grid:
        west, south, east, north = shapely.total_bounds(self.shapes)
        pad = 1e-6 * max(east - west, north - south, 1)
        transform = from_bounds(west - pad, south - pad, east + pad, north + pad, FOOTPRINT_SIDE, FOOTPRINT_SIDE)
        return Grid(shape=(FOOTPRINT_SIDE, FOOTPRINT_SIDE), crs=self.crs, transform=transform[:6])

    def index(self, crs: str | None) -> shapely.STRtree:
        """In another CRS. Where either has none, the coordinates are taken as they are."""
        if crs not in self._indexes:
            shapes = self.shapes
            if crs and self.crs and crs != self.crs:
                shapes = shapely.transform(shapes, geography.transformer(self.crs, crs).transform, interleaved=False)
            self._indexes[crs] = shapely.STRtree(shapes)
        return self._indexes[crs]


@dataclass(frozen=True)
class VectorLabels:
    features: Features
    values: np.ndarray
    outside: int

    def rasterise(self, grid: Grid, window: Window) -> np.ndarray:
        """A pixel takes the polygon over its centre, and the last in the file where there are several."""
        index = self.features.index(grid.crs)
        near = np.sort(index.query(shapely.box(*geography.bounds(grid, window, grid.crs))))
        values = np.full(window.shape, self.outside, np.int32)
        if near.size:
            shapes = zip(index.geometries[near], self.values[near].tolist(), strict=True)
            rasterize(
                shapes, out=values, transform=Affine(*grid.transform) @ Affine.translation(window.col, window.row)
            )
        return values

    def pixels(self, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        """The fractional row and column of each point."""
        x, y = shapely.get_coordinates(self.features.index(grid.crs).geometries).T
        return geography.to_pixels(grid, x, y, grid.crs)


def is_vector(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def sidecars(path: Path) -> list[Path]:
    spellings = (suffix.upper() if path.suffix.isupper() else suffix for suffix in SHAPEFILE_PARTS)
    return [part for part in map(path.with_suffix, spellings) if path.suffix.lower() == ".shp" and part.exists()]


def fields(path: Path, encoding: str | None) -> list[str]:
    import pyogrio  # Here, since it brings a second GDAL that raster-only work need not load.

    try:
        layers = [name for name, geometry in pyogrio.list_layers(path) if geometry]
        if len(layers) != 1:
            raise InputError(f"{path} has {len(layers)} layers with geometry ({', '.join(layers)}). Export just one.")
        return pyogrio.read_info(path, layer=layers[0], encoding=encoding)["fields"].tolist()
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, UnicodeError, LookupError) as error:
        raise InputError(f"{path} cannot be read as vector labels ({error}). Replace it or leave it out.") from error


def read_features(path: Path, reading: LabelReading) -> Features:
    return _read_features(path, _stamps(path), reading.field, reading.encoding)


def load(path: Path, reading: LabelReading) -> VectorLabels:
    return _with_values(read_features(path, reading), reading.texts, reading.outside_is_unlabelled)


def _stamps(path: Path) -> tuple[object, ...]:
    return tuple(map(file_stamp, (path, *sidecars(path))))


@lru_cache(maxsize=64)
def _with_values(features: Features, texts: tuple[str, ...], outside_is_unlabelled: bool) -> VectorLabels:
    """A feature with no value is unlabelled ground, not background."""
    known = {text_key(text): value for value, text in enumerate(texts, 1)}
    values = [known.get(text_key(each)) if isinstance(each, str) else each for each in features.attributes]
    outside = NO_VALUE if outside_is_unlabelled or features.are_points else BACKGROUND
    return VectorLabels(features, np.array([NO_VALUE if each is None else each for each in values], np.int32), outside)


@lru_cache(maxsize=64)
def _read_features(path: Path, stamps: object, column: str | None, encoding: str | None) -> Features:
    import pyogrio

    known = fields(path, encoding)
    if column is not None and column not in known:
        hint = "" if "".join(known).isascii() else " If they look garbled, pass --encoding, such as gbk."
        raise InputError(f"{path} has no field '{column}'. Its fields are: {', '.join(known) or 'none'}.{hint}")
    layer = next(name for name, geometry in pyogrio.list_layers(path) if geometry)
    try:
        meta, _, wkb, columns = pyogrio.raw.read(path, layer, encoding, [column] if column else [], force_2d=True)
    except (pyogrio.errors.DataLayerError, UnicodeError, LookupError) as error:
        raise InputError(f"{path} cannot be read ({error}). If its text is not UTF-8, pass --encoding.") from error
    whole = shapely.from_wkb(wkb, on_invalid="fix")
    broken = ~shapely.is_valid(whole) & ~shapely.is_missing(whole)
    whole[broken] = shapely.make_valid(whole[broken], method="structure", keep_collapsed=False)
    shapes, owner = shapely.get_parts(whole, return_index=True)
    usable = np.isin(shapely.get_dimensions(shapes), (POINT, POLYGON)) & ~shapely.is_empty(shapes)
    if not usable.any():
        raise InputError(f"{path} holds no polygons or points, so it labels no ground.")
    attributes = _attributes(columns[0], path, column) if column else [1] * len(whole)
    crs = meta["crs"] and crs_text(CRS.from_user_input(meta["crs"]))
    kept = np.unique(owner[usable])
    chosen = [attributes[feature] for feature in owner[usable]]
    return Features(path, shapes[usable], owner[usable], chosen, crs, int(broken[kept].sum()), len(whole) - len(kept))


def _attributes(column: np.ndarray, path: Path, name: str) -> list:
    """Texts that are all whole numbers are codes."""
    values = [None if each is None or each != each or not str(each).strip() else each for each in column.tolist()]
    present = [each for each in values if each is not None]
    if column.dtype.kind not in "biuf" and not all(re.fullmatch(r"\s*-?\d{1,9}\s*", str(each)) for each in present):
        return [each and str(each) for each in values]
    if odd := [each for each in present if float(each) % 1 or abs(float(each)) >= 2**31]:
        raise InputError(f"The field {name} of {path} holds {odd[0]}, but class codes are whole numbers below 2³¹.")
    return [None if each is None else int(each) for each in values]
