"""The intervals of a crop study, and the probability sample behind its adjusted areas."""

import json

import numpy as np
import pandas as pd
import pytest
from pyproj import Transformer
from scipy.stats import binomtest

from bandwise import InputError, Workspace
from bandwise.metrics import accuracy, areas
from bandwise.metrics.blocks import BlockTallies
from benchmarks import crop_coverage
from tests.files import UTM, bandwise, north_up, read_band, write_raster
from tests.seasons import LABELS, lon_lat, toy_season, toy_table, write_season

VALUES, KINDS = toy_season()
# The imagery shows the top three rows of each maize field as maize, though they are rice: an error that no map avoids.
TRUTH = np.where((KINDS == 1) & (np.arange(64)[:, None] % 8 < 3), 2, KINDS)
TRUE_HA = np.bincount(TRUTH.ravel()) / 100


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    toy_table(VALUES, KINDS, 160).to_csv(folder / "samples.csv", index=False)
    settings = {"label_field": "label", "crops": "maize,rice,wheat", "method": "svm", "folds": 2}
    images = write_season(folder / "images", VALUES)
    return Workspace(folder / "home").crops(folder / "samples.csv", series=images, **settings)


def labelled(path, pixels):
    rows, cols = np.divmod(pixels, 64)
    lon, lat = lon_lat(rows, cols)
    pd.DataFrame({"lon": lon, "lat": lat, "label": LABELS[TRUTH[rows, cols]]}).to_csv(path, index=False)
    return path


def with_labels(points):
    x, y = Transformer.from_crs("EPSG:4326", UTM, always_xy=True).transform(points["lon"], points["lat"])
    cols, rows = (np.asarray(each, int) for each in ~north_up() @ (x, y))
    return points.assign(label=LABELS[TRUTH[rows, cols]])


def within(random, classes, counts):
    return np.concatenate([random.choice(np.flatnonzero(classes == each), n, False) for each, n in enumerate(counts)])


def test_drawn_points_once_labelled_correct_the_mapped_areas(study, tmp_path):
    asked = "crops", "map", study.study.series, tmp_path / "map.tif", "--samples", study.study.samples, "--overwrite"
    asked += "--label-field=label", "--crops=maize,rice,wheat", "--method=svm", "--folds=2", "--json"
    found = json.loads(bandwise(*asked, "--draw", tmp_path / "points.csv").out)
    assert "adjusted_ha" not in found["areas"][0] and "--draw" in found["area_note"]
    with_labels(pd.read_csv(tmp_path / "points.csv"))[:600].to_csv(tmp_path / "points.csv", index=False, sep=";")
    assert "new .csv file" in bandwise(*asked, "--draw", tmp_path / "points.csv").err
    found = pd.DataFrame(json.loads(bandwise(*asked, "--validation", tmp_path / "points.csv").out)["areas"])
    assert found["adjusted_ha"].to_numpy() == pytest.approx(TRUE_HA, abs=1.2)
    assert found["adjusted_ha_high"][1] < found["hectares"][1] and (found["adjusted_ha_margin"] > 0).all()
    assert (found["adjusted_ha_low"] < found["adjusted_ha_high"]).all() and found["ua_high"].max() <= 100 + 1e-9


def test_drawn_points_that_were_picked_over_or_are_another_maps_are_refused(study, tmp_path):
    study.map(draw=(path := tmp_path / "points.csv"))
    with pytest.raises(InputError, match=r"No point .* has a label"):
        study.map(validation=path)
    points = with_labels(pd.read_csv(path))
    for changed, message in (
        (points[points["label"] != "rice"], "without gaps"),
        (points.assign(drawn_for="map 0"), "weights are unknown"),
        (points.replace({"wheat": "cropland"}), "need a class for every point"),
    ):
        changed.to_csv(path, index=False)
        with pytest.raises(InputError, match=message):
            study.map(validation=path)


