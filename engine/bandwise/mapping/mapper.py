"""Map one image, a window at a time. Its outputs appear together, and only once all are whole."""

import copy
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

import numpy as np

from bandwise.core.degrade import CoarseGrid, read_for
from bandwise.core.files import scratch_beside, staged
from bandwise.core.protocols import Progress
from bandwise.core.windows import Window
from bandwise.data import polygons, render, writing
from bandwise.data.rasters import raster_window, streaming_cache
from bandwise.data.reader import OpenImage, open_image
from bandwise.errors import InputError
from bandwise.mapping.planning import Mapping
from bandwise.metrics import confusion
from bandwise.models.catalog import AnyModel
from bandwise.models.hardware import stream
from bandwise.models.inference import predict_window
from bandwise.store import previews
from bandwise.store.weights import ModelCard
from bandwise.store.workspace import Workspace
from bandwise.workflows.models import load_model

SAMPLED_WINDOWS = 9
SAMPLE_SIDE = 128
MOST_VALUES_PER_WINDOW = 32 << 20

Layers = dict[str, np.ndarray]


def map_image(workspace: Workspace, mapping: Mapping, preview: bool, progress: Progress = lambda share: None) -> None:
    model, card = load_model(workspace, mapping.run_id)
    if card.level and not mapping.level:
        # The image comes from a coarse sensor itself, so it has that sensor's blur and noise already.
        model = copy.copy(model)
        model.optics = None
    with ExitStack() as stack:
        scratch = stack.enter_context(scratch_beside(mapping.outputs["classes"]))
        image = stack.enter_context(open_image(mapping.image.paths, mapping.bands))
        windows = mapping.image.grid.whole.tiles(_window_side(model, card, mapping.level))
        stack.enter_context(streaming_cache(image.rasters, windows[0].height))
        _check_range(image, card, mapping.image.name)
        kinds = {*mapping.outputs, *["preview"] * preview}
        with ExitStack() as files:
            writers = {
                kind: files.enter_context(_create(scratch / f"{kind}.tif", kind, mapping, card)) for kind in kinds
            }
            work = _worker(model, card, image, mapping.level, kinds)
            for done, (window, layers) in enumerate(zip(windows, stream(work, windows), strict=True), 1):
                for kind, values in layers.items():
                    writers[kind].write(values, window=raster_window(window))
                progress(0.95 * done / len(windows))
        drafts = {kind: stack.enter_context(staged(path)) for kind, path in mapping.outputs.items()}
        _finish(scratch, drafts, mapping, card)
        mapping.check_outputs()
        if preview:
            previews.store(workspace, scratch / "preview.tif", drafts["classes"], _about(mapping, card))
    for path in mapping.outputs.values():
        writing.remove_sidecars(path)


def _worker(
    model: AnyModel, card: ModelCard, image: OpenImage, level: float, kinds: set[str]
) -> Callable[[Window], Layers]:
    def work(window: Window) -> Layers:
        held = image.holding(_needed(model, image, level, window))
        valid = held.read(window).valid
        if not valid.any():
            return {}
        prediction = predict_window(model, held, level, window, cache=False)
        decided = confusion.decide(prediction.native)
        layers = {"classes": writing.as_codes(decided, valid, card.legend)}
        if "probabilities" in kinds:
            layers["probabilities"] = writing.as_percent(prediction.native, valid)
        if "polygons" in kinds:
            layers["polygons"] = (valid & (decided > 0) if card.legend.positive else valid).view(np.uint8)[None]
        if "preview" in kinds:
            seen = prediction.on_native_grid(render.imagery(prediction.seen, card.scaling.stretch).values)
            layers["preview"] = render.channels(seen)
        return layers

    return work


def _needed(model: AnyModel, image: OpenImage, level: float, window: Window) -> Window:
    grid = CoarseGrid(image.shape, level)
    return read_for(image.shape, level, model.context(grid.around(window)).intersect(grid.whole), model.optics)


def _window_side(model: AnyModel, card: ModelCard, level: float) -> int:
    """A multiple of the outputs' blocks, and less with many classes or bands, so that memory stays the same."""
    planes = card.legend.count + len(card.scaling.bands)
    side = min(model.window_side * 2**level, (MOST_VALUES_PER_WINDOW / planes) ** 0.5)
    return max(int(side) // writing.BLOCK, 1) * writing.BLOCK


def _create(path: Path, kind: str, mapping: Mapping, card: ModelCard) -> AbstractContextManager[writing.Writer]:
    grid, legend = mapping.image.grid, card.legend
    if kind == "classes":
        return writing.create_classes(path, grid, legend)
    if kind == "probabilities":
        return writing.create_percentages(path, grid, legend)
    return writing.create(path, grid, 1, "uint8", None) if kind == "polygons" else writing.create_picture(path, grid)


def _finish(scratch: Path, drafts: dict[str, Path], mapping: Mapping, card: ModelCard) -> None:
    for kind, draft in drafts.items():
        if kind != "polygons":
            writing.to_cog(scratch / f"{kind}.tif", draft)
            continue
        parcels = scratch / f"parcels{mapping.outputs[kind].suffix}"
        polygons.write_parcels(parcels, scratch / "classes.tif", scratch / "polygons.tif", card.legend, mapping.gsd_m)
        shutil.move(parcels, draft)


def _about(mapping: Mapping, card: ModelCard) -> previews.About:
    return previews.About(
        run_id=mapping.run_id,
        outputs=mapping.outputs,
        note=mapping.note,
        legend=card.legend,
        grid=mapping.image.grid,
        nodata=writing.code_type(card.legend)[1],
    )


def _check_range(image: OpenImage, card: ModelCard, name: str) -> None:
    """By the first few windows with data, taken in an order that is scattered over the image."""
    windows, samples = Window.whole(image.shape).tiles(SAMPLE_SIDE), []
    for index in np.random.default_rng(0).permutation(len(windows)):
        patch = image.read(windows[index]).select(card.scaling.bands)
        if patch.valid.any():
            samples.append(patch.pixels[:, patch.valid])
        if len(samples) == SAMPLED_WINDOWS:
            break
    if not samples:
        raise InputError(f"{name} is nodata throughout, so there is nothing to map.")
    if complaint := card.scaling.misfit(np.concatenate(samples, axis=1)):
        raise InputError(f"{name} is not in the units that the run was trained on: {complaint}. Export it in those.")
