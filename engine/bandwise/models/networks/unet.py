"""The plain U-Net (Ronneberger et al. 2015), padded and batch-normalised: the baseline of Ramos and Sappa (2025)."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bandwise.models.networks.base import Network, logit_count
from bandwise.models.networks.layers import allow_batch_of_one, conv, conv_norm_relu, initialise, scaled

_CHANNELS = (64, 128, 256, 512, 1024)


class UNet(Network):
    """The plain U-Net, for sides that are multiples of 16. `width` scales the channel counts."""

    def __init__(self, bands: int, classes: int, width: float = 1.0) -> None:
        super().__init__()
        channels = [scaled(count, width) for count in _CHANNELS]
        rising = list(pairwise(reversed(channels)))
        self.encoder = nn.ModuleList(_block(inputs, outputs) for inputs, outputs in pairwise([bands, *channels]))
        self.enlargers = nn.ModuleList(nn.ConvTranspose2d(deep, skip, 2, stride=2) for deep, skip in rising)
        self.decoder = nn.ModuleList(_block(2 * skip, skip) for _, skip in rising)
        self.head = conv(channels[0], logit_count(classes), 1)
        initialise(self, heads=[self.head])
        allow_batch_of_one(self)

    def forward(self, pixels: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for block in self.encoder:
            skips.append(block(F.max_pool2d(skips[-1], 2) if skips else pixels))
        maps = skips.pop()
        for enlarge, block in zip(self.enlargers, self.decoder, strict=True):
            maps = block(torch.cat([enlarge(maps), skips.pop()], 1))
        return self.head(maps)


def _block(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(*conv_norm_relu(inputs, outputs, bias=False), *conv_norm_relu(outputs, outputs, bias=False))
