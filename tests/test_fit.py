import json
import subprocess
import sys
from datetime import date
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from bandwise import Configuration, FitError, InputError
from bandwise.analysis.estimators import Point
from bandwise.analysis.seeds import seed_spread
from bandwise.analysis.surface import Surface
from bandwise.core.runs import Run, Scores
from tests.files import ROOT, bandwise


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
    fit = workspace.sweep("shanglin", model="bsinet").fit("paper")
    line = stats.linregress([1, 2, 3, 4], [79.22, 81.04, 82.00, 83.05])
    assert fit.intervals["c1"] == pytest.approx(stats.t.interval(0.95, 2, line.slope, line.stderr), abs=0.005)
    assert fit.predict(np.array([1, 3]), np.array([1, 2])) == pytest.approx([77.945, 77.740])
    assert fit.bands_per_halving().value == pytest.approx(2.1647, abs=1e-4)


@pytest.mark.parametrize("method", ["joint", "curved"])
def test_least_squares_is_scikit_learns(method):
    points = grid(lambda n, level: plane(n, level) - 0.4 * level**2 + 0.3 * n * level, noise=2)
    terms = [[p.n_bands, p.level, p.level**2, p.n_bands * p.level][: 2 if method == "joint" else 4] for p in points]
    scores = np.array([point.score for point in points])
    model, fit = LinearRegression().fit(terms, scores), Surface(points, method)
    assert list(fit.terms.values()) == pytest.approx([model.intercept_, *model.coef_])
    assert fit.r2 == pytest.approx(model.score(terms, scores))
    left_out = cross_val_predict(model, np.array(terms), scores, cv=LeaveOneOut())
    assert fit.leave_one_out == pytest.approx(np.sqrt(np.mean((left_out - scores) ** 2)))


def test_the_anchor_is_chosen_on_the_validation_set():
    points = [*grid(plane), Point("x", 1, 0, 99, iou_val=0), Point("x", 1, 1, 98, iou_val=0)]
    assert Surface(points, "paper").anchor.bands == "b+g+r+n"


def test_rates_and_bands_needed_on_a_known_plane():
    fit = Surface(grid(plane, noise=0.01), "joint", from_scatter=True)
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
    fit = Surface(points, "joint", from_scatter=True)
    for answer in (fit.bands_per_halving(), fit.bands_needed(65, 0)):
        assert answer.value is None
        assert reason in str(answer)


def test_points_that_cannot_determine_the_surface_are_refused():
    with pytest.raises(FitError, match="3 levels"):
        Surface([point for point in grid(plane) if point.level < 2], "curved")
    with pytest.raises(FitError, match="cannot tell"):
        Surface([Point("a", 1, 0, 60), Point("a+b", 2, 1, 70)], "joint")


@given(st.sampled_from(["paper", "joint", "curved"]), st.floats(63, 78), st.integers(0, 50))
def test_every_stop_lies_on_the_contour(method, target, seed):
    fit = Surface(grid(lambda n, level: plane(n, level) - 0.3 * level**2, 0.5, seed), method)
    c0, c1, c2, c3, c4 = fit.coefficients
    stops = fit.contour(target)
    assert stops
    for stop in stops[::20]:
        n, level = stop.n_bands, stop.level
        assert c0 + c1 * n + c2 * level + c3 * level**2 + c4 * n * level == pytest.approx(target)
        assert stop.extrapolated == (n > 4 + 1e-9 or level > 2 + 1e-9)


def test_a_local_fit_carries_the_noise_of_seeds_and_of_the_test_set(swept):
    _, sweep = swept
    measured, fit = sweep.measurements(), sweep.fit()
    assert [point.score for point in measured.points] == [run.scores.iou for run in sweep.runs]
    scores = measured.test.scores
    assert (scores.errors > np.minimum(1, (100 - scores.values) / 2)).all()
    assert "1.00 points between seeds (assumed" in measured.basis
    assert fit.intervals["c1"].low < fit.c1 < fit.intervals["c1"].high


@pytest.mark.parametrize("exclude", [[], ["green @ 0"]])
def test_a_fit_is_the_least_squares_plane_of_the_runs_that_are_not_excluded(swept, exclude):
    _, sweep = swept
    runs = [run for run in sweep.runs if not (exclude and (run.bands, run.level) == (("green",), 0))]
    model = LinearRegression().fit([[run.n_bands, run.level] for run in runs], [run.scores.iou for run in runs])
    fit = sweep.fit(exclude=exclude)
    assert [fit.c0, fit.c1, fit.c2, fit.c3, fit.c4] == pytest.approx([model.intercept_, *model.coef_, 0, 0])
    assert list(fit.to_frame()["value"]) == [fit.c0, fit.c1, fit.c2]
    assert len(fit.residual_table()) == len(runs)
    assert fit.contour_figure().data and fit.residual_figure().data and "points per band" in fit._repr_html_()


def test_the_spread_between_seeds_is_pooled_and_never_taken_across_dates():
    def seeds(dates, *scores):
        settings = {"id": "", "sweep": None, "configuration": Configuration(("red",), dates=dates), "n_bands": 1}
        return [Run(**settings, seed=seed, scores=Scores(iou=iou)) for seed, iou in enumerate(scores)]

    runs = seeds((), 70, 72, 74) + seeds((date(2020, 5, 1),), 46, 50, 54)
    assert seed_spread(runs) == pytest.approx((np.sqrt((2**2 + 4**2) / 2), 4))
    assert seed_spread(runs[:3]) == (1, np.inf)


def test_bad_questions_are_refused(workspace):
    sweep = workspace.sweep("s2glc")
    for keywords, message in (({"method": "x"}, "no method"), ({"score": "f1"}, "no score 'f1'")):
        with pytest.raises(FitError, match=message):
            sweep.fit(**keywords)
    with pytest.raises(InputError, match="no point 'red'"):
        sweep.fit(exclude="red")
    refused = bandwise("fit", "s2glc", "--target", "0.7")
    assert (refused.status, refused.out) == (2, "") and "--target" in refused.err
    of_samples = next(each for each in workspace.sweeps() if each.samples)
    assert not of_samples.can_fit and not of_samples.can_plan
    for question in (of_samples.fit, lambda: of_samples.plan(70)):
        with pytest.raises(FitError, match="is of samples"):
            question()


def test_fit_and_plan_start_without_the_heavy_libraries(workspace):
    workspace.sweeps()
    script = """import sys
from bandwise.cli import main
assert main(["fit", "s2glc", "--target", "70"]) == main(["plan", "s2glc", "--target", "70"]) == 0
assert not (heavy := {"pandas", "scipy", "rasterio", "torch", "plotly"} & set(sys.modules)), heavy"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT / "engine", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
