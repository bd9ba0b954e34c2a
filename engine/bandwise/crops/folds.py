"""Which samples judge which. Samples of one field, of one place or with the same values are never parted."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bandwise.core.protocols import UNLABELLED
from bandwise.crops.samples import Samples
from bandwise.crops.spacing import spacing_of
from bandwise.errors import InputError
from bandwise.metrics.blocks import BlockTallies
from bandwise.models.classifiers.learners import Split

WANTED_BLOCKS, FEWEST_BLOCKS = 50, 20
SHRINK = 2**-0.125
# Other ground that holds more of the samples than this in one piece is landscape, which blocks may cut.
LARGEST_OTHER_SHARE = 0.1
# Of ten random parts, the first three are the test set.
RANDOM_FOLDS = np.array([0, 0, 0, 1, 1, 2, 2, 3, 3, 3])
TUNING_ROWS = 2000
# Samples with this many values, all the same, are copies; unless they are so many that the ground is simply uniform.
FEWEST_TO_TELL_COPIES, MOST_COPIES = 8, 10


@dataclass(frozen=True, eq=False)
class Folds:
    """`blocks` is (samples, 3): a scene, row and column, as the bootstrap takes them."""

    numbers: np.ndarray
    tested: range
    blocks: np.ndarray
    block_m: float | None

    @classmethod
    def of(cls, samples: Samples) -> "Folds":
        settings, units = samples.settings, _units(samples)
        if samples.places.located:
            centres = pd.DataFrame(samples.places.metres()).groupby(units).transform("mean").to_numpy()
            side = 1000 * settings.block_km if settings.block_km else _usual_side(samples, centres, units.max() + 1)
            blocks = np.column_stack([0 * units, _squares(centres, side)])
        elif settings.split == "blocks":
            raise InputError(
                "The samples have no coordinates to make blocks from. Add lon and lat, or pass --split random."
            )
        else:
            side, blocks = None, np.column_stack([units, 0 * units, 0 * units])
        if settings.split == "random":
            parts = _deal(samples, units, len(RANDOM_FOLDS), "fields")
            return cls(RANDOM_FOLDS[parts], range(1), blocks, side)
        groups = np.unique(blocks, axis=0, return_inverse=True)[1]
        return cls(_deal(samples, groups, settings.folds, "blocks"), range(settings.folds), blocks, side)

    @property
    def is_tested(self) -> np.ndarray:
        return self.numbers < len(self.tested)

    def inner(self, rows: np.ndarray) -> list[Split]:
        """Splits of the training `rows` by their own folds, as positions in `rows`."""
        numbers, order = self.numbers[rows], np.random.default_rng(0).permutation(len(rows))
        return [
            (order[numbers[order] != fold][:TUNING_ROWS], order[numbers[order] == fold][:TUNING_ROWS])
            for fold in np.unique(numbers)[:5]
        ]

    def tallies(self, truth: np.ndarray, predictions: Sequence[np.ndarray], classes: int) -> BlockTallies:
        """A run for each prediction, over the tested samples whose `truth` is not UNLABELLED."""
        scored = self.is_tested & (truth != UNLABELLED)
        rows = [np.column_stack([self.blocks, truth, each, np.ones_like(truth)])[scored] for each in predictions]
        return BlockTallies.from_counts(np.concatenate(rows), classes, 1, np.arange(len(rows)).repeat(scored.sum()))

    def __str__(self) -> str:
        if len(self.tested) == 1:
            return f"one random split, with {self.is_tested.sum():,} of {len(self.numbers):,} samples to test"
        blocks = len(np.unique(self.blocks, axis=0))
        return f"{len(self.tested)} folds of {blocks} blocks, each {(self.block_m or 0) / 1000:.3g} km wide"


def _units(samples: Samples) -> np.ndarray:
    places, count = samples.places, len(samples.classes)
    _, field, sizes = np.unique(places.fields, return_inverse=True, return_counts=True)
    landscape = (samples.classes == 0) & (sizes[field] > LARGEST_OTHER_SHARE * count)
    keys = [np.where(landscape, count + np.arange(count), field)]
    if places.located:
        keys.append(np.unique(places.x + 1j * places.y, return_inverse=True)[1])
    if len(values := samples.observations.values.reshape(-1, count)) >= FEWEST_TO_TELL_COPIES:
        alike = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(values.T), index=False))[0]
        keys.append(np.where(np.bincount(alike)[alike] > MOST_COPIES, count + np.arange(count), alike))
    # Each sample is linked to one node for each of its keys.
    nodes = np.concatenate([key + (1 + 2 * kind) * count for kind, key in enumerate(keys)])
    links = sparse.coo_array((np.ones(len(nodes)), (np.tile(np.arange(count), len(keys)), nodes)), (7 * count,) * 2)
    return pd.factorize(connected_components(links, directed=False)[1][:count])[0]


def _usual_side(samples: Samples, centres: np.ndarray, units: int) -> float:
    """Enough blocks to balance the folds and to give intervals; fewer, if they must outreach the samples' likeness."""
    usual, largest = (_side_leaving(min(count, 3 * units // 4), centres) for count in (WANTED_BLOCKS, FEWEST_BLOCKS))
    spacing = spacing_of(samples) or {}
    return max(usual, min(spacing["semivariogram"]["range"] or 0, largest))


def _side_leaving(wanted: int, centres: np.ndarray) -> float:
    side = max(np.ptp(centres, axis=0).max(), 1.0)
    while side > 1 and len(np.unique(_squares(centres, side) @ [1, 1j])) < wanted:
        side *= SHRINK
    return float(side)


def _squares(centres: np.ndarray, side: float) -> np.ndarray:
    return ((centres - centres.min(0)) // side).astype(int)[:, ::-1]


def _deal(samples: Samples, groups: np.ndarray, parts: int, what: str) -> np.ndarray:
    """Whole groups into parts that are alike in their classes."""
    from sklearn.model_selection import StratifiedGroupKFold  # Here, since reading results does without it.

    if (count := groups.max() + 1) < parts or np.bincount(samples.classes).max() < parts:
        raise InputError(
            f"The samples lie in {count} {what}, too few for {parts} parts. Add samples, or lower --folds or "
            "--block-km."
        )
    numbers = np.zeros(len(groups), int)
    dealer = StratifiedGroupKFold(parts, shuffle=True, random_state=samples.settings.seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for number, (_, test) in enumerate(dealer.split(groups, samples.classes, groups)):
            numbers[test] = number
    return numbers
