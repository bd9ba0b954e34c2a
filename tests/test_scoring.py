import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats
from sklearn import metrics

from bandwise.core.windows import Window
from bandwise.metrics import blocks, bootstrap, confusion
from bandwise.metrics.blocks import BlockTallies


def block_tallies(truth, predicted, side=16, classes=2):
    counts = blocks.count_blocks(truth, predicted, classes, 0, Window.whole(truth.shape), side)
    return BlockTallies.from_counts(counts, classes, side)


@given(st.integers(2, 6), st.integers(0, 1000))
def test_scores_are_scikit_learns(classes, seed):
    random = np.random.default_rng(seed)
    truth, predicted = random.integers(-1, classes, 60), random.integers(0, classes, 60)
    scores = confusion.scores(confusion.tally(confusion.count(truth, predicted, classes)))
    kept = truth[truth >= 0], predicted[truth >= 0]
    how = {"average": "binary" if classes == 2 else "macro", "zero_division": 0}
    expected = {
        "iou": metrics.jaccard_score(*kept, **how),
        "miou": metrics.jaccard_score(*kept, average="macro"),
        "f1": metrics.f1_score(*kept, **how),
        "precision": metrics.precision_score(*kept, **how),
        "recall": metrics.recall_score(*kept, **how),
        "accuracy": metrics.accuracy_score(*kept),
    }
    assert {name: scores[name] / 100 for name in expected} == pytest.approx(expected)


def test_area_bias_is_relative_to_the_truth():
    assert confusion.scores(confusion.tally(np.array([[0, 33_000], [0, 341_000]])))["area_bias"] == pytest.approx(
        9.677, abs=1e-3
    )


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


def correlated_map(random, reach, side=256):
    """Half the ground is positive and a fifth is wrong, in patches, so the true IoU is 0.4 / 0.6."""
    truth, error = (ndimage.gaussian_filter(random.normal(size=(2 * side, side)), reach, mode="wrap") for _ in range(2))
    wrong = (error * 2 * np.sqrt(np.pi) * reach > 0.8416)[:side]
    return (truth[:side] > 0).astype(np.int8), (truth[:side] > 0) ^ wrong


@pytest.mark.parametrize("reach", [1.5, 6])
def test_the_interval_covers_the_truth_about_95_times_in_100(reach):
    random = np.random.default_rng(0)
    found = [bootstrap.draw_scores(block_tallies(*correlated_map(random, reach), side=8)) for _ in range(150)]
    intervals = [bootstrap.interval(draws.scores) for draws in found if draws.scores is not None]
    assert len(intervals) > 140
    assert 0.9 <= np.mean([low <= 100 * 0.4 / 0.6 <= high for low, high in intervals]) < 1


def test_blocks_grow_with_the_errors_reach():
    fine, wide = (
        bootstrap.draw_scores(block_tallies(*correlated_map(np.random.default_rng(1), reach), 4)) for reach in (1, 8)
    )
    assert wide.block_side >= 32
    assert np.ptp(bootstrap.interval(wide.scores)) > 3 * np.ptp(bootstrap.interval(fine.scores))


def test_too_few_blocks_give_no_interval():
    draws = bootstrap.draw_scores(block_tallies(*correlated_map(np.random.default_rng(0), 2, side=48)))
    assert (draws.scores, draws.block_count) == (None, 9)


def test_errors_that_outreach_every_block_give_no_interval():
    truth = np.ones((256, 256), np.int8)
    assert bootstrap.draw_scores(block_tallies(truth, np.arange(256)[:, None] * truth > 128)).scores is None


def test_runs_are_drawn_on_the_same_blocks():
    one = block_tallies(*correlated_map(np.random.default_rng(0), 3))
    twice = BlockTallies(np.concatenate([one.tallies] * 2), one.places, one.pixels, one.side)
    assert bootstrap.draw_scores(twice).scores.std() > 0.5
    np.testing.assert_allclose(np.diff(bootstrap.draw_scores(twice).scores), 0, atol=1e-9)


@pytest.mark.parametrize("freedom", [11, 17.5, 400])
def test_students_t_is_scipys(freedom):
    expected = stats.t.ppf(0.975, freedom) / stats.norm.ppf(0.975)
    assert bootstrap.student_over_normal(freedom) == pytest.approx(expected, abs=1e-5)
