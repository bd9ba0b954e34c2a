"""How a network covers an image, so that a window's answer equals the same part of a whole-image pass."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from bandwise.core.windows import Window

Forward = Callable[[Tensor], Tensor]
"""(N, bands, H, W) to (N, outputs, H, W) probabilities."""


class Tiling(Protocol):
    @property
    def window_side(self) -> int:
        """A side for a scene's windows at which little work is repeated along their edges."""

    def context(self, window: Window) -> Window: ...

    def apply(self, forward: Forward, image: Tensor, batch_pixels: int) -> Tensor:
        """(bands, H, W) to (outputs, H, W)."""


@dataclass(frozen=True)
class Margins:
    """For a network of limited reach: pieces with a margin that is thrown away, which is exact."""

    reach: int
    multiple: int
    window_side: int = 768

    def context(self, window: Window) -> Window:
        top, left = (edge - edge % self.multiple for edge in (window.row, window.col))
        bottom, right = (edge + -edge % self.multiple for edge in (window.bottom, window.right))
        return Window.between(top, left, bottom, right).grow(self.reach)

    def apply(self, forward: Forward, image: Tensor, batch_pixels: int) -> Tensor:
        height, width = image.shape[1:]
        padding = 0, -width % self.multiple, 0, -height % self.multiple
        padded = F.pad(image[None], padding, "replicate") if any(padding) else image[None]
        whole, result = Window(0, 0, *padded.shape[2:]), None
        for piece in Window(0, 0, height, width).split(int(batch_pixels**0.5)):
            seen = self.context(piece).intersect(whole)
            answer = forward(padded[..., *seen.within(whole)])[0]
            result = answer.new_empty(len(answer), height, width) if result is None else result
            result[:, *piece.within(whole)] = answer[:, *piece.within(seen)]
        assert result is not None
        return result


@dataclass(frozen=True)
class Blend:
    """For a network whose answer depends on the whole tile: a fixed grid of tiles that fade into each other."""

    side: int
    window_side: int = 2304

    @property
    def overlap(self) -> int:
        return self.side // 4

    @property
    def stride(self) -> int:
        return self.side - self.overlap

    def context(self, window: Window) -> Window:
        top, left = ((edge - self.overlap) // self.stride * self.stride for edge in (window.row, window.col))
        bottom, right = ((edge - 1) // self.stride * self.stride + self.side for edge in (window.bottom, window.right))
        return Window.between(top, left, bottom, right)

    def apply(self, forward: Forward, image: Tensor, batch_pixels: int) -> Tensor:
        height, width = image.shape[1:]
        rows, cols = (self._mirrored(length, image.device) for length in (height, width))
        tiles = image[:, rows][:, :, cols].unfold(1, self.side, self.stride).unfold(2, self.side, self.stride)
        tiles = tiles.permute(1, 2, 0, 3, 4).flatten(0, 1)
        answers = torch.cat([forward(batch) for batch in tiles.split(max(batch_pixels // self.side**2, 1))])
        ramp = torch.arange(self.side, device=image.device) + 0.5
        ramp = torch.sin((torch.minimum(ramp, self.side - ramp) / self.overlap).clamp_max(1) * torch.pi / 2) ** 2
        fade = (ramp[:, None] * ramp).expand(len(answers), 1, -1, -1)
        weighted = torch.cat([answers * fade, fade], dim=1).flatten(1).T
        summed = F.fold(weighted, (len(rows), len(cols)), self.side, stride=self.stride)[:, :height, :width]
        return summed[:-1] / summed[-1]

    def _mirrored(self, length: int, device: torch.device) -> Tensor:
        """Indices that fill whole tiles, reflected at the far edge."""
        tiles = max(-(-(length - self.side) // self.stride), 0)
        index = torch.arange(self.side + tiles * self.stride, device=device) % (2 * length)
        return torch.minimum(index, 2 * length - 1 - index)
