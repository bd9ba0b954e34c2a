import json
import shutil
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from threadpoolctl import threadpool_limits

from bandwise.core.readings import SampleReading
from bandwise.crops import model
from bandwise.crops.assessment import Judge
from bandwise.crops.settings import CropSettings
from bandwise.models.stages import steps_for
from bandwise.data import series
from bandwise.store import database
from bandwise.workflows.crops import loading
from bandwise.workflows.crops.request import Inputs, Study
from tests.files import bandwise, north_up, read_band, write_raster
from tests.seasons import DATES, FIELD, LABELS, lon_lat, toy_season, toy_table, write_season

VALUES, KINDS = toy_season()
CROPS = "--label-field", "label", "--crops", "maize,rice,wheat"


def crops(*arguments):
    done = bandwise("crops", *arguments, "--json")
    assert done.status == 0, done.err
    return json.loads(done.out)


def refusal(*arguments):
    done = bandwise("crops", *arguments)
    assert done.status == 2
    return done.err


@pytest.fixture
def table(tmp_path):
    toy_table(*toy_season(noise=600)).to_csv(tmp_path / "samples.csv", index=False)
    return tmp_path / "samples.csv"


@pytest.fixture
def images(tmp_path):
    return write_season(tmp_path / "images", VALUES)


def judge_of(workspace, path, series=None, **settings):
    inputs = Inputs(samples=path, series=series, sample_reading=SampleReading(label_field="label"))
    return Judge(*loading.load(workspace, Study(inputs=inputs, settings=CropSettings(crops=(CROPS[-1],), **settings))))


