"""Two ways to run a network over a large image, so that a window's answer equals the same part of a whole pass.

In both, `apply` predicts a (bands, H, W) image as (outputs, H, W), with about `batch_pixels` in each pass. `context` is
what must be predicted for a window, and at `window_side` little work is repeated along the windows' edges.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from bandwise.core.windows import Window

Forward = Callable[[Tensor], Tensor]
"""(N, bands, H, W) to (N, outputs, H, W) probabilities."""


@dataclass(frozen=True)
class Margins:
    """Tiling in pieces whose margins are thrown away, which is exact for a network of limited reach."""

    reach: int
    multiple: int
    window_side: int = 768

    def context(self, window: Window) -> Window:
        """Return the window aligned to `multiple` and grown by the network's reach."""
        top, left = window.row - window.row % self.multiple, window.col - window.col % self.multiple
        bottom, right = window.bottom + -window.bottom % self.multiple, window.right + -window.right % self.multiple
        return Window.between(top, left, bottom, right).grow(self.reach)

    def apply(self, forward: Forward, image: Tensor, batch_pixels: int) -> Tensor:
        """Predict an image piece by piece."""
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
    """Tiling on a fixed grid of tiles that fade into each other, for a network that looks at the whole tile."""

    side: int
    window_side: int = 2304

    @property
    def overlap(self) -> int:
        """The pixels by which neighbouring tiles overlap."""
        return self.side // 4

    @property
    def stride(self) -> int:
        """The distance between the corners of neighbouring tiles."""
        return self.side - self.overlap

    def context(self, window: Window) -> Window:
        """Return the window that holds every tile that touches `window`."""
        top = (window.row - self.overlap) // self.stride * self.stride
        left = (window.col - self.overlap) // self.stride * self.stride
        bottom = (window.bottom - 1) // self.stride * self.stride + self.side
        right = (window.right - 1) // self.stride * self.stride + self.side
        return Window.between(top, left, bottom, right)

    def apply(self, forward: Forward, image: Tensor, batch_pixels: int) -> Tensor:
        """Predict an image as the weighted mean of its tiles' answers."""
        height, width = image.shape[1:]
        rows, cols = self._mirrored(height, image.device), self._mirrored(width, image.device)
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
        """Return indices that fill whole tiles, reflected at the far edge."""
        tiles = max(-(-(length - self.side) // self.stride), 0)
        index = torch.arange(self.side + tiles * self.stride, device=device) % (2 * length)
        return torch.minimum(index, 2 * length - 1 - index)
