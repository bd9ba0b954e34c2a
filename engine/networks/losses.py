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
