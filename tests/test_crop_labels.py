"""Which samples a crop study uses, and as what: the sorting of labels, periods of validity, and conflicts."""

import gzip
import json
import tracemalloc
from datetime import date, timedelta

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

from bandwise import InputError
from bandwise.data import csv_files
from bandwise.data.crop_names import is_plainly_a_crop
from tests.files import UTM, bandwise, north_up, read_band
from tests.seasons import BANDS, DATES, FIELD, LABELS, split_of, toy_season, toy_table, write_season

VALUES, KINDS = toy_season()
TABLE = toy_table(VALUES, KINDS, 120)
QUICK = "--label-field=label", "--method=svm", "--folds=2"


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return write_season(tmp_path_factory.mktemp("images"), VALUES)


def saved(tmp_path, table, **options):
    table.to_csv(tmp_path / "samples.csv", index=False, **options)
    return tmp_path / "samples.csv"


def samples_of(workspace, path, crops="maize,rice,wheat", **settings):
    return split_of(workspace.crops(path, label_field="label", crops=crops, **settings)).samples


def parcels():
    corners = [(row, col) for row in range(0, 64, FIELD) for col in range(0, 64, FIELD)]
    shapes = [shapely.box(*north_up() @ (col, row + FIELD), *north_up() @ (col + FIELD, row)) for row, col in corners]
    return geopandas.GeoDataFrame({"label": [LABELS[KINDS[each]] for each in corners]}, geometry=shapes, crs=UTM)


def test_wheat_that_is_not_chosen_is_mapped_as_another_crop_and_that_is_said_first(images, tmp_path):
    done = bandwise(
        "crops", "map", images, tmp_path / "map.tif", "--samples", saved(tmp_path, TABLE), *QUICK, "--crops=rice,maize"
    )
    assert done.out.splitlines()[:3] == ["Crops: rice; maize.", "Other crops: wheat.", "Not cropland: grass."]
    assert (read_band(tmp_path / "map.tif") == np.array([0, 2, 1, 3])[KINDS]).mean() > 0.98
    assert (read_band(tmp_path / "map_cropland.tif") == (KINDS > 0)).mean() > 0.98


def test_labels_are_sorted_as_asked_and_all_of_them_once_any_non_cropland_is_named(workspace, tmp_path):
    path = saved(tmp_path, TABLE.replace({"grass": "0", "maize": "12", "rice": "11", "wheat": "13"}))
    found = samples_of(workspace, path, "12,11", other_crops=13, non_cropland=0)
    assert found.legend.codes == (0, 11, 12, 14) and (found.classes == 3).sum() == (TABLE["label"] == "wheat").sum()
    with pytest.raises(InputError, match="these are not: 13"):
        samples_of(workspace, path, "12,11", non_cropland=0)
    with pytest.raises(InputError, match="'13' is in both `other_crops` and `non_cropland`"):
        samples_of(workspace, path, "12,11", other_crops=13, non_cropland=[0, 13])
    found = samples_of(
        workspace, saved(tmp_path, TABLE.replace({"rice": "Cropland"})), "maize", non_cropland="grass,wheat"
    )
    assert found.sorting.non_cropland == ("grass", "wheat") and found.sorting.cropland == ("Cropland",)


def test_crops_are_told_by_their_names():
    crops = "Wheat", "winter_common_soft_wheat", "SpringBarley", "Potatoes", "Spring_crops", "Vårbyg", "Blé", "Maíz"
    others = "other", "fallow_land_not_crop", "Non-crop", "rye grass", "Deciduous_forest", "peatland", "cottonwood", "1"
    assert all(map(is_plainly_a_crop, crops)) and not any(map(is_plainly_a_crop, others))


@pytest.mark.parametrize(
    ("now", "then"),
    [
        ({"from": "2021-01-01", "to": "2021-12-31"}, {"from": "2020-01-01", "to": "2020-12-31"}),
        (
            {"Start Date": "01/10/2020", "End Date": "30/09/2021"},
            {"Start Date": "01/10/2021", "End Date": "30/09/2022"},
        ),
        ({"valid_from": 2019, "valid_to": ""}, {"valid_from": 2018, "valid_to": 2020}),
        ({"from": "2021-03", "to": "9999-12-31"}, {"from": "2021-09", "to": "2021-12"}),
        ({"Year": 2021.0}, {"Year": 2022.0}),
        ({"season": "2020/21"}, {"season": "2019/20"}),
        ({"valid_time": "2021-09-01"}, {"valid_time": "2020-06-01"}),
    ],
    ids=lambda columns: " ".join(map(str, columns.values())),
)
def test_only_the_samples_of_the_imagerys_season_are_used(workspace, tmp_path, now, then):
    table = pd.concat([TABLE[:50].assign(label="sunflower", **then), TABLE.assign(**now)])
    found = samples_of(workspace, saved(tmp_path, table), "maize,sunflower,rice,wheat")
    assert found.places.labels.tolist() == TABLE["label"].tolist() and found.legend.codes == (0, 1, 3, 4)
    assert "50 samples not valid in the imagery's season" in found.places.notes[0]


