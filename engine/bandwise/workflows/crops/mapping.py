"""Write a series' cropland and crop maps, a window at a time."""

import shutil
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from bandwise.core.colours import crop_colours
from bandwise.core.files import check_outputs, scratch_beside, staged
from bandwise.core.legend import Legend
from bandwise.core.observations import MISSING, PER_UNIT, Observations
from bandwise.core.progress import Meter
from bandwise.core.protocols import Patch
from bandwise.core.readings import SeriesReading
from bandwise.core.windows import Window
from bandwise.crops.model import CropModel
from bandwise.data import geography, render, writing
from bandwise.data.layer_names import INDEX_NAMES
from bandwise.data.rasters import raster_window, streaming_cache
from bandwise.data.series import Series
from bandwise.data.series_finding import find_series, series_files
from bandwise.store import crop_files
from bandwise.store.database import Row

CROPS, CROPLAND, IMAGERY, MODEL = "classes.tif", "cropland.tif", "imagery.tif", "model.safetensors"
# The reflectance that shows as white.
BRIGHTEST = {"blue": 0.18, "green": 0.18, "red": 0.18}
BRIGHTEST_INFRARED = 0.5


def write_maps(model: CropModel, series: Series, folder: Path, meter: Meter) -> Row:
    """Gives each class's pixels and hectares."""
    grid, legend = series.grid, model.legend
    mask = Legend(positive=legend.classes[1:], texts=legend.texts)
    pixels, hectares = np.zeros(legend.count, int), np.zeros(legend.count)
    meter.begin(len(windows := series.windows()), "window")
    with scratch_beside(folder / CROPS) as scratch, streaming_cache([], 0):
        with (
            writing.create_classes(scratch / CROPS, grid, legend, crop_colours(legend.count)) as crops,
            writing.create_classes(scratch / CROPLAND, grid, mask) as cropland,
            writing.create(scratch / IMAGERY, grid, 3, "uint8", None) as imagery,
        ):
            for window in windows:
                classes, seen, picture = _map_window(model, series, window)
                crops.write(writing.as_codes(classes, seen, legend), window=raster_window(window))
                cropland.write(writing.as_codes(classes.clip(0, 1), seen, mask), window=raster_window(window))
                imagery.write(picture, window=raster_window(window))
                counts = np.bincount(classes[seen], minlength=legend.count)
                pixels += counts
                hectares += counts * geography.pixel_area_m2(grid, window) / geography.M2_PER_HECTARE
                meter.tick()
        for name in (CROPS, CROPLAND, IMAGERY):
            writing.to_cog(scratch / name, folder / name)
    columns = zip(legend.codes, model.names, pixels.tolist(), hectares.tolist(), strict=True)
    areas = [dict(zip(("code", "class", "pixels", "hectares"), row, strict=True)) for row in columns]
    return {"areas": areas, "unseen_pixels": grid.whole.area - int(pixels.sum())}


def apply(model_file: Path, pattern: str, reading: SeriesReading, out: Path, overwrite: bool, meter: Meter) -> Row:
    """Map another series, or another year, with a stored model."""
    model, files = crop_files.read_model(model_file), series_files(pattern)
    outputs = {name: path for name, path in outputs_for(out).items() if name != MODEL}
    check_outputs(outputs.values(), [model_file, *files], overwrite)
    series = find_series(files, reading)
    with scratch_beside(out) as folder:
        found = write_maps(model.for_series(series.dates, series.layers), series, folder, meter)
        export({folder / name: path for name, path in outputs.items()})
    notes = [*series.notes, "This map has not been assessed: the model's accuracy holds where and when it was trained."]
    return {**found, "synthetic": model.synthetic, "notes": notes, "files": list(map(str, outputs.values()))}


def outputs_for(out: Path, more: Iterable[str] = ()) -> dict[str, Path]:
    """The crop map is `out`, and the rest lie beside it under its name."""
    out = out.expanduser().absolute()
    return {CROPS: out, **{name: out.with_name(f"{out.stem}_{name}") for name in (CROPLAND, MODEL, *more)}}


def export(copies: Mapping[Path, Path]) -> None:
    """They appear only once all are whole."""
    with ExitStack() as drafts:
        for source, target in copies.items():
            shutil.copyfile(source, drafts.enter_context(staged(target)))
    for target in copies.values():
        writing.remove_sidecars(target)


def _map_window(model: CropModel, series: Series, window: Window) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A function of its own, so that one window's observations are freed before the next are read."""
    observations = series.read(window)
    classes, seen = (each.reshape(window.shape) for each in (model.predict(observations), observations.seen))
    return classes, seen, _picture(observations, seen)


def _picture(observations: Observations, seen: np.ndarray) -> np.ndarray:
    """(3, H, W): the mean of the clear dates in the middle of the series."""
    bands = tuple(name for name in observations.layers if name not in INDEX_NAMES) or observations.layers
    bands = tuple(name for name in bands if name in render.composite_bands(bands))
    count, means = len(observations.dates), []
    for band in bands:
        values = observations.values[count // 4 : count - count // 4, observations.layers.index(band)]
        clear = values != MISSING
        means.append(values.sum(0, np.float32, where=clear) / clear.sum(0, np.float32).clip(1) / PER_UNIT)
    stretch = {band: (0.0, BRIGHTEST.get(band, BRIGHTEST_INFRARED)) for band in bands}
    return render.channels(render.imagery(Patch(np.reshape(means, (-1, *seen.shape)), seen, bands), stretch).values)
