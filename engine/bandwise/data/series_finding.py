"""From files to a time series: which date, band and mask each holds, and which dates are worth keeping."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import lru_cache
from pathlib import Path

import numpy as np
from rasterio.io import DatasetReader

from bandwise.core.configuration import in_spectral_order
from bandwise.core.dataset import Grid
from bandwise.core.observations import PER_UNIT, UNDATED, scale_of
from bandwise.core.parallel import on_all_cores
from bandwise.core.readings import SeriesReading
from bandwise.data import clouds, geography, sentinel2, vectors
from bandwise.data.band_names import merely_numbered
from bandwise.data.dates import date_in, date_of, given_dates
from bandwise.data.file_patterns import find_files, in_natural_order
from bandwise.data.finding import RESOLUTION, word_in_name
from bandwise.data.layer_names import ATMOSPHERIC, INDEX_NAMES, LayerName, layer_named, parse_layer, with_dates
from bandwise.data.rasters import grid_of, named_errors, open_raster, streaming_cache
from bandwise.data.series import Acquisition, Plane, Series, is_missing
from bandwise.data.writing import LEGEND_TAG
from bandwise.errors import InputError

GLIMPSE_SIDE = 256
MOST_ACQUISITIONS = 1000
# Files that lie farther apart than this are not one study area.
MOST_EMPTY_FACTOR = 25

Key = tuple[str, date | None, int]


def series_files(pattern: str, others: Sequence[Path] = ()) -> list[Path]:
    """Without the `others`, such as labels that lie in the same folder."""
    found = find_files([pattern], "The series")
    if not (files := [path for path in found if path not in others and _may_be_imagery(path)]):
        raise InputError(f"'{pattern}' holds no imagery. Point it at .SAFE folders or dated GeoTIFFs.")
    products = dict.fromkeys(filter(None, map(sentinel2.product_of, files)))
    return sorted({*files, *(mask for product in products for mask in sentinel2.classification_files(product))})


def find_series(files: Sequence[Path], reading: SeriesReading) -> Series:
    with streaming_cache([], 0):
        return _find_series(files, reading)


def _find_series(files: Sequence[Path], reading: SeriesReading) -> Series:
    planes: dict[Key, dict[str, Plane]] = defaultdict(dict)
    described = [entry for entries in on_all_cores(lambda path: _describe(path, reading), files) for entry in entries]
    for key, layer, plane in sorted(described, key=lambda entry: -_pixel_area(entry[2].grid)):
        planes[key][layer] = plane
    found = _dated(
        {key: each for key, each in sorted(planes.items(), key=str) if set(each) - set(clouds.MASKS)}, reading
    )
    kept, notes = _clear_enough(found, reading.cloud_limit)
    counts = Counter(layer for each in kept for layer in each.planes if layer not in clouds.MASKS)
    layers = in_spectral_order(sorted(layer for layer, count in counts.items() if 2 * count >= len(kept)))
    if rare := sorted(set(counts) - set(layers)):
        notes.append(f"Left out, since most dates lack them: {', '.join(rare)}.")
    kept = [
        replace(each, planes={name: plane for name, plane in each.planes.items() if name not in rare}) for each in kept
    ]
    if bare := [each for each in kept if not set(each.planes) & set(clouds.MASKS)]:
        notes.append(f"{len(bare)} of {len(kept)} images have no SCL, QA60 or cloud probability, so are not masked.")
    used = [plane for each in kept for name, plane in each.planes.items() if name in layers]
    finest = min(used, key=lambda plane: round(_pixel_area(plane.grid), 1))
    with open_raster(finest.path) as raster:
        return Series(kept, layers, _common_grid(finest, used), raster.block_shapes[0], notes)


def _may_be_imagery(path: Path) -> bool:
    """Samples, and the maps that were made from a series, often lie beside it."""
    if vectors.is_vector(path) or path.suffix.lower() in (".csv", ".gz", ".safetensors"):
        return False
    if date_in(path.name):
        return True
    with open_raster(path) as raster:
        return LEGEND_TAG not in raster.tags()


def _describe(path: Path, reading: SeriesReading) -> list[tuple[Key, str, Plane]]:
    with open_raster(path) as raster:
        if not (grid := grid_of(raster)).crs:
            raise InputError(f"{path} has no CRS, so it cannot be placed among the other dates and the samples.")
        layer, rest = word_in_name(path, layer_named) if raster.count == 1 else ("", "")
        names = {1: LayerName(layer, None, 0)} if layer else _named_bands(raster, reading)
        product = sentinel2.product_of(path)
        source = str(product or (Path(RESOLUTION.sub("", str(path.parent)), rest.strip("_-. ")) if layer else path))
        day = date_in(product.name) or date_in(path.name) if product else date_of(path)
        passes = Counter[tuple[str, date | None]]()
        entries = []
        for index, name in names.items():
            if name.layer not in ATMOSPHERIC:
                passes[name[:2]] += 1
                plane = Plane(path, grid, index, *_units(raster, index, name.layer, reading.offset))
                entries.append(((source, name.day or day, passes[name[:2]]), name.layer, plane))
        return entries


def _named_bands(raster: DatasetReader, reading: SeriesReading) -> dict[int, LayerName]:
    """Names that are given repeat for each date of a stack."""
    if given := reading.bands:
        if raster.count % len(given):
            raise InputError(
                f"{raster.name} has {raster.count} bands, but {len(given)} were named. Name every band of one date, "
                "and its masks (scl, qa60), in the file's order."
            )
        layers = [layer_named(name) or name.strip().lower() for name in given]
        names = [LayerName(layers[place % len(given)], None, place // len(given)) for place in range(raster.count)]
        parsed = dict(enumerate(names, 1))
    else:
        parsed = {index: name for index, text in enumerate(raster.descriptions, 1) if (name := parse_layer(text))}
        if not parsed or merely_numbered(raster.descriptions):
            raise InputError(
                f"{raster.name} does not say what its {raster.count} bands are, and their order is never assumed. "
                "Name them in the file's order, as in --bands B02,B03,B04,B08,SCL, or leave the file out."
            )
    return dict(zip(parsed, with_dates(list(parsed.values()), reading.dates, raster.name), strict=True))


def _units(raster: DatasetReader, index: int, layer: str, given_offset: float) -> tuple[float, float]:
    """A file's own offset is the only one that it gets."""
    path, kind = Path(raster.name), np.dtype(raster.dtypes[index - 1])
    if layer in clouds.MASKS:
        return 1.0, 0.0
    if sentinel2.product_of(path):
        return 1 / PER_UNIT, sentinel2.added_offset(path) / PER_UNIT
    if raster.scales[index - 1] != 1:
        return raster.scales[index - 1], raster.offsets[index - 1]
    if kind.itemsize == 1:
        raise InputError(f"{path} is 8-bit, so it does not hold reflectance. Export it as 0 to 1, or times 10,000.")
    scale = 1 / PER_UNIT
    if kind.kind == "f":
        values = _glimpse(raster, [index])
        known = np.abs(values[~is_missing(layer, values, raster.nodata)])
        scale = scale_of(float(np.median(known))) if known.size else scale
    tagged = [float(text) for tag, text in raster.tags().items() if re.match("|".join(sentinel2.OFFSET_TAGS), tag)]
    offset = raster.offsets[index - 1] or next(iter(tagged), given_offset)
    return scale, 0.0 if layer in INDEX_NAMES else offset * scale


