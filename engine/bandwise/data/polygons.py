"""Trace a class raster into parcels. The whole file is traced at once, so that none is cut at a window's edge."""

import json
import warnings
from pathlib import Path

import numpy as np
import pyarrow
import rasterio
import shapely
from pyarrow import parquet
from pyproj import CRS
from rasterio.features import shapes

from bandwise.core.legend import Legend
from bandwise.data import geography
from bandwise.data.rasters import grid_of, open_raster
from bandwise.errors import WriteError

FORMATS = (".gpkg", ".parquet")
EQUAL_AREA = "EPSG:6933"


def write_parcels(path: Path, classes: Path, wanted: Path, legend: Legend, gsd_m: float | None) -> None:
    """Pixels that share a side and a class, where the `wanted` raster is not 0. `gsd_m` serves if there is no CRS."""
    with open_raster(classes) as raster, open_raster(wanted) as mask:
        grid = grid_of(raster)
        traced = [
            (shapely.geometry.shape(outline), int(code))
            for outline, code in shapes(rasterio.band(raster, 1), rasterio.band(mask, 1), transform=raster.transform)
        ]
        pixel_area = abs(raster.transform.determinant)
    parcels, codes = np.array([parcel for parcel, _ in traced], object), [code for _, code in traced]
    if grid.crs:
        to_equal_area = geography.transformer(grid.crs, EQUAL_AREA).transform
        m2 = shapely.area(shapely.transform(parcels, to_equal_area, interleaved=False))
    else:
        m2 = shapely.area(parcels) / pixel_area * (gsd_m or np.nan) ** 2
    names = dict(zip(legend.codes, legend.names, strict=True))
    table = pyarrow.table(
        {
            "code": pyarrow.array(codes, pyarrow.int32()),
            "class": pyarrow.array([names[code] for code in codes], pyarrow.string()),
            "hectares": pyarrow.array(m2 / geography.M2_PER_HECTARE, pyarrow.float64(), from_pandas=True),
            "geometry": pyarrow.array(shapely.to_wkb(parcels), pyarrow.binary()),
        }
    )
    (_write_geopackage if path.suffix.lower() == ".gpkg" else _write_geoparquet)(table, path, grid.crs)


def _write_geopackage(table: pyarrow.Table, path: Path, crs: str | None) -> None:
    import pyogrio

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        try:
            pyogrio.write_arrow(table, path, "parcels", "GPKG", "geometry", "Polygon", crs)
            written = len(pyogrio.read_bounds(path)[0])
        except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
            raise WriteError(path) from error
    if written != len(table):
        raise WriteError(path)


def _write_geoparquet(table: pyarrow.Table, path: Path, crs: str | None) -> None:
    column = {"encoding": "WKB", "geometry_types": ["Polygon"], "crs": crs and CRS(crs).to_json_dict()}
    description = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
    parquet.write_table(table.replace_schema_metadata({"geo": json.dumps(description)}), path)
