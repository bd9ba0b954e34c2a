"""What a pixel's number means: the same reflectance however it is stored, and offsets that are wrong or undeclared."""

import json
import re
from datetime import date, timedelta

import numpy as np
import pytest
import rasterio

from bandwise import InputError, Workspace
from bandwise.core.calibration import Calibration
from bandwise.data.finding import find_images
from bandwise.data.harmonising import harmonised, table_reflectance
from bandwise.data.sources import Regions
from tests.files import add_farm, bandwise, draft_farm, north_up, read_band, write_raster
from tests.seasons import DATES, LABELS, toy_season, toy_table, write_season
from tests.test_series import MISSING, found_in, series_in, whole
from tests.toys import toy_scene

BANDS = ("blue", "green", "red", "nir")
CROSSING = [date(2021, 11, 5) + timedelta(25 * number) for number in range(7)]
IS_LATER = np.array([day >= date(2022, 1, 25) for day in CROSSING])[:, None, None, None]
SEASON, KINDS = toy_season(32)
LANDSAT = "LC08_L2SP_028030_{:%Y%m%d}_20211224_02_T1"


def land(seed=0, soil=(700, 950, 1100, 2200), leaf=(250, 520, 300, 4000)):
    """Fields of bare soil and of a green crop, as reflectance × 10000, and which are which."""
    labels = toy_scene((128, 128), seed=seed)[1]
    noise = np.random.default_rng(seed).normal(0, 50, (4, 128, 128))
    return np.uint16((np.array([soil, leaf]).T[:, labels] + noise).clip(1)), labels


PIXELS, FIELDS = land()


def tagged(path, scale, offset):
    with rasterio.open(path, "r+") as raster:
        raster.scales, raster.offsets = [scale] * raster.count, [offset] * raster.count
    return path


def read(folder, **keywords):
    """The first scene of a folder's dataset, as it is read."""
    if not (folder / "labels").exists():
        write_raster(folder / "labels/a.tif", FIELDS)
    dataset = draft_farm(folder, **{"bands": (), "positive": 1, "test": ()} | keywords)
    return Regions(dataset).whole(0).read(dataset.scenes[0].grid.whole)


def band_files(folder, pixels, name="{}.tif", words=("B02", "B03", "B04", "B08")):
    for word, values in zip(words, pixels, strict=True):
        write_raster(folder / "images" / name.format(word), values)
    return folder / "images"


def write_item(folder, properties, fields, name="item.json"):
    words = dict(zip(BANDS, ("B02", "B03", "B04", "B08"), strict=True))
    assets = {band: {"href": f"https://example.com/S2A_1/{word}.tif?sig=1", **fields} for band, word in words.items()}
    properties = {"datetime": "2022-06-01T10:00:00Z", **properties}
    item = {"type": "Feature", "stac_version": "1.0.0", "id": "S2A_1", "properties": properties, "assets": assets}
    (folder / name).write_text(json.dumps(item))


RASTER_BANDS = {"raster:bands": [{"nodata": 0, "scale": 1e-4, "offset": -0.1}]}


@pytest.mark.parametrize(
    ("raised", "properties", "fields"),
    [
        (1000, {}, RASTER_BANDS),
        (1000, {"earthsearch:boa_offset_applied": False}, RASTER_BANDS),
        (0, {"earthsearch:boa_offset_applied": True}, RASTER_BANDS),
        (0, {"sentinel:boa_offset_applied": True, "sentinel:processing_baseline": "04.00"}, {}),
        (1000, {"s2:processing_baseline": "05.10"}, {}),
        (0, {"s2:processing_baseline": "02.12"}, {}),
        (1000, {}, {"raster:scale": 1e-4, "raster:offset": -0.1}),
    ],
)
def test_a_stac_item_beside_the_files_gives_their_scaling(tmp_path, raised, properties, fields):
    write_item(band_files(tmp_path, PIXELS + raised), properties, fields)
    assert read(tmp_path).pixels == pytest.approx(PIXELS / 1e4, abs=1e-7)
    series = series_in(tmp_path / "images")
    assert series.dates == (date(2022, 6, 1),) and (whole(series)[0] == PIXELS).all()


