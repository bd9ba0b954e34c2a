"""REAUNet (Lu et al. 2024): a residual U-Net with edge and attention modules, supervised at every depth."""

import torch
from torch import Tensor, nn

from bandwise.models.networks.base import Network, logit_count
from bandwise.models.networks.batch_norm import allow_batch_of_one
from bandwise.models.networks.layers import conv, conv_norm_relu, initialise, resize, scaled
from bandwise.models.networks.losses import cross_entropy, dice_loss
from bandwise.models.networks.reaunet_modules import Attention, Edge, Pyramid, Refinement, Residual

_OUTPUT_WEIGHTS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 1.0)


class REAUNet(Network):
    """Sides are multiples of 16, from 32. `width` scales the channel counts.

    `thresholded_dice` scores Dice on decisions, as the authors' code does; only cross-entropy then has a gradient.
    The default follows their paper.
    """

    def __init__(self, bands: int, classes: int, width: float = 1.0, *, thresholded_dice: bool = False) -> None:
        super().__init__()
        self.thresholded_dice = thresholded_dice
        logits = logit_count(classes)
        c1, c2, c3, c4, c5 = (scaled(count, width) for count in (64, 128, 256, 512, 1024))
        self.stem = conv_norm_relu(bands, c1, bias=False)
        self.encoder = nn.ModuleList(
            [
                nn.Sequential(*_edge_aware(c1, 3), Attention(c1)),
                nn.Sequential(*_down(c1, c2), *_edge_aware(c2, 3), Attention(c2)),
                nn.Sequential(*_down(c2, c3), *_edge_aware(c3, 5), Residual(c3, c3), Attention(c3)),
                nn.Sequential(*_down(c3, c4), *_edge_aware(c4, 5), Residual(c4, c4), Attention(c4)),
                nn.Sequential(*_down(c4, c4), Residual(c4, c4, 5), Residual(c4, c4)),
            ]
        )
        self.bottom = Residual(c4, c5)
        self.context = nn.Sequential(Pyramid(c5), _decode(3 * c5, c4))
        self.decoder = nn.ModuleList(
            _decode(2 * inputs, outputs) for inputs, outputs in ((c4, c4), (c4, c3), (c3, c2), (c2, c1))
        )
        self.fusion = _decode(3 * c1, c1)
        self.side_heads = nn.ModuleList(conv(channels, logits) for channels in (c5, c4, c4, c3, c2, c1))
        self.head = conv(c1, logits)
        self.refinement = Refinement(logits, c1)

        attentions = [module for module in self.modules() if isinstance(module, Attention)]
        gates = [gate for module in attentions for gate in (module.channel_gate, module.spatial_gate)]
        initialise(self, heads=[*self.side_heads, self.head, self.refinement.head, *gates])
        allow_batch_of_one(self)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.refinement(self.head(self._stages(pixels)[-1]))

    def supervised_logits(self, pixels: Tensor) -> list[Tensor]:
        """Eight sets of logits at the input's size, from the deepest stage's to those of `forward`."""
        *stages, last = self._stages(pixels)
        sides = [head(stage).float() for head, stage in zip(self.side_heads, stages, strict=True)]
        unrefined = self.head(last)
        return [*(resize(side, pixels.shape[2:]) for side in sides), unrefined, self.refinement(unrefined)]

    def loss(self, pixels: Tensor, cover: Tensor) -> Tensor:
        terms = [
            weight * (0.5 * cross_entropy(logits, cover) + dice_loss(logits, cover, thresholded=self.thresholded_dice))
            for weight, logits in zip(_OUTPUT_WEIGHTS, self.supervised_logits(pixels), strict=True)
        ]
        return torch.stack(terms).sum()

    def _stages(self, pixels: Tensor) -> list[Tensor]:
        """The encoder's last maps, then those of the decoder's six stages."""
        skips = [self.stem(pixels)]
        for level in self.encoder:
            skips.append(level(skips[-1]))
        stages = [self.bottom(skips[-1])]
        stages.append(self.context(stages[-1]))
        for level in self.decoder:
            joined = torch.cat([stages[-1], skips.pop()], 1)
            stages.append(level(resize(joined, skips[-1].shape[2:])))
        return [*stages, self.fusion(torch.cat([stages[-1], skips[1], skips[0]], 1))]


def _down(inputs: int, outputs: int) -> list[nn.Module]:
    return [conv(inputs, inputs, stride=2, bias=False), nn.BatchNorm2d(inputs), Residual(inputs, outputs)]


def _edge_aware(channels: int, kernel: int) -> list[nn.Module]:
    return [Residual(channels, channels, kernel), Edge(channels), Residual(channels, channels, kernel)]


def _decode(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(*conv_norm_relu(inputs, outputs), Residual(outputs, outputs))
