"""Weight updates whose rate is a tensor, so that a CUDA graph can replay them."""

import torch
from torch import Tensor, nn

from engine.learning.recipes import Recipe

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