def test_an_item_does_not_speak_for_other_files_and_a_cut_one_is_refused(tmp_path):
    write_raster(tmp_path / "images/a.tif", PIXELS, descriptions=BANDS)
    write_item(tmp_path / "images", {}, RASTER_BANDS)
    assert (read(tmp_path).pixels == PIXELS).all()
    item = tmp_path / "images/item.json"
    item.write_text(item.read_text()[:-40])
    with pytest.raises(InputError, match=r"item\.json cannot be read as a STAC item"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("name", "keys", "scale", "offset"),
    [
        ("S2A_28QCH_20200714_0_L2A", ("B02", "B03", "B04", "B08"), 1e-4, 0),
        ("S2B_MSIL2A_20190629T212529_R043_T06VVN_20201006T080531", ("B02", "B03", "B04", "B08"), 1e-4, 0),
        ("LC08_L2SP_028030_20200114_20200824_02_T1_SR", ("blue", "green", "red", "nir08"), 2.75e-5, -0.2),
    ],
)
def test_items_of_three_catalogues(real_data, tmp_path, name, keys, scale, offset):
    text = (real_data / f"stac/{name}.json").read_text()
    files = [json.loads(text)["assets"][key]["href"].rpartition("/")[2] for key in keys]
    stored = np.uint16(np.rint((PIXELS / 1e4 - offset) / scale))
    (band_files(tmp_path, stored, "{}", files) / f"{name}.json").write_text(text)
    assert read(tmp_path).pixels == pytest.approx(PIXELS / 1e4, abs=2e-5)


@pytest.mark.parametrize("way", ["tags", "boa tag", "netcdf tags", "metadata beside", "given", "given as reflectance"])
def test_other_ways_to_declare_an_offset(tmp_path, way):
    path, keywords = write_raster(tmp_path / "images/a.tif", PIXELS + 1000, descriptions=BANDS), {}
    with rasterio.open(path, "r+") as raster:
        if way == "tags":
            raster.scales, raster.offsets = [1e-4] * 4, [-0.1] * 4
        elif way == "boa tag":
            raster.scales = [1e-4] * 4
            raster.update_tags(BOA_ADD_OFFSET=-1000)
        elif way == "netcdf tags":
            raster.update_tags(scale_factor=1e-4, add_offset=-0.1)
        elif way == "metadata beside":
            path.with_name("MTD_MSIL2A.xml").write_text("<a><BOA_ADD_OFFSET>-1000</BOA_ADD_OFFSET></a>")
        else:
            keywords = {"scale": 1e-4, "offset": -1000 if way == "given" else -0.1}
    assert read(tmp_path, **keywords).pixels == pytest.approx(PIXELS / 1e4, abs=1e-7)


def write_landsat(folder, day, pixels):
    stored, quality = np.uint16(np.rint((pixels / 1e4 + 0.2) / 2.75e-5)), np.full(FIELDS.shape, 21824, np.uint16)
    stored[:, 5, 5], quality[5, 5], quality[10:20, :7] = 0, 1, 21824 | np.left_shift(1, np.arange(1, 8)) & 63
    band_files(folder, stored, f"{LANDSAT.format(day)}_SR_{{}}.TIF", ("B2", "B3", "B4", "B5"))
    write_raster(folder / f"images/{LANDSAT.format(day)}_QA_PIXEL.TIF", quality)
    write_raster(folder / f"images/{LANDSAT.format(day)}_QA_RADSAT.TIF", 0 * quality)
    clear = np.ones(FIELDS.shape, bool)
    clear[5, 5] = clear[10:20, :5] = False
    return clear


def test_landsat_has_its_own_scaling_fill_and_clouds(tmp_path):
    clear = write_landsat(tmp_path, DATES[0], PIXELS)
    for images in (tmp_path / "images", tmp_path / "images/*_SR_B*"):
        patch = read(tmp_path, images=images)
        assert patch.bands == BANDS and (patch.valid == clear).all()
        assert patch.pixels[:, clear] == pytest.approx(PIXELS[:, clear] / 1e4, abs=2e-5)
    write_landsat(tmp_path, DATES[1], PIXELS)
    assert (whole(series_in(tmp_path / "images")) == np.where(clear, PIXELS.astype(int), MISSING)).all()


