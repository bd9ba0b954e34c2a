import json
from dataclasses import replace

import numpy as np
import pyogrio
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from bandwise.analysis import iso_iou
from bandwise.analysis.errors import recurrence, shapes, worst, zones
from bandwise.analysis.errors.inspection import Inspected
from bandwise.core.configuration import Configuration
from bandwise.metrics import shapes
from bandwise.store import database, results
from bandwise.workflows.choose_sweep import choose_sweep
from tests.files import add_farm, bandwise, read_band, write_farm
from tests.test_shapes import f_score, global_errors, match
from tests.test_sweep import sweep_runs


@pytest.fixture(scope="module")
def case(swept):
    """The toy farm's red run at level 1, with its truth and prediction as whole arrays."""
    workspace, sweep = swept
    inspected = Inspected.of(workspace, sweep.run_id(Configuration(("red",), 1), 0))
    return inspected, read_band(workspace.root / "files/labels/test.tif") == 20, mapped(inspected.folder)


def mapped(folder):
    return read_band(folder.prediction("test")) == 1


def test_a_runs_shape_columns_follow_from_its_whole_arrays(case):
    inspected, truth, predicted = case
    run, (parcels, count) = inspected.run, ndimage.label(truth)
    assert run["boundary_f"] == pytest.approx(f_score(np.int8(truth), np.int8(predicted), 3))
    assert [run["goc"], run["guc"], run["gtc"]] == pytest.approx(100 * global_errors(match(truth, predicted)), abs=0.05)
    small = truth & (np.bincount(parcels.ravel()) < 100)[parcels]
    assert run["small_parcel_recall"] == pytest.approx(100 * predicted[small].mean())
    by_size = shapes.by_parcel_size(inspected.ground, inspected.folder)
    assert sum(row["true parcels"] for row in by_size) == count
    assert sum(row["share of false negatives %"] for row in by_size[:2]) == pytest.approx(
        100 * (small & ~predicted).sum() / (truth & ~predicted).sum()
    )


@settings(max_examples=6)
@given(st.integers(33, 150), st.sampled_from([5, 20, 64]))
def test_windowed_results_equal_whole_array_ones(case, side, buffer):
    inspected, truth, predicted = case
    whole, run = inspected.ground, inspected.folder
    windowed = replace(whole, side=side)
    np.testing.assert_array_equal(shapes.block_sums(windowed, run, 32), shapes.block_sums(whole, run, 32))
    assert worst.worst_tiles(windowed, run) == worst.worst_tiles(whole, run)
    assert [place.area for place in worst.worst_patches(windowed, run)] == [
        place.area for place in worst.worst_patches(whole, run)
    ]
    near = ndimage.distance_transform_edt(~shapes.edges(np.int8(truth))) + 0.5 <= buffer / 10
    found = zones.by_zone(windowed, run, buffer)
    for row, possible in zip(found, (~truth, truth), strict=True):
        wrong = possible & (truth != predicted)
        assert (row["at boundaries %"], row["by chance %"]) == pytest.approx(
            (100 * near[wrong].mean(), 100 * near[possible].mean())
        )
    times = sum(mapped(each) != truth for each in inspected.sibling_folders[:3])
    np.testing.assert_array_equal(
        recurrence.recurrence(windowed, inspected.sibling_folders[:3]).times_wrong, np.bincount(times.ravel())
    )


def test_a_sweep_leaves_every_overlap_rate_in_the_database(case):
    inspected, truth, predicted = case
    baseline = Inspected.of(inspected.workspace, inspected.usual_baseline["run_id"])
    assert str(baseline.configuration) == "green+red+nir at level 0"
    rates = results.details(inspected.workspace, "overlap_rates", [inspected.run["run_id"]])
    assert len(rates) == 15 * 2
    rate = next(
        each for each in rates if (each["baseline_id"], each["error"]) == (baseline.run["run_id"], "false positive")
    )
    assert rate["ror"] == pytest.approx(100 * predicted[mapped(baseline.folder) & ~truth].mean())
    assert rate["chance"] == pytest.approx(100 * predicted[~truth].mean())


