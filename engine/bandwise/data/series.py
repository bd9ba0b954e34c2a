"""From files to a time series: which date, band and mask each holds, and which dates are clear enough to use."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rasterio.io import DatasetReader

from bandwise.core.assets import MASKS, PER_UNIT, UNDATED, Asset, Grid, bands_of
from bandwise.core.dataset import SeriesReading
from bandwise.core.parallel import on_all_cores
from bandwise.data import geography, sentinel2, vectors
from bandwise.data.band_names import merely_numbered
from bandwise.data.file_patterns import find_files, in_natural_order
from bandwise.data.finding import RESOLUTION, declared_asset, usual_scale, word_in_name
from bandwise.data.layer_names import (
    ATMOSPHERIC,
    INDEX_NAMES,
    LayerName,
    date_in,
    date_of,
    given_dates,
    layer_named,
    parse_layer,
    with_dates,
)
from bandwise.data.rasters import grid_of, named_errors, open_raster, streaming_cache
from bandwise.data.reader import is_missing
from bandwise.data.writing import LEGEND_TAG
from bandwise.errors import InputError

GLIMPSE_SIDE = 256
MOST_IMAGES = 1000
# Files that lie farther apart than this are not one study area.
MOST_EMPTY_FACTOR = 25
# What exports write for a value that they do not have.
USUAL_FILL = (65535, -9999, -32768)


@dataclass(frozen=True)
class Series:
    """Dated assets, the finest grid that holds them all, and what the user should know of them."""

    assets: tuple[Asset, ...]
    grid: Grid
    notes: list[str]


class _Key(NamedTuple):
    """What the assets of one image share. `repeat` tells apart two images of one day in one file."""

    source: str
    day: date | None
    repeat: int


class _Found(NamedTuple):
    key: _Key
    asset: Asset
    grid: Grid


class _Image(NamedTuple):
    day: date
    assets: list[Asset]


def series_files(pattern: str, others: Sequence[Path] = ()) -> list[Path]:
    """List a series' files, without the `others`, such as labels that lie in the same folder."""
    found = find_files([pattern], "The series")
    if not (files := [path for path in found if path not in others and _may_be_imagery(path)]):
        raise InputError(f"'{pattern}' holds no imagery. Point it at .SAFE folders or dated GeoTIFFs.")
    products = dict.fromkeys(filter(None, map(sentinel2.product_of, files)))
    return sorted({*files, *(mask for product in products for mask in sentinel2.classification_files(product))})


def find_series(files: Sequence[Path], reading: SeriesReading) -> Series:
    """Describe files as assets of reflectance, without the dates that are too cloudy or the bands that most lack."""
    with streaming_cache([], 0):
        found = [entry for entries in on_all_cores(lambda path: _describe(path, reading), files) for entry in entries]
        images, notes = _clear_enough(_images(found, reading), reading.cloud_limit)
    counts = Counter(band for image in images for band in bands_of(image.assets))
    if rare := sorted(band for band, count in counts.items() if 2 * count < len(images)):
        notes.append(f"Left out, since most dates lack them: {', '.join(rare)}.")
    if bare := [image for image in images if not any(asset.is_mask for asset in image.assets)]:
        notes.append(f"{len(bare)} of {len(images)} images have no SCL, QA60 or cloud probability, so are not masked.")
    assets = tuple(
        asset.model_copy(update={"date": image.day, "image": number})
        for number, image in enumerate(images)
        for asset in image.assets
        if asset.band not in rare
    )
    grids = {entry.asset.path: entry.grid for entry in found}
    return Series(assets, _common_grid({each.path: grids[each.path] for each in assets if not each.is_mask}), notes)


def fill_of(band: str) -> tuple[float, ...]:
    """List the stored values that mean no data in a series or a table. An index can truly be 0, and a band cannot."""
    return USUAL_FILL if band in INDEX_NAMES else (0, *USUAL_FILL)


def offset_for(band: str, scale: float, stored_offset: float, source: object) -> float:
    """Convert an offset in stored units into reflectance. An index takes none."""
    if band in INDEX_NAMES:
        return 0.0
    if scale == 1 and abs(stored_offset) > 1:
        raise InputError(
            f"{source} holds reflectance of 0 to 1, which an offset of {stored_offset:g} cannot apply to. "
            "Leave out `offset`."
        )
    return stored_offset * scale


def _may_be_imagery(path: Path) -> bool:
    """Tell imagery from samples, and from the maps that were made from a series, which often lie beside it."""
    if vectors.is_vector(path) or path.suffix.lower() in (".csv", ".gz", ".safetensors"):
        return False
    if date_in(path.name):
        return True
    with open_raster(path) as raster:
        return LEGEND_TAG not in raster.tags()


def _describe(path: Path, reading: SeriesReading) -> list[_Found]:
    with open_raster(path) as raster:
        if not (grid := grid_of(raster)).crs:
            raise InputError(f"{path} has no CRS, so it cannot be placed among the other dates and the samples.")
        band, rest = word_in_name(path, layer_named) if raster.count == 1 else ("", "")
        names = {1: LayerName(band, None, 0)} if band else _named_bands(raster, reading)
        if product := sentinel2.product_of(path):
            source, day = product, date_in(product.name) or date_in(path.name)
        else:
            source = Path(RESOLUTION.sub("", str(path.parent)), rest.strip("_-. ")) if band else path
            day = date_of(path)
        repeats, found = Counter[tuple[str, date | None]](), []
        for index, name in names.items():
            if name.layer not in ATMOSPHERIC:
                repeats[name.layer, name.day] += 1
                key = _Key(str(source), name.day or day, repeats[name.layer, name.day])
                found.append(_Found(key, _reflectance(raster, index, name.layer, reading.offset), grid))
        return found