def test_landsats_metadata_gives_level_2s_scaling_and_scaled_files_are_left_alone(tmp_path):
    name, words = LANDSAT.format(DATES[0]), ("B2", "B3", "B4", "B5")
    folder = band_files(tmp_path, PIXELS, f"{name}_SR_{{}}.TIF", words)
    assert (whole(series_in(folder))[0] == PIXELS).all()
    band_files(tmp_path, PIXELS * 2 + 4000, f"{name}_SR_{{}}.TIF", words)
    groups = {"LEVEL1_RADIOMETRIC_RESCALING": (2e-5, -0.1), "LEVEL2_SURFACE_REFLECTANCE_PARAMETERS": (5e-5, -0.2)}
    lines = [
        f"GROUP = {group}\n REFLECTANCE_MULT_BAND_{number} = {scale:E}\n REFLECTANCE_ADD_BAND_{number} = {offset}"
        for group, (scale, offset) in groups.items()
        for number in range(2, 6)
    ]
    (folder / f"{name}_MTL.txt").write_text("\n".join(lines))
    assert read(tmp_path).pixels == pytest.approx(PIXELS / 1e4, abs=1e-7)


def remedy(refusal, place=0):
    """The keywords that a message suggests: of its first sentence that has any, or of a later one."""
    sentences = [re.findall(r'`(\w+)="?([^"`]+)"?`', each) for each in re.split(r"[.,] ", str(refusal.value))]
    return dict([each for each in sentences if each][place])


@pytest.mark.parametrize("stored", [PIXELS, np.float32(PIXELS / 1e4)])
def test_an_offset_that_was_taken_off_already_is_refused_with_a_remedy(tmp_path, stored):
    tagged(write_raster(tmp_path / "images/a.tif", stored, descriptions=BANDS), 1e-4, -0.1)
    with pytest.raises(InputError, match="already") as refusal:
        read(tmp_path)
    assert read(tmp_path, **remedy(refusal)).pixels == pytest.approx(PIXELS / 1e4, abs=1e-7)


def test_a_series_with_wrong_tags_on_some_dates_is_given_a_remedy_for_each(tmp_path):
    raised = np.array([1, 1, 0, 0, 1, 0, 1], np.uint16)[:, None, None, None]
    season = SEASON - np.uint16([300, 300, 0, 0])[:, None, None].clip(0, SEASON.min((0, 2, 3))[:, None, None] - 1)
    for path in write_season(tmp_path, season + 1000 * raised).iterdir():
        tagged(path, 1e-4, -0.1)
    with pytest.raises(InputError, match=r"2021-05-13.*impossible.*already taken off") as refusal:
        series_in(tmp_path)
    assert (whole(series_in(tmp_path, **remedy(refusal))) == season).all()


def test_an_offset_that_is_given_does_not_spoil_products_that_have_none(real_data):
    assets = found_in(real_data / "herault/S2A_MSIL2A_20180[16]*", offset=-1000).assets
    assert {asset.offset for asset in assets} == {0}


def test_an_offset_of_1000_on_reflectance_of_0_to_1_is_refused(tmp_path):
    write_raster(tmp_path / "images/a.tif", np.float32(PIXELS / 1e4), descriptions=BANDS)
    for reading in (lambda **given: read(tmp_path, **given), lambda **given: series_in(tmp_path / "images", **given)):
        with pytest.raises(InputError, match="holds reflectance of 0 to 1, which an offset of -1000 cannot apply to"):
            reading(offset=-1000)
    with pytest.raises(InputError, match="-1000@2022-01-25"):
        series_in(tmp_path / "images", offset="-1000@January")


@pytest.mark.parametrize("unit", [1, 1e4])
def test_the_step_of_january_2022_is_taken_off_a_series(tmp_path, unit):
    stored = SEASON + np.uint16(1000) * IS_LATER
    write_season(tmp_path, stored if unit == 1 else np.float32(stored / unit), CROSSING)
    assert "Took Sentinel-2's offset of 1,000 off 2022-02-13, 2022-03-10, 2022-04-04" in found_in(tmp_path).notes[-1]
    assert (whole(series_in(tmp_path)) == SEASON).all()
    assert (whole(series_in(tmp_path, offset=f"{-1000 / unit:g}@2022-01-25")) == SEASON).all()
    assert (whole(series_in(tmp_path, offset=0)) == stored).all()
    with pytest.raises(InputError, match=r"2021-11-05.*impossible") as refusal:
        series_in(tmp_path, offset=-1000 / unit)
    assert (whole(series_in(tmp_path, **remedy(refusal))) == SEASON).all()


