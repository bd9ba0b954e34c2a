"""One training step, replayed from a CUDA graph on a GPU."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from bandwise.models.hardware import Hardware
from bandwise.models.networks.base import Network
from bandwise.models.recipes import Recipe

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


MOMENTUM = 0.8
# The quintic Newton-Schulz iteration of Jordan et al. (2024), "Muon".
ITERATIONS, A, B, C = 5, 3.4445, -4.775, 2.0315


class Optimiser:
    """AdamW; with `muon`, the inner convolutions take orthogonalised momentum steps instead.

    torch.optim.Muon takes no convolution weights and always works in bfloat16, which is slow on most CPUs.
    """

    def __init__(self, network: nn.Module, recipe: Recipe) -> None:
        weights = [weight for weight in network.parameters() if weight.requires_grad]
        muon = recipe.optimiser == "muon"
        self.inner = [weight for weight in weights if weight.ndim == 4][1:-1] if muon else []
        self.momenta = [torch.zeros_like(weight) for weight in self.inner]
        self.recipe = recipe
        device = weights[0].device
        self.rate, self.adam_rate = torch.zeros((), device=device), torch.zeros((), device=device)
        self.adam = torch.optim.AdamW(
            [weight for weight in weights if all(weight is not inner for inner in self.inner)],
            self.adam_rate,
            betas=(0.9, 0.99 if muon else 0.999),
            weight_decay=recipe.decay,
            fused=True,
            capturable=device.type == "cuda",
        )

    def set_rate(self, share: float) -> None:
        self.rate.fill_(self.recipe.rate * share)
        self.adam_rate.fill_(self.recipe.rate * share * (0.5 if self.inner else 1))

    @torch.no_grad()
    def step(self) -> None:
        self.adam.step()
        keep = 1 - self.rate * self.recipe.decay
        for weight, momentum in zip(self.inner, self.momenta, strict=True):
            assert weight.grad is not None
            direction = weight.grad.lerp(momentum.lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)
            update = orthogonalise(direction.reshape(len(weight), -1)).view(weight.shape)
            weight.mul_(keep).addcmul_(update, self.rate, value=-1)


def orthogonalise(matrix: Tensor) -> Tensor:
    """Bring every singular value near 1."""
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=B, alpha=C), matrix, beta=A)
    return matrix
