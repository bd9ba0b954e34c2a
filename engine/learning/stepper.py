"""One training step, replayed from a CUDA graph on a GPU."""

from collections.abc import Callable

import torch
from torch import Tensor

from engine.learning.hardware import Hardware
from engine.learning.optimisers import Optimiser
from engine.learning.recipes import Recipe
from engine.networks.base import Network

EAGER_STEPS = 2


class Stepper:
    """A batch goes through in `parts` whose gradients add, so that less memory does not change the budget."""

    def __init__(self, network: Network, recipe: Recipe, hardware: Hardware, parts: int = 1) -> None:
        self.network, self.hardware, self.parts = network, hardware, parts
        self.optimiser = Optimiser(network, recipe)
        self.taken = 0
        self.replay: Callable[[Tensor, Tensor], Tensor] | None = None

    def __call__(self, pixels: Tensor, cover: Tensor, rate_share: float) -> Tensor:
        self.optimiser.set_rate(rate_share)
        self.taken += 1
        if not self.hardware.is_gpu:
            return self._step(pixels, cover)
        if self.taken <= EAGER_STEPS:
            return self._warm_up(pixels, cover)
        self.replay = self.replay or self._capture(pixels.clone(), cover.clone())
        return self.replay(pixels, cover)

    def _step(self, pixels: Tensor, cover: Tensor) -> Tensor:
        self.network.zero_grad()
        total = pixels.new_zeros(())
        for part, part_cover in zip(pixels.chunk(self.parts), cover.chunk(self.parts), strict=True):
            with self.hardware.autocast():
                loss = self.network.loss(part, part_cover) * (len(part) / len(pixels))
            loss.backward()
            total += loss.detach()
        self.optimiser.step()
        return total

    def _warm_up(self, pixels: Tensor, cover: Tensor) -> Tensor:
        """Creates the optimiser's state and cuDNN's plans, on a side stream as PyTorch asks before a capture."""
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            loss = self._step(pixels, cover)
        torch.cuda.synchronize()
        return loss

    def _capture(self, pixels: Tensor, cover: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
        graph = torch.cuda.CUDAGraph()
        self.network.zero_grad()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            loss = self._step(pixels, cover)

        def replay(new_pixels: Tensor, new_cover: Tensor) -> Tensor:
            pixels.copy_(new_pixels)
            cover.copy_(new_cover)
            graph.replay()
            return loss

        return replay
