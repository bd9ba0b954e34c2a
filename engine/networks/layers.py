"""Building blocks that the networks share."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def scaled(channels: int, width: float) -> int:
    """The nearest positive multiple of 8, which is what vector units and tensor cores work in."""
    return max(8, round(channels * width / 8) * 8)


def conv(inputs: int, outputs: int, kernel: int = 3, *, stride: int = 1, bias: bool = True) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=bias)


def conv_norm_relu(inputs: int, outputs: int, kernel: int = 3, *, bias: bool = True) -> nn.Sequential:
    return nn.Sequential(conv(inputs, outputs, kernel, bias=bias), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def without_autocast(maps: Tensor) -> torch.autocast:
    return torch.autocast("cpu" if maps.is_meta else maps.device.type, enabled=False)


def resize(maps: Tensor, size: Sequence[int], mode: str = "bilinear") -> Tensor:
    """(N, C, h, w) to (N, C, *size), in the same precision: on a GPU, autocast would resize in float32."""
    if tuple(maps.shape[2:]) == tuple(size):
        return maps
    with without_autocast(maps):
        return F.interpolate(maps, size=tuple(size), mode=mode)


def initialise(network: nn.Module, heads: Iterable[nn.Module]) -> None:
    """Kaiming weights (He et al. 2015) and zero biases for the convolutions, and nothing else.

    `heads` feed a sigmoid or a softmax. Their weights start small, so that it starts far from saturation.
    """
    small = set(heads)
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            if layer in small:
                layer.weight.detach().mul_(0.05)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