def test_a_step_in_doubt_is_refused_with_its_dates_and_one_hazy_date_is_no_step(tmp_path):
    def crossing(name, raised):
        return write_season(tmp_path / name, SEASON + np.uint16(raised)[:, None, None, None], CROSSING)

    with pytest.raises(InputError, match="darkest pixels of 2022-02-13, 2022-04-04 are") as refusal:
        series_in(crossing("mixed", [0, 0, 0, 0, 1000, 0, 1000]))
    assert (whole(series_in(tmp_path / "mixed", **remedy(refusal))) == SEASON).all()
    for name, haze in (("plain", [0] * 7), ("hazy", [0, 900, 0, 0, 0, 1000, 0]), ("bright", [1000] * 7)):
        assert (whole(series_in(crossing(name, haze)))[:, 0, 0, 0] == SEASON[:, 0, 0, 0] + haze).all()


def test_a_step_between_bare_soil_and_a_crop_is_not_overlooked(tmp_path):
    bare = land(soil=(1000, 1300, 1600, 2200), leaf=(1100, 1400, 1700, 2300))[0]
    for day, pixels in (("20211001", bare), ("20211101", bare), ("20220501", PIXELS + 1000)):
        write_raster(tmp_path / f"S2_{day}.tif", pixels, descriptions=BANDS)
    with pytest.raises(InputError, match="darkest pixels of 2022-05-01") as refusal:
        series_in(tmp_path)
    assert (whole(series_in(tmp_path, **remedy(refusal))) == [bare, bare, PIXELS]).all()


def test_the_step_is_taken_off_a_table(tmp_path):
    values = SEASON.reshape(7, 4, -1).astype(float)
    bands = "blue", "red", "nir", "swir1"
    found, notes = table_reflectance(values + 1000 * IS_LATER[..., 0], bands, CROSSING, Calibration(), tmp_path)
    assert (found == values / 1e4).all() and "2022-02-13" in notes[0]


@pytest.mark.parametrize("dated", [True, False])
def test_scenes_from_either_side_of_the_step(tmp_path, dated):
    for seed, day in enumerate(("20210601", "20220601", "20230601")):
        (pixels, labels), name = land(seed), f"scene_{day if dated else seed}.tif"
        place = {"transform": north_up(400_000 + 5000 * seed)}
        write_raster(tmp_path / "images" / name, pixels + 1000 * bool(seed), descriptions=BANDS, **place)
        write_raster(tmp_path / "labels" / name, labels, **place)
    if dated:
        scenes = draft_farm(tmp_path, bands=(), positive=1, test=()).scenes
        assert [{asset.offset for asset in scene.assets} for scene in scenes] == [{0}, {-1000}, {-1000}]
    else:
        with pytest.raises(InputError, match=r"scene_1, scene_2 are brighter"):
            read(tmp_path)


