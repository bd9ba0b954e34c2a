"""Which pixels are missing: fill that no tag declares, collars, what a file declares, and clouds."""

from datetime import date

import numpy as np
import pytest
import rasterio

from bandwise import InputError
from bandwise.core.assets import Asset
from bandwise.core.windows import Window
from bandwise.data import misreading
from bandwise.data.describing import EFFORTS
from bandwise.data.finding import find_images
from bandwise.data.reader import Reader
from bandwise.data.sources import Regions
from tests.files import add_farm, draft_farm, north_up, read_band, write_raster
from tests.seasons import DATES, toy_season
from tests.test_series import MISSING, found_in, series_in, whole
from tests.toys import BANDS, toy_scene

PIXELS, LABELS = toy_scene((160, 176))
BYTES = np.uint8(PIXELS // 8)
WHOLE = Window.whole(LABELS.shape)
LARGEST = float(np.finfo(np.float32).max)


def added(folder, pixels=None, bands=BANDS, **profile):
    """The dataset of one scene, and all of that scene as it is read."""
    if pixels is not None:
        write_raster(folder / "images/a.tif", pixels, **profile)
    write_raster(folder / "labels/a.tif", LABELS)
    dataset = draft_farm(folder, bands=bands, positive=1, test=())
    return dataset, Regions(dataset).whole(0).read(WHOLE)


def reader_of(path, purpose="dataset", bands=BANDS):
    (image,) = find_images([path])
    return Reader(image.describe(bands, purpose).assets, image.grid)


@pytest.mark.parametrize("in_bands", [slice(None), slice(1, 2)])
@pytest.mark.parametrize(
    ("dtype", "fill"),
    [
        ("int16", -9999),
        ("int16", -32768),
        ("int16", 32767),
        ("uint16", 65535),
        ("int32", -(2**31)),
        ("float32", -9999),
        ("float32", -LARGEST),
        ("float32", 3.4e38),
        ("float64", -1.7976931348623157e308),
    ],
)
def test_untagged_fill_is_nodata_and_is_counted(tmp_path, dtype, fill, in_bands):
    pixels, gone = PIXELS.astype(dtype), np.zeros(LABELS.shape, bool)
    gone[:, :3] = gone[80, 90] = True
    pixels[in_bands, gone] = fill
    dataset, patch = added(tmp_path, pixels)
    assert (patch.valid == ~gone).all() and (patch.pixels == PIXELS * ~gone).all()
    assert any("nodata: 481 pixels of" in note for note in dataset.notes)


def test_a_collar_of_zeros_is_nodata_after_an_offset_was_taken_off_it(tmp_path):
    pixels = PIXELS + 1000
    pixels[:, :9] = 0
    assert (added(tmp_path, (np.float32(pixels) - 1000) / 10_000)[1].valid == (pixels[0] > 0)).all()


def test_an_index_keeps_its_own_scale_and_its_low_values_beside_fill(tmp_path):
    ndvi = np.linspace(-10_000, 9000, 400).astype(np.int16).reshape(20, 20)
    ndvi[3, 3] = -9999
    write_raster(tmp_path / "S2_20210511.tif", np.stack([0 * ndvi + 300, ndvi]), descriptions=("B4", "NDVI"))
    series = series_in(tmp_path, scale=2e-4)
    found = dict(zip(series.bands, whole(series)[0], strict=True))
    assert (found["red"] == 600).all() and (found["ndvi"] == np.where(ndvi == -9999, MISSING, ndvi)).all()


def test_a_plain_file_has_plain_assets(tmp_path):
    pixels = PIXELS.copy()
    pixels[:, :, :5] = 0
    dataset, patch = added(tmp_path, pixels)
    assert {(each.scale, each.offset, each.fill, each.collar) for each in dataset.scenes[0].assets} == {
        (1, 0, (), None)
    }
    assert patch.valid.sum() == 160 * 171 and any("800 pixels of 0" in note for note in dataset.notes)


@pytest.mark.parametrize(("dtype", "top"), [("uint8", 255), ("uint16", 65535)])
def test_a_white_collar_is_nodata_and_saturated_land_is_not(tmp_path, dtype, top):
    rows, cols = np.indices(LABELS.shape)
    glare = np.exp(-(rows**2 + (cols - 90) ** 2) / 3000)
    bright = ((PIXELS / 2000 + 1.2 * glare).clip(0, 1) * top).astype(dtype)
    assert (bright == top).all(0).sum() > 2000
    assert added(tmp_path / "bright", bright)[1].valid.all()

    collar, pixels = rows + cols < 50, (PIXELS / 2000 * top).astype(dtype)
    pixels[:, collar] = pixels[:, 100:103, 100:103] = top
    assert (added(tmp_path / "collar", pixels)[1].valid == ~collar).all()


@pytest.mark.parametrize("declared_by", ["alpha", "mask", "nodata"])
def test_black_pixels_are_data_where_the_file_declares_its_own_gaps(tmp_path, declared_by):
    pixels, opaque = BYTES.copy(), np.full(LABELS.shape, 255, np.uint8)
    pixels[:, :40, :40], opaque[-10:] = 0, 0
    path = tmp_path / "images/a.tif"
    if declared_by == "alpha":
        write_raster(path, np.concatenate([pixels, opaque[None]]), photometric="rgb", alpha="yes")
    elif declared_by == "nodata":
        write_raster(path, np.where(opaque, pixels, 255), nodata=255)
    else:
        with rasterio.open(write_raster(path, pixels), "r+") as raster:
            raster.write_mask(opaque)
    assert (added(tmp_path)[1].valid == (opaque > 0)).all()


@pytest.mark.parametrize("purpose", ["dataset", "prediction"])
def test_undeclared_zeros_are_nodata_only_as_a_collar_or_a_gap_in_whatever_window(tmp_path, purpose, monkeypatch):
    monkeypatch.setitem(EFFORTS, "prediction", (0, "spots"))
    pixels = np.uint8(toy_scene((400, 400))[0] // 8)
    rows, cols = np.indices((400, 400))
    gone = (
        (rows < (300 - cols) / 40) | ((abs(rows - 200) < 12) & (abs(cols - 200) < 12)) | ((rows == 350) & (cols > 99))
    )
    specks = (rows % 50 > 44) & (cols % 60 > 52) & (rows < 300)
    pixels[:, gone | specks] = 0
    reader = reader_of(write_raster(tmp_path / "a.tif", pixels), purpose)
    for side in (400, 100, 37):
        valid = np.zeros_like(gone)
        for window in reader.grid.whole.tiles(side):
            valid[window.within(reader.grid.whole)] = reader.read(window).valid
        assert (valid == ~gone).all()


def test_fill_does_not_bleed_when_a_band_is_resampled(tmp_path):
    coarse = np.full((80, 88), 2000, np.int16)
    coarse[:40], coarse[60, 60], coarse[70:, :10] = 2001, -9999, -32768
    write_raster(tmp_path / "images/a_red.tif", PIXELS[1])
    write_raster(tmp_path / "images/a_swir1.tif", coarse, transform=north_up(size=20))
    patch = added(tmp_path, bands=())[1]
    assert (patch.valid == (coarse > 0).repeat(2, 0).repeat(2, 1)).all()
    assert patch.pixels[1][patch.valid] == pytest.approx(2000.5, abs=0.501)


def test_a_run_is_the_same_whether_fill_is_tagged_or_not(workspace, tmp_path):
    pixels, maps = PIXELS.astype(np.float32), []
    pixels[:, :, :20] = -9999
    for name, nodata in (("tagged", -9999), ("untagged", None)):
        image = write_raster(tmp_path / name / "images/a.tif", pixels, nodata=nodata)
        write_raster(tmp_path / name / "labels/a.tif", LABELS)
        run = add_farm(workspace, tmp_path / name, name, positive=1, test=()).train(steps=10)
        run.predict(image, tmp_path / f"{name}.tif", probabilities=tmp_path / f"{name}_percent.tif")
        maps.append(read_band(tmp_path / f"{name}_percent.tif"))
    assert (maps[0] == maps[1]).all() and ((maps[1] == 255) == (pixels[0] < 0)).all()


CLOUD = np.zeros(LABELS.shape, bool)
CLOUD[20:60, 30:80] = True
MASKS = {
    "SCL": (9, 4),
    "QA60": (1024, 0),
    "QA_PIXEL": (22280, 21824),
    "Fmask": (2, 64),
    "probability": (41, 40),
    "MSK_CLDPRB": (90, 0),
}


@pytest.mark.parametrize("layout", ["described", "named", "band file", "beside"])
@pytest.mark.parametrize("name", MASKS)
def test_a_scenes_clouds_are_masked(tmp_path, name, layout):
    mask, bands = np.where(CLOUD, *MASKS[name]).astype(np.uint16), ()
    stack = np.concatenate([PIXELS[:1], mask[None], PIXELS[1:]])
    if layout == "described":
        write_raster(tmp_path / "images/a.tif", stack, descriptions=("green", name, "red", "nir"))
    elif layout == "named":
        write_raster(tmp_path / "images/a.tif", stack)
        bands = "green", name, "red", "nir"
    else:
        write_raster(tmp_path / f"images/a_{name}_20m.tif", mask[::2, ::2], transform=north_up(size=20))
        if layout == "beside":
            write_raster(tmp_path / "images/a.tif", PIXELS, descriptions=BANDS)
        for band, values in zip(BANDS, PIXELS, strict=True) if layout == "band file" else ():
            write_raster(tmp_path / f"images/a_{band}_10m.tif", values)
    dataset, patch = added(tmp_path, bands=bands)
    assert dataset.bands == BANDS and (patch.valid == ~CLOUD).all()
    assert (Regions(dataset).whole(0).read_labels(WHOLE)[CLOUD] == -1).all()
    assert any("about 7 % of the pixels, are masked" in note for note in dataset.notes)


def test_clouds_are_not_mapped_and_a_maps_own_probabilities_are_no_mask(swept, tmp_path):
    run = swept[1].runs[0]
    image = write_raster(tmp_path / "in/a.tif", PIXELS, descriptions=BANDS)
    run.predict(image, tmp_path / "first.tif", probabilities=tmp_path / "in/a_cloud_probability.tif")
    assert read_band(run.predict(image, tmp_path / "second.tif").path).max() == 1
    write_raster(tmp_path / "in/a_SCL.tif", np.where(CLOUD, 8, 5).astype(np.uint8))
    assert ((read_band(run.predict(image, tmp_path / "third.tif").path) == 255) == CLOUD).all()
    write_raster(tmp_path / "in/a_SCL.tif", np.full(CLOUD.shape, 9, np.uint8))
    with pytest.raises(InputError, match="cloud or nodata throughout"):
        run.predict(image, tmp_path / "fourth.tif")
    write_raster(tmp_path / "in/b.tif", PIXELS, descriptions=BANDS)
    clouded, clear = run.predict(tmp_path / "in/?.tif", tmp_path / "maps")
    assert read_band(clouded.path).min() == 255 and read_band(clear.path).max() == 1


def test_planetscopes_udm2_is_a_mask(tmp_path):
    write_raster(tmp_path / "images/20210511_2408_3B_AnalyticMS_SR_clip.tif", PIXELS, descriptions=BANDS)
    write_raster(tmp_path / "images/20210511_2408_3B_udm2_clip.tif", np.uint8([~CLOUD, *[CLOUD] * 7]))
    assert (added(tmp_path)[1].valid == ~CLOUD).all()
    assert ((whole(series_in(tmp_path / "images")) == MISSING) == CLOUD).all()


def test_a_products_clouds_are_masked_in_a_single_scene(real_data):
    (image,) = find_images(sorted(real_data.glob("ireland/**/*_B*.jp2")))
    classes = read_band(next(real_data.glob("ireland/**/*_SCL_*.jp2")))
    valid = Reader(image.assets(), image.grid).read(image.grid.whole).valid
    assert not valid[np.isin(classes, (3, 8, 9, 10))].any() and valid[classes == 4].mean() > 0.999


@pytest.mark.parametrize("nothing", [0, 65535])
def test_an_empty_qa60_is_no_mask_and_a_probability_is_one(tmp_path, nothing):
    values = toy_season(16)[0] / np.float32(1e4)
    for day, image in zip(DATES, values, strict=True):
        bits, chance = np.full((2, 1, 16, 16), [[[[nothing]]], [[[0.1]]]], np.float32)
        chance[:, :4] = 0.8
        names = "B2", "B4", "B8", "B11", "QA60", "probability"
        write_raster(tmp_path / f"S2_{day}.tif", np.concatenate([image, bits, chance]), descriptions=names)
    assert any(
        note.startswith("QA60 is empty, and so masks no cloud, in 2021-04-03") for note in found_in(tmp_path).notes
    )
    missing = whole(series_in(tmp_path)) == MISSING
    assert missing[:, :, :4].all() and not missing[:, :, 4:].any()


@pytest.mark.parametrize("in_one_file", [False, True])
def test_an_index_is_missing_outside_its_tile_and_can_be_0_inside(tmp_path, in_one_file):
    ndvi, red = np.full((2, 40, 40), [[[0.5]], [[0.06]]], np.float32)
    ndvi[5, 5] = 0
    ndvi[:, -4:] = red[:, -4:] = 0
    for day, west in ((date(2021, 5, 1), 400_000), (date(2021, 6, 1), 400_400)):
        place = {"transform": north_up(west)}
        if in_one_file:
            write_raster(tmp_path / f"S2_{day}.tif", np.stack([red, ndvi]), descriptions=("B4", "NDVI"), **place)
        else:
            write_raster(tmp_path / f"S2_{day}_NDVI.tif", ndvi, **place)
    series = series_in(tmp_path)
    west, east = whole(series)[:, series.bands.index("ndvi")]
    assert (west[:, 36:] == MISSING).all() and (east[:, :40] == MISSING).all()
    assert (west[:, :36] == ndvi[:, :36] * 1e4).all() and (east[:, 40:76] == west[:, :36]).all()


@pytest.mark.parametrize(
    ("fault", "causes"),
    [
        ("collar", []),
        ("fill", [misreading.FILL]),
        ("speck", [misreading.BLACK]),
        ("cloud", [misreading.CLOUD]),
        ("scale", []),
        ("offset", [misreading.OFFSET]),
    ],
)
def test_what_reading_the_stored_numbers_alone_gets_wrong(tmp_path, fault, causes):
    pixels = np.int16(PIXELS)
    changes = {"collar": (np.s_[:, :4], 0), "fill": (np.s_[0, :4], -9999), "speck": (np.s_[:, 50, 50], 0)}
    if fault in changes:
        pixels[changes[fault][0]] = changes[fault][1]
    path = write_raster(tmp_path / "images/a.tif", pixels + 1000 * (fault == "offset"))
    if fault == "cloud":
        write_raster(tmp_path / "images/a_SCL.tif", np.where(CLOUD, 9, 4).astype(np.uint8))
    if fault in ("scale", "offset"):
        with rasterio.open(path, "r+") as raster:
            raster.scales, raster.offsets = [1e-4] * 3, [-0.1 * (fault == "offset")] * 3
    (scene,) = added(tmp_path)[0].scenes
    plain = tuple(Asset(path=path, band=band, index=index) for index, band in enumerate(BANDS, 1))
    assert misreading.misreading([scene.model_copy(update={"assets": plain})]) == (causes, fault in ("scale", "offset"))


def test_a_mask_with_a_bare_name_belongs_to_the_only_image_in_its_folder(tmp_path):
    write_raster(tmp_path / "images/SCL.tif", np.where(CLOUD, 9, 4).astype(np.uint8))
    assert np.array_equal(added(tmp_path, PIXELS)[1].valid, ~CLOUD)
    write_raster(tmp_path / "images/labels.tif", LABELS)
    assert np.array_equal(reader_of(tmp_path / "images/a.tif").read(WHOLE).valid, ~CLOUD)
    write_raster(tmp_path / "images/b.tif", PIXELS)
    assert reader_of(tmp_path / "images/a.tif").read(WHOLE).valid.all()


def test_a_mask_file_that_comes_into_a_folder_of_plain_images_is_read(tmp_path):
    assert added(tmp_path, BYTES)[1].valid.all()
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False), rasterio.open(tmp_path / "images/a.tif", "r+") as raster:
        raster.write_mask(~CLOUD)
    labelled = added(tmp_path)[0].labelled
    assert sum(sum(part.classes) for part in (labelled.training, labelled.validation, labelled.test)) == (~CLOUD).sum()