def test_a_season_that_cannot_be_told_is_refused_and_a_year_settles_it(workspace, tmp_path):
    path = saved(tmp_path, TABLE.assign(year=2019, season="kharif"))
    with pytest.raises(InputError, match=r"2019-01-01 to 2019-12-31, and none in .*`year`"):
        samples_of(workspace, path)
    assert len(samples_of(workspace, path, year=2019).classes) == len(TABLE)
    winter = TABLE.rename(columns=lambda name: name.replace("202104", "202009").replace("202105", "202010"))
    path = saved(tmp_path, winter.assign(year=[2020, 2021] * 60))
    with pytest.raises(InputError, match=r"several years.*`year`"):
        samples_of(workspace, path)
    assert samples_of(workspace, path, year=2021).places.labels.tolist() == TABLE["label"][1::2].tolist()


def long(table, later=0):
    parts = (
        table[["lon", "lat", "label"]].assign(
            date=day + timedelta(later),
            year=(day + timedelta(later)).year,
            **{band: table[f"{band}_{day:%Y%m%d}"] for band in BANDS},
        )
        for day in DATES
    )
    return pd.concat(parts)


def test_a_long_table_of_two_years_gives_one_and_a_season_over_new_year_stays_whole(workspace, tmp_path):
    path = saved(tmp_path, pd.concat([long(TABLE.assign(label=np.roll(TABLE["label"], 1)), -365), long(TABLE)]))
    found = samples_of(workspace, path, year=2021)
    assert found.patch.dates == tuple(DATES) and found.places.labels.tolist() == TABLE["label"].tolist()
    found = samples_of(workspace, saved(tmp_path, long(TABLE, -150)))
    assert len(found.classes) == len(TABLE) and not np.isnan(found.patch.pixels).any()


@pytest.mark.parametrize("form", [lambda table: table, long], ids=["wide", "long"])
def test_two_labels_at_one_place_are_both_left_out(workspace, tmp_path, form):
    found = samples_of(workspace, saved(tmp_path, form(pd.concat([TABLE, TABLE[:7].assign(label="forest")]))))
    assert found.places.labels.tolist() == TABLE["label"][7:].tolist()
    assert "Left out: 14 samples in conflict, with another label at the same place." in found.places.notes


