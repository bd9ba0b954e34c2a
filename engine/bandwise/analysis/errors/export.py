"""A run's errors as features and files for a GIS."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Literal

import numpy as np

from bandwise.analysis.errors.measures import Place
from bandwise.core import colours
from bandwise.core.files import clear_drafts, require_writable, scratch_beside, short_hash
from bandwise.core.legend import Legend
from bandwise.core.protocols import UNLABELLED
from bandwise.data import geography, polygons, render, writing
from bandwise.data.rasters import raster_window
from bandwise.errors import InputError
from bandwise.experiments.predictions import HeldOutSet, read_held_out
from bandwise.store import receipts, results
from bandwise.store.receipts import Receipt
from bandwise.store.run_files import RunFolder

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

Kind = Literal["overlay", "patches", "samples"]
ENDINGS: dict[Kind, str] = {"overlay": "errors.tif", "patches": "errors.gpkg", "samples": "errors.gpkg"}


def write_all(held: HeldOutSet, run: RunFolder, by_scene: Mapping[int, Mapping[Kind, Path]]) -> None:
    """Write each scene's files into one folder, apart from those that an earlier attempt finished."""
    # A run that was trained again, with another outcome, has other errors.
    pending, iou = {}, results.run(held.store, run.path.name).scores.iou
    for scene, paths in by_scene.items():
        made_of, files = short_hash(run.path.name, iou, held.focus, scene), list(paths.values())
        receipt = receipts.find(held.store, files[0], made_of)
        require_writable(files[0].parent)
        if others := [path for path in files if path.exists() and not receipt.holds(path)]:
            raise InputError(f"{others[0]} exists, and is not what this export writes. Move it, or use another folder.")
        if not all(path.exists() for path in files):
            pending[scene] = receipt
    if not pending and receipt.closed:
        raise InputError(f"This export is all done, and {files[0]} exists. Use those files, or another folder.")
    for folder in {path.parent for paths in by_scene.values() for path in paths.values()}:
        clear_drafts(folder)
    for scene, receipt in pending.items():
        write(held, run, scene, by_scene[scene], receipt)
    receipts.close(held.store, files[0])


def write(
    held: HeldOutSet, run: RunFolder, scene: int, paths: Mapping[Kind, Path], receipt: Receipt | None = None
) -> None:
    """Write these kinds of file for one scene, into one folder. They appear only once all are whole."""
    with scratch_beside(next(iter(paths.values()))) as folder:
        drafts = {kind: folder / ENDINGS[kind] for kind in paths}
        if held.dataset.samples:
            polygons.write_features(drafts["samples"], samples(held, run), "samples")
        else:
            raster = _write_errors(held, run, scene, folder)
            if "overlay" in drafts:
                writing.to_cog(raster, drafts["overlay"])
            if "patches" in drafts:
                polygons.write_features(drafts["patches"], _traced(held, scene, raster), "parcels")
        if receipt:
            receipts.write(held.store, receipt, {paths[kind]: draft for kind, draft in drafts.items()})
        for kind, draft in drafts.items():
            draft.replace(paths[kind])


def patches(held: HeldOutSet, run: RunFolder, scenes: Sequence[int]) -> "GeoDataFrame":
    """Trace the connected patches of error in these scenes, the largest first."""
    import pandas as pd

    crs, frames = _common_crs(held, scenes), []
    for scene in scenes:
        with TemporaryDirectory(prefix="bandwise-") as folder:
            frame = _traced(held, scene, _write_errors(held, run, scene, Path(folder)))
        frame.insert(0, "scene", held.dataset.scenes[scene].name)
        frames.append(frame.to_crs(crs) if crs else frame.set_crs(None, allow_override=True))
    return pd.concat(frames).sort_values("hectares", ascending=False, kind="stable", ignore_index=True)


def place_columns(held: HeldOutSet) -> tuple[str, ...]:
    """Return the names of the columns of `place_row`."""
    return "error", held.area_unit, "scene", "row", "col", "height", "width"


def place_row(held: HeldOutSet, place: Place) -> tuple[str, float, str, int, int, int, int]:
    """Return a place as a row of a table."""
    return place.kind, place.area, held.dataset.scenes[place.scene].name, *place.window


def boxes(held: HeldOutSet, places: Sequence[Place]) -> "GeoDataFrame":
    """Return places with the boxes around them."""
    import geopandas
    import shapely

    crs, outlines = _common_crs(held, [place.scene for place in places]), []
    for place in places:
        grid = held.dataset.scenes[place.scene].grid
        outlines.append(shapely.box(*geography.bounds(grid, place.window, crs or grid.crs)))
    rows = [place_row(held, place) for place in places]
    return geopandas.GeoDataFrame(rows, columns=place_columns(held), geometry=outlines, crs=crs)


def samples(held: HeldOutSet, run: RunFolder) -> "GeoDataFrame":
    """Return every sample with its true class, its held-out class and its error, each missing where it has none."""
    import geopandas

    from bandwise.store.samples import load

    split = load(held.store, held.dataset)
    scene, window = held.pieces[0]
    places = split.samples.places
    errors = render.errors(held.truth(scene, window), held.predicted(run, scene, window), held.is_binary)
    # UNLABELLED is -1, and so picks the None at the end.
    names = np.array([*held.dataset.legend.names, None])
    columns = {
        "label": places.labels,
        "truth": names[split.samples.truth],
        "predicted": names[read_held_out(run).classes],
        "error": np.array([None, *(name for name, _ in errors.key)])[errors.values[0]],
        "fold": split.folds.numbers,
    }
    points = geopandas.points_from_xy(places.x, places.y) if places.located else [None] * len(places)
    crs = places.crs or next((each.grid.crs for each in held.dataset.scenes), None)
    return geopandas.GeoDataFrame(columns, geometry=points, crs=crs)


def _write_errors(held: HeldOutSet, run: RunFolder, scene: int, folder: Path) -> Path:
    """Write a scene's raster in a folder: 0 right, 1 false positive or wrong class, 2 false negative, 255 unscored."""
    palette = [colours.GREY, *(colour for _, colour in render.error_key(held.is_binary))]
    path, grid = folder / "kinds.tif", held.dataset.scenes[scene].grid
    with writing.create(path, grid, 1, "uint8", 255, photometric="palette") as raster:
        raster.write_colormap(1, dict(enumerate(palette)))
        for window in (window for index, window in held.pieces if index == scene):
            truth = held.truth(scene, window)
            kinds = render.errors(truth, held.predicted(run, scene, window), held.is_binary).values
            raster.write(writing.as_codes(kinds, truth != UNLABELLED, _legend(held)), window=raster_window(window))
    return path


def _traced(held: HeldOutSet, scene: int, raster: Path) -> "GeoDataFrame":
    return polygons.trace_parcels(raster, _legend(held), held.dataset.scenes[scene].gsd_m, background=True)


def _legend(held: HeldOutSet) -> Legend:
    names = tuple(name for name, _ in render.error_key(held.is_binary))
    return Legend(classes=tuple(range(len(names) + 1)), texts=names)


def _common_crs(held: HeldOutSet, scenes: Sequence[int]) -> str | None:
    """Return the first scene's CRS, or None if any has none."""
    systems = [held.dataset.scenes[scene].grid.crs for scene in scenes]
    return systems[0] if systems and all(systems) else None
