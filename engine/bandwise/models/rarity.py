"""Rare classes: which they are, samples that hold enough of them, and the decision thresholds that map them best.

A class that is rare or thin is seldom more likely than not in any one pixel, so the likeliest class never names it.
Adding a shift to its log-probability lowers its threshold, while every reader still takes the likeliest class.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bandwise.core.protocols import Examples, Patch
from bandwise.errors import InputError
from bandwise.metrics import confusion

RARE_SHARE = 0.1
SAMPLED_VALUES = 1 << 19
FEWEST_TILES = 4
SHIFTS = np.linspace(-12, 12, 385)
# Points of one class's IoU. A shift is not moved for less.
LEAST_GAIN = 0.05
TINY = 1e-12


def is_rare(pixels: np.ndarray) -> np.ndarray:
    """Tell which classes have some of the labelled pixels but less than RARE_SHARE, from each one's count."""
    return (pixels > 0) & (pixels < RARE_SHARE * pixels.sum())


def emphasis(pixels: np.ndarray) -> np.ndarray:
    """Return the odds of drawing one pixel of each class, from each class's count.

    Half of the draws fall on any labelled pixel, and the rare classes share the other half equally.
    """
    rare = is_rare(pixels)
    return 1 / max(pixels.sum(), TINY) + rare / np.maximum(rare.sum() * pixels, TINY)


