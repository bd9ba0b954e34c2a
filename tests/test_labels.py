"""Overlapping polygons, legends, and rasters that have no CRS."""

import geopandas
import numpy as np
import pytest
import shapely
from pydantic import ValidationError

from bandwise.core import colours
from bandwise.core.assets import Grid
from bandwise.core.legend import NON_CROPLAND, LabelReading, Legend
from bandwise.data import labels, polygons, writing
from bandwise.data.web_map import MapFrame, read_tile

GRID = Grid(shape=(10, 10), crs="EPSG:32631", transform=(10, 0, 400_000, 0, -10, 5_300_000))
BY_CODE = LabelReading(field="code")


def box(top, left, bottom, right):
    return shapely.box(400_000 + 10 * left, 5_300_000 - 10 * bottom, 400_000 + 10 * right, 5_300_000 - 10 * top)


FIELD, POND = (box(0, 0, 8, 8), 1), (box(2, 2, 4, 4), 2)


def saved(tmp_path, *features):
    frame = geopandas.GeoDataFrame(features, columns=["geometry", "code"], crs=GRID.crs)
    frame.to_file(tmp_path / "labels.gpkg")
    return tmp_path / "labels.gpkg"


@pytest.mark.parametrize("features", [(FIELD, POND), (POND, FIELD)])
def test_the_smaller_of_overlapping_polygons_wins_in_any_order(tmp_path, features):
    expected = np.zeros((10, 10))
    expected[:8, :8] = 1
    expected[2:4, 2:4] = 2
    path = saved(tmp_path, *features)
    np.testing.assert_array_equal(labels.read_values(path, GRID, GRID.whole, BY_CODE), expected)
    assert "2 polygons overlap one of another value. There, the smaller" in labels.remarks([path], BY_CODE)[0]


def test_the_later_of_equal_polygons_wins(tmp_path):
    path = saved(tmp_path, (box(0, 0, 4, 4), 7), (box(2, 2, 6, 6), 3))
    assert labels.read_values(path, GRID, GRID.whole, BY_CODE).diagonal().tolist() == [7, 7, 3, 3, 3, 3, 0, 0, 0, 0]


def test_the_order_of_the_file_decides_without_smaller_wins(tmp_path):
    path, reading = saved(tmp_path, POND, FIELD), LabelReading(field="code", smaller_wins=False)
    assert (labels.read_values(path, GRID, GRID.whole, reading)[:8, :8] == 1).all()
    assert "the later polygon in the file" in labels.remarks([path], reading)[0]


def test_neighbours_slivers_and_overlaps_of_one_value_are_not_counted(tmp_path):
    path = saved(tmp_path, FIELD, (box(2, 2, 4, 4), 1), (box(0, 8, 8, 10), 2), (box(7.999, 0, 10, 8), 3))
    assert not any("overlap" in note for note in labels.remarks([path], BY_CODE))


def test_a_legend_takes_one_name_for_each_class():
    assert Legend(classes=(10, 30), class_names=("building", "road")).names == ("building", "road")
    with pytest.raises(ValidationError, match="one name for each of the 2 classes"):
        Legend(positive=(1,), class_names=("field",))


def test_a_background_is_grey():
    crops = Legend(classes=(0, 1, 2), class_names=(NON_CROPLAND, "maize", "rice"))
    assert crops.colours == (colours.GREY, colours.YELLOW, colours.GREEN)
    assert Legend(positive=(1,)).colours == (colours.GREY, colours.YELLOW)
    assert not Legend(classes=(0, 1)).has_background


@pytest.mark.filterwarnings("error::rasterio.errors.NotGeoreferencedWarning", "error:'crs' was not provided")
@pytest.mark.parametrize("suffix", polygons.FORMATS)
def test_a_map_with_no_crs_is_written_traced_and_read_without_a_warning(tmp_path, suffix):
    grid, legend, values = Grid(shape=(300, 300)), Legend(positive=(1,)), np.zeros((300, 300), np.uint8)
    values[10:30, 20:70] = 1
    draft, classes, parcels = tmp_path / "draft.tif", tmp_path / "classes.tif", tmp_path / f"parcels{suffix}"
    with writing.create_classes(draft, grid, legend) as raster:
        raster.write(values, 1)
    writing.add_overviews(draft)
    writing.to_cog(draft, classes)
    polygons.write_features(parcels, polygons.trace_parcels(classes, legend, gsd_m=10), "parcels")

    found = geopandas.read_file(parcels) if suffix == ".gpkg" else geopandas.read_parquet(parcels)
    assert found[["code", "class", "hectares"]].to_numpy().tolist() == [[1, "positive", 10.0]]
    tile = read_tile(classes, MapFrame(grid, grid.whole), zoom=0, x=0, y=0, fill=255)
    np.testing.assert_array_equal(tile[0], values[:256, :256])
    np.testing.assert_array_equal(labels.read_values(classes, grid, grid.whole, LabelReading()), values)
    if suffix == ".gpkg":
        np.testing.assert_array_equal(labels.read_values(parcels, grid, grid.whole, LabelReading()), values)
