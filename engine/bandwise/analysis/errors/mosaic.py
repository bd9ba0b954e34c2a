"""Join the rasters of several scenes into one, a block at a time."""

import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import rasterio.shutil
from affine import Affine
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from bandwise.core.assets import Grid
from bandwise.core.colours import Colour
from bandwise.core.dataset import Scene
from bandwise.core.files import scratch_beside
from bandwise.core.places import IDENTITY, carried
from bandwise.core.windows import Window
from bandwise.data import geography, layout
from bandwise.data.rasters import SMALLEST_CACHE, cache_limit, open_dataset, raster_window
from bandwise.errors import WriteError

BLOCK, NODATA = 512, 255
# 1,300 km square at 10 m. Empty blocks take no room, but GDAL still visits each of them.
MOST_PIXELS = 2**34
# This far from its meridian, UTM stretches lengths by 3 %.
FARTHEST_REPROJECTED_M = 1_500_000
BETWEEN_UNLOCATED = 16

Reader = Callable[[int, Window], np.ndarray]


@dataclass(frozen=True)
class Mosaic:
    """A grid, and for each scene on it, by number, the scene's own grid as it is laid there."""

    grid: Grid
    scenes: Mapping[int, Grid]

    def write(self, path: Path, pieces: Sequence[tuple[int, Window]], read: Reader, palette: Sequence[Colour]) -> None:
        """Write these windows of its scenes as a sparse Cloud Optimized GeoTIFF of bytes.

        Pixels are taken by nearest neighbour. Where several scenes have a value, the highest is written.
        """
        scenes_in = defaultdict[Window, set[int]](set)
        for scene, window in pieces:
            if scene in self.scenes:
                for block in _blocks(self.grid, geography.carry(window, self.scenes[scene], self.grid)):
                    scenes_in[block].add(scene)
        try:
            with scratch_beside(path) as folder, cache_limit(SMALLEST_CACHE):
                full = folder / "mosaic.tif"
                sums = _write_blocks(
                    full, self.grid, scenes_in, lambda block: self._joined(block, scenes_in[block], read), palette
                )
                _write_overviews(full, self.grid, scenes_in, palette)
                options = {"compress": "deflate", "level": 1, "blocksize": BLOCK, "bigtiff": "if_safer"}
                rasterio.shutil.copy(full, path, "COG", sparse_ok=True, overviews="force_use_existing", **options)
                # rasterio says nothing when the disk fills as a file is flushed.
                with open_dataset(path) as raster:
                    if any(zlib.crc32(raster.read(1, window=raster_window(at))) != sums[at] for at in sums):
                        raise WriteError(path)
        except (RasterioError, CPLE_BaseError) as error:
            raise WriteError(path) from error

    def _joined(self, block: Window, scenes: Collection[int], read: Reader) -> np.ndarray:
        # As signed bytes, NODATA is -1, and so below every value.
        joined = np.full(block.shape, -1, np.int8)
        for scene in scenes:
            own = self.scenes[scene]
            part = geography.carry(own.whole, own, self.grid).grow(1).intersect(block)
            centres = np.mgrid[part.row : part.bottom, part.col : part.right] + 0.5
            x, y = geography.to_crs(self.grid, centres[0], centres[1], self.grid.crs)
            rows, cols = geography.to_pixels(own, x, y, self.grid.crs)
            if (inside := own.whole.holds(rows, cols)).any():
                rows, cols = rows[inside].astype(int), cols[inside].astype(int)
                source = Window.between(int(rows.min()), int(cols.min()), int(rows.max()) + 1, int(cols.max()) + 1)
                values = read(scene, source).view(np.int8)[rows - source.row, cols - source.col]
                target = joined[part.within(block)]
                target[inside] = np.maximum(target[inside], values)
        return joined.view(np.uint8)


def mosaics(scenes: Sequence[Scene], chosen: Sequence[int]) -> list[Mosaic]:
    """Put the chosen scenes on as few grids as will hold them, which is one unless they are very far apart.

    A grid continues that of the scene with the finest pixels, in the commonest CRS. Scenes with no CRS have their own.
    """
    on_earth = {index: scenes[index].grid for index in chosen if scenes[index].grid.crs}
    systems = Counter(grid.crs for grid in on_earth.values())
    order = sorted(on_earth, key=lambda index: (scenes[index].gsd_m or 0, -systems[on_earth[index].crs]))
    unplaced = _laid_out(scenes, [index for index in chosen if index not in on_earth])
    return [*_grouped({index: on_earth[index] for index in order}), *_grouped(unplaced)]


def _grouped(grids: dict[int, Grid]) -> Iterator[Mosaic]:
    """Grow a mosaic from the first grid over the nearest others, and so on with those that are left."""
    while grids:
        first = next(iter(grids.values()))
        base = Grid(shape=first.shape, crs=first.crs, transform=first.transform)
        distances = {index: _distance(first, grid) for index, grid in grids.items()}
        extent, members = geography.carry(first.whole, first, base), dict[int, Grid]()
        for index in sorted(grids, key=distances.__getitem__):
            if grids[index].crs == base.crs or distances[index] <= FARTHEST_REPROJECTED_M:
                grown = _around([extent, geography.carry(grids[index].whole, grids[index], base)])
                if grown.area <= max(MOST_PIXELS, extent.area):
                    extent, members[index] = grown, grids.pop(index)
        transform = geography.window_transform(base, extent)[:6]
        yield Mosaic(Grid(shape=extent.shape, crs=base.crs, transform=transform), members)


