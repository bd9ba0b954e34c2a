"""Outlines, parcels, overlap rates and thresholds, on arrays."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from sklearn import metrics

from bandwise.core.windows import Window
from bandwise.metrics import confusion, overlap, shapes
from bandwise.metrics.parcels import ParcelMatcher, Pieces

seeds, sides = st.integers(0, 10_000), st.integers(1, 30)


def speckle(seed, share=0.55, shape=(23, 29)):
    return np.random.default_rng(seed).random(shape) < share


def match(truth, predicted, side=1000):
    matcher, whole = ParcelMatcher(), Window.whole(truth.shape)
    for window in whole.tiles(side):
        matcher.add(0, window, truth[window.within(whole)], predicted[window.within(whole)])
    return matcher.finish()


def global_errors(parcels, **options):
    return np.average(parcels.errors(**options), axis=1, weights=parcels.predicted.areas)


def f_score(truth, predicted, tolerance):
    sums = dict(zip(shapes.OUTLINES, shapes.outline_matches(truth, predicted, tolerance).sum((1, 2)), strict=True))
    return shapes.boundary_f(np.array([sums.get(name, 0) for name in shapes.COLUMNS]))


@pytest.mark.parametrize(
    ("tolerance", "sums", "expected"), [(0, [8, 6, 12, 6], 60), (1, [8, 8, 12, 8], 80), (2, [8, 8, 12, 12], 100)]
)
def test_boundary_f_on_the_worked_example(tolerance, sums, expected):
    truth, predicted = np.zeros((2, 8, 8), np.int8)
    truth[2:6, 2:6] = predicted[2:6, 2:4] = 1
    assert shapes.outline_matches(truth, predicted, tolerance).sum((1, 2)).tolist() == sums
    assert f_score(truth, predicted, tolerance) == pytest.approx(expected)


def test_empty_outlines_and_the_frame():
    empty, full, half = np.zeros((4, 4), np.int8), np.ones((4, 4), np.int8), np.int8([[1, 1, 0, 0]] * 4)
    assert [f_score(*pair, 3) for pair in ((empty, full), (empty, half), (half, empty))] == [100, 0, 0]
    assert not shapes.edges(np.int8([[1, -1, 0]])).any()


@given(seeds, st.floats(0, 40))
def test_within_is_the_euclidean_distance(seed, radius):
    mask = speckle(seed, 0.01)
    mask[seed % 23, seed % 29] = True
    np.testing.assert_array_equal(shapes.within(mask, radius), ndimage.distance_transform_edt(~mask) <= radius)


@pytest.mark.parametrize("side", [1, 3, 10])
def test_goc_guc_and_gtc_on_the_worked_example(side):
    truth, predicted = (np.array([[digit == "1" for digit in row]]) for row in ("1111110110", "1101111110"))
    parcels = match(truth, predicted, side)
    assert parcels.errors()[:2, 0] == pytest.approx([2 / 3, 0])
    assert global_errors(parcels) == pytest.approx([0.541667, 0.375, 0.492851], abs=1e-6)
    assert global_errors(parcels, by_centre=True) == pytest.approx([0.166667, 0.5, 0.471405], abs=1e-6)


def test_a_parcel_that_overlaps_nothing_is_all_error_and_no_parcels_have_none():
    nothing, something = np.zeros((3, 3), bool), np.eye(3, dtype=bool)
    assert match(nothing, something).errors().tolist() == [[1, 1, 1]] * 3
    assert match(something, nothing).errors().shape == (3, 0)


@given(seeds, sides)
def test_objects_that_cross_windows_are_those_of_the_whole_array(seed, side):
    mask, pieces, whole = speckle(seed), Pieces(), Window(0, 0, 23, 29)
    for scene in (0, 1):
        for window in whole.tiles(side):
            pieces.add(scene, window, mask[window.within(whole)])
    found, (labels, _) = pieces.join(), ndimage.label(mask)
    expected = [
        (scene, (labels == label).sum(), rows.start, cols.start, rows.stop, cols.stop)
        for scene in (0, 1)
        for label, (rows, cols) in enumerate(ndimage.find_objects(labels), 1)
    ]
    assert sorted(map(tuple, np.column_stack([found.scenes, found.areas, found.boxes]))) == sorted(expected)


@given(seeds, sides)
def test_windowed_parcel_errors_equal_a_plain_loop_over_the_whole(seed, side):
    truth, predicted = speckle(seed), speckle(seed + 1)
    (true, _), (ours, count) = ndimage.label(truth), ndimage.label(predicted)
    over = under = 0
    for label in range(1, count + 1):
        parcel = ours == label
        candidates = [((parcel & (true == other)).sum(), -(true == other).sum()) for other in set(true[parcel]) - {0}]
        shared, minus_area = max(candidates, default=(0, -1))
        over, under = over + parcel.sum() * (1 + shared / minus_area), under + parcel.sum() - shared
    assert global_errors(match(truth, predicted, side))[:2] == pytest.approx(np.array([over, under]) / predicted.sum())


def test_overlap_rate_on_the_worked_example():
    masks = np.stack([overlap.pack(np.isin(np.arange(10), members)) for members in ([1, 2, 3, 4], [3, 4, 5], [])])
    shared = overlap.shared_pixels(masks)
    rates = overlap.overlap_rates(shared)
    assert (rates[1, 0], rates[0, 1]) == pytest.approx((50, 66.67), abs=0.01)
    assert np.isnan(rates[:, 2]).all()
    assert overlap.chance_rates(shared, 10).tolist() == [40, 30, 0]


def test_threshold_curves_are_scikit_learns():
    random = np.random.default_rng(0)
    probability = random.random(2000, np.float32)
    truth = np.where(np.arange(2000) < 50, -1, random.random(2000) < probability).astype(np.int8)
    curves = confusion.curves(confusion.histogram(truth, probability))
    for place in (0, 24, 49, 90):
        pair = truth[50:], probability[50:] > confusion.THRESHOLDS[place]
        expected = [score(*pair) for score in (metrics.jaccard_score, metrics.precision_score, metrics.recall_score)]
        assert [curve[place] / 100 for curve in (curves.iou, curves.precision, curves.recall)] == pytest.approx(
            expected
        )


def test_shape_scores_follow_from_the_block_sums():
    sums = np.array([[64, 8, 6, 12, 6, 200, 20, 50, 40, 10, 9], [64, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]])
    np.testing.assert_allclose(shapes.boundary_f(sums), [60, 100])
    np.testing.assert_allclose(shapes.goc(sums), [10, np.nan])
    np.testing.assert_allclose(shapes.guc(sums), [25, np.nan])
    np.testing.assert_allclose(shapes.gtc(sums), [20, np.nan])
    np.testing.assert_allclose(shapes.small_parcel_recall(sums), [90, np.nan])