@pytest.mark.parametrize(("name", "as_points"), [("a.gpkg", False), ("a.shp", False), ("a.geojson", True)])
def test_vector_samples_of_another_year_or_in_conflict_are_left_out(workspace, images, tmp_path, name, as_points):
    def during(year, features):
        return features.assign(**{"from": pd.Timestamp(year, 1, 1).date().isoformat(), "to": f"{year}-12-31"})

    own = parcels()
    earlier, rival = during(2020, own[:20].assign(label="forest")), during(2021, own[60:].assign(label="forest"))
    features = pd.concat([during(2021, own[2:]), earlier, rival], ignore_index=True)
    features.assign(geometry=features.centroid if as_points else features.geometry).to_file(tmp_path / name)
    found = samples_of(workspace, tmp_path / name, series=images, outside="background")
    rows, cols = (each.astype(int) for each in found.places.pixels(workspace.dataset("a").scenes[0].grid))
    assert (LABELS[KINDS[rows, cols]] == found.places.labels).all()
    assert set(rows // FIELD * 8 + cols // FIELD) == set(range(2, 60))
    assert [note.split()[2] for note in found.places.notes if note.startswith("Left out")] == ["20", "8"]


def test_a_vector_file_may_give_its_dates_in_milliseconds(workspace, images, tmp_path):
    start = np.where(np.arange(64) < 10, 1_577_836_800_000, 1_609_459_200_000)
    parcels().assign(start=start, end=start + 364 * 86_400_000, season=1.5).to_file(tmp_path / "a.geojson")
    assert len(samples_of(workspace, tmp_path / "a.geojson", series=images).classes) == 54 * FIELD**2


def test_without_non_cropland_every_command_gives_crop_types_alone_and_says_so(images, tmp_path):
    asked = saved(tmp_path, TABLE[TABLE["label"] != "grass"]), *QUICK, "--crops=maize,rice,wheat"
    for task in ("assess", "tuning", "drop", "profiles"):
        assert "crop types alone" in bandwise("crops", task, *asked).out.splitlines()[1]
    found = json.loads(bandwise("crops", "map", images, tmp_path / "map.tif", "--samples", *asked, "--json").out)
    assert found["labels"]["crop_types_alone"] and found["cropland"]["oa"] is None and found["crops"]["oa"] > 95
    assert {row["hectares"] for row in found["areas"]} == {None}
    assert (read_band(tmp_path / "map.tif") == KINDS)[KINDS > 0].mean() > 0.98
    assert (
        "crop types alone"
        in bandwise("crops", "apply", tmp_path / "map_model.safetensors", images, tmp_path / "b.tif").out
    )
    assert not list(tmp_path.glob("*cropland*"))


def test_labels_that_the_imagery_cannot_tell_have_no_skill(tmp_path):
    labels = np.random.default_rng(0).permutation(["maize"] * 102 + ["grass"] * 18)
    asked = saved(tmp_path, TABLE.assign(label=labels)), *QUICK, "--crops=maize"
    found = json.loads(bandwise("crops", "assess", *asked, "--json").out)["overall"]
    assert (found["oa_baseline"], found["has_skill"]) == (85, False)
    assert found["classes"][1]["f1_baseline"] == pytest.approx(200 * 102 / (120 + 102))
    assert "No skill" in bandwise("crops", "assess", *asked).out and "No skill" in bandwise("crops", "drop", *asked).out
    found = json.loads(bandwise("crops", "assess", saved(tmp_path, TABLE), *asked[1:], "--json").out)["overall"]
    assert found["has_skill"] and found["oa_baseline"] == pytest.approx(
        100 * TABLE["label"].isin(["rice", "wheat"]).mean()
    )


def test_a_dropped_band_takes_the_indices_made_from_it(workspace, tmp_path):
    values = np.random.default_rng(0).integers(900, 1100, VALUES.shape)
    values[:, 2] = VALUES[:, 2]
    table = toy_table(values, KINDS, 120)
    for day in DATES:
        nir, red = (table[f"{band}_{day:%Y%m%d}"] for band in ("B08", "B04"))
        table[f"NDVI_{day:%Y%m%d}"] = (nir - red) / (nir + red)
    asked = "crops", "drop", saved(tmp_path, table), *QUICK, "--crops=maize,rice,wheat", "--features=B08,B11"
    _, nir, swir = json.loads(bandwise(*asked, "--json").out)["rows"]
    assert nir["oa"] < 50 < swir["oa"] and swir["also_dropped"] == ["ndbi"] and not nir["has_skill"]
    assert "Dropping nir also drops the indices made from it: ndvi, evi, ndbi." in bandwise(*asked).out


def test_a_table_whose_values_step_by_1000_in_january_2022_reads_as_the_harmonised_one(workspace, tmp_path):
    days = [date(2021, 12, 1) + timedelta(20 * number) for number in range(len(DATES))]
    table = TABLE.rename(
        columns={f"{b}_{old:%Y%m%d}": f"{b}_{new:%Y%m%d}" for b in BANDS for old, new in zip(DATES, days, strict=True)}
    )
    clean = samples_of(workspace, saved(tmp_path, table))
    raised = table.assign(**{name: table[name] + 1000 for name in table.columns[3:] if name[4:] >= "20220125"})
    assert np.allclose(samples_of(workspace, saved(tmp_path, raised)).patch.pixels, clean.patch.pixels)


@pytest.mark.parametrize(("name", "limit", "message"), [("a.csv.gz", 20_000_000, "1 GB"), ("a.csv", 1 << 30, "50,000")])
def test_too_large_a_table_is_refused_without_being_held(workspace, tmp_path, monkeypatch, name, limit, message):
    header, row = TABLE[:1].to_csv(index=False).encode().splitlines(keepends=True)
    content = header + row * 200_000
    (tmp_path / name).write_bytes(gzip.compress(content, 1) if name.endswith(".gz") else content)
    monkeypatch.setattr(csv_files, "MOST_CHARACTERS", limit)
    study = workspace.crops(tmp_path / name, label_field="label", crops="maize")
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            study.labels()
        assert tracemalloc.get_traced_memory()[1] < len(content) / 3
    finally:
        tracemalloc.stop()
