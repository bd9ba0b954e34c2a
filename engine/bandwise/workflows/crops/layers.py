"""What the Crops page draws on its map."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bandwise.core import colours
from bandwise.crops.folds import Folds
from bandwise.crops.samples import Samples
from bandwise.data import render, writing
from bandwise.data.rasters import grid_of, open_raster
from bandwise.data.render import Key, Picture
from bandwise.data.web_map import MapFrame, read_tile
from bandwise.store.database import Row
from bandwise.store.previews import imagery_tile
from bandwise.store.workspace import Workspace
from bandwise.workflows.crops import kept, mapping, products, tasks
from bandwise.workflows.crops.request import CropRequest

NODATA = 255


class Tiles(NamedTuple):
    """`tile` takes zoom, x and y."""

    path: Path
    key: Key
    tile: Callable[[int, int, int], Picture]


def map_layers(
    workspace: Workspace, request: CropRequest, samples: Samples
) -> tuple[MapFrame, Tiles, dict[str, Tiles]]:
    """The imagery, and the layers that can lie over it. Non-cropland is left clear."""
    files, legend = tasks.map_files(workspace, request), samples.legend
    with open_raster(files[mapping.CROPS]) as raster:
        frame = MapFrame(grid := grid_of(raster), grid.whole)

    def classes(name: str, codes: tuple[int, ...], key: Key, nodata: int = NODATA) -> Tiles:
        def tile(zoom: int, x: int, y: int) -> Picture:
            values = read_tile(files[name], frame, zoom, x, y, nodata)[0]
            places = np.where(np.isin(values, codes), np.searchsorted(codes, values) + 1, 0)
            return Picture(places.astype(np.uint8), key, [colour for _, colour in key])

        return Tiles(files[name], key, tile)

    crop_key, nodata = (
        list(zip(samples.names, colours.crop_colours(legend.count), strict=True))[1:],
        writing.code_type(legend)[1],
    )
    layers = {
        "Crops": classes(mapping.CROPS, legend.codes[1:], crop_key, nodata),
        "Cropland": classes(mapping.CROPLAND, (1,), [("cropland", colours.YELLOW)]),
    }
    for name, file in products.raster_names(request).items():
        if name == products.REFERENCE:
            layers["Cropland errors"] = classes(file, (1, 2), render.error_key(binary=True))
        else:
            layers[f"Against {name}"] = classes(
                file, (1, 2, 3), list(zip(products.AGREEMENT.texts, products.AGREEMENT_COLOURS[1:], strict=True))
            )
    picture = kept.map_folder(workspace, request.study) / mapping.IMAGERY
    return (
        frame,
        Tiles(picture, [], lambda *place: imagery_tile(picture, files[mapping.CROPS], nodata, frame, *place)),
        layers,
    )


def sample_rows(samples: Samples, folds: Folds, assessed: Row) -> dict[str, np.ndarray]:
    """Columns with a row for each sample. Cropland of no known crop is wrong only if it is mapped as non-cropland."""
    held_out = np.array(assessed["held_out"])
    wrong = np.where(samples.classes == samples.untyped, held_out == 0, held_out != samples.classes)
    return {
        "x": samples.places.x,
        "y": samples.places.y,
        "label": samples.places.labels,
        "fold": folds.numbers + 1,
        "held_out_class": np.where(folds.is_tested, np.array(samples.names)[held_out], ""),
        "wrong": wrong & folds.is_tested,
    }
