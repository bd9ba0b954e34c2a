"""What a file's tags, its product's metadata or a STAC item declare of its numbers."""

import math
import re
from functools import lru_cache
from pathlib import Path

from rasterio.io import DatasetReader

from bandwise.core import archives
from bandwise.core.assets import PER_UNIT
from bandwise.core.wavelengths import WAVELENGTHS
from bandwise.data import sentinel2
from bandwise.data.layer_names import INDEX_NAMES
from bandwise.data.stac_items import LANDSAT_OFFSET, LANDSAT_SCALE, Declared, Item
from bandwise.errors import InputError

LANDSAT = Declared(LANDSAT_SCALE, LANDSAT_OFFSET, (0,))
LANDSAT_FILE = re.compile(r"(L[COTE]0\d_L([12])\w+?)(?:_SR)?_B(\d+)(?!\d)", re.IGNORECASE)
LANDSAT_GROUPS = {"1": "LEVEL1_RADIOMETRIC_RESCALING", "2": "LEVEL2_SURFACE_REFLECTANCE_PARAMETERS"}
LANDSAT_LEVEL_2 = re.compile(r"L[COTE]0\d_L2S|(?<![a-z])SR_B\d(?!\d)", re.IGNORECASE)


def declared(raster: DatasetReader, path: Path, index: int, band: str, item: Item | None = None) -> Declared:
    """Return what is declared of a band: by its product, or else by its file, or else by metadata beside that."""
    if sentinel2.product_of(path):
        # In a product, 0 is nodata though no tag says so.
        return Declared(1 / PER_UNIT, sentinel2.added_offset(path) / PER_UNIT, (0,))
    own = _of_tags(raster, index, band)
    if band in INDEX_NAMES or own.offset:
        return own
    beside = (item and item.declared(path, index, band)) or _of_metadata(path, band)
    return beside if beside and (own.scale == 1 or math.isclose(own.scale, beside.scale, rel_tol=1e-6)) else own


def is_named_as_landsat(raster: DatasetReader, path: Path, index: int) -> bool:
    """Tell whether a band's file or description is named as in Landsat Collection 2 Level-2."""
    return bool(LANDSAT_LEVEL_2.search(f"{path.name} {raster.descriptions[index - 1]}"))


def _of_tags(raster: DatasetReader, index: int, band: str) -> Declared:
    scale, offset = raster.scales[index - 1] or 1.0, raster.offsets[index - 1]
    if offset:
        # Some writers leave Sentinel-2's offset in stored units beside the scale.
        return Declared(scale, offset * scale if band in WAVELENGTHS and scale < 1 and offset == -1000 else offset)
    tags = raster.tags() | raster.tags(index)
    try:
        # NetCDF's attributes, which a conversion leaves as plain tags.
        if scale == 1 and 0 < float(tags.get("scale_factor", 1)) < 1:
            scale, offset = float(tags["scale_factor"]), float(tags.get("add_offset", 0))
        if band not in INDEX_NAMES:
            stated = (float(text) * scale for tag, text in tags.items() if tag.startswith(sentinel2.OFFSET_TAGS))
            offset = next(stated, offset)
    except ValueError as error:
        raise InputError(f"{raster.name} has a scale or an offset that is no number ({error}). Correct it.") from error
    return Declared(scale, offset or None)


def _of_metadata(path: Path, band: str) -> Declared | None:
    """Read a Landsat MTL file, or the metadata of a Sentinel-2 product whose bands were copied or converted."""
    if band not in WAVELENGTHS:
        return None
    if name := LANDSAT_FILE.match(path.name):
        files = (path.with_name(f"{name[1]}_MTL.{suffix}") for suffix in ("txt", "xml", "json"))
        return next((_of_mtl(file, name[2], name[3]) for file in files if file.is_file()), None)
    if file := _sentinel_2_metadata(path.parent, archives.on_disk(path).parent.stat().st_mtime_ns):
        return Declared(1 / PER_UNIT, sentinel2.offset_in(file) / PER_UNIT, (0,))
    return None


@lru_cache(maxsize=64)
def _sentinel_2_metadata(near: Path, modified_ns: int) -> Path | None:
    folder = next(filter(sentinel2.is_product, (near, *near.parents)), near)
    return next(filter(Path.is_file, (folder / f"MTD_MSIL{level}.xml" for level in ("2A", "1C"))), None)


def _of_mtl(file: Path, level: str, number: str) -> Declared | None:
    """Read a band's rescaling, which is written alike in the text, XML and JSON forms.

    A Level-2 file also lists its Level-1 source's, under the same names. Level-1's ignores the sun's elevation.
    """
    text = file.read_text(encoding="utf-8", errors="replace")
    group = text.partition(LANDSAT_GROUPS[level])[2]
    scale, offset = (_number(group, f"REFLECTANCE_{name}_BAND_{number}") for name in ("MULT", "ADD"))
    if not scale or offset is None:
        return None
    sine = math.sin(math.radians(_number(text, "SUN_ELEVATION") or 90)) if level == "1" else 1
    return Declared(scale / sine, offset / sine, (0,))


def _number(text: str, name: str) -> float | None:
    found = re.search(rf'{name}["\s:=>]+(-?\d+\.?\d*(?:e[-+]?\d+)?)', text, re.IGNORECASE)
    return float(found[1]) if found else None
