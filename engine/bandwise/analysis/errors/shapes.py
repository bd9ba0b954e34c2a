"""A binary run's outlines and parcels."""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from bandwise.experiments.predictions import ScoredGround
from bandwise.core.protocols import UNLABELLED
from bandwise.metrics import blocks
from bandwise.metrics import shapes
from bandwise.metrics import shapes
from bandwise.metrics.confusion import listed, percent
from bandwise.metrics.parcels import Objects, ParcelMatcher, Parcels
from bandwise.store.database import Row
from bandwise.store.run_files import RunFolder

SIZE_LIMITS = {"ha": (0.1, 1, 10, 100), "px": (10, 100, 1000, 10_000)}
SMALL_BELOW = {"ha": 1, "px": 100}


def block_sums(ground: ScoredGround, run: RunFolder, side: int) -> np.ndarray:
    """Rows of shapes.PLACE and COLUMNS. A parcel counts in the block of its centroid."""
    matcher, parts = ParcelMatcher(), []
    for scene, window in ground.pieces:
        wide = ground.with_margin(scene, window, shapes.TOLERANCE + 1)
        truth, predicted, inner = ground.truth(scene, wide), ground.predicted(run, scene, wide), window.within(wide)
        matcher.add(scene, window, truth[inner] == 1, predicted[inner] == 1)
        masks = [truth != UNLABELLED, *shapes.outline_matches(truth, predicted)]
        parts.append(_in_columns(*blocks.sum_blocks([mask[inner] for mask in masks], scene, window, side), "pixels"))
    parcels = matcher.finish()
    ours, true = parcels.predicted, parcels.true
    small = ground.areas(true.scenes, true.areas) < SMALL_BELOW[ground.area_unit]
    parts += [
        _in_columns(
            _blocks_of(ours, side),
            (np.vstack([np.ones(len(ours.areas)), parcels.errors()]) * ours.areas).T,
            "predicted_area",
        ),
        _in_columns(_blocks_of(true, side), (np.stack([true.areas, parcels.overlaps.sum(0)]) * small).T, "small_area"),
    ]
    merged = blocks.merge_counts(parts, len(shapes.PLACE))
    return merged[merged[:, len(shapes.PLACE) :].any(1)]


@lru_cache(maxsize=8)
def parcels_of(ground: ScoredGround, run: RunFolder) -> Parcels:
    matcher = ParcelMatcher()
    for scene, window in ground.pieces:
        matcher.add(scene, window, ground.truth(scene, window) == 1, ground.predicted(run, scene, window) == 1)
    return matcher.finish()


def by_parcel_size(ground: ScoredGround, run: RunFolder) -> list[Row]:
    """False negatives by the size of the true parcel, and false positives by that of the predicted one."""
    parcels, limits = parcels_of(ground, run), SIZE_LIMITS[ground.area_unit]
    names = [
        f"under {limits[0]:g}",
        *(f"{low:g} to {high:g}" for low, high in pairwise(limits)),
        f"over {limits[-1]:g}",
    ]
    columns: dict[str, list] = {"size": [f"{name} {ground.area_unit}" for name in names]}
    for objects, shared, kind, score, error in (
        (parcels.true, parcels.overlaps.sum(0), "true", "recall", "false negatives"),
        (parcels.predicted, parcels.overlaps.sum(1), "predicted", "precision", "false positives"),
    ):
        size = np.digitize(ground.areas(objects.scenes, objects.areas), limits)
        count, area, right = (np.bincount(size, weights, len(names)) for weights in (None, objects.areas, shared))
        columns[f"{kind} parcels"] = count.tolist()
        columns[f"{score} %"] = listed(percent(right, area))
        columns[f"share of {error} %"] = listed(percent(area - right, (area - right).sum()))
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def errors_by_centroid(ground: ScoredGround, run: RunFolder) -> Row:
    """GOC, GUC and GTC with parcels matched by their centroids, as in the code of Lu et al. (2024)."""
    parcels = parcels_of(ground, run)
    areas = parcels.predicted.areas
    return dict(
        zip(("goc", "guc", "gtc"), listed(percent(parcels.errors(by_centre=True) @ areas, areas.sum())), strict=True)
    )


def _blocks_of(objects: Objects, side: int) -> np.ndarray:
    return np.column_stack([objects.scenes, objects.centres // side])


def _in_columns(places: np.ndarray, values: np.ndarray, first: str) -> np.ndarray:
    before = shapes.COLUMNS.index(first)
    return np.hstack([places, np.pad(values, ((0, 0), (before, len(shapes.COLUMNS) - before - values.shape[1])))])
