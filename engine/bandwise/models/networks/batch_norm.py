"""Batch normalisation that survives a training batch of one."""

from typing import Any

from torch import Tensor, nn


def allow_batch_of_one(network: nn.Module) -> None:
    """Make each batch norm use its running statistics when it gets one value per channel, which has no variance.

    Hooks leave the state dict, and subclasses with an activation built in (timm's), as they are.
    """
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.register_forward_pre_hook(_pause_on_single_value)
            layer.register_forward_hook(_resume, always_call=True)


def _pause_on_single_value(norm: Any, inputs: tuple[Tensor]) -> None:
    if norm.training and inputs[0].numel() == norm.num_features:
        norm.training, norm.paused = False, True


def _resume(norm: Any, inputs: tuple[Tensor], output: Tensor) -> None:
    if getattr(norm, "paused", False):
        norm.training, norm.paused = True, False
