from datetime import date, timedelta

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st

from bandwise import InputError
from bandwise.core.dataset import SeriesReading
from bandwise.core.protocols import Patch
from bandwise.data.finding import find_images
from bandwise.data.layer_names import parse_layer
from bandwise.data.reader import Reader
from bandwise.data.series import find_series, series_files
from bandwise.models.features import Features, Season, Stack
from tests.files import north_up, write_raster
from tests.seasons import BANDS, DATES, toy_season, write_season

MISSING = -32768


def found_in(folder, **reading):
    return find_series(series_files(str(folder)), SeriesReading(**reading))


def series_in(folder, **reading):
    found = found_in(folder, **reading)
    return Reader(found.assets, found.grid)


def whole(series):
    """Every value as reflectance × 10000, or MISSING."""
    return np.nan_to_num(series.read(series.grid.whole).pixels.astype(float) * 1e4, nan=MISSING).round()


def patch_of(dates, bands, values):
    """From (dates, bands, samples) of reflectance × 10000."""
    return Patch.dated(np.where(values == MISSING, np.nan, values / 1e4).astype(np.float32)[:, :, None], bands, dates)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("B04_20210511", ("red", date(2021, 5, 11), 0)),
        ("2021-05-11 b4", ("red", date(2021, 5, 11), 0)),
        ("20210511T104311_20210511T104602_T31TEJ_B8A", ("nir08", date(2021, 5, 11), 0)),
        ("B1_1", ("coastal", None, 1)),
        ("B11", ("swir1", None, 0)),
        ("swir_1", ("swir1", None, 0)),
        ("3_NDVI", ("ndvi", None, 3)),
        ("B04_std_20210511", None),
        ("red_label", None),
        ("temperature_2m_1", None),
    ],
)
def test_names_of_layers(text, expected):
    assert parse_layer(text) == expected


@given(st.integers(0, 10**6), st.integers(1, 30))
def test_composites_are_medians_joined_by_straight_lines(seed, days):
    random = np.random.default_rng(seed)
    offsets = np.sort(random.integers(0, 90, 12))
    values = np.where(random.random((12, 1, 6)) < 0.5, MISSING, random.integers(-50, 9000, (12, 1, 6))).astype(np.int16)
    values[random.integers(12), 0] = 777
    stack = Stack.of(patch_of(tuple(DATES[0] + timedelta(int(each)) for each in offsets), ("red",), values), days)
    groups, start = [], -999
    for index, offset in enumerate(offsets):
        if offset - start >= days:
            groups, start = [*groups, []], offset
        groups[-1].append(index)
    middles = np.array([(day - DATES[0]).days for day in stack.dates])
    assert middles == pytest.approx([offsets[group].mean() for group in groups], abs=0.5)
    for place in range(6):
        clear = [[int(each) for each in values[group, 0, place] if each != MISSING] for group in groups]
        medians = np.array([np.median(each) if each else np.nan for each in clear])
        seen = ~np.isnan(medians)
        assert stack.profile("red")[:, place] == pytest.approx(
            np.interp(middles, middles[seen], medians[seen]) / 1e4, abs=1e-6
        )


def test_indices_and_a_seasons_median():
    layers = "blue", "green", "red", "rededge1", "nir", "swir1"
    values = np.array([[500, 800, 600, 1200, 4000, 2000]], np.int16) * np.array([[1], [1], [2], [7]], np.int16)
    stack = Stack.of(patch_of(tuple(DATES[:4]), layers, values[..., None]), 8)
    names = "ndvi", "evi", "ndbi", "mndwi", "rei", "red"
    expected = [34 / 46, 2.5 * 0.34 / (0.4 + 0.36 - 0.375 + 1), -1 / 3, -12 / 28, 28 / 52, 0.06]
    assert stack.table(Features(names=names, season=Season.parse("11-01:05-13"), median=True))[0] == pytest.approx(
        expected, 1e-5
    )
    with pytest.raises(InputError, match="lies in the season 12-01:12-31"):
        stack.table(Features(names=names, season=Season.parse("12-01:12-31")))


def test_clouds_shadows_and_cloudy_dates_are_left_out(tmp_path):
    values = toy_season(16)[0]
    classes = np.full((len(DATES), 1, 16, 16), 4, np.uint16)
    classes[0, 0, 0, :12], classes[1], classes[2, 0, :14] = range(12), 0, 9
    series = series_in(write_season(tmp_path, np.concatenate([values, classes], 1)))
    assert series.dates == (DATES[0], *DATES[3:])
    notes = found_in(tmp_path).notes
    assert "no usable pixel: 2021-04-23" in notes[0] and "2021-05-13 (88 %)" in notes[1]
    assert np.flatnonzero(whole(series)[0, 0, 0] == MISSING).tolist() == [0, 1, 3, 8, 9, 10, 11]
    assert DATES[2] in series_in(tmp_path, cloud_limit=90).dates


