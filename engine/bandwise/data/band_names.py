"""Find out which band of a file is which. Order is never assumed."""

import re
from collections.abc import Sequence

import numpy as np
from rasterio.io import DatasetReader

from bandwise.core.configuration import SPECTRAL_ORDER, Bands, check_band_names
from bandwise.data.rasters import has_alpha, named_errors
from bandwise.errors import InputError

SENTINEL_2 = {
    "b1": "coastal",
    "b2": "blue",
    "b3": "green",
    "b4": "red",
    "b5": "rededge1",
    "b6": "rededge2",
    "b7": "rededge3",
    "b8": "nir",
    "b8a": "nir08",
    "b9": "nir09",
    "b10": "cirrus",
    "b11": "swir1",
    "b12": "swir2",
}
SYNONYMS = {"nearinfrared": "nir", "nearir": "nir", **SENTINEL_2}
LANDSAT_8 = {"B1": "coastal", "B2": "blue", "B3": "green", "B4": "red", "B5": "nir", "B6": "swir1", "B7": "swir2"}
LANDSAT_4 = {"B1": "blue", "B2": "green", "B3": "red", "B4": "nir", "B5": "swir1", "B7": "swir2"}


def landsat_bands(file_name: str) -> dict[str, str] | None:
    """Return the band numbering of a Landsat product's file, which is not Sentinel-2's, or None for other files."""
    if re.match(r"L[CO]0[89]_", file_name):
        return LANDSAT_8
    return LANDSAT_4 if re.match(r"L[TE]0[457]_", file_name) else None


def name_bands(raster: DatasetReader, given: Sequence[str] = ()) -> Bands:
    """Return the bands' names in the file's order: those `given`, or else what the file itself says."""
    if not given:
        return _named_by_file(raster)
    names = tuple(name.strip().lower() for name in given)
    check_band_names(names)
    if len(names) != raster.count and not (has_alpha(raster) and len(names) == raster.count - 1):
        raise InputError(
            f"{raster.name} has {raster.count} bands, but {len(names)} were named ({','.join(names)}). "
            "Name every band, in the file's order."
        )
    described = _recognised(raster.descriptions[: len(names)])
    if described and described != names and set(described) == set(names):
        raise InputError(
            f"{raster.name} describes its bands as {','.join(described)}, not {','.join(names)}. "
            "Leave out `bands` to use the file's own order."
        )
    return names


def recognise(text: str | None) -> str | None:
    """Return the standard name of the band that a text such as `Red` or `B04` means, or None."""
    word = re.sub(r"^b0", "b", re.sub(r"[\s_-]", "", (text or "").lower()))
    return word if word in SPECTRAL_ORDER else SYNONYMS.get(word)


def merely_numbered(texts: Sequence[str | None]) -> bool:
    """Tell whether texts only count the bands, as B1 to B4 do, and so say nothing of wavelengths."""
    numbered = (re.fullmatch(rf"b0?{number}", (text or "").lower()) for number, text in enumerate(texts, 1))
    return len(texts) < 9 and all(numbered)


def _named_by_file(raster: DatasetReader) -> Bands:
    if names := _recognised(raster.descriptions):
        return names
    count = raster.count - 1 if has_alpha(raster) and _is_mask(raster) else raster.count
    tags = [tag.name for tag in raster.colorinterp]
    if names := _recognised(raster.descriptions[:count]) or _recognised(tags[:count]):
        return names
    raise InputError(
        f"{raster.name} does not say what its {count} bands are, and their order is never assumed. "
        "Name them with `bands` in the file's order, such as blue,green,red,nir."
    )


def _recognised(texts: Sequence[str | None]) -> Bands | None:
    """Return the texts' standard names if each means a different band, or else None."""
    names = tuple(filter(None, map(recognise, texts)))
    return names if len(set(names)) == len(texts) and not merely_numbered(texts) else None


def _is_mask(raster: DatasetReader) -> bool:
    """Tell a true alpha band, which has two values, from near-infrared, which many exports tag as alpha."""
    with named_errors(raster.name):
        sample = raster.read(raster.count, out_shape=(min(raster.height, 512), min(raster.width, 512)))
    return len(np.unique(sample)) <= 2
