"""Trace class rasters into parcels, and write features as GeoPackage or GeoParquet.

GeoPandas is imported only when it is used: it brings pandas and a second GDAL, which rasters do not need.
"""

import warnings
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import rasterio
import shapely
from affine import Affine
from rasterio.features import shapes

from bandwise.core.assets import Grid
from bandwise.core.colours import css
from bandwise.core.legend import Legend
from bandwise.data import geography
from bandwise.data.geography import M2_PER_HECTARE
from bandwise.data.rasters import grid_of, open_raster
from bandwise.errors import WriteError

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

FORMATS = (".gpkg", ".parquet")
# An edge that is straight on the grid is curved in another projection, so it is cut into pieces of so many pixels.
LONGEST_EDGE = 64


def trace_parcels(classes: Path, legend: Legend, gsd_m: float | None, background: bool | None = None) -> "GeoDataFrame":
    """Trace the pixels that share a side and a class into polygons.

    Code 0 is left out if it is a `background`, which by default the legend tells. The columns are `code`, `class`,
    `hectares` and `geometry`. Without a CRS, areas come from `gsd_m`, or are missing. The whole file is traced at once,
    so that no parcel is cut at a window's edge.
    """
    import geopandas

    background = legend.has_background if background is None else background
    outlines, codes = [], []
    with open_raster(classes) as raster:
        band, unwanted = rasterio.band(raster, 1), {raster.nodata, 0} if background else {raster.nodata}
        # A background is one polygon with very many holes, which is slow to trace. The band itself can mask it.
        mask = band if background and raster.dtypes[0] == "uint8" else None
        for outline, code in shapes(band, mask, transform=raster.transform):
            if code not in unwanted:
                outlines.append(shapely.geometry.shape(outline))
                codes.append(code)
        grid, pixel_area = grid_of(raster), abs(raster.transform.determinant)
    if grid.control and not grid.control.has_transform:
        outlines = shapely.transform(shapely.segmentize(outlines, LONGEST_EDGE), partial(_placed, grid)).tolist()
    parcels = geopandas.GeoDataFrame({"code": np.array(codes, np.int32), "geometry": outlines}, crs=grid.crs)
    if grid.crs:
        pixel_side = abs(Affine(*grid.transform).determinant) ** 0.5
        m2 = parcels.segmentize(LONGEST_EDGE * pixel_side).to_crs(_equal_area(grid)).area
    else:
        m2 = parcels.area / pixel_area * (gsd_m or np.nan) ** 2
    parcels["class"] = parcels["code"].map(dict(zip(legend.codes, legend.names, strict=True))).astype("string")
    parcels["hectares"] = m2 / M2_PER_HECTARE
    return parcels[["code", "class", "hectares", "geometry"]]


def with_colours(parcels: "GeoDataFrame", legend: Legend) -> "GeoDataFrame":
    """Give traced parcels the column `colour`, as #rrggbb, by which a GIS can style them."""
    colours = dict(zip(legend.codes, map(css, legend.colours), strict=True))
    colour = parcels["code"].map(colours).astype("string")
    return parcels.assign(colour=colour)[["code", "class", "hectares", "colour", "geometry"]]


def write_features(path: Path, frame: "GeoDataFrame", layer: str, append: bool = False) -> None:
    """Write features as a `layer` of a GeoPackage if `path` ends in .gpkg, and otherwise as GeoParquet.

    With `append`, they are added to those that a GeoPackage's layer has.
    """
    if path.suffix.lower() == ".gpkg":
        _write_geopackage(path, frame, layer, append)
    else:
        frame.to_parquet(path, index=False, schema_version="1.1.0")


def _placed(grid: Grid, corners: np.ndarray) -> np.ndarray:
    return np.column_stack(geography.to_crs(grid, corners[:, 1], corners[:, 0], grid.crs))


def _equal_area(grid: Grid) -> str:
    """Return an equal-area projection around a grid's centre. One of the whole world would cut a parcel at 180°."""
    row, col = np.array(grid.whole.centre)
    lon, lat = geography.to_crs(grid, row, col, geography.DEGREES)
    return f"+proj=laea +lon_0={lon:.1f} +lat_0={lat:.1f} +datum=WGS84"


def _write_geopackage(path: Path, frame: "GeoDataFrame", layer: str, append: bool) -> None:
    """Write the layer and count its features, because GDAL may say nothing when the disk fills."""
    import pyogrio

    # With no features to go by, the layer would have no geometry type, and a GIS could not style it.
    kind = "Polygon" if frame.empty else None
    try:
        before = pyogrio.read_info(path, layer=layer)["features"] if append else 0
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "'crs' was not provided")
            pyogrio.write_dataframe(frame, path, layer, "GPKG", geometry_type=kind, append=append, use_arrow=True)
        written, _ = pyogrio.read_bounds(path, layer=layer, skip_features=before)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise WriteError(path) from error
    if len(written) != len(frame):
        raise WriteError(path)