def _named_bands(raster: DatasetReader, reading: SeriesReading) -> dict[int, LayerName]:
    """Name each band of a file. Names that are given repeat for each date of a stack."""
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
                "Name them in the file's order with `bands`, as in B02,B03,B04,B08,SCL, or leave the file out."
            )
    return dict(zip(parsed, with_dates(list(parsed.values()), reading.dates, raster.name), strict=True))


def _reflectance(raster: DatasetReader, index: int, band: str, given_offset: float) -> Asset:
    """Describe a band as reflectance, by what its file declares or else by its values. A file's own offset wins."""
    if band in MASKS:
        return Asset(path=Path(raster.name), band=band, index=index)
    asset, kind = declared_asset(raster, index, band), np.dtype(raster.dtypes[index - 1])
    has_nodata = raster.nodata is not None and np.isfinite(raster.nodata)
    fill = tuple(dict.fromkeys([*fill_of(band), raster.nodata])) if has_nodata else fill_of(band)
    if asset.scale != 1:
        return asset.model_copy(update={"fill": fill})
    if kind.itemsize == 1:
        raise InputError(
            f"{asset.path} is 8-bit, so it does not hold reflectance. Export it as 0 to 1, or times 10,000."
        )
    scale = 1 / PER_UNIT
    if kind.kind == "f":
        values = _glimpse(raster, [index])
        if (known := np.abs(values[~is_missing(values, fill)])).size:
            scale = usual_scale(float(np.median(known)))
    offset = offset_for(band, scale, asset.offset or given_offset, asset.path)
    return asset.model_copy(update={"scale": scale, "offset": offset, "fill": fill})


def _images(found: list[_Found], reading: SeriesReading) -> list[_Image]:
    """Group assets into dated images, with each band at its finest."""
    finest: dict[_Key, dict[str, Asset]] = defaultdict(dict)
    for key, asset, _ in sorted(found, key=lambda entry: -_pixel_area(entry.grid)):
        finest[key][asset.band] = asset
    groups = {key: list(finest[key].values()) for key in sorted(finest, key=str) if bands_of(finest[key].values())}
    if not 0 < len(groups) <= MOST_IMAGES:
        raise InputError(f"The series holds {len(groups):,} images with bands. Give 1 to {MOST_IMAGES:,}.")
    undated = sorted((key for key in groups if not key.day), key=lambda key: in_natural_order(key.source))
    if undated and len(undated) < len(groups):
        raise InputError(
            f"{undated[0].source} has no date in its name, as in S2_20210511.tif. Rename it, or leave it out."
        )
    days = [UNDATED]
    if len(undated) > 1:
        days = given_dates(reading.dates, len(undated), str(Path(undated[0].source).parent))
    given = dict(zip(undated, days, strict=False))
    return sorted((_Image(key.day or given[key], assets) for key, assets in groups.items()), key=lambda each: each.day)


def _clear_enough(images: list[_Image], limit: float) -> tuple[list[_Image], list[str]]:
    empty, cloudy, clear, notes = [], [], [], []
    for image, share in zip(images, on_all_cores(_cloud_share, images), strict=True):
        if share is None:
            empty.append(str(image.day))
        elif share > limit:
            cloudy.append(f"{image.day} ({share:.0f} %)")
        else:
            clear.append(image)
    if empty:
        notes.append(f"Dropped, with no usable pixel: {', '.join(empty)}.")
    if cloudy:
        notes.append(f"Dropped, with over {limit:g} % cloud and shadow: {', '.join(cloudy)}.")
    if not clear:
        raise InputError(f"No date is left. {' '.join(notes)} Raise `cloud_limit`, or add clearer dates.")
    return clear, notes


def _cloud_share(image: _Image) -> float | None:
    """Measure the cloud over an image's own pixels in percent, or return None if none of them is usable.

    A product's metadata would speak of the whole tile.
    """
    band = next(asset for asset in image.assets if not asset.is_mask)
    covered, cloudy, hidden = np.zeros((3, GLIMPSE_SIDE, GLIMPSE_SIDE), bool)
    files = defaultdict(list)
    for asset in (band, *(asset for asset in image.assets if asset.is_mask)):
        files[asset.path].append(asset)
    for path, assets in files.items():
        # In an overview the codes of a mask can be blended.
        with open_raster(path, overviews=assets == [band]) as raster:
            glimpses = _glimpse(raster, [asset.index for asset in assets])
        for asset, values in zip(assets, glimpses, strict=True):
            if asset.is_mask:
                cloudy |= sentinel2.cloudy(asset.band, values)
                hidden |= sentinel2.unusable(asset.band, values)
            else:
                covered = ~is_missing(values, asset.fill)
    return 100 * float(cloudy[covered].mean()) if (covered & ~hidden).any() else None


def _glimpse(raster: DatasetReader, bands: list[int]) -> np.ndarray:
    with named_errors(raster.name):
        return raster.read(bands, out_shape=(len(bands), GLIMPSE_SIDE, GLIMPSE_SIDE))


def _common_grid(grids: dict[Path, Grid]) -> Grid:
    """Grow the finest grid over the other fine ones. Coarser bands often overhang it by a pixel, which adds nothing."""
    finest = min(grids, key=lambda path: round(_pixel_area(grids[path]), 1))
    size = _pixel_area(grids[finest])
    fine = list(dict.fromkeys(grid for grid in grids.values() if _pixel_area(grid) < 1.5 * size))
    common = geography.union([grids[finest], *fine])
    if common.whole.area > MOST_EMPTY_FACTOR * sum(each.whole.area for each in fine):
        raise InputError(f"The images lie far apart, {finest} among them. Give those of one area at a time.")
    return common


_pixel_area = lru_cache(maxsize=256)(geography.pixel_area_m2)
