import json
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from bandwise.analysis import iso_iou
from bandwise.analysis.contour import contour
from bandwise.analysis.fit import fit_draws, fit_scatter
from bandwise.analysis.surface import Point
from bandwise.errors import FitError
from bandwise.store import results
from bandwise.workflows.choose_sweep import choose_sweep
from tests.files import bandwise


def grid(surface, noise=0.0, seed=0):
    random = np.random.default_rng(seed)
    subsets = [subset for size in range(1, 5) for subset in combinations("bgrn", size)]
    return [
        Point(
            "+".join(subset),
            len(subset),
            level,
            surface(len(subset), level) + random.normal(0, noise),
            iou_val=len(subset),
        )
        for level in (0, 1, 2)
        for subset in subsets
    ]


def plane(n, level):
    return 60 + 4 * n - 2 * level


@pytest.mark.parametrize(
    ("arguments", "c0", "c1", "c2", "r2_bands", "r2_level"),
    [
        ("iflytek --model bsinet", 76.240, 1.030, -2.695, 0.9822, 0.8661),
        ("iflytek --sweep cheng2026-bsinet-iflytek-table2", 76.476, 0.971, -2.695, 0.9644, 0.8661),
        ("shanglin --model bsinet", 79.395, 1.245, -2.695, 0.9757, 0.9574),
        ("iflytek --model reaunet", 84.018, 0.538, -2.640, 0.9119, 0.9963),
        ("shanglin --model reaunet", 83.836, 0.486, -4.155, 0.9627, 0.9965),
    ],
)
def test_the_papers_method_gives_cheng_et_als_coefficients(arguments, c0, c1, c2, r2_bands, r2_level):
    found = json.loads(bandwise("fit", *arguments.split(), "--method", "paper", "--json").out)
    assert [found[key] for key in ("c0", "c1", "c2", "r2_bands", "r2_level")] == pytest.approx(
        [c0, c1, c2, r2_bands, r2_level], abs=1e-4
    )


def test_published_intervals_are_students(workspace):
    fit = iso_iou.gather(workspace, choose_sweep(workspace, "shanglin", "bsinet")).fit("paper")
    line = stats.linregress([1, 2, 3, 4], [79.22, 81.04, 82.00, 83.05])
    assert fit.intervals["c1"] == pytest.approx(stats.t.interval(0.95, 2, line.slope, line.stderr), abs=0.005)
    assert fit.predict(np.array([1, 3]), np.array([1, 2])) == pytest.approx([77.945, 77.740])
    assert fit.bands_per_halving().value == pytest.approx(2.1647, abs=1e-4)


@pytest.mark.parametrize("method", ["joint", "curved"])
def test_least_squares_is_scikit_learns(method):
    points = grid(lambda n, level: plane(n, level) - 0.4 * level**2 + 0.3 * n * level, noise=2)
    terms = [[p.n_bands, p.level, p.level**2, p.n_bands * p.level][: 2 if method == "joint" else 4] for p in points]
    scores = np.array([point.score for point in points])
    model, fit = LinearRegression().fit(terms, scores), fit_draws(points, method, None)
    assert list(fit.terms.values()) == pytest.approx([model.intercept_, *model.coef_])
    assert fit.r2 == pytest.approx(model.score(terms, scores))
    left_out = cross_val_predict(model, np.array(terms), scores, cv=LeaveOneOut())
    assert fit.leave_one_out == pytest.approx(np.sqrt(np.mean((left_out - scores) ** 2)))


def test_the_anchor_is_chosen_on_validation_ground():
    points = [*grid(plane), Point("x", 1, 0, 99, iou_val=0), Point("x", 1, 1, 98, iou_val=0)]
    assert fit_draws(points, "paper", None).estimator.anchor.bands == "b+g+r+n"


def test_rates_and_bands_needed_on_a_known_plane():
    fit = fit_scatter(grid(plane, noise=0.01), "joint")
    assert fit.bands_per_halving().value == pytest.approx(0.5, abs=0.01)
    assert fit.bands_needed(70, 1).value == pytest.approx(3, abs=0.01)
    assert [fit.bands_needed(*case).extrapolated for case in ((70, 1), (80, 1), (62, 3))] == [False, True, True]


@pytest.mark.parametrize(
    ("points", "reason"),
    [
        (grid(lambda n, level: 60 - level, noise=2), "not distinguishable from 0"),
        (grid(lambda n, level: 60 - 3 * n, noise=0.1), "more bands score worse"),
        ([Point("a", 1, 0, 60), Point("a+b", 2, 0, 70), Point("a", 1, 1, 55)], "too few points"),
    ],
)
def test_a_rate_that_the_data_do_not_support_is_not_printed(points, reason):
    fit = fit_scatter(points, "joint")
    for answer in (fit.bands_per_halving(), fit.bands_needed(65, 0)):
        assert answer.value is None
        assert reason in str(answer)


def test_points_that_cannot_determine_the_surface_are_refused():
    with pytest.raises(FitError, match="3 levels"):
        fit_draws([point for point in grid(plane) if point.level < 2], "curved", None)
    with pytest.raises(FitError, match="cannot tell"):
        fit_draws([Point("a", 1, 0, 60), Point("a+b", 2, 1, 70)], "joint", None)


@given(st.sampled_from(["paper", "joint", "curved"]), st.floats(63, 78), st.integers(0, 50))
def test_every_stop_lies_on_the_contour(method, target, seed):
    fit = fit_draws(grid(lambda n, level: plane(n, level) - 0.3 * level**2, 0.5, seed), method, None)
    c0, c1, c2, c3, c4 = fit.coefficients
    stops = contour(fit, target, 10)
    assert stops
    for stop in stops[::20]:
        n, level = stop.n_bands, stop.level
        assert c0 + c1 * n + c2 * level + c3 * level**2 + c4 * n * level == pytest.approx(target)
        assert stop.gsd_m == pytest.approx(10 * 2**level)
        assert stop.extrapolated == (n > 4 + 1e-9 or level > 2 + 1e-9)


def test_a_local_fit_carries_the_noise_of_seeds_and_of_the_ground(swept):
    workspace, sweep = swept
    evidence = iso_iou.gather(workspace, choose_sweep(workspace, "farm"))
    assert [point.score for point in evidence.points] == [run["iou"] for run in results.runs(workspace, sweep.id)]
    assert (evidence.draws.std(0) > 0.95 * iso_iou.ASSUMED_SEED_SPREAD).all()
    assert "assumed" in evidence.basis
    full, fewer = evidence.fit("joint"), evidence.fit("joint", ["green @ 0"])
    assert len(fewer.points) == len(full.points) - 1
    assert full.intervals["c1"].low < full.terms["c1"] < full.intervals["c1"].high
    assert fewer.terms["c1"] < full.terms["c1"]
