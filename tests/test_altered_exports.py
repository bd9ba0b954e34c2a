"""Imagery, cloud masks and labels that an export has changed: scaled, compressed, refilled or sorted into folders."""

import json
from datetime import date

import numpy as np
import pytest

from bandwise import InputError
from bandwise.core.calibration import Calibration
from bandwise.data import adding_again
from bandwise.data.harmonising import table_reflectance
from bandwise.data.sources import Regions
from tests.files import draft_farm, write_raster
from tests.test_missing_pixels import CLOUD, LABELS, MASKS, PIXELS, WHOLE, added, reader_of
from tests.test_series import series_in, whole
from tests.toys import BANDS

ROWS, COLS = np.indices(LABELS.shape)
CORNER = ROWS + COLS < 40


def labels_as_read(folder, **keywords):
    write_raster(folder / "images/a.tif", PIXELS)
    return Regions(draft_farm(folder, test=(), **keywords)).whole(0).read_labels(WHOLE)


@pytest.mark.parametrize(
    ("dtype", "divisor", "fill"),
    [
        ("int16", 1, -1),
        ("int16", 1, -28672),
        ("uint16", 1, 55537),
        ("int32", 1, -999_999),
        ("float32", 1, 1e20),
        ("float32", 10_000, -0.9999),
        ("float32", 10_000, 6.5535),
    ],
)
def test_fill_of_any_impossible_value_is_nodata(tmp_path, dtype, divisor, fill):
    pixels, gone = (PIXELS / divisor).astype(dtype), CORNER | (ROWS == 90) & (COLS == 90)
    pixels[:, gone] = fill
    dataset, patch = added(tmp_path, pixels)
    assert (patch.valid == ~gone).all()
    assert any(f"821 pixels of {fill:g}." in note for note in dataset.notes)
    assert (reader_of(tmp_path / "images/a.tif", "prediction").read(WHOLE).valid == ~gone).all()


def test_an_image_of_nothing_but_fill_has_no_data(tmp_path):
    path = write_raster(tmp_path / "a.tif", np.full(PIXELS.shape, 1e20, np.float32))
    assert not reader_of(path, "prediction").read(WHOLE).valid.any()


def test_a_flat_cloud_and_clipped_values_are_no_fill(tmp_path):
    bright = np.float32(PIXELS)
    bright[:, CORNER] = 12_000
    assert added(tmp_path / "bright", bright)[1].valid.all()
    decibels = np.float32(PIXELS / 100 - 30).clip(-25)
    decibels[:, CORNER] = -25
    assert added(tmp_path / "radar", decibels, bands=("vv", "vh", "hh"))[1].valid.all()


def test_a_collar_of_zeros_is_nodata_though_another_value_is_tagged(tmp_path):
    assert (added(tmp_path, np.uint16(PIXELS * ~CORNER), nodata=65535)[1].valid == ~CORNER).all()


@pytest.mark.parametrize("name", ["SCL", "QA60", "QA_PIXEL", "Fmask"])
def test_a_mask_that_was_divided_with_the_reflectance_still_hides_clouds(tmp_path, name):
    stack = np.float32([*PIXELS, np.where(CLOUD, *MASKS[name])]) / 10_000
    assert (added(tmp_path, stack, bands=(), descriptions=(*BANDS, name))[1].valid == ~CLOUD).all()


def test_a_mask_saved_as_jpeg_keeps_its_positives(tmp_path):
    discs = (ROWS % 40 - 20) ** 2 + (COLS % 40 - 20) ** 2 < 150
    write_raster(tmp_path / "labels/a.jpg", np.uint8(discs * 255), crs=None, driver="JPEG")
    assert (labels_as_read(tmp_path, positive=255) == discs).all()
    dataset = draft_farm(tmp_path, test=(), positive=255)
    earlier = dataset.model_copy(update={"legend": dataset.legend.model_copy(update={"positive": (255,)})})
    assert adding_again.faults_in_labels_and_split(earlier) == [adding_again.BLURRED]


@pytest.mark.parametrize("value", [99, 254, 9999])
def test_a_third_label_that_could_be_fill_is_asked_about(tmp_path, value):
    write_raster(tmp_path / "labels/a.tif", np.where(CORNER, value, np.uint16(LABELS)))
    with pytest.raises(InputError, match=f"`ignore={value}`"):
        labels_as_read(tmp_path, positive=1)
    assert (labels_as_read(tmp_path, positive=1, ignore=value)[CORNER] == -1).all()
    assert (labels_as_read(tmp_path, positive=1, nodata_is_class=True)[CORNER] == 0).all()


def test_images_in_a_folder_for_each_date_are_found(tmp_path):
    for day, added_value in (("05/11", 0), ("06/02", 7)):
        write_raster(tmp_path / f"images/2021/{day}/a.tif", PIXELS + added_value, descriptions=BANDS)
    series = series_in(tmp_path / "images")
    assert list(map(str, series.dates)) == ["2021-05-11", "2021-06-02"]
    assert (np.diff(whole(series), axis=0) == 7).all()
    write_raster(tmp_path / "labels/a.tif", LABELS)
    with pytest.raises(InputError, match=r"holds only folders.*images/\*/\*/\*'"):
        draft_farm(tmp_path)


def test_a_field_that_was_outlined_with_a_line_is_a_field(tmp_path):
    lines = [[10, 10], [70, 10], [70, 60], [10, 60], [10, 11]], [[90, 10], [150, 10], [150, 60], [170, 100]]
    shapes = [{"label": "field", "shape_type": "linestrip", "points": points} for points in lines]
    shapes.append({"label": "field", "shape_type": "rectangle", "points": [[20, 100], [150, 150]]})
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels/a.json").write_text(json.dumps({"shapes": shapes, "imagePath": "a.tif"}))
    fields = np.zeros(LABELS.shape, bool)
    fields[10:60, 10:70] = fields[100:150, 20:150] = True
    assert (labels_as_read(tmp_path, positive="field", outside="background") == fields).all()


@pytest.mark.parametrize(("divisor", "fill"), [(1, -999), (1, -1), (1, -32767), (10_000, -0.9999)])
def test_a_tables_uncommon_fill_is_missing(tmp_path, divisor, fill):
    stored = np.float32(np.where(CORNER, fill, PIXELS / divisor))[:, :2].swapaxes(0, 1)
    values, _ = table_reflectance(stored, BANDS, [date(2021, 5, 1), date(2021, 6, 1)], Calibration(), tmp_path)
    assert (np.isnan(values) == CORNER[:2, None]).all()
