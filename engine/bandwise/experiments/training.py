"""Train one model, score it, and fill its folder."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from bandwise.analysis.errors import shapes
from bandwise.analysis.errors.scored_ground import ScoredGround
from bandwise.core.configuration import Bands
from bandwise.core.dataset import Dataset
from bandwise.core.optics import Optics
from bandwise.core.protocols import Progress, Region, Training
from bandwise.data import writing
from bandwise.data.rasters import raster_window
from bandwise.data.sources import Split
from bandwise.experiments import evaluation
from bandwise.experiments.evaluation import Evaluation
from bandwise.experiments.settings import Sweep
from bandwise.metrics import shape_sums
from bandwise.models import degraded, warm
from bandwise.models.catalog import AnyModel, build_model, seconds_per_tile
from bandwise.models.network_model import NetworkModel
from bandwise.models.scaling import Scaling
from bandwise.store import weights
from bandwise.store.run_files import RunFolder
from bandwise.store.weights import ModelCard
from bandwise.workflows import run_record

if TYPE_CHECKING:
    from bandwise.workflows.tasks import Task


def fill(folder: RunFolder, task: "Task", progress: Progress) -> None:
    task.sweep.dataset.check_files()
    if task.configuration is None:
        _fill_parent(folder, task, progress)
        return
    sweep, (bands, level) = task.sweep, (task.configuration.bands, task.configuration.level)
    model = _starting_model(task, bands)
    training = model.fit(*_tiles(sweep, bands, [level]), progress)
    if task.keep_weights:
        _write_weights(folder, sweep, model, level, training)
    model.freeze()
    validation, test = (_score(folder, sweep, model, level, part) for part in ("validation", "test"))
    measured = run_record.Measured(
        training=training,
        validation=validation,
        test=test,
        shapes={
            part: _shapes(folder, sweep, part) for part in ("validation", "test") if sweep.dataset.legend.count == 2
        },
        ceiling=_ceiling(sweep.dataset, level),
        parent_seconds=weights.read_card(task.parent.folder.weights).train_seconds if sweep.is_warm else None,
        tile_seconds=seconds_per_tile(model),
        device=str(model.hardware),
    )
    folder.write_record(run_record.build(sweep, task.configuration, task.seed, measured))


def _fill_parent(folder: RunFolder, task: "Task", progress: Progress) -> None:
    sweep, dataset = task.sweep, task.sweep.dataset
    recipe = replace(warm.parent_recipe(sweep.recipe), seed=task.seed)
    model = NetworkModel(sweep.model, _scaling(dataset, recipe.scaling), dataset.legend.count, recipe)
    tiles = _tiles(sweep, dataset.bands, warm.PARENT_LEVELS)
    _write_weights(folder, sweep, model, 0, model.fit(*tiles, progress, warm.parent_subsets(dataset.bands)))


def _starting_model(task: "Task", bands: Bands) -> AnyModel:
    sweep, classes = task.sweep, task.sweep.dataset.legend.count
    recipe, optics = replace(sweep.run_recipe, seed=task.seed), _optics(sweep)
    scaling = _scaling(sweep.dataset, recipe.scaling)
    if not sweep.is_warm:
        return build_model(sweep.model, scaling.select(bands), classes, recipe, optics=optics)
    model = NetworkModel(
        sweep.model, scaling, classes, recipe, weights.read_state(task.parent.folder.weights), optics=optics
    )
    model.narrow(bands)
    return model


def _optics(sweep: Sweep) -> Optics | None:
    return _scaling(sweep.dataset, sweep.recipe.scaling).optics(sweep.degradation)


def _tiles(sweep: Sweep, bands: Bands, levels: Sequence[float]) -> tuple[degraded.Tiles, degraded.Tiles]:
    split, nearest = _split(sweep.dataset), sweep.recipe.coarse_labels == "nearest"
    training, validation = (
        degraded.Tiles(
            [(region, level) for level in levels for region in part(level)],
            bands,
            sweep.dataset.legend.count,
            nearest,
            _optics(sweep),
        )
        for part in (split.training, split.validation)
    )
    return training, validation


def _score(folder: RunFolder, sweep: Sweep, model: AnyModel, level: float, part: str) -> Evaluation:
    legend, split, parts = sweep.dataset.legend, _split(sweep.dataset), []
    for index, regions in groupby(
        split.test() if part == "test" else split.validation(level), key=lambda region: region.scene
    ):
        scene = sweep.dataset.scenes[index]
        with writing.create_classes(folder.prediction(scene.name, part), scene.grid, legend) as raster:

            def sink(piece: Region, classes: np.ndarray) -> None:
                codes = writing.as_codes(classes, degraded.validity(piece.source, piece.window), legend)
                raster.write(codes, window=raster_window(piece.window))

            parts.append(evaluation.evaluate(model, list(regions), level, legend.count, sweep.block_px, sink))
    return sum(parts[1:], parts[0])


def _shapes(folder: RunFolder, sweep: Sweep, part: str) -> np.ndarray:
    return shapes.block_sums(ScoredGround(sweep.dataset, part=part), folder, sweep.block_px * shape_sums.BLOCK_FACTOR)


def _write_weights(folder: RunFolder, sweep: Sweep, model: AnyModel, level: float, training: Training) -> None:
    dataset = sweep.dataset
    card = ModelCard(
        sweep.model,
        level,
        sweep.degradation,
        dataset.gsd_m,
        dataset.legend,
        model.scaling,
        model.recipe,
        training.seconds,
        dataset.synthetic,
    )
    weights.write(folder.weights, card, model.state())


@lru_cache(maxsize=4)
def _split(dataset: Dataset) -> Split:
    return Split(dataset)


@lru_cache(maxsize=8)
def _scaling(dataset: Dataset, kind: str) -> Scaling:
    regions = [(region, 0.0) for region in _split(dataset).training(0)]
    return Scaling.measure(degraded.Tiles(regions, dataset.bands, dataset.legend.count), kind)


@lru_cache(maxsize=32)
def _ceiling(dataset: Dataset, level: float) -> float:
    return evaluation.ceiling(_split(dataset).test(), level, dataset.legend.count)
