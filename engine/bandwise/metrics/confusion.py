"""Confusion matrices (truth in rows, prediction in columns) and the scores that follow from them, in percent.

With two classes a score is the positive class's. With more it is the mean over the classes that occur in the truth
or the prediction. Leading axes are kept, so one call scores many runs or draws.
"""

from collections.abc import Callable

import numpy as np

from bandwise.core.protocols import UNLABELLED

DEFAULT_THRESHOLD = 0.5


def decide(probabilities: np.ndarray, threshold: float = DEFAULT_THRESHOLD) -> np.ndarray:
    """Class indices from (1, H, W) positive probabilities or (classes, H, W) ones."""
    if len(probabilities) == 1:
        return (probabilities[0] > threshold).view(np.uint8)
    return probabilities.argmax(0).astype(np.uint8)


def count(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    labelled = truth != UNLABELLED
    pairs = truth[labelled].astype(np.intp) * classes + predicted[labelled]
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


def tally(matrix: np.ndarray) -> np.ndarray:
    """Per class the hits, true pixels and predicted pixels: (..., 3, classes). Tallies add as matrices do."""
    return np.stack([np.diagonal(matrix, axis1=-2, axis2=-1), matrix.sum(-1), matrix.sum(-2)], axis=-2)


def class_ious(tallies: np.ndarray) -> np.ndarray:
    hits, true, predicted = np.moveaxis(tallies, -2, 0)
    return percent(hits, true + predicted - hits)


def iou(tallies: np.ndarray) -> np.ndarray:
    return _headline(class_ious(tallies))


def iou_of(index: int | None) -> Callable[[np.ndarray], np.ndarray]:
    """One class's IoU, or for None the usual one."""
    return iou if index is None else lambda tallies: class_ious(tallies)[..., index]


def scores(tallies: np.ndarray) -> dict[str, np.ndarray]:
    """NaN marks a score that is undefined."""
    hits, true, predicted = np.moveaxis(tallies, -2, 0)
    binary = hits.shape[-1] == 2
    recall, precision, f1 = class_scores(tallies).values()
    if not binary:
        occurs = true + predicted > 0
        precision, recall = (np.where(occurs, np.nan_to_num(score), np.nan) for score in (precision, recall))
    bias = area_bias(predicted, true)[..., 1]
    return {
        "iou": iou(tallies),
        "miou": _class_mean(class_ious(tallies)),
        "f1": _headline(f1),
        "precision": _headline(precision),
        "recall": _headline(recall),
        "accuracy": accuracy(tallies),
        "area_bias": bias if binary else np.full_like(bias, np.nan),
    }


def accuracy(tallies: np.ndarray) -> np.ndarray:
    return percent(tallies[..., 0, :].sum(-1), tallies[..., 1, :].sum(-1))


def kappa(tallies: np.ndarray) -> np.ndarray:
    """Cohen's, as a fraction."""
    hits, true, predicted = np.moveaxis(tallies.astype(float), -2, 0)
    count, chance = true.sum(-1), (true * predicted).sum(-1)
    return percent(count * hits.sum(-1) - chance, count**2 - chance) / 100


def class_scores(tallies: np.ndarray) -> dict[str, np.ndarray]:
    """Producer's accuracy (recall), user's accuracy (precision) and F1."""
    hits, true, predicted = np.moveaxis(tallies, -2, 0)
    return {"pa": percent(hits, true), "ua": percent(hits, predicted), "f1": percent(2 * hits, true + predicted)}


def against_rest(tallies: np.ndarray) -> np.ndarray:
    """(..., classes, 3, 2): the tallies of each class as the positive of two."""
    own, total = np.moveaxis(tallies, -1, -2), tallies[..., 1, :].sum(-1)[..., None]
    hits, true, predicted = np.moveaxis(own, -1, 0)
    return np.stack([np.stack([total - true - predicted + hits, total - true, total - predicted], -1), own], -1)


def area_bias(mapped: np.ndarray, true: np.ndarray) -> np.ndarray:
    return percent(mapped - true, true)


def _headline(per_class: np.ndarray) -> np.ndarray:
    return per_class[..., 1] if per_class.shape[-1] == 2 else _class_mean(per_class)


def _class_mean(per_class: np.ndarray) -> np.ndarray:
    return percent(np.nansum(per_class, -1), np.isfinite(per_class).sum(-1)) / 100


def percent(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return 100 * part / np.where(whole > 0, whole, np.nan)


def listed(values: np.ndarray) -> list[float | None]:
    """With None for the undefined."""
    return [None if np.isnan(value) else value for value in values.tolist()]
