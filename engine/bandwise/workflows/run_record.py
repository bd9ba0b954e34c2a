"""Turn what was measured on a run into its rows in the database."""

from dataclasses import dataclass

import numpy as np

from bandwise.analysis.fit_scores import OF_CLASS
from bandwise.core.configuration import Configuration
from bandwise.core.protocols import CurvePoint, Training
from bandwise.experiments.evaluation import Evaluation
from bandwise.experiments.settings import Sweep
from bandwise.metrics import blocks, bootstrap, confusion, shape_sums
from bandwise.metrics.blocks import BlockTallies
from bandwise.store.results import RunRecord
from bandwise.workflows.levelling import LEVELLED_GAIN


@dataclass(frozen=True)
class Measured:
    training: Training
    validation: Evaluation
    test: Evaluation
    shapes: dict[str, np.ndarray]
    ceiling: float
    parent_seconds: float | None
    tile_seconds: float
    device: str


def build(sweep: Sweep, configuration: Configuration, seed: int, measured: Measured) -> RunRecord:
    legend, curve = sweep.dataset.legend, measured.training.curve
    test, validation = (
        BlockTallies.from_counts(part.counts, legend.count, sweep.block_px)
        for part in (measured.test, measured.validation)
    )
    pooled, draws = test.tallies[0].sum(0), bootstrap.draw_scores(test)
    run = {
        "run_id": sweep.run_id(configuration, seed),
        "sweep_id": sweep.id,
        "bands": configuration.label,
        "n_bands": len(configuration.bands),
        "level": configuration.level,
        "seed": seed,
        "mean_of": 1,
        **{name: float(score) for name, score in confusion.scores(pooled).items()},
        **draws.columns(),
        "iou_val": float(confusion.iou(validation.tallies[0].sum(0))),
        "iou_coarse": float(confusion.iou(confusion.tally(measured.test.coarse))),
        "iou_ceiling": measured.ceiling,
        "best_step": measured.training.best_step,
        "levelled_off": levelled_off(curve),
        "own_seconds": measured.training.seconds,
        "parent_seconds": measured.parent_seconds,
        "tile_seconds": measured.tile_seconds,
        "device": measured.device,
    }
    details = {
        "block_counts": dict(zip(blocks.COLUMNS, measured.test.counts.T.tolist(), strict=True)),
        "class_scores": {
            "number": list(range(legend.count)),
            "class": list(legend.names),
            "iou": confusion.class_ious(pooled).tolist(),
        },
        "validation_scores": _validation_scores(sweep, validation, measured),
        "scene_scores": _scene_scores(sweep, test),
        "curves": dict(zip(CurvePoint._fields, map(list, zip(*curve, strict=True)), strict=True)),
    }
    if measured.shapes:
        run |= _shape_scores(measured.shapes["test"])
        details["block_shapes"] = dict(
            zip((*shape_sums.PLACE, *shape_sums.COLUMNS), measured.shapes["test"].T.tolist(), strict=True)
        )
        details["probability_counts"] = _probability_counts(measured)
    return RunRecord(run, details)


def levelled_off(curve: list[CurvePoint]) -> bool | None:
    """Whether the last third of the checks added little to the best validation score before them."""
    if len(curve) < 3:
        return None
    scores = [point.validation_score for point in curve]
    return max(scores) - max(scores[: len(scores) - len(scores) // 3]) <= LEVELLED_GAIN


def _shape_scores(sums: np.ndarray) -> dict[str, float]:
    return {name: float(score(sums[:, len(shape_sums.PLACE) :].sum(0))) for name, score in shape_sums.SCORES.items()}


def _validation_scores(sweep: Sweep, validation: BlockTallies, measured: Measured) -> dict[str, list]:
    """Every score that can be planned for, since plans choose on validation ground."""
    pooled = validation.tallies[0].sum(0)
    scores = {name: float(value) for name, value in confusion.scores(pooled).items()}
    scores["iou_coarse"] = float(confusion.iou(confusion.tally(measured.validation.coarse)))
    scores |= zip(
        (OF_CLASS + name for name in sweep.dataset.legend.names), confusion.class_ious(pooled).tolist(), strict=True
    )
    scores |= _shape_scores(measured.shapes["validation"]) if measured.shapes else {}
    return {"score": list(scores), "value": list(scores.values())}


def _probability_counts(measured: Measured) -> dict[str, list]:
    negatives, positives = np.hstack([measured.validation.histogram, measured.test.histogram]).tolist()
    percents = list(range(len(negatives) // 2))
    parts = [part for part in ("validation", "test") for _ in percents]
    return {"part": parts, "percent": percents * 2, "negatives": negatives, "positives": positives}


def _scene_scores(sweep: Sweep, test: BlockTallies) -> dict[str, list]:
    scenes = np.unique(test.places[:, 0])
    tallies = np.stack([test.tallies[0, test.places[:, 0] == scene].sum(0) for scene in scenes])
    return {
        "scene": [sweep.dataset.scenes[scene].name for scene in scenes],
        "iou": confusion.iou(tallies).tolist(),
        "pixels": tallies[:, 1].sum(-1).astype(int).tolist(),
    }
