"""The modules that REAUNet is made of (Lu et al. 2024). All maps are (N, channels, H, W)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bandwise.models.networks.layers import conv, conv_norm_relu, resize, without_autocast

_SOBEL = (
    ((-1, -2, -1), (0, 0, 0), (1, 2, 1)),
    ((-1, 0, 1), (-2, 0, 2), (-1, 0, 1)),
    ((-2, -1, 0), (-1, 0, 1), (0, 1, 2)),
    ((0, -1, -2), (1, 0, -1), (2, 1, 0)),
)
_PYRAMID_BINS = (1, 2, 4, 8)
_REFINEMENT_LEVELS = 4


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int = 3) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *conv_norm_relu(inputs, outputs, kernel), conv(outputs, outputs, kernel), nn.BatchNorm2d(outputs)
        )
        self.shortcut = nn.Identity() if inputs == outputs else conv(inputs, outputs, 1, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        return (self.body(maps) + self.shortcut(maps)).relu_()


class Attention(nn.Module):
    """Channel and spatial attention in parallel: X + X·Mc + X·Ms."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.squeeze = conv(channels, channels // 8, 1, bias=False)
        self.channel_gate = conv(channels // 8, channels, 1, bias=False)
        self.spatial_gate = conv(2, 1, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        by_channel = self._perceptron(maps.mean((2, 3), keepdim=True)) + self._perceptron(
            maps.amax((2, 3), keepdim=True)
        )
        by_position = self.spatial_gate(torch.cat([maps.mean(1, keepdim=True), maps.amax(1, keepdim=True)], 1))
        return torch.addcmul(maps * (1 + by_channel.sigmoid()), maps, by_position.sigmoid())

    def _perceptron(self, pooled: Tensor) -> Tensor:
        return self.channel_gate(F.gelu(self.squeeze(pooled)))


class Edge(nn.Module):
    """Mixes the maps with two Sobel magnitudes, the straight and the diagonal.

    The authors filter all channels into as many equal copies of each magnitude and convolve the copies. By linearity,
    filtering the channels' sum once and adding up the copies' weights gives the same for a seventh of the work.
    """

    sobel: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("sobel", torch.tensor(_SOBEL, dtype=torch.float32).unsqueeze(1), persistent=False)
        self.mix = conv(3 * channels, channels)
        self.norm = nn.BatchNorm2d(channels)

    def forward(self, maps: Tensor) -> Tensor:
        of_maps, of_straight, of_diagonal = self.mix.weight.chunk(3, 1)
        of_magnitudes = torch.stack([of_straight.sum(1), of_diagonal.sum(1)], 1)
        magnitudes = self._magnitudes(maps.detach()).to(maps.dtype, memory_format=torch.channels_last)
        mixed = F.conv2d(maps, of_maps, self.mix.bias, padding=1) + F.conv2d(magnitudes, of_magnitudes, padding=1)
        return self.norm(mixed).relu_()

    def _magnitudes(self, maps: Tensor) -> Tensor:
        """(N, 2, H, W) in 0-1. Differences of large sums need float32."""
        with without_autocast(maps):
            total = maps.sum(1, keepdim=True, dtype=torch.float32)
            enlarged = resize(total, (maps.shape[2] + 2, maps.shape[3] + 2))
            squares = F.conv2d(enlarged, self.sobel.float()).contiguous().square()
            magnitudes = (squares[:, 0::2] + squares[:, 1::2]).sqrt()
            return magnitudes / magnitudes.amax((2, 3), keepdim=True).clamp_min(1e-6)


class Pyramid(nn.Module):
    """Joins the maps to their context at four scales, which triples the channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.scales = nn.ModuleList(conv_norm_relu(channels, channels // 2, 1, bias=False) for _ in _PYRAMID_BINS)

    def forward(self, maps: Tensor) -> Tensor:
        height, width = maps.shape[2:]
        context = [
            resize(scale(F.adaptive_avg_pool2d(maps, (min(bins, height), min(bins, width)))), (height, width))
            for scale, bins in zip(self.scales, _PYRAMID_BINS, strict=True)
        ]
        # A 1×1 map has no layout to pass on, and one stray layout would decide that of the whole result.
        context[0] = context[0].contiguous(memory_format=torch.channels_last)
        return torch.cat([*context, maps], 1)


class Refinement(nn.Module):
    """A small U-Net that adds a correction to logits."""

    def __init__(self, logits: int, channels: int) -> None:
        super().__init__()
        self.stem = conv(logits, channels)
        self.encoder = nn.ModuleList(conv_norm_relu(channels, channels) for _ in range(_REFINEMENT_LEVELS))
        self.bottom = conv_norm_relu(channels, channels)
        self.decoder = nn.ModuleList(conv_norm_relu(2 * channels, channels) for _ in range(_REFINEMENT_LEVELS))
        self.head = conv(channels, logits)

    def forward(self, logits: Tensor) -> Tensor:
        maps, skips = self.stem(logits), []
        for level in self.encoder:
            skips.append(level(maps))
            maps = F.max_pool2d(skips[-1], 2, ceil_mode=True)
        maps = self.bottom(maps)
        for level, skip in zip(self.decoder, reversed(skips), strict=True):
            maps = level(torch.cat([resize(maps, skip.shape[2:]), skip], 1))
        return logits + self.head(maps)