@dataclass(frozen=True)
class PixelSample:
    """Labelled pixels of some tiles, drawn by `emphasis`, in the order of their tiles.

    `places` count row by row. `cover` is (classes, pixels), and `weights` says how many pixels each stands for.
    """

    examples: Examples
    tiles: np.ndarray
    places: np.ndarray
    cover: np.ndarray
    weights: np.ndarray

    @classmethod
    def draw(cls, examples: Examples, count: int, most_tiles: int, random: np.random.Generator) -> "PixelSample":
        """Draw up to `count` pixels from up to `most_tiles` tiles."""
        class_odds = emphasis(examples.class_pixels.sum(0))
        tile_odds = examples.class_pixels @ class_odds
        chosen, threshold = _highest(tile_odds / (1 - random.random(len(tile_odds))), most_tiles)
        if not len(chosen):
            raise InputError("No labelled pixels are left at this level. Use a lower level, or label more.")
        # A column for each pixel: its priority, odds, tile and place, and then its cover.
        parts, size = list[np.ndarray](), 0
        for tile in chosen:
            cover = examples[tile].cover.reshape(len(class_odds), -1)
            odds = (class_odds * max(threshold / tile_odds[tile], 1)).astype(np.float32) @ cover
            priorities = odds / (1 - random.random(len(odds)))
            places, _ = _highest(priorities, count + 1)
            found = np.vstack([priorities[places], odds[places], np.full_like(places, tile), places, cover[:, places]])
            parts.append(found)
            if (size := size + len(places)) > 2 * count:
                held = np.hstack(parts)
                parts, size = [held[:, _highest(held[0], count + 1)[0]]], count
        held = np.hstack(parts)
        drawn, threshold = _highest(held[0], count)
        odds, tiles, places = held[1:4, drawn]
        cover = held[4:, drawn].astype(np.float32)
        weights = np.maximum(odds, threshold) / (class_odds @ cover)
        return cls(examples, tiles.astype(int), places.astype(int), cover, weights)

    @classmethod
    def to_validate(cls, validation: Examples, pixels: int) -> "PixelSample":
        """Draw a fixed sample from tiles that hold about this many labelled pixels."""
        labelled = validation.class_pixels.sum(1)
        tiles = max(int(np.ceil(pixels * np.count_nonzero(labelled) / max(labelled.sum(), 1))), FEWEST_TILES)
        count = min(SAMPLED_VALUES // validation.class_pixels.shape[1], pixels)
        return cls.draw(validation, count, tiles, np.random.default_rng(0))

    def gather(self, values: Callable[[Patch, np.ndarray], np.ndarray]) -> np.ndarray:
        """Join the (rows, places) `values` of each tile's patch and its places into (rows, pixels)."""
        tiles, starts = np.unique(self.tiles, return_index=True)
        parts = zip(tiles, np.split(self.places, starts[1:]), strict=True)
        return np.hstack([values(self.examples[tile].patch, places) for tile, places in parts])

    def labels(self, random: np.random.Generator) -> np.ndarray:
        """Draw each pixel's class from its cover, so that a class which fills no pixel is still among the labels."""
        odds = np.cumsum(emphasis(self.examples.class_pixels.sum(0))[:, None] * self.cover, axis=0)
        return (odds <= random.random(odds.shape[1]) * odds[-1]).sum(0)

    def best_shifts(self, probabilities: np.ndarray, start: np.ndarray, rare: np.ndarray) -> np.ndarray:
        """Move the shift of each `rare` class in turn from `start` to where the sample's IoU is highest."""
        logs, truth = np.log(per_class(probabilities).clip(TINY)), self.cover * self.weights
        shifts, movable = start.astype(np.float32), np.flatnonzero(rare & truth.any(1))
        for index in movable[::-1].tolist() + movable[1:].tolist():
            ious = _ious_by_shift(logs + shifts[:, None], truth, index)
            moves = SHIFTS[ious >= ious.max() - LEAST_GAIN / (1 if len(truth) == 2 else len(truth))]
            shifts[index] += moves[np.abs(moves).argmin()]
        return shifts


def shifted(probabilities: np.ndarray, shifts: np.ndarray | None) -> np.ndarray:
    """Add each class's shift to the logarithm of (1 or classes, ...) probabilities, and make them sum to 1 again."""
    if shifts is None:
        return probabilities
    odds = per_class(probabilities) * np.exp(shifts).reshape(-1, *[1] * (probabilities.ndim - 1))
    return odds[-len(probabilities) :] / odds.sum(0).clip(np.finfo(np.float32).tiny)


def per_class(probabilities: np.ndarray) -> np.ndarray:
    """Return probabilities with a row for every class, also where only the positive of two is given."""
    return np.concatenate([1 - probabilities, probabilities]) if len(probabilities) == 1 else probabilities


def _highest(priorities: np.ndarray, count: int) -> tuple[np.ndarray, float]:
    """Return the places of up to `count` positive priorities, the highest, and the highest that is left out.

    With odds over a uniform number as priorities, this is the priority sampling of Duffield et al. (2007): an item
    that is drawn stands for max(1, that threshold / its odds) items.
    """
    threshold = float(np.partition(priorities, -count - 1)[-count - 1]) if len(priorities) > count else 0.0
    return np.flatnonzero(priorities > threshold), threshold


def _ious_by_shift(logs: np.ndarray, truth: np.ndarray, index: int) -> np.ndarray:
    """Return the IoU after each of SHIFTS is added to one class of (classes, pixels) log-probabilities."""
    classes, others = len(logs), logs.copy()
    others[index] = -np.inf
    rival = others.argmax(0)
    # The first of SHIFTS at which the class takes each pixel from its rival.
    first = np.searchsorted(SHIFTS, others.max(0) - logs[index], side="right")
    weights = truth.sum(0), np.take_along_axis(truth, rival[None], 0)[0], truth[index]
    cells = [np.bincount(first * classes + rival, each, (len(SHIFTS) + 1) * classes) for each in weights]
    taken = np.reshape(cells, (3, -1, classes)).cumsum(1)
    predicted, hits, _ = taken[:, -1:] - taken[:, :-1]
    predicted[:, index], _, hits[:, index] = taken[:, :-1].sum(2)
    return np.nan_to_num(confusion.iou(np.stack([hits, np.broadcast_to(truth.sum(1), hits.shape), predicted], 1)))