def test_compare_reports_and_exports(case, tmp_path, monkeypatch):
    inspected, truth, predicted = case
    monkeypatch.setenv("BANDWISE_HOME", str(inspected.workspace.root))
    found = json.loads(bandwise("compare", inspected.run["run_id"], "--all", "--export", tmp_path, "--json").out)
    baseline = Inspected.of(inspected.workspace, found["runs"][1]["run_id"])
    now, before = predicted != truth, mapped(baseline.folder) != truth
    assert [found["fixed"], found["broke"], found["stayed wrong"]] == [
        (before & ~now).sum(),
        (now & ~before).sum(),
        (now & before).sum(),
    ]
    assert found["overlap"][1]["ror"] == pytest.approx(100 * now[before & truth].mean())
    assert found["difference"] == pytest.approx(inspected.run["iou"] - baseline.run["iou"])
    assert found["difference_low"] < found["difference"] < found["difference_high"] < 0
    assert len(found["sweep_overlap"]) == 14 * 2

    overlay, patches = (each["file"] for each in found["exported"])
    np.testing.assert_array_equal(read_band(overlay), now * (1 + truth))
    with rasterio.open(overlay) as raster:
        assert (raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"], raster.crs.to_epsg()) == ("COG", 32631)
    table = pyogrio.read_arrow(patches)[1].sort_by([("hectares", "descending")])
    assert table.num_rows == sum(ndimage.label(now & side)[1] for side in (truth, ~truth))
    assert (table["class"][0].as_py(), table["hectares"][0].as_py()) == (
        found["worst_patches"][0]["error"],
        pytest.approx(found["worst_patches"][0]["ha"], rel=2e-3),
    )
    assert "exists" in bandwise("compare", inspected.run["run_id"], "--export", tmp_path).err
    assert "Within 20 m of a true boundary" in bandwise("compare", inspected.run["run_id"]).out
    for arguments, message in (
        (["x"], "no run 'x'"),
        (["--buffer", "0"], "Give 5 to 2000 m"),
        (["--class", "x"], "no class 'x'"),
    ):
        assert message in bandwise("compare", inspected.run["run_id"], *arguments).err


def test_the_suggested_threshold_comes_from_validation_ground(workspace, farm):
    add_farm(workspace, farm)
    (run,) = sweep_runs(workspace)
    inspected = Inspected.of(workspace, run["run_id"])
    curves, suggested = inspected.threshold_curves(), inspected.suggested_threshold()
    assert (curves["test"]["iou"][49], curves["validation"]["iou"][49]) == pytest.approx((run["iou"], run["iou_val"]))
    with database.writing(workspace) as connection:
        connection.execute("UPDATE probability_counts SET negatives = 0 WHERE part = 'test'")
    assert (
        inspected.suggested_threshold()["threshold"]
        == suggested["threshold"]
        == (1 + curves["validation"]["iou"].argmax()) / 100
    )


@pytest.mark.parametrize("score", ["area_bias", "boundary_f", "gtc", "small_parcel_recall"])
def test_other_scores_are_fitted_with_draws_centred_on_them(swept, score):
    workspace, sweep = swept
    evidence = iso_iou.gather(workspace, choose_sweep(workspace, "farm"), score)
    scores = [run[score] for run in results.runs(workspace, sweep.id)]
    assert [point.score for point in evidence.points] == scores
    assert (np.abs(np.nanmedian(evidence.draws, axis=0) - scores) < np.nanstd(evidence.draws, axis=0)).all()
    if score == "gtc":
        assert evidence.fit("joint").terms["c1"] < 0
        assert evidence.fit("joint").bands_per_halving().value is not None


def test_one_class_of_many_has_its_own_errors_and_its_own_fit(workspace, tmp_path):
    folder = write_farm(tmp_path, classes=3)
    add_farm(workspace, folder, positive=())
    run = sweep_runs(workspace, bands="nir,red+nir", levels="0,1")[0]
    truth = read_band(folder / "labels/test.tif")
    predicted = read_band(Inspected.of(workspace, run["run_id"]).folder.prediction("test"))
    found = json.loads(bandwise("compare", run["run_id"], "--class", "20", "--json").out)
    assert [row["pixels"] for row in found["zones"]] == [
        ((truth != 20) & (predicted == 20)).sum(),
        ((truth == 20) & (predicted != 20)).sum(),
    ]
    fit = json.loads(bandwise("fit", "farm", "--score", "iou:20", "--json").out)
    assert fit["points"][0]["score"] == pytest.approx(
        100 * ((truth == 20) & (predicted == 20)).sum() / ((truth == 20) | (predicted == 20)).sum()
    )
    assert "It has: iou, iou_coarse, miou, iou:10" in bandwise("fit", "farm", "--score", "goc").err
