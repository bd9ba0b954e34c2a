"""The one interface that every network offers."""

from torch import Tensor, nn

from bandwise.models.networks.losses import cross_entropy


class Network(nn.Module):
    """A segmentation network, built as `Network(bands, classes)`.

    `forward` maps (N, bands, H, W) pixels to logits of the same size.

    Two classes give one logit, the positive class's. More give one logit each.
    """

    def loss(self, pixels: Tensor, cover: Tensor) -> Tensor:
        """Return the training loss of a batch.

        `cover` is (N, classes, H, W): each class's share of a pixel. The shares sum to its labelled part.
        """
        return cross_entropy(self(pixels), cover)

    def streamline(self) -> None:
        """Swap in anything that gives the same answers sooner, before the network is used only to predict."""

    def keep_inputs(self, columns: list[int]) -> None:
        """Rebuild the first convolution, the only layer that knows the bands, from these of its input channels."""
        first = next(module for module in self.modules() if isinstance(module, nn.Conv2d))
        first.weight = nn.Parameter(first.weight.detach()[:, columns])
        first.in_channels = len(columns)


def logit_count(classes: int) -> int:
    """Return how many logits a network gives for this many classes."""
    return 1 if classes == 2 else classes