@pytest.mark.parametrize("site", ["site_a", "site_b"])
def test_a_real_season_with_haze_is_left_alone_and_loses_a_step(real_data, tmp_path, site):
    """Moved in time so that it crosses the day of the step, with its cloud mask and without."""
    paths = sorted((real_data / "flanders" / site / "images").iterdir())[::2]
    for raised, count in ((0, 10), (0, 11), (1000, 10), (1000, 11)):
        for number, path in enumerate(paths):
            day = date(2022, 1, 25) + timedelta(10 * (number - len(paths) // 2))
            with rasterio.open(path) as raster:
                values, names = raster.read()[:count], raster.descriptions[:count]
            values[:10] += np.uint16(raised * (day >= date(2022, 1, 25))) * (values[:10] > 0)
            write_raster(tmp_path / f"S2_{day}.tif", values, descriptions=names, nodata=0)
        assets = [asset for asset in found_in(tmp_path).assets if not asset.is_mask]
        assert [-1e4 * each.offset for each in assets] == pytest.approx(
            [raised * (each.date >= date(2022, 1, 25)) for each in assets]
        )


@pytest.mark.parametrize("name", ["s2glc", "korea", "australia"])
def test_real_scenes_are_left_alone(real_data, name):
    images = find_images(sorted((real_data / name / "images").iterdir())[:: 4 if name == "s2glc" else 3])
    described = [image.describe(BANDS if name == "s2glc" else ("red", "green", "blue")) for image in images]
    assets, notes = harmonised(described, Calibration())
    assert not notes and {(each.offset, each.fill, each.collar or ()) for own in assets for each in own} == {
        (0, (), ())
    }


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A run on plain reflectance, and one on files that carry the offset without saying so."""
    workspace, trained = Workspace(tmp_path_factory.mktemp("shifted")), {}
    for raised in (0, 1000):
        folder = workspace.root / f"files{raised}"
        write_raster(folder / "images/a.tif", PIXELS + raised)
        write_raster(folder / "labels/a.tif", FIELDS)
        trained[raised] = add_farm(workspace, folder, f"by{raised}", bands=BANDS, positive=1, test=()).train(steps=10)
    return trained


def probabilities(run, image, **keywords):
    """In percent. They tell readings apart where the classes of so short a training would not."""
    out = image.with_name("percent.tif")
    run.predict(image, image.with_name("classes.tif"), probabilities=out, overwrite=True, **keywords)
    return read_band(out).astype(int)


def mapped(run, folder, pixels, **keywords):
    return probabilities(run, write_raster(folder / "in.tif", pixels, descriptions=BANDS), **keywords)


@pytest.mark.parametrize(
    ("trained", "shifted"),
    [
        (0, lambda pixels: pixels + 1000),
        (0, lambda pixels: pixels + 2000),
        (0, lambda pixels: np.int16(pixels) - 1000),
        (1000, lambda pixels: pixels - 1000),
    ],
)
def test_a_shifted_image_is_refused_with_the_offset_that_corrects_it(runs, tmp_path, trained, shifted):
    pixels = land(5, soil=(600, 900, 1000, 2000), leaf=(300, 600, 350, 4100))[0] + trained
    expected = mapped(runs[trained], tmp_path, pixels)
    with pytest.raises(InputError, match="An offset would do that") as refusal:
        mapped(runs[trained], tmp_path, shifted(pixels))
    assert (mapped(runs[trained], tmp_path, shifted(pixels), **remedy(refusal)) == expected).all()
    assert (mapped(runs[trained], tmp_path, shifted(pixels), **remedy(refusal, 1)) != expected).any()


@pytest.mark.parametrize(
    ("soil", "leaf"),
    [
        ((1300, 1900, 2600, 3200), (1100, 1600, 2200, 2900)),  # desert
        ((1050, 1350, 1300, 1900), (1150, 1450, 1400, 2100)),  # a town
        ((900, 1000, 1000, 2400), (750, 900, 650, 3800)),  # haze
        ((250, 350, 200, 120), (200, 350, 220, 2600)),  # a lake in a forest
    ],
)
def test_other_land_and_seasons_are_mapped(runs, tmp_path, soil, leaf):
    assert mapped(runs[0], tmp_path, land(5, soil, leaf)[0]).max() <= 100


def test_the_command_takes_a_scale_and_an_offset(runs, tmp_path, monkeypatch):
    monkeypatch.setenv("BANDWISE_HOME", str(runs[0].workspace.root))
    expected, image = mapped(runs[0], tmp_path, PIXELS), tmp_path / "other.tif"
    command = "predict", runs[0].id, image, tmp_path / "c.tif", "--probabilities", tmp_path / "map.tif", "--overwrite"
    for stored, flags in ((PIXELS + 1000, "--offset -1000"), (np.float32(PIXELS / 1e4), "--scale 10000")):
        write_raster(image, stored, descriptions=BANDS)
        assert flags in (refused := bandwise(*command)).err and refused.status == 2
        assert bandwise(*command, *flags.split()).status == 0
        assert (read_band(tmp_path / "map.tif") == expected).mean() > 0.99


def test_a_scene_is_mapped_with_the_offset_that_it_was_added_with(workspace, tmp_path, runs):
    image = write_raster(tmp_path / "images/a.tif", PIXELS + 1000)
    write_raster(tmp_path / "labels/a.tif", FIELDS)
    run = add_farm(workspace, tmp_path, bands=BANDS, positive=1, test=(), offset=-1000).train(steps=10)
    assert (probabilities(run, image) == mapped(runs[0], tmp_path, PIXELS)).all()


def test_a_shifted_series_is_refused_by_a_crop_model(workspace, tmp_path):
    toy_table(SEASON, KINDS).to_csv(tmp_path / "samples.csv", index=False)
    study = workspace.crops(tmp_path / "samples.csv", label_field="label", crops=LABELS[1:], method="svm", folds=2)
    run = study.dataset.train(model="svm")
    with pytest.raises(InputError, match=r"the series is about 0\.1 higher") as refusal:
        run.predict(write_season(tmp_path / "raised", SEASON + 1000), tmp_path / "a.tif")
    corrected = run.predict(tmp_path / "raised", tmp_path / "a.tif", **remedy(refusal))
    plain = run.predict(write_season(tmp_path / "plain", SEASON), tmp_path / "b.tif")
    assert (read_band(corrected.path) == read_band(plain.path)).all()
