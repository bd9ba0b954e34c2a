"""Losses on cover fractions. Unlabelled pixels have no cover, and so no weight."""

from torch import Tensor
from torch.nn import functional as F


def cross_entropy(logits: Tensor, cover: Tensor) -> Tensor:
    """Mean over labelled pixels. `logits` is (N, 1 or classes, H, W) and `cover` (N, classes, H, W)."""
    logits = logits.float()
    if logits.shape[1] == 1:
        total = cover[:, :1] * F.softplus(logits) + cover[:, 1:] * F.softplus(-logits)
    else:
        total = -cover * logits.log_softmax(1)
    return total.sum() / cover.sum().clamp_min(1e-6)


def dice_loss(logits: Tensor, cover: Tensor, *, thresholded: bool = False) -> Tensor:
    """1 − Dice per image, averaged over the images with labels. Shapes as for `cross_entropy`.

    One logit scores the positive class; more score each class that the image holds.
    `thresholded` scores the decisions instead of the probabilities, and so has no gradient.
    """
    logits = logits.float()
    labelled = cover.sum(1, keepdim=True)
    if logits.shape[1] == 1:
        predicted = logits > 0 if thresholded else logits.sigmoid()
        truth, counted = cover[:, 1:], labelled.sum((2, 3)) > 0
    else:
        predicted = logits == logits.amax(1, keepdim=True) if thresholded else logits.softmax(1)
        truth, counted = cover, cover.sum((2, 3)) > 0
    overlap = (predicted * truth).sum((2, 3))
    dice = (2 * overlap + 1e-10) / ((predicted * labelled + truth).sum((2, 3)) + 1e-10)
    return ((1 - dice) * counted).sum() / counted.sum().clamp_min(1)


def squared_error(values: Tensor, target: Tensor, labelled: Tensor) -> Tensor:
    """Mean over labelled pixels. All three are (N, 1, H, W); `labelled` is each pixel's labelled part."""
    return (labelled * (values.float() - target).square()).sum() / labelled.sum().clamp_min(1e-6)