def _distance(first: Grid, second: Grid) -> float:
    """Measure between two grids' centres: in metres, or without a CRS in their own units."""
    crs = first.crs and geography.DEGREES
    here, there = (_centre(grid, crs) for grid in (first, second))
    return geography.WGS84.inv(*here, *there)[2] if crs else math.dist(here, there)


def _centre(grid: Grid, crs: str | None) -> tuple[float, float]:
    row, col = np.array(grid.whole.centre)
    x, y = geography.to_crs(grid, row, col, crs)
    return float(x), float(y)


def _laid_out(scenes: Sequence[Scene], chosen: Sequence[int]) -> dict[int, Grid]:
    """Place scenes that have no CRS: by their world files if all have one, or else in rows, in pixels.

    Those that are known to overlap or abut stay together.
    """
    located = layout.which_are_located([scene.grid for scene in scenes])
    if all(located[index] for index in chosen):
        return {index: scenes[index].grid for index in chosen}
    places = defaultdict[int, dict[int, Affine]](dict)
    for index in chosen:
        place = scenes[index].place
        places[place.number if place else index][index] = Affine(*(place.transform if place else IDENTITY))
    extents = [
        _around([carried(scenes[index].grid.whole, transform[:6]) for index, transform in members.items()])
        for members in places.values()
    ]
    width = math.isqrt(sum(extent.grow(BETWEEN_UNLOCATED).area for extent in extents))
    laid, top, left, bottom = {}, 0, 0, 0
    for members, extent in zip(places.values(), extents, strict=True):
        if left >= width:
            top, left = bottom + BETWEEN_UNLOCATED, 0
        # A GIS has y upwards.
        move = Affine.scale(1, -1) @ Affine.translation(left - extent.col, top - extent.row)
        for index, transform in members.items():
            laid[index] = Grid(shape=scenes[index].grid.shape, transform=(move @ transform)[:6])
        left, bottom = left + extent.width + BETWEEN_UNLOCATED, max(bottom, top + extent.height)
    return laid


def _around(windows: Sequence[Window]) -> Window:
    tops, lefts, bottoms, rights = zip(*((w.row, w.col, w.bottom, w.right) for w in windows), strict=True)
    return Window.between(min(tops), min(lefts), max(bottoms), max(rights))


def _blocks(grid: Grid, window: Window) -> list[Window]:
    """List the blocks of a grid that a window touches."""
    window = window.intersect(grid.whole)
    aligned = Window.between(window.row // BLOCK * BLOCK, window.col // BLOCK * BLOCK, window.bottom, window.right)
    return [Window(tile.row, tile.col, BLOCK, BLOCK).intersect(grid.whole) for tile in aligned.tiles(BLOCK)]


def _write_blocks(
    path: Path, grid: Grid, blocks: Collection[Window], draw: Callable[[Window], np.ndarray], palette: Sequence[Colour]
) -> dict[Window, int]:
    """Write a GeoTIFF that holds only these blocks, and return their checksums."""
    place = {"height": grid.shape[0], "width": grid.shape[1], "crs": grid.crs, "transform": Affine(*grid.transform)}
    tiling = {"tiled": True, "blockxsize": BLOCK, "blockysize": BLOCK, "sparse_ok": True, "bigtiff": "yes"}
    pixels = {"count": 1, "dtype": "uint8", "nodata": NODATA, "photometric": "palette", "compress": "packbits"}
    sums = {}
    with open_dataset(path, "w", driver="GTiff", **place, **tiling, **pixels) as raster:
        raster.write_colormap(1, dict(enumerate(palette)))
        for block in sorted(blocks):
            values = draw(block)
            raster.write(values, 1, window=raster_window(block))
            sums[block] = zlib.crc32(values.tobytes())
    return sums


def _write_overviews(path: Path, grid: Grid, blocks: Collection[Window], palette: Sequence[Colour]) -> None:
    """Write a chain of .ovr files, each half the size of the last. GDAL's own way would resample every empty block."""
    while max(grid.shape) > BLOCK:
        grid = grid.model_copy(update={"shape": tuple(-(-side // 2) for side in grid.shape)})
        blocks = {half for block in blocks for half in _blocks(grid, Window(block.row // 2, block.col // 2, 1, 1))}
        with open_dataset(path) as finer:
            path = path.with_name(f"{path.name}.ovr")
            _write_blocks(path, grid, blocks, partial(_halved, finer), palette)


def _halved(finer: rasterio.DatasetReader, block: Window) -> np.ndarray:
    doubled = Window(*(2 * term for term in block)).intersect(Window.whole(finer.shape))
    return finer.read(1, window=raster_window(doubled))[::2, ::2]
