"""Tell whether a stored file is whole, from its own structure."""

import json
import zipfile
import zlib
from functools import lru_cache
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from bandwise.core.files import file_stamp
from bandwise.errors import DamageError


def is_intact(path: Path, thorough: bool = False) -> bool:
    """Tell whether a .json, .npz, .safetensors or .tif file is there, and not cut short.

    With `thorough` its arrays or pixels are decompressed too, which finds damage in the middle.
    """
    return _is_intact(path, stamp, thorough) if (stamp := file_stamp(path)) else False


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Read a stored .npz file."""
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            return dict(arrays)
    except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise DamageError(f"{path} is damaged or gone.") from error


@lru_cache(maxsize=4096)
def _is_intact(path: Path, stamp: object, thorough: bool) -> bool:
    if path.suffix == ".tif":
        return _raster_is_intact(path, thorough)
    try:
        if path.suffix == ".npz":
            with zipfile.ZipFile(path) as archive:
                return not (thorough and archive.testzip())
        if path.suffix == ".safetensors":
            with safe_open(path, "numpy"):
                return True
        return isinstance(json.loads(path.read_bytes()), dict)
    except (zipfile.BadZipFile, zlib.error, SafetensorError, ValueError):
        return False


def _raster_is_intact(path: Path, thorough: bool) -> bool:
    """Check that every block of a GeoTIFF and of its overviews lies within the file."""
    # Here, since they load GDAL, which the other kinds do without.
    from rasterio.errors import RasterioError
    from rasterio.io import DatasetReader

    from bandwise.data.rasters import open_dataset

    def holds_its_blocks(raster: DatasetReader) -> bool:
        for (row, col), window in raster.block_windows(1):
            start = int(raster.get_tag_item(f"BLOCK_OFFSET_{col}_{row}", "TIFF", bidx=1) or 0)
            if start + raster.block_size(1, row, col) > size:
                return False
            if thorough:
                raster.read(window=window)
        return True

    size = path.stat().st_size
    try:
        with open_dataset(path) as raster:
            is_whole, levels = holds_its_blocks(raster), len(raster.overviews(1))
        for level in range(levels):
            with open_dataset(path, overview_level=level) as raster:
                is_whole &= holds_its_blocks(raster)
    except RasterioError:
        return False
    return is_whole