def test_random_gridded_and_stratified_points_are_taken_once_declared(study, tmp_path):
    random, mapped = np.random.default_rng(1), read_band(study.map().files["classes.tif"]).ravel()
    grid = (np.arange(1, 64, 3)[:, None] * 64 + np.arange(1, 64, 3)).ravel()
    for pixels in (random.choice(4096, 400, False), grid, within(random, mapped, [30, 200, 50, 50])):
        path = labelled(tmp_path / "points.csv", pixels)
        found = study.map(probability_sample=True, validation=path).to_frame()
        assert found["adjusted_ha"].to_numpy() == pytest.approx(TRUE_HA, abs=1.5)
    with pytest.raises(InputError, match="by which you declare"):
        study.map(validation=path)
    shares = pd.read_csv(study.study.samples)["label"].value_counts(normalize=True)[LABELS].to_numpy()
    assert study.map(probability_sample=True).to_frame()["adjusted_ha"].to_numpy() == pytest.approx(
        40.96 * shares, 1e-3
    )


def test_points_that_plainly_are_no_probability_sample_are_refused(study, tmp_path):
    random, pixels = np.random.default_rng(2), np.arange(4096).reshape(64, 64)
    clusters = [pixels[row : row + 3, col : col + 3].ravel() for row, col in random.integers(60, size=(25, 2))]
    for path, message in (
        (labelled(tmp_path / "clusters.csv", np.concatenate(clusters)), "clustered"),
        (labelled(tmp_path / "roads.csv", pixels[[12, 44]].ravel()), "clustered"),
        (labelled(tmp_path / "west.csv", random.choice(pixels[:, :40].ravel(), 200, False)), "leave parts of the map"),
        (labelled(tmp_path / "quota.csv", within(random, TRUTH.ravel(), [100] * 4)), "a set number for each label"),
        (labelled(tmp_path / "no_wheat.csv", within(random, KINDS.ravel(), [60, 60, 60, 0])), "has 0 in wheat"),
        (study.study.samples, "160 of them were trained on"),
        (write_raster(tmp_path / "true.tif", TRUTH.astype(np.uint8)), "labelled maize|share a field"),
    ):
        with pytest.raises(InputError, match=message):
            study.map(probability_sample=True, validation=path)


def test_own_samples_in_which_a_class_was_sought_out_adjust_nothing(workspace, study, tmp_path):
    path = labelled(tmp_path / "own.csv", within(np.random.default_rng(0), KINDS.ravel(), [20, 20, 20, 90]))
    own = workspace.crops(path, series=study.study.series, label_field="label", crops="wheat", method="svm", folds=2)
    with pytest.raises(InputError, match=r"sought out.*`draw`"):
        own.map(probability_sample=True)


def test_one_stratum_gives_wilsons_interval_and_an_error_free_map_still_has_width():
    found = areas.stratified(np.array([[47, 0], [3, 0]]), np.array([1.0, 0])).area
    assert (found.low[1], found.high[1]) == pytest.approx(tuple(binomtest(3, 50).proportion_ci(method="wilson")))
    found = areas.stratified(np.diag([100, 50]), np.array([94.0, 6])).area
    assert found.high[1] - 6 == pytest.approx(94 * binomtest(0, 100).proportion_ci(method="wilson").high, 1e-4)


@pytest.mark.parametrize("pixels", [1, 200])
def test_thirty_fields_without_an_error_are_thirty_trials_however_many_their_pixels(pixels):
    rows = np.array([(field, 0, 0, field % 2, field % 2, pixels) for field in range(30)])
    found = accuracy.assess(BlockTallies.from_counts(rows, 2, 1), "ab")
    exact = 100 * binomtest(30, 30).proportion_ci().low
    assert found.accuracy.low == pytest.approx(exact, abs=2) and found.accuracy.high == 100
    assert found.kappa.low < 0.8 and found.classes[0].recall.low < 80


def test_intervals_cover_the_truth():
    for likeness in (0.999, 0.6):
        found = crop_coverage.accuracy_coverage(likeness, fields=30, trials=400, seed=7)
        assert 93 <= np.mean([covered for covered, withheld in found.values() if withheld < 50]) <= 97
    for name in crop_coverage.MAPS:
        assert all(93 <= covered <= 97 for covered, _ in crop_coverage.area_coverage(name, 100, 3000, 7).values())
