import json
import re
from dataclasses import replace
from itertools import combinations, product

import geopandas
import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from bandwise import InputError
from bandwise.analysis import views
from bandwise.analysis.errors import measures
from bandwise.api.run_choice import RunChoice
from bandwise.core import colours
from bandwise.core.requests import Study
from bandwise.experiments import predictions, recurrence, studies
from bandwise.metrics import shapes
from bandwise.store import database
from tests import seasons
from tests.files import add_farm, bandwise, read_band, rows, write_farm
from tests.test_shapes import f_score, global_errors, match


def run_of(sweep, bands, level):
    return next(run for run in sweep.runs if (run.configuration.label, run.level) == (bands, level))


def mapped(run):
    return read_band(run.errors().folder.prediction("test")) == 1


def add_samples(workspace, folder, imagery=True, located=True):
    """A dataset of a toy season so noisy that some samples are always wrong, and its table."""
    values, kinds = seasons.toy_season(noise=1500)
    table = seasons.toy_table(values, kinds)
    series = seasons.write_season(folder / "series", values) if imagery else None
    path = folder / ("plots.csv" if imagery else "table.csv" if located else "unplaced.csv")
    written = table[["lon", "lat", "label"]] if imagery else table if located else table.drop(columns=["lon", "lat"])
    written.to_csv(path, index=False)
    split = "blocks" if located else "random"
    study = Study(samples=path, series=series, label_field="label", crops="maize,rice,wheat", folds=3, split=split)
    return workspace.dataset(studies.make_dataset(workspace.store, study).name), table


@pytest.fixture(scope="module")
def case(swept):
    """The toy farm's red run at level 1, with its truth and prediction as whole arrays."""
    workspace, sweep = swept
    run = run_of(sweep, "red", 1)
    return run, read_band(workspace.root / "files/labels/test.tif") == 20, mapped(run)


def test_a_runs_shape_columns_follow_from_its_whole_arrays(case):
    run, truth, predicted = case
    scores, (parcels, count) = run.scores, ndimage.label(truth)
    assert scores.boundary_f == pytest.approx(f_score(np.int8(truth), np.int8(predicted), 3))
    assert [scores.goc, scores.guc, scores.gtc] == pytest.approx(100 * global_errors(match(truth, predicted)), abs=0.05)
    small = truth & (np.bincount(parcels.ravel()) < 100)[parcels]
    assert scores.small_parcel_recall == pytest.approx(100 * predicted[small].mean())
    by_size = run.errors().parcel_sizes()
    assert by_size["true parcels"].sum() == count
    assert by_size["share of false negatives %"][:2].sum() == pytest.approx(
        100 * (small & ~predicted).sum() / (truth & ~predicted).sum()
    )


@settings(max_examples=6)
@given(st.integers(33, 150), st.sampled_from([5, 20, 64]))
def test_windowed_results_equal_whole_array_ones(case, side, buffer):
    run, truth, predicted = case
    whole, folder = run.errors().test_set, run.errors().folder
    windowed = replace(whole, side=side)
    np.testing.assert_array_equal(
        predictions.shape_sums(windowed, folder, 32), predictions.shape_sums(whole, folder, 32)
    )
    assert measures.worst_tiles(windowed, folder) == measures.worst_tiles(whole, folder)
    assert [place.area for place in measures.worst_patches(windowed, folder)] == list(run.errors().worst()["ha"])
    near = ndimage.distance_transform_edt(~shapes.edges(np.int8(truth))) + 0.5 <= buffer / 10
    for zone, possible in zip(measures.by_zone(windowed, folder, buffer), (~truth, truth), strict=True):
        wrong = possible & (truth != predicted)
        assert (zone.at_boundaries, zone.by_chance) == pytest.approx(
            (100 * near[wrong].mean(), 100 * near[possible].mean())
        )
    three = run.sweep.runs[:3]
    found = recurrence.recurrence(windowed, tuple(each.errors().folder for each in three))
    np.testing.assert_array_equal(found.times_wrong, np.bincount(sum(mapped(each) != truth for each in three).ravel()))


def test_a_sweep_leaves_every_overlap_rate_in_the_database(case):
    run, truth, predicted = case
    baseline = run.compare().baseline.run
    assert str(baseline.configuration) == "green+red+nir at level 0"
    rates = rows(run.workspace, f"FROM overlap_rates WHERE run_id = '{run.id}'")
    assert len(rates) == 15 * 2
    rate = next(each for each in rates if (each["baseline_id"], each["error"]) == (baseline.id, "false positive"))
    assert rate["ror"] == pytest.approx(100 * predicted[mapped(baseline) & ~truth].mean())
    assert rate["chance"] == pytest.approx(100 * predicted[~truth].mean())


