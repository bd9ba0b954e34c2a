"""Targets and losses, against scipy and sums done by hand."""

import math

import numpy as np
import pytest
import torch
from scipy import ndimage

from bandwise.models.networks.losses import boundary_and_distance, dice_loss, distance_to, squared_error

UNLABELLED = -1


def patches(classes, seed, shape=(37, 50)):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(classes, *shape)), (0, 4, 4))
    return field.argmax(0)


def cover_of(labels, classes):
    return torch.from_numpy(np.asarray(labels)[:, None] == np.arange(classes)[:, None, None]).float()


def targets_of(labels, classes):
    return (target[:, 0].numpy() for target in boundary_and_distance(cover_of(labels, classes)))


def perimeter(mask):
    return mask & ~ndimage.binary_erosion(mask, border_value=1)


@pytest.mark.parametrize("shape", [(64, 64), (37, 50), (1, 9), (9, 1), (20, 300)])
@pytest.mark.parametrize("density", [0, 0.01, 0.5])
def test_distance_is_scipys(shape, density):
    origins = np.random.default_rng(0).random((3, *shape)) < density
    origins[:, 0, -1] = True
    expected = [ndimage.distance_transform_edt(~tile) for tile in origins]
    np.testing.assert_allclose(distance_to(torch.from_numpy(origins)), expected, rtol=1e-6)


def test_binary_targets_are_the_inner_perimeter_and_the_depth_scaled_per_tile():
    labels = [patches(2, seed) for seed in range(3)]
    for tile, boundary, distance in zip(labels, *targets_of(labels, 2), strict=True):
        depth = ndimage.distance_transform_edt(tile)
        np.testing.assert_array_equal(boundary, perimeter(tile == 1))
        np.testing.assert_allclose(distance, depth / depth.max(), rtol=1e-6)


def test_multi_class_targets_follow_every_change_of_class():
    labels = [patches(4, seed) for seed in range(3)]
    for tile, boundary, distance in zip(labels, *targets_of(labels, 4), strict=True):
        edges = np.any([perimeter(tile == code) for code in range(4)], 0)
        depth = ndimage.distance_transform_edt(~edges)
        np.testing.assert_array_equal(boundary, edges)
        np.testing.assert_allclose(distance, depth / depth.max(), rtol=1e-6)


@pytest.mark.parametrize(("classes", "code", "expected"), [(2, 0, 0), (2, 1, 1), (3, 0, 1), (2, UNLABELLED, 0)])
def test_a_uniform_tile_has_no_boundary_and_one_distance(classes, code, expected):
    boundary, distance = targets_of(np.full((1, 8, 8), code), classes)
    assert not boundary.any()
    assert (distance == expected).all()


def test_unlabelled_pixels_make_no_edge_and_do_not_set_the_scale():
    boundary, distance = targets_of([[[0, 1, 1, UNLABELLED, 1, UNLABELLED, UNLABELLED]]], 2)
    assert boundary.ravel().tolist() == [0, 1, 0, 0, 0, 0, 0]
    assert distance.ravel().tolist() == [0, 0.25, 0.5, 0, 1, 0, 0]


def test_a_mixed_pixel_belongs_to_its_majority_class():
    cover = torch.tensor([[0.6, 0.1, 0.4], [0.4, 0.2, 0.6]]).view(1, 2, 1, 3)
    boundary, distance = boundary_and_distance(cover)
    assert boundary.ravel().tolist() == [0, 1, 0]
    assert distance.ravel().tolist() == [0, 0.5, 1]


def test_dice_is_per_image_and_skips_what_is_unlabelled():
    cover = cover_of([[[1, 0, UNLABELLED]], [[1, 1, 1]], [[UNLABELLED] * 3]], 2)
    logits = torch.full((3, 1, 1, 3), math.log(3), requires_grad=True)
    assert dice_loss(logits, cover).item() == pytest.approx(1 - (1.5 / 2.5 + 4.5 / 5.25) / 2)
    thresholded = dice_loss(logits, cover, thresholded=True)
    assert thresholded.item() == pytest.approx(1 - (2 / 3 + 1) / 2)
    assert not thresholded.requires_grad


def test_multi_class_dice_averages_the_classes_present():
    cover = cover_of([[[0, 0, 1]]], 3)
    logits = torch.tensor([0.5, 0.25, 0.25]).log().view(1, 3, 1, 1).expand(1, 3, 1, 3)
    assert dice_loss(logits, cover).item() == pytest.approx(1 - (2 / 3.5 + 0.5 / 1.75) / 2)
    assert dice_loss(logits, cover, thresholded=True).item() == pytest.approx(1 - (4 / 5 + 0) / 2)


def test_squared_error_weighs_pixels_by_their_labelled_part():
    error = squared_error(torch.tensor([1.0, 2.0, 9.0]), torch.zeros(3), torch.tensor([1.0, 0.5, 0.0]))
    assert error.item() == pytest.approx((1 + 2) / 1.5)
