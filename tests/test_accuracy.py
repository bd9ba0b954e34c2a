import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn import metrics

from bandwise.metrics import accuracy, areas, confusion, independence
from bandwise.metrics.blocks import BlockTallies

CROPS = ("wheat", "maize", "rice", "soybean", "others")


def one_block(matrix):
    rows = [(0, 0, 0, *cell, count) for cell, count in np.ndenumerate(matrix)]
    return BlockTallies.from_counts(np.array(rows), len(matrix), 1)


def test_table_10_of_xu_et_al(workspace):
    cells = workspace.sql("FROM published.xu_table10_confusion").to_dict("records")
    matrix = np.zeros((5, 5), int)
    for cell in cells:
        matrix[CROPS.index(cell["reference"]), CROPS.index(cell["predicted"])] = cell["value"]
    found = accuracy.assess(one_block(matrix), CROPS)
    assert (found.n, found.accuracy.low) == (229, None)
    assert found.accuracy.value == pytest.approx(80.786, abs=5e-4)
    assert found.kappa.value == pytest.approx(0.7471, abs=5e-5)
    assert [found.macro_f1, found.weighted_f1] == pytest.approx([72.58, 81.74], abs=5e-3)
    for score, expected, tolerance in (
        ("precision", [91.23, 92.00, 95.56, 54.17, 28.57], 5e-3),
        ("recall", [83.87, 88.46, 91.49, 68.42, 34.78], 5e-3),
        ("f1", [87.39, 90.20, 93.48, 60.47, 31.37], 5e-3),
    ):
        assert [getattr(each, score).value for each in found.classes] == pytest.approx(expected, abs=tolerance)
    assert [each.kappa for each in found.classes] == pytest.approx([0.8298, 0.8528, 0.9184, 0.5643, 0.2287], abs=5e-5)


def test_the_area_biases_of_xu_et_al():
    mapped = np.array([374_000, 359_000, 401_000, 406_000])
    assert confusion.relative_bias(mapped, np.array(341_000)) == pytest.approx([9.677, 5.279, 17.595, 19.062], abs=5e-4)


def test_the_example_of_olofsson_et_al():
    by_map = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
    found = areas.stratified(by_map.T, np.array([200_000, 150_000, 3_200_000, 6_450_000]) * 0.09)
    for name, values, margins, tolerance in (
        ("area", [21_158, 11_686, 285_770, 581_386], [6_158, 3_756, 15_510, 16_282], 1),
        ("precision", [88.00, 73.33, 92.73, 96.31], [7.40, 10.08, 3.97, 2.05], 6e-3),
        ("recall", [74.87, 84.72, 93.45, 96.16], [21.33, 25.44, 3.43, 1.84], 6e-3),
        ("accuracy", 94.65, 1.85, 6e-3),
    ):
        assert getattr(found, name).value == pytest.approx(values, abs=tolerance)
        assert getattr(found, name).margin == pytest.approx(margins, abs=tolerance)


@given(st.integers(0, 10**6), st.integers(2, 6))
def test_kappa_is_scikit_learns(seed, classes):
    truth, other = np.random.default_rng(seed).integers(classes, size=(2, 80))
    predicted = np.where(other % 2, truth, other)
    tallies = confusion.tally(confusion.count(truth, predicted, classes))
    assert confusion.kappa(tallies) == pytest.approx(metrics.cohen_kappa_score(truth, predicted))


def test_morans_i_follows_its_definition_and_tells_patterns_from_noise():
    random = np.random.default_rng(0)
    points, noise = random.uniform(0, 1000, (300, 2)), random.normal(size=300)
    values = np.sin(points[:, 0] / 100) + noise
    weights = np.isin(cdist(points, points).argsort().argsort(), range(1, 9))
    centred = values - values.mean()
    expected = len(values) / weights.sum() * (centred @ weights @ centred) / (centred @ centred)
    assert independence.morans_i(points, values) == pytest.approx((expected, 0.005))
    assert independence.morans_i(points, noise)[1] > 0.05
    assert independence.nearest_distances(points) == pytest.approx(np.sort(cdist(points, points))[:, 1])


def test_the_semivariogram_finds_the_range_of_a_spherical_field():
    random = np.random.default_rng(1)
    points = random.uniform(0, 5000, (1500, 2))
    share = np.minimum(cdist(points, points) / 500, 1)
    values = np.linalg.cholesky(1 - 1.5 * share + 0.5 * share**3 + 1e-9 * np.eye(1500)) @ random.normal(size=1500)
    assert independence.semivariogram(points, values).range == pytest.approx(500, rel=0.25)
    assert independence.semivariogram(points, points[:, 0]).range is None
