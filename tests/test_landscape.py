from functools import cache

import numpy as np
import pytest
from scipy import ndimage
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import jaccard_score

from bandwise.demo.landscape import BANDS, Cover, generate

SIDE = 512
scene = cache(lambda seed: generate(seed, SIDE))


@cache
def band_features(seed, band, factor):
    """Value, local mean and local roughness at every eighth pixel, from an image this many times coarser."""
    size = SIDE // factor
    image = np.log(scene(seed).pixels[BANDS.index(band)].reshape(size, factor, size, factor).mean(axis=(1, 3)))
    detail = abs(image - ndimage.uniform_filter(image, 3))
    maps = [image, ndimage.uniform_filter(image, 5), ndimage.uniform_filter(detail, 7)]
    # Rows are rough across and smooth along, which sets them apart from grass.
    down, right = (np.tanh(30 * slope) for slope in np.gradient(image))
    maps.append(abs(ndimage.uniform_filter((right + 1j * down) ** 2, 9)))
    step = 8 // factor
    return np.stack([values[::step, ::step].ravel() for values in maps], axis=1)


def samples(seeds, bands, factor):
    features = [np.hstack([band_features(seed, band, factor) for band in bands]) for seed in seeds]
    table = np.vstack(features)
    colour_ratios = np.diff(table[:, 1::4], axis=1)
    cropland = [scene(seed).labels[::8, ::8].ravel() == Cover.CROPLAND for seed in seeds]
    return np.hstack([table, colour_ratios]), np.concatenate(cropland)


@cache
def cropland_iou(bands, factor):
    forest = ExtraTreesClassifier(20, min_samples_leaf=5, random_state=0).fit(*samples(range(5), bands, factor))
    features, truth = samples(range(5, 8), bands, factor)
    return 100 * jaccard_score(truth, forest.predict(features))


def test_a_seed_fixes_the_landscape():
    again = generate(0, SIDE)
    assert np.array_equal(again.pixels, scene(0).pixels)
    assert np.array_equal(again.labels, scene(0).labels)
    assert not np.array_equal(again.labels, scene(1).labels)


@pytest.mark.parametrize("side", [601, 1024])
def test_shapes_types_and_range(side):
    landscape = generate(0, side)
    assert (landscape.pixels.shape, landscape.pixels.dtype) == ((4, side, side), np.uint16)
    assert (landscape.labels.shape, landscape.labels.dtype) == ((side, side), np.uint8)
    assert 0 < landscape.pixels.min() < landscape.pixels.max() < 10_000


def test_too_small_a_side_is_refused():
    with pytest.raises(ValueError, match=r"64 px.*512 or more"):
        generate(0, 64)


@pytest.mark.parametrize("seed", range(8))
def test_every_class_is_present_and_about_half_is_cropland(seed):
    labels = scene(seed).labels
    assert set(np.unique(labels)) == set(Cover)
    assert 0.40 <= np.mean(labels == Cover.CROPLAND) <= 0.65


def test_vegetation_is_bright_and_water_dark_in_near_infrared():
    def ndvi(cover):
        _, _, red, nir = np.median(scene(0).pixels[:, scene(0).labels == cover], axis=1)
        return (nir - red) / (nir + red)

    assert ndvi(Cover.WATER) < 0 < ndvi(Cover.ROAD) < 0.3 < ndvi(Cover.GRASS) < ndvi(Cover.WOODLAND)


def test_cropland_is_learnable_but_not_trivial():
    assert 80 < cropland_iou(BANDS, 1) < 95


def test_bands_and_resolution_both_matter():
    assert cropland_iou(BANDS, 1) > cropland_iou(BANDS, 4) + 3
    assert cropland_iou(BANDS, 1) > cropland_iou(("nir",), 1) + 3
    assert cropland_iou(BANDS, 4) > cropland_iou(("red",), 4) + 5
