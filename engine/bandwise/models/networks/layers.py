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
    whole_factor = size[0] % maps.shape[2] == size[1] % maps.shape[3] == 0
    packed = maps.stride(1) == 1 and maps.shape[1] % 4 == 0
    if mode == "nearest" and maps.is_cuda and whole_factor and packed and not maps.requires_grad:
        return _repeat_words(maps, size)
    with without_autocast(maps):
        return F.interpolate(maps, size=tuple(size), mode=mode)


def _repeat_words(maps: Tensor, size: Sequence[int]) -> Tensor:
    """CUDA's channels-last enlargement moves one value at a time; a copy of 8-byte words is several times quicker."""
    count, _, height, width = maps.shape
    words = maps.permute(0, 2, 3, 1).view(torch.int64)[:, :, None, :, None]
    repeated = words.expand(count, height, size[0] // height, width, size[1] // width, -1).reshape(count, *size, -1)
    return repeated.view(maps.dtype).permute(0, 3, 1, 2)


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
