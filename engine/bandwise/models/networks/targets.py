"""BsiNet's boundary and distance targets (Long et al. 2022), rebuilt from cover fractions on their own device."""

import torch
from torch import Tensor
from torch.nn import functional as F

_COLUMNS_AT_ONCE = 16


def boundary_and_distance(cover: Tensor) -> tuple[Tensor, Tensor]:
    """From (N, classes, H, W) cover: a boolean boundary and a distance in 0-1, each (N, 1, H, W).

    A pixel belongs to its majority class. With two classes, the boundary is the positive class's inner perimeter and
    the distance is from a positive pixel to the nearest negative one. With more, the boundary runs along both sides
    of every change of class and the distance is to the boundary. Distances are divided by the tile's largest, and are
    1 where there is nothing to measure to. Neither unlabelled pixels nor the tile's border make an edge.
    """
    share, majority = cover.max(1, keepdim=True)
    labelled = share > 0
    boundary = _class_edges(majority, labelled)
    origins = boundary
    if cover.shape[1] == 2:
        boundary = boundary & (majority == 1)
        origins = labelled & (majority == 0)
    distance = distance_to(origins).masked_fill(~labelled, 0)
    largest = distance.amax((2, 3), keepdim=True).clamp_min(1)
    return boundary, torch.where(distance.isinf(), 1, distance / largest)


def distance_to(origins: Tensor) -> Tensor:
    """Exact Euclidean distance in pixels to the nearest true pixel of (..., H, W) `origins`; infinite without one.

    The two passes of Saito and Toriwaki (1994), the second by exhaustion so that no step depends on the data.
    """
    vertical = _vertical_distance_to(origins)
    columns = torch.arange(origins.shape[-1], dtype=torch.float32, device=origins.device)
    vertical_squares = vertical.square().unsqueeze(-1).split(_COLUMNS_AT_ONCE, -2)
    horizontal_squares = (columns[:, None] - columns).square().split(_COLUMNS_AT_ONCE)
    nearest = torch.full_like(vertical, torch.inf)
    for down, across in zip(vertical_squares, horizontal_squares, strict=True):
        nearest = torch.minimum(nearest, (down + across).amin(-2))
    return nearest.sqrt()


def _vertical_distance_to(origins: Tensor) -> Tensor:
    rows = torch.arange(origins.shape[-2], dtype=torch.float32, device=origins.device)[:, None]
    above = rows.where(origins, -torch.inf).cummax(-2).values
    below = rows.where(origins, torch.inf).flip(-2).cummin(-2).values.flip(-2)
    return torch.minimum(rows - above, below - rows)


def _class_edges(classes: Tensor, labelled: Tensor) -> Tensor:
    """Labelled pixels that share a side with a labelled pixel of another class."""
    across = (classes[..., 1:] != classes[..., :-1]) & labelled[..., 1:] & labelled[..., :-1]
    down = (classes[..., 1:, :] != classes[..., :-1, :]) & labelled[..., 1:, :] & labelled[..., :-1, :]
    return F.pad(across, (1, 0)) | F.pad(across, (0, 1)) | F.pad(down, (0, 0, 1, 0)) | F.pad(down, (0, 0, 0, 1))
