import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bandwise.analysis.estimators import Point
from bandwise.analysis.planning.curves import Curves
from bandwise.analysis.surface import Surface
from bandwise.analysis.targets import Target
from bandwise.metrics import confusion, intervals, student
from bandwise.metrics.scores import SCORES, from_counts
from bandwise.metrics.uncertainty import PERCENT, Noise, Uncertain
from benchmarks import coverage
from benchmarks.lands import Chips, Patches, Rates, as_blocks


def chips(*runs):
    """Blocks that are each a scene, from each run's confusion matrices."""
    return as_blocks(confusion.tally(np.array(runs, float)), (len(runs[0]), 1, 1))


@pytest.mark.parametrize(
    "scenario",
    [
        coverage.Scenario(Rates((12, 1, 1), 0.85), seeds=2, spread=2),
        coverage.Scenario(Rates((50, 1, 1), 0.02)),
        coverage.Scenario(Rates((1, 16, 16), 0.4, reach=1)),
    ],
    ids=["few blocks", "a rare class", "errors that reach far"],
)
def test_runs_differences_and_fits_are_covered_93_to_97_times_in_100_and_a_plans_odds_are_true(scenario):
    outcome = coverage.simulate(scenario, 1250, seed=0)
    assert outcome.withheld < 5 and len(outcome.held) == 5
    assert {kind: outcome.coverage(kind) for kind in outcome.held} == pytest.approx(
        dict.fromkeys(outcome.held, 95), abs=2
    )
    stated, reached = np.array(outcome.odds).T
    for own in (stated < 25, stated > 75):
        assert -1.5 < 100 * reached[own].mean() - stated[own].mean() < 4
    assert np.mean([reached for _, reached in outcome.choices]) > 0.975


def test_the_mean_over_real_classes_of_which_one_is_scarce_is_covered(workspace):
    outcome = coverage.simulate(coverage.Scenario(Chips.of(workspace, "s2glc-6", (), 30)), 1000, seed=0)
    assert outcome.coverage("Run") == pytest.approx(95, abs=2)


@given(st.integers(0, 1000), st.sampled_from([2, 4]), st.floats(0, 1))
def test_no_interval_leaves_its_scores_range_or_has_no_width(seed, classes, share_of_blocks):
    """Nearly perfect and nearly empty maps, whose few errors or hits lie in a few blocks."""
    random = np.random.default_rng(seed)
    usual = np.roll(np.eye(classes), seed % 2, axis=1) * random.integers(50, 500, (2, 14, classes, 1))
    odd = random.integers(0, 300, usual.shape) * (random.random((2, 14, 1, 1)) < share_of_blocks**3)
    blocks = chips(*(usual + odd))
    for score in (each for each in SCORES.values() if each.sums == "counts"):
        value = float(score.formula(blocks.tallies[1].sum(0)))
        if interval := intervals.of_score(blocks, score.formula, score.bounds):
            assert score.bounds[0] <= interval.low <= value <= interval.high <= score.bounds[1]
            assert interval.low < interval.high
    low, high = intervals.of_difference(blocks)
    assert -100 <= low < high <= 100


@pytest.mark.parametrize("count", [12, 300])
def test_a_perfect_or_an_empty_score_has_the_exact_binomial_bound_of_its_blocks(count):
    bound = 100 * stats.binomtest(count, count).proportion_ci().low
    perfect, empty = [[[60, 0], [0, 40]]] * count, [[[60, 0], [40, 0]]] * count
    assert intervals.of_score(chips(perfect)) == pytest.approx((bound, 100), abs=1e-3)
    assert intervals.of_score(chips(empty)) == pytest.approx((0, 100 - bound), abs=1e-3)


def test_blocks_of_one_size_give_students_interval_of_their_mean_and_a_paired_one_of_a_difference():
    random = np.random.default_rng(0)
    first = random.permutation(np.linspace(400, 600, 15))
    second = first + random.permutation(np.linspace(0, 20, 15))
    blocks = chips(*([[[0, 0], [1000 - hits, hits]] for hits in run] for run in (first, second)))
    expected = stats.ttest_1samp(second / 10, 0).confidence_interval()
    assert intervals.of_score(blocks) == pytest.approx(tuple(expected), abs=0.02)
    paired = stats.ttest_rel(second / 10, first / 10).confidence_interval()
    assert intervals.of_difference(blocks) == pytest.approx(tuple(paired), abs=0.01)


def test_there_is_no_interval_from_too_few_blocks_too_few_with_the_class_or_errors_that_outreach_them():
    field, bare = [[50, 5], [10, 35]], [[99, 1], [0, 0]]
    assert intervals.of_score(chips([field] * 11)) is None
    assert intervals.of_score(chips([field] * 3 + [bare] * 200)) is None
    assert intervals.of_score(chips([field] * 4 + [bare] * 200))
    half_missed = confusion.tally(np.array([[[0, 0], [9, 0]]] * 128 + [[[0, 0], [0, 9]]] * 128))
    assert from_counts(as_blocks(half_missed[None], (1, 16, 16))).iou_low is None


def test_a_smaller_set_of_like_land_has_the_error_that_scaling_gives():
    random = np.random.default_rng(0)
    large, small = (Patches((count, 2, 2), 0.4, 0.5).tallies(250, [1], random)[:, 0] for count in (80, 20))
    scaled = intervals.jackknife(as_blocks(large, (80, 2, 2))).on_area(0.25).errors.mean()
    assert scaled == pytest.approx(confusion.iou(small.sum(1)).std(), rel=0.1)


def test_fits_and_plans_stay_in_range_where_their_lines_leave_it():
    points = [Point("+".join("abc"[:n]), n, level, 90 + 4.9 * (n - 1) - 45 * level) for n in (1, 3) for level in (0, 1)]
    scores = Uncertain(np.array([point.score for point in points]), (Noise(np.eye(4)),), PERCENT)
    fit, curves = Surface(points, "joint", scores), Curves.of(points, scores, scores)
    assert (fit.predict(4, 0), fit.predict(1, 3)) == (100, 0)
    spans = [(stop.low, stop.high) for target in (99.5, 100, 20) for stop in fit.contour(target)]
    spans += [(each.low, each.high) for each in curves.estimates(curves.curves[1], [0, 0.5, 3], Target(70))]
    assert len(spans) > 500 and all(0 <= low < high <= 100 for low, high in spans)


def test_the_chance_of_exceeding_an_end_of_an_interval_is_its_tail():
    scores = Uncertain(np.array([3.0, 50, 99.5]), (Noise(np.diag([2.0, 5, 0.5]), 6),), PERCENT)
    for place, (low, high) in enumerate(scores.intervals):
        assert [scores.chance_above(end)[place] for end in (low, high)] == pytest.approx([0.975, 0.025], abs=1e-3)


def test_the_interval_of_a_ratio_is_fiellers():
    (top, bottom), (top_error, bottom_error), t = (3, 5), (1, 1.5), stats.t.ppf(0.975, 9)
    found = Uncertain(np.array([top, bottom]), (Noise(np.diag([top_error, bottom_error]), 9),)).ratio()
    roots = np.roots([bottom**2 - (t * bottom_error) ** 2, -2 * top * bottom, top**2 - (t * top_error) ** 2])
    assert found == pytest.approx(tuple(sorted(roots)), abs=1e-3)


@pytest.mark.parametrize("freedom", [1, 2, 3.5, 17.5, 400, np.inf])
def test_students_t_is_scipys(freedom):
    assert student.quantile(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-4)
    assert student.cdf(-1.3, freedom) == pytest.approx(stats.t.cdf(-1.3, freedom), abs=1e-5)