def write_fields(path):
    def outline(row, col):
        return shapely.Polygon(
            zip(*lon_lat(np.array([0, 0, 7.9, 7.9]) + row - 0.45, np.array([0, 7.9, 7.9, 0]) + col - 0.45), strict=True)
        )

    features = [
        {
            "type": "Feature",
            "properties": {"label": LABELS[KINDS[row, col]]},
            "geometry": outline(row, col).__geo_interface__,
        }
        for row in range(0, 64, FIELD)
        for col in range(0, 64, FIELD)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def test_the_stages_add_up_and_go_into_the_database(workspace, table):
    found = crops("assess", table, *CROPS)
    overall, mask = np.array(found["overall"]["matrix"]), np.array(found["cropland"]["matrix"])
    counts = pd.read_csv(table)["label"].value_counts()[LABELS].tolist()
    assert overall.sum(1).tolist() == counts and np.sum(found["crops"]["matrix"], 1).tolist() == counts[1:]
    assert mask.tolist() == [[overall[0, 0], overall[0, 1:].sum()], [overall[1:, 0].sum(), overall[1:, 1:].sum()]]
    assert 85 < found["overall"]["oa_low"] < found["overall"]["oa"] == pytest.approx(100 * overall.trace() / 240)
    rows = database.rows(workspace, "FROM crop_scores WHERE source = 'local' AND class IS NULL")
    assert {row["stage"]: row["kappa"] for row in rows} == {
        stage: found[stage]["kappa"] for stage in ("cropland", "crops", "overall")
    }
    assert crops("assess", table, *CROPS, "--split", "random")["overall"]["n"] == pytest.approx(72, abs=3)


def test_a_folds_labels_cannot_reach_its_own_predictions(workspace, table):
    judge = judge_of(workspace, table, method="svm-svm")
    steps, held = steps_for(judge.samples, "svm-svm"), judge.folds.numbers == 2
    before = judge.held_out(steps).classes
    judge.samples.classes[held] = np.roll(judge.samples.classes[held], 1)
    after = Judge(judge.samples, judge.folds).held_out(steps).classes
    assert (before[held] == after[held]).all() and (before[~held] != after[~held]).any()


@pytest.mark.parametrize("split", ["blocks", "random"])
def test_no_field_is_parted(workspace, images, tmp_path, split):
    judge = judge_of(workspace, write_fields(tmp_path / "fields.geojson"), str(images), split=split)
    rows, cols = judge.samples.places.pixels(loading.series_of(Inputs(samples=tmp_path, series=str(images))).grid)
    assert (LABELS[KINDS[rows.astype(int), cols.astype(int)]] == judge.samples.places.labels).all()
    by_field = pd.Series(judge.folds.numbers).groupby(rows // FIELD * 100 + cols // FIELD).nunique()
    assert len(by_field) == 64 and by_field.max() == 1


def test_seasons_and_xus_preset(workspace, table):
    own = steps_for(judge_of(workspace, table, seasons=("Wheat=03-01:05-31",)).samples, "svm-forest")
    assert [(step.name, str(step.features.season), step.passes) for step in own[1:]] == [
        ("wheat", "03-01:05-31", (1, 2)),
        ("maize, rice", "01-01:12-31", ()),
    ]
    found = crops("assess", table, *CROPS, "--preset", "xu", "--folds", "2")
    assert found["learners"] == [
        "cropland: SVM, γ 20, C 10 (2 of 2)",
        "wheat: forest of 320 trees, bag 0.53, 4 features a split, 140 leaves at most (2 of 2)",
        "maize, rice: forest of 360 trees, bag 0.58, 4 features a split, 140 leaves at most (2 of 2)",
    ]


def test_cropland_of_no_known_crop_trains_the_mask_alone(table):
    found = crops("assess", table, "--label-field=label", "--crops=maize,rice", "--cropland=wheat", "--method=svm")
    wheat = (pd.read_csv(table)["label"] == "wheat").sum()
    assert (found["cropland"]["n"], found["overall"]["n"]) == (240, 240 - wheat)
    found = crops("assess", table, "--label-field=label", "--crops=maize,rice", "--cropland=wheat", "--method=svm-svm")
    assert found["cropland"]["oa"] > 90


def test_a_map_is_right_whatever_its_windows_and_its_model_serves_another_year(workspace, table, tmp_path, monkeypatch):
    classes = np.full((len(DATES), 1, 64, 64), 4, np.uint16)
    classes[2, 0, 20:40], classes[:, 0, 0, :5] = 9, 8
    values = np.concatenate([np.where(classes == 4, VALUES, 7000), classes], 1)
    found = crops("map", write_season(tmp_path / "images", values), "--samples", table, *CROPS, tmp_path / "map.tif")
    mapped = read_band(tmp_path / "map.tif")
    assert (mapped[0, :5] == 255).all() and (mapped == KINDS).mean() > 0.99
    assert (read_band(tmp_path / "map_cropland.tif") == np.where(mapped == 255, 255, mapped > 0)).all()
    with rasterio.open(tmp_path / "map.tif") as raster:
        assert raster.transform == north_up() and raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
    assert [row["hectares"] for row in found["areas"]] == pytest.approx(np.bincount(mapped.ravel())[:4] / 100, rel=1e-3)
    assert "adjusted_ha" not in found["areas"][0]

    monkeypatch.setattr(series, "USUAL_SIDE", 24)
    later = write_season(
        tmp_path / "later", values, [day + timedelta(365) for day in DATES], tiled=True, blockxsize=16, blockysize=16
    )
    monkeypatch.setattr(model, "PLACES_PER_TASK", 100)
    with threadpool_limits(2):
        crops("apply", tmp_path / "map_model.safetensors", later, tmp_path / "later.tif")
    assert (read_band(tmp_path / "later.tif") == mapped).all()
    assert "needs imagery from 2022-04-03" in refusal(
        "apply", tmp_path / "map_model.safetensors", later / "*0[45]??.tif", tmp_path / "x.tif"
    )
    assert "exists" in refusal("map", tmp_path / "images", "--samples", table, *CROPS, tmp_path / "map.tif")


def test_adjusted_areas_only_for_a_declared_sample_of_points(images, table, tmp_path):
    asked = "map", images, *CROPS, "--method=svm", tmp_path / "map.tif", "--overwrite"
    check = toy_table(VALUES, KINDS, 300, seed=1)
    check.loc[check.index[check["label"] == "grass"][:20], "label"] = "rice"
    check.to_csv(tmp_path / "check.csv", index=False)
    assert "by which you declare" in refusal(*asked, "--samples", table, "--validation", tmp_path / "check.csv")
    grass, _, rice, _ = crops(
        *asked, "--samples", table, "--probability-sample", "--validation", tmp_path / "check.csv"
    )["areas"]
    moved = grass["hectares"] * 20 / (20 + (check["label"] == "grass").sum())
    assert rice["adjusted_ha"] == pytest.approx(rice["hectares"] + moved, rel=0.02) and rice["adjusted_ha_margin"] > 0.5
    assert "held-out" in crops(*asked, "--samples", table, "--probability-sample")["area_note"]
    assert "were trained on" in refusal(*asked, "--samples", table, "--probability-sample", "--validation", table)
    assert "share a field" in refusal(
        *asked, "--samples", write_fields(tmp_path / "fields.geojson"), "--probability-sample"
    )


def test_other_maps_are_aligned_reduced_and_scored(images, table, tmp_path):
    reference = write_raster(tmp_path / "true.tif", (KINDS + 10).astype(np.uint8))
    cover = np.where((KINDS == 1) | (KINDS == 2), 40, 10).astype(np.uint8)
    product = write_raster(
        tmp_path / "ESA_WorldCover.tif",
        np.pad(cover[::2, ::2], 3),
        transform=north_up(399_940, 5_300_060, 20),
        nodata=0,
    )
    asked = "map", images, "--samples", table, *CROPS, "--method=svm", tmp_path / "map.tif", "--product", product
    assert "Say which are cropland" in refusal(*asked, "--reference", reference)
    ours, _, theirs = crops(*asked, "--reference", f"{reference}=11,12,13")["products"]
    missed = (KINDS == 3).sum() / (KINDS > 0).sum()
    assert [theirs["area_bias"], theirs["on_pixels"]["pa"], theirs["on_pixels"]["ua"]] == pytest.approx(
        [-100 * missed, 100 - 100 * missed, 100]
    )
    assert theirs["at_samples"]["oa"] == pytest.approx(100 * (pd.read_csv(table)["label"] != "wheat").mean())
    mask = read_band(tmp_path / "map_cropland.tif")
    assert ours["on_pixels"]["oa"] == pytest.approx(100 * (mask == (KINDS > 0)).mean())
    assert (read_band(tmp_path / "map_errors.tif") == mask + 2 * (KINDS > 0)).all()
    assert (read_band(tmp_path / "map_agreement_ESA_WorldCover.tif") == mask + 2 * (cover == 40)).all()


def test_a_map_without_any_other_ground_is_refused(images, table, tmp_path):
    everything = "--label-field=label", "--crops=grass,maize,rice,wheat", "--method=svm-svm"
    assert crops("assess", table, *everything)["cropland"]["oa"] is None
    assert "Every sample is cropland" in refusal("map", images, "--samples", table, *everything, tmp_path / "map.tif")
    assert not list(tmp_path.glob("*map*"))


def test_the_experiments_find_what_was_built_in(tmp_path):
    values, kinds = toy_season(noise=300)
    values[:, 0], values[:2] = values[0, 0].mean(), values[:2].mean((2, 3), keepdims=True)
    samples = toy_table(values + np.random.default_rng(0).integers(99, size=values.shape), kinds)
    samples.filter(regex="^(l|B02|B11)").to_csv(path := tmp_path / "samples.csv", index=False)
    asked = path, *CROPS, "--folds=2"
    _, blue, swir = crops("drop", *asked, "--features=B02,swir1")["rows"]
    assert swir["change_high"] < -30 and blue["change"] > -5 and swir["classes"][1]["change"] < -20
    rows = crops("dates", *asked, "--method=svm")["rows"]
    assert [row["oa"] < 45 for row in rows if row["dates kept"] == "cut short"] == [True, True, False, False, False]
    methods = crops("methods", *asked)
    assert [row["method"] for row in methods["rows"] if row["oa"] > 70] == ["svm-forest", "svm-svm", "forest", "svm"]
    mask, forest = (pd.DataFrame(each) for each in crops("tuning", *asked)["surfaces"].values())
    assert mask.groupby("C")["oa"].max().idxmin() == 0.1 and forest.groupby("bag")["oa"].mean().idxmin() == 0.05
    means = samples.groupby("label")["B11_20210622"]
    apart = crops("profiles", *asked, "--between", "maize", "wheat")["rows"][7 + 4]
    assert apart["difference"] == pytest.approx((means.mean()["maize"] - means.mean()["wheat"]) / 1e4, abs=1e-5)
    assert crops("profiles", *asked, "--feature=B11")["rows"][7 + 4]["median"] == pytest.approx(
        means.median()["maize"] / 1e4
    )


def test_a_changed_file_is_not_answered_from_what_was_kept(table, tmp_path):
    before = crops("assess", table, *CROPS, "--method=svm")["overall"]["n"]
    pd.read_csv(table)[:200].to_csv(tmp_path / "fewer.csv", index=False)
    shutil.move(tmp_path / "fewer.csv", table)
    assert (before, crops("assess", table, *CROPS, "--method=svm")["overall"]["n"]) == (240, 200)


def test_maps_written_beside_their_series_are_not_taken_for_imagery(images, table):
    asked = "map", images, "--samples", table, *CROPS, "--method=svm", images / "map.tif", "--overwrite"
    hectares = sum(row["hectares"] for row in crops(*asked)["areas"][1:])
    assert crops(*asked, "--reference-ha", hectares / 1.25)["products"][0]["area_bias"] == pytest.approx(25)
