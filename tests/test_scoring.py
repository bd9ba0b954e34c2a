import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from bandwise.core.windows import Window
from bandwise.metrics import blocks, confusion
from bandwise.metrics.blocks import BlockTallies


def block_tallies(truth, predicted, side=16, classes=2):
    counts = blocks.count_blocks(truth, predicted, classes, 0, Window.whole(truth.shape), side)
    return BlockTallies.from_counts(counts, classes, side)


@given(st.integers(2, 6), st.integers(0, 1000))
def test_scores_are_scikit_learns(classes, seed):
    random = np.random.default_rng(seed)
    truth, predicted = random.integers(-1, classes, 60), random.integers(0, classes, 60)
    tallies = confusion.tally(confusion.count(truth, predicted, classes))
    labelled = truth[truth >= 0], predicted[truth >= 0]
    how = {"average": "binary" if classes == 2 else "macro", "zero_division": 0}
    expected = {
        "iou": metrics.jaccard_score(*labelled, **how),
        "miou": metrics.jaccard_score(*labelled, average="macro"),
        "f1": metrics.f1_score(*labelled, **how),
        "precision": metrics.precision_score(*labelled, **how),
        "recall": metrics.recall_score(*labelled, **how),
        "accuracy": metrics.accuracy_score(*labelled),
    }
    assert {name: getattr(confusion, name)(tallies) / 100 for name in expected} == pytest.approx(expected)
    assert confusion.kappa(tallies) == pytest.approx(metrics.cohen_kappa_score(*labelled))
    by_class, labels = confusion.class_scores(tallies), list(range(classes))
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(*labelled, labels=labels, zero_division=np.nan)
    np.testing.assert_allclose(
        [by_class.precision, by_class.recall, by_class.f1], 100 * np.array([precision, recall, f1])
    )


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", ["iou", "miou", "f1", "precision", "recall", "accuracy", "kappa", "area_bias"])
def test_a_score_preserves_leading_axes(name, classes):
    score = getattr(confusion, name)
    tallies = confusion.tally(np.random.default_rng(0).integers(0, 3, (5, 3, classes, classes)))
    np.testing.assert_array_equal(score(tallies), [[score(each) for each in row] for row in tallies])


@given(st.integers(2, 6), st.integers(0, 1000))
def test_the_baseline_is_the_best_of_every_constant_map(classes, seed):
    random = np.random.default_rng(seed)
    truth = random.choice(classes, 30, p=random.dirichlet(np.full(classes, 0.5)))
    tallies = confusion.tally(confusion.count(truth, random.integers(0, classes, 30), classes))
    how = {"average": "binary" if classes == 2 else "macro", "zero_division": 0}
    best = max(metrics.jaccard_score(truth, np.full(30, constant), **how) for constant in range(classes))
    assert confusion.baseline_iou(tallies) == pytest.approx(100 * best)


def test_area_bias_is_relative_to_the_truth():
    tallies = confusion.tally(np.array([[0, 33_000], [0, 341_000]]))
    assert confusion.area_bias(tallies) == pytest.approx(9.677, abs=1e-3)
    assert np.isnan(confusion.area_bias(confusion.tally(np.ones((3, 3)))))


def test_a_class_absent_from_both_is_undefined_and_left_out():
    tallies = confusion.tally(np.array([[3, 1, 0], [0, 4, 0], [0, 0, 0]]))
    np.testing.assert_allclose(confusion.class_ious(tallies), [75, 80, np.nan])
    assert confusion.iou(tallies) == 77.5


@given(st.integers(5, 50), st.integers(0, 100))
def test_windowed_block_counts_equal_the_whole(side, seed):
    random, whole = np.random.default_rng(seed), Window(0, 0, 70, 45)
    truth, predicted = random.integers(-1, 3, whole.shape).astype(np.int8), random.integers(0, 3, whole.shape)
    parts = [
        blocks.count_blocks(truth[part.within(whole)], predicted[part.within(whole)], 3, 0, part, 16)
        for part in whole.tiles(side)
    ]
    merged = BlockTallies.from_counts(blocks.merge_counts(parts), 3, 16)
    np.testing.assert_array_equal(
        merged.tallies[0, 0], confusion.tally(confusion.count(truth[:16, :16], predicted[:16, :16], 3))
    )
    np.testing.assert_array_equal(merged.doubled().tallies, block_tallies(truth, predicted, 32, 3).tallies)