def _dated(planes: dict[Key, dict[str, Plane]], reading: SeriesReading) -> list[Acquisition]:
    if not 0 < len(planes) <= MOST_ACQUISITIONS:
        raise InputError(f"The series holds {len(planes):,} images with bands. Give 1 to {MOST_ACQUISITIONS:,}.")
    undated = sorted((key for key in planes if not key[1]), key=lambda key: in_natural_order(key[0]))
    if undated and len(undated) < len(planes):
        raise InputError(f"{undated[0][0]} has no date in its name, as in S2_20210511.tif. Rename it, or leave it out.")
    days = [UNDATED] if len(undated) < 2 else given_dates(reading.dates, len(undated), str(Path(undated[0][0]).parent))
    given = dict(zip(undated, days, strict=False))
    found = [Acquisition(Path(key[0]).name, key[1] or given[key], each) for key, each in planes.items()]
    return sorted(found, key=lambda each: each.day)


def _clear_enough(found: list[Acquisition], limit: float) -> tuple[list[Acquisition], list[str]]:
    shares = on_all_cores(_cloud_share, found)
    empty = [str(each.day) for each, share in zip(found, shares, strict=True) if share is None]
    cloudy = [f"{each.day} ({share:.0f} %)" for each, share in zip(found, shares, strict=True) if (share or 0) > limit]
    notes = [f"Dropped, with no usable pixel: {', '.join(empty)}."] * bool(empty)
    notes += [f"Dropped, with over {limit:g} % cloud and shadow: {', '.join(cloudy)}."] * bool(cloudy)
    if not (kept := [each for each, share in zip(found, shares, strict=True) if share is not None and share <= limit]):
        raise InputError(f"No date is left. {' '.join(notes)} Raise --cloud-limit, or add clearer dates.")
    return kept, notes


def _cloud_share(acquisition: Acquisition) -> float | None:
    """Of its own ground, in percent, since a product's metadata speaks of the whole tile. None if nothing is usable."""
    band = next(name for name in acquisition.planes if name not in clouds.MASKS)
    covered, cloudy, hidden = np.zeros((3, GLIMPSE_SIDE, GLIMPSE_SIDE), bool)
    files = defaultdict(list)
    for name in (band, *(mask for mask in clouds.MASKS if mask in acquisition.planes)):
        files[acquisition.planes[name].path].append(name)
    for path, names in files.items():
        # In an overview the codes of a mask can be blended.
        with open_raster(path, overviews=names == [band]) as raster:
            glimpses, nodata = _glimpse(raster, [acquisition.planes[name].index for name in names]), raster.nodata
        for name, values in zip(names, glimpses, strict=True):
            if name == band:
                covered = ~is_missing(name, values, nodata)
            else:
                cloudy, hidden = cloudy | clouds.cloudy(name, values), hidden | clouds.unusable(name, values)
    return 100 * float(cloudy[covered].mean()) if (covered & ~hidden).any() else None


def _glimpse(raster: DatasetReader, bands: list[int]) -> np.ndarray:
    with named_errors(raster.name):
        return raster.read(bands, out_shape=(len(bands), GLIMPSE_SIDE, GLIMPSE_SIDE))


def _common_grid(finest: Plane, planes: list[Plane]) -> Grid:
    """Coarser bands often overhang the finest by a pixel, which adds no ground."""
    size = _pixel_area(finest.grid)
    grids = list(dict.fromkeys(plane.grid for plane in planes if _pixel_area(plane.grid) < 1.5 * size))
    grid = geography.union([finest.grid, *grids])
    if grid.whole.area > MOST_EMPTY_FACTOR * sum(each.whole.area for each in grids):
        raise InputError(f"The images lie far apart, {finest.path} among them. Give those of one area at a time.")
    return grid


_pixel_area = lru_cache(maxsize=256)(geography.pixel_area_m2)