def test_qa60_and_two_images_on_one_day(tmp_path):
    bits = np.array([[0, 1024, 2048, 1024]], np.uint16)
    write_raster(tmp_path / "a_2021-05-11.tif", np.stack([0 * bits + 1000, bits]), descriptions=("B4", "QA60"))
    write_raster(
        tmp_path / "b_2021-05-11.tif",
        np.stack([0 * bits + 3000, bits * [0, 0, 0, 1]]).astype(np.uint16),
        descriptions=("B4", "QA60"),
    )
    series = series_in(tmp_path)
    patch = series.read(series.grid.whole)
    assert patch.valid[0].tolist() == [True, True, True, False]
    assert Stack.of(patch, 8).profile("red")[0, :3] == pytest.approx([0.2, 0.3, 0.3])


def test_a_file_for_each_band_with_20_m_bands_and_neighbouring_tiles(tmp_path):
    ramp = np.tile(np.arange(1000, 1400, 100, dtype=np.uint16), (4, 1))
    for name, west in (("west", 400_000), ("east", 400_080)):
        folder = tmp_path / f"{name}_20210511"
        write_raster(folder / "B04.tif", np.full((8, 8), 500, np.uint16), transform=north_up(west))
        write_raster(folder / "B11.tif", ramp, transform=north_up(west, size=20))
        write_raster(folder / "SCL.tif", np.where(np.eye(4), 9, 4).astype(np.uint8), transform=north_up(west, size=20))
    series = series_in(tmp_path / "*")
    assert (series.bands, series.grid.shape) == (("red", "swir1"), (8, 16))
    joined = whole(series).max(0)
    assert joined[1, 0, 2:7].tolist() == joined[1, 0, 10:15].tolist() == [1075, 1125, 1175, 1225, 1275]
    assert (joined[0] == MISSING).tolist() == np.tile(np.eye(4, dtype=bool).repeat(2, 0).repeat(2, 1), 2).tolist()


def test_every_unit_gives_the_same_reflectance_and_an_offset_is_applied_once(tmp_path):
    values = toy_season(8)[0]
    write_season(tmp_path / "floats", (values / 1e4).astype(np.float32))
    for name in ("raised", "tagged"):
        write_season(tmp_path / name, values + 1000)
    for path in (tmp_path / "tagged").iterdir():
        with rasterio.open(path, "r+") as raster:
            raster.scales, raster.offsets = [1e-4] * 4, [-0.1] * 4
    for name, offset in (("floats", None), ("raised", -1000), ("tagged", None), ("tagged", -1000)):
        assert (whole(series_in(tmp_path / name, offset=offset)) == values).all()


def test_a_tagged_file_has_the_same_physical_values_in_a_series_and_as_a_scene(tmp_path):
    values = toy_season(8)[0]
    files = sorted(write_season(tmp_path, values + 1000).iterdir())
    for path in files:
        with rasterio.open(path, "r+") as raster:
            raster.scales, raster.offsets = [1e-4] * 4, [-0.1] * 4
    series = series_in(tmp_path)
    (image,) = find_images(files[:1], ())
    scene = Reader(image.assets(()), image.grid).read(image.grid.whole).select(series.bands)
    assert scene.pixels == pytest.approx(values[0] / 1e4)
    assert (scene.pixels == series.read(series.grid.whole).pixels[0]).all()


def test_missing_dates_and_band_names_are_asked_for(tmp_path):
    values = toy_season(8)[0]
    stack = write_raster(tmp_path / "stack.tif", np.concatenate(values))
    with pytest.raises(InputError, match="never assumed"):
        series_in(stack)
    with pytest.raises(InputError, match="7 steps in time but does not say their dates"):
        series_in(stack, bands=BANDS)
    series = series_in(stack, bands=BANDS, dates="2021-04-03+20")
    assert series.dates == tuple(DATES) and (whole(series) == values).all()


def test_an_earth_engine_stack(real_data):
    path = next((real_data / "exports").glob("*togo*"))
    with pytest.raises(InputError, match="12 steps in time"):
        series_in(path)
    series = series_in(path, dates="2019-02-06+30")
    with rasterio.open(path) as raster:
        expected = raster.read(raster.descriptions.index("B4_11") + 1)
    assert len(series.bands) == 10 and series.dates[-1] == date(2020, 1, 2)
    assert (whole(series)[11, series.bands.index("red")] == expected.round()).all()


@pytest.mark.parametrize("offset", [None, -1000])
def test_ireland_has_the_offset_of_its_metadata_once(real_data, offset):
    series = series_in(real_data / "ireland", offset=offset)
    stored, classes = (
        rasterio.open(next(real_data.glob(f"ireland/**/*_{name}_60m.jp2"))).read(1) for name in ("B04", "SCL")
    )
    red, clear = whole(series)[0, 0], np.isin(classes, (4, 5)) & (stored > 0)
    assert (series.dates, series.bands) == ((date(2022, 10, 5),), ("red", "nir08"))
    assert (red[clear] == stored[clear].astype(int) - 1000).all() and 200 < np.median(red[clear]) < 600
    assert (red[(stored == 0) | (classes == 9)] == MISSING).all()