def test_compare_reports_and_exports(case, tmp_path, monkeypatch):
    run, truth, predicted = case
    monkeypatch.setenv("BANDWISE_HOME", str(run.workspace.root))
    found = json.loads(bandwise("compare", run.id, "--all", "--export", tmp_path, "--json").out)
    baseline = run.workspace.run(found["runs"][1]["run_id"])
    now, before = predicted != truth, mapped(baseline) != truth
    changes = (before & ~now).sum(), (now & ~before).sum(), (now & before).sum()
    assert (found["fixed"], found["broke"], found["stayed wrong"]) == changes == run.compare(baseline).changes
    assert found["overlap"][1]["ror"] == pytest.approx(100 * now[before & truth].mean())
    assert found["difference"] == pytest.approx(run.scores.iou - baseline.scores.iou)
    assert found["difference_low"] < found["difference"] < found["difference_high"] < 0
    assert len(found["sweep_overlap"]) == 14 * 2

    overlay, patches = (each["file"] for each in found["exported"])
    np.testing.assert_array_equal(read_band(overlay), now * (1 + truth))
    with rasterio.open(overlay) as raster:
        assert (raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"], raster.crs.to_epsg()) == ("COG", 32631)
    table, worst = geopandas.read_file(patches).sort_values("hectares", ascending=False), found["worst_patches"][0]
    assert len(table) == sum(ndimage.label(now & side)[1] for side in (truth, ~truth))
    assert (table["class"].iloc[0], table["hectares"].iloc[0]) == (worst["error"], pytest.approx(worst["ha"], rel=2e-3))
    assert "exists" in bandwise("compare", run.id, "--export", tmp_path).err
    printed = bandwise("compare", run.id, "--all").out
    assert "Within 20 m of a true boundary" in printed and not re.search(r"\b(ror|gsd_m|level)\b", printed)
    for each, described in zip((run, baseline), found["runs"], strict=True):
        scores = each.scores
        assert (described["iou_baseline"], described["has_skill"]) == (scores.iou_baseline, scores.has_skill)
        assert re.search(rf"{each.id} .* {scores.iou_baseline:.2f} +{'yes' if scores.has_skill else 'no'}\n", printed)
    for arguments, message in (
        (["x"], "no run 'x'"),
        (["--buffer", "0"], "--buffer. Give 5 to 2000 m"),
        (["--class", "x"], "no class 'x'"),
    ):
        assert message in bandwise("compare", run.id, *arguments).err


def test_a_run_is_never_compared_with_itself_and_each_side_is_named_by_what_differs(workspace, farm):
    dataset = add_farm(workspace, farm)
    run = dataset.train("red", model="forest", steps=100)
    alone = json.loads(bandwise("compare", run.id, "--all", "--json").out)
    assert (len(alone["runs"]), alone["difference"], alone["fixed"], len(alone["zones"])) == (1, None, None, 2)
    assert "only run" in bandwise("compare", run.id).out
    with pytest.raises(InputError, match="Train another"):
        run.compare().overlaid()

    svm = dataset.train("red", model="svm", steps=100)
    assert run.compare().baseline.run.id == svm.id
    assert run.compare().names == ("forest, 100 pixels", "svm, 100 pixels")
    assert run.compare(run).baseline is None and "not compared with itself" in bandwise("compare", run.id, run.id).out
    again = dataset.sweep("red", "1", model="forest", steps=100, seed=1).runs[-1]
    assert run.compare().names == ("red at 10 m, seed 0", "red at 20 m, seed 1")
    assert svm.compare(again).names[1] == "red at 20 m, forest, 100 pixels, seed 1"


def test_runs_whose_titles_read_alike_are_named_by_their_own_bands(case):
    run, shared = case[0], ("blue", "green", "red", "nir")
    first, second = (
        replace(run, n_bands=5, configuration=replace(run.configuration, bands=(*shared, band)))
        for band in ("swir1", "swir2")
    )
    assert first.errors().name_of(second) == "5 bands at 20 m, with swir2"


def as_seen(colour, matrix):
    """CIELAB of an sRGB colour, after a matrix on linear light."""
    share = np.divide(colour, 255)
    light = (matrix @ np.where(share > 0.04045, ((share + 0.055) / 1.055) ** 2.4, share / 12.92)).clip(0, 1)
    xyz = np.array([[0.4339, 0.3762, 0.1899], [0.2126, 0.7152, 0.0722], [0.0177, 0.1095, 0.8728]]) @ light
    x, y, z = np.cbrt(xyz)
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def test_changes_have_colours_of_their_own_with_every_kind_of_colour_blindness(case):
    # Protanopia, deuteranopia and tritanopia, from Machado et al. (2009).
    eyes = [
        np.eye(3),
        np.array([[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]]),
        np.array([[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]]),
        np.array([[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]]),
    ]
    changes = case[0].compare().picture(case[0].errors().first_view()).palette
    pairs = combinations([*changes, colours.FALSE_POSITIVE, colours.FALSE_NEGATIVE], 2)
    assert min(np.linalg.norm(as_seen(a, eye) - as_seen(b, eye)) for (a, b), eye in product(pairs, eyes)) > 18


def test_errors_come_as_tables_features_figures_and_pictures(case):
    run, truth, predicted = case
    errors, wrong = run.errors(), truth != predicted
    assert errors.confusion_matrix().loc["positive", "negative"] == (truth & ~predicted).sum()
    patches = errors.patches()
    assert patches.area.sum() == pytest.approx(100 * wrong.sum())
    assert errors.worst().geometry[0].equals(patches.geometry[0].envelope)
    np.testing.assert_array_equal(errors.picture(errors.first_view()).values > 0, wrong)
    assert len(errors.overlap_figure("levels").data[0].y) == 2
    assert len(errors.threshold_figure().data) == 6
    for shown in (errors, run.compare(), run.explore("train")):
        assert "<img" in shown._repr_html_()
    assert run.explore().scores() == ("test set", run.explore("test").scores().scores)
    assert run.explore().scores().scores.iou == pytest.approx(run.scores.iou, abs=0.05)
    for refused in (
        errors.samples,
        lambda: errors.worst("x"),
        lambda: run.explore("x"),
        lambda: run.explore().scores(2),
    ):
        with pytest.raises(InputError):
            refused()


def test_the_suggested_threshold_comes_from_the_validation_set(workspace, farm):
    run = add_farm(workspace, farm).train(steps=20)
    curves, suggested = dict(list(run.errors().thresholds().groupby("set"))), run.errors().suggested_threshold()
    at_a_half = curves["test"]["iou"].iloc[49], curves["validation"]["iou"].iloc[49]
    assert at_a_half == pytest.approx((run.scores.iou, run.scores.iou_val))
    with database.writing(workspace.store) as connection:
        connection.execute("UPDATE probability_counts SET negatives = 0 WHERE part = 'test'")
    best = (1 + curves["validation"]["iou"].argmax()) / 100
    assert run.errors().suggested_threshold().threshold == suggested.threshold == best


@pytest.mark.parametrize("score", ["area_bias", "boundary_f", "gtc", "small_parcel_recall"])
def test_other_scores_are_fitted_with_intervals_around_them(swept, score):
    _, sweep = swept
    measured, scores = sweep.measurements(score), [run.scores[score] for run in sweep.runs]
    assert [point.score for point in measured.points] == scores
    if score == "small_parcel_recall":
        assert "too few of them hold" in measured.basis
    else:
        given = [(each, value) for each, value in zip(measured.test.scores.intervals, scores, strict=True) if each]
        assert len(given) > 10 and all(each.low < value < each.high for each, value in given)
    if score == "gtc":
        assert measured.fit("joint").c1 < 0
        # Falling is better here. Only the width of the interval may leave a band without a worth.
        traded = measured.fit("joint").bands_per_halving()
        assert traded.value is not None or "not distinguishable from 0" in traded.reason


def test_one_class_of_many_has_its_own_errors_and_its_own_fit(workspace, tmp_path):
    folder = write_farm(tmp_path, classes=3)
    run = add_farm(workspace, folder, positive=()).sweep("nir,red+nir", "0,1", steps=20).runs[0]
    truth, predicted = read_band(folder / "labels/test.tif"), read_band(run.errors().folder.prediction("test"))
    found = json.loads(bandwise("compare", run.id, "--class", "20", "--json").out)
    expected = [((truth != 20) & (predicted == 20)).sum(), ((truth == 20) & (predicted != 20)).sum()]
    assert [row["pixels"] for row in found["zones"]] == list(run.errors(20).zones()["pixels"]) == expected
    fit = json.loads(bandwise("fit", "farm", "--score", "iou:20", "--json").out)
    assert fit["points"][0]["score"] == pytest.approx(
        100 * ((truth == 20) & (predicted == 20)).sum() / ((truth == 20) | (predicted == 20)).sum()
    )
    assert "It has: iou, iou_coarse, miou, iou:10" in bandwise("fit", "farm", "--score", "goc").err
    run.dataset.with_classes("20=wheat")
    for named in ("20", "wheat"):
        assert list(run.errors(named).zones()["pixels"]) == expected
        assert "the IoU of wheat changes" in str(run.compare(class_name=named))


def test_with_folds_errors_in_view_are_the_held_out_ones_and_not_the_stored_models(workspace, farm):
    run = add_farm(workspace, farm, test=(), folds=2).train("red", steps=10)
    explored, wrong = run.explore("test"), mapped(run) != (read_band(farm / "labels/test.tif") == 20)
    for threshold in (0.1, 0.9):
        np.testing.assert_array_equal(explored.picture("errors", threshold).values > 0, wrong)
        assert explored.scores(threshold).scores.accuracy == pytest.approx(100 - 100 * wrong.mean())
    assert "held-out prediction" in explored.pixel(5, 5)
    run.sweep.prune(keep_best=0)
    assert run.explore().layers == ("imagery", "truth", "errors")


def test_a_run_on_samples_has_dots_a_comparison_and_an_export(workspace, tmp_path, monkeypatch):
    dataset, table = add_samples(workspace, tmp_path)
    run = dataset.train(model="forest", trees=10)
    fewer = dataset.train(model="forest", trees=10, dates=dataset.dates[:2], weights=False)
    samples, errors = run.errors().samples(), run.errors()
    wrong = (samples["predicted"] != table["label"].replace("grass", "non-cropland")).to_numpy()
    assert 100 - 100 * wrong.mean() == pytest.approx(run.scores.accuracy)
    np.testing.assert_allclose(samples.to_crs(4326).geometry.x, table["lon"])
    dots = errors.picture(errors.first_view())
    np.testing.assert_array_equal(dots.values > 0, wrong)
    np.testing.assert_allclose(seasons.lon_lat(dots.rows - 0.5, dots.cols - 0.5), table[["lon", "lat"]].T)
    missed = run.errors("rice").samples()["error"] == "false negative"
    np.testing.assert_array_equal(missed, wrong & (table["label"] == "rice"))

    explored = run.explore()
    assert explored.layers == ("imagery", "truth", "prediction", "errors")
    assert explored.scores().scores.iou == pytest.approx(run.scores.iou)
    made = run.predict(tmp_path / "series", tmp_path / "map.tif") and read_band(tmp_path / "map.tif")
    np.testing.assert_array_equal(explored.picture("prediction").values - 1, made)
    assert fewer.explore().layers == ("imagery", "truth", "errors")

    found = json.loads(bandwise("compare", fewer.id, "--all", "--export", tmp_path / "out", "--json").out)
    assert found["runs"][1]["run_id"] == run.id
    assert (found["fixed"] + found["stayed wrong"], found["zones"]) == (wrong.sum(), [])
    assert len(geopandas.read_file(found["exported"][0]["file"])) == len(table)
    assert "Test samples" in bandwise("compare", fewer.id).out
    with pytest.raises(InputError, match="no boundaries"):
        errors.zones()
    dataset.perform(RunChoice(fewer.sweep, fewer.configuration, fewer.seed).request)
    assert fewer.explore().pixel(3, 3)["prediction"] in dataset.legend.names

    monkeypatch.setattr(views, "SERIES_BYTES", 4 * 28 * 32**2)
    assert [view.window.shape for view in views.View.of_scene(dataset, dataset.scenes[0].name).values()] == [
        (32, 32)
    ] * 4


@pytest.mark.parametrize("located", [True, False])
def test_a_table_needs_no_weights_and_a_missing_run_takes_its_sweeps_settings(workspace, tmp_path, located):
    dataset, table = add_samples(workspace, tmp_path, imagery=False, located=located)
    run = dataset.train(model="forest", trees=7, balanced=True, period=30, weights=False)
    errors = run.errors()
    assert errors.has_map == located == ("<img" in errors._repr_html_())
    assert len(geopandas.read_file(errors.export(tmp_path / "out")[0])) == len(table)
    if located:
        assert len(run.explore().picture("truth").values) == len(table)
    else:
        with pytest.raises(InputError, match="no coordinates"):
            run.explore()
    choice = RunChoice(run.sweep, replace(run.configuration, dates=dataset.dates[:3]), run.seed)
    assert choice.run is None
    assert dataset.perform(choice.request).id == run.sweep.id
    assert choice.run.configuration.dates == dataset.dates[:3]
