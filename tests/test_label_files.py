"""Labels in any format, in several files, and on other grids."""

import json
import shutil
from collections import Counter

import geopandas
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bandwise import InputError, score
from bandwise.core.assets import Grid
from bandwise.core.dataset import SampleReading
from bandwise.core.legend import LabelReading
from bandwise.data import labels, sampling
from tests.files import UTM, bandwise, north_up, write_raster
from tests.parcels import (
    CODES,
    CROPS,
    PARCELS,
    SHAPE,
    classes_of,
    corners,
    drafted,
    frame,
    imagery,
    painted,
    saved,
    square,
    write_labelme,
)

THIRDS = PARCELS[0::3], PARCELS[1::3], PARCELS[2::3]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "suffix", ["parquet", "feather", "kml", "gml", "gdb", "gdb.zip", "tab", "mif", "fgb", "geojsonl", "sqlite", "csv"]
)
def test_any_vector_format_gives_the_same_labels(tmp_path, suffix):
    (folder := tmp_path / "labels").mkdir()
    path = folder / f"parcels.{suffix.removesuffix('.zip')}"
    if suffix in ("parquet", "feather"):
        getattr(frame().to_crs(4326), f"to_{suffix}")(path)
    else:
        options = {"kml": {"driver": "LIBKML"}, "mif": {"driver": "MapInfo File"}, "csv": {"GEOMETRY": "AS_WKT"}}
        options |= {
            "gdb": {"driver": "OpenFileGDB"},
            "gdb.zip": {"driver": "OpenFileGDB"},
            "sqlite": {"driver": "SQLite"},
        }
        frame().to_file(path, **options.get(suffix, {}))
    if suffix == "gdb.zip":
        folder = shutil.make_archive(tmp_path / "parcels.gdb", "zip", tmp_path, "labels")
    before = sorted(tmp_path.glob("labels/*"))
    dataset = drafted(tmp_path, folder, label_field="crop")
    assert_array_equal(classes_of(dataset), CODES)
    assert dataset.legend.names[1:] == CROPS
    assert sorted(tmp_path.glob("labels/*")) == before


def test_geojson_in_metres_that_names_no_crs(tmp_path):
    (path := tmp_path / "a.geojson").write_text(frame().set_crs(None, allow_override=True).to_json())
    assert_array_equal(classes_of(drafted(tmp_path, path, label_field="code")), CODES)


@pytest.mark.parametrize(("right", "wrong"), [('"Feature",', '"f",'), ("400300.0", '"n/a"'), ("400300.0", "null")])
def test_a_faulty_geojson_feature_does_not_become_background(tmp_path, right, wrong):
    (path := tmp_path / "a.geojson").write_text(frame().to_json().replace(right, wrong, 1))
    with pytest.raises(InputError, match="Feature 1 of"):
        drafted(tmp_path, path)


def test_layers_with_the_field_are_used_and_unlike_ones_are_asked_about(tmp_path):
    path = tmp_path / "survey.gpkg"
    for crop in (1, 2):
        saved(path, [each for each in PARCELS if each[2] == crop], layer=CROPS[crop - 1])
    assert_array_equal(classes_of(drafted(tmp_path, path)), CODES > 0)
    assert_array_equal(classes_of(drafted(tmp_path, path, label_field="layer")), CODES)
    geopandas.GeoDataFrame({"site": ["a"]}, geometry=[square(0, 0, 150)], crs=UTM).to_file(path, layer="area")
    assert_array_equal(classes_of(drafted(tmp_path, path, label_field="crop")), CODES)
    with pytest.raises(InputError, match=r"layers of different kinds \(maize, wheat, area\).*`layer`"):
        drafted(tmp_path, path)
    assert_array_equal(classes_of(drafted(tmp_path, path, layer="wheat")), CODES == 2)


def test_several_files_of_one_scene_are_all_used_in_add_and_score(tmp_path):
    saved(tmp_path / "labels/scene.shp", THIRDS[0])
    frame(THIRDS[1] + THIRDS[0][:5]).to_crs(4326).to_file(tmp_path / "labels/b.geojson")
    last = saved(tmp_path / "labels/c.gpkg", THIRDS[2])
    dataset = drafted(tmp_path, tmp_path / "labels", label_field="code")
    assert_array_equal(classes_of(dataset), CODES)
    counts = dataset.labelled
    assert counts.training.fields + counts.validation.fields + counts.test.fields == len(PARCELS)

    perfect = write_raster(tmp_path / "map.tif", CODES)
    files = [*tmp_path.glob("labels/*.[sg][he][po]*"), last]
    assert json.loads(bandwise("score", perfect, *files, "--label-field=code", "--json").out)["miou"] == 100
    assert score(perfect, tmp_path / "labels", label_field="code").scores.accuracy == 100
    saved(last, THIRDS[2][1:])
    with pytest.raises(InputError, match=r"c\.gpkg has changed"):
        dataset.check_files()


@pytest.mark.parametrize("name", ["a_pond", "z_pond"])
def test_the_smaller_polygon_wins_across_files(tmp_path, name):
    saved(tmp_path / "labels/fields.gpkg")
    top, left, _ = PARCELS[0]
    pond = geopandas.GeoDataFrame({"code": [3]}, geometry=[square(top + 2, left + 2, 4)], crs=UTM)
    pond.to_crs(4326).to_file(tmp_path / f"labels/{name}.gpkg")
    expected = CODES.copy()
    expected[top + 2 : top + 6, left + 2 : left + 6] = 3
    dataset = drafted(tmp_path, tmp_path / "labels", label_field="code")
    assert_array_equal(classes_of(dataset), expected)
    assert any("2 polygons overlap" in note for note in dataset.notes)


def test_files_that_cannot_all_be_labels_are_refused(tmp_path):
    saved(tmp_path / "labels/2020.gpkg")
    saved(tmp_path / "labels/2021.gpkg", [(top, left, 3 - code) for top, left, code in PARCELS])
    with pytest.raises(InputError, match="the same fields other labels"):
        drafted(tmp_path, tmp_path / "labels", label_field="crop")
    geopandas.GeoSeries([square(1, 1, 158)], crs=UTM).to_file(tmp_path / "labels/area.gpkg")
    with pytest.raises(InputError, match=r"area\.gpkg outlines the area"):
        drafted(tmp_path, [tmp_path / "labels/2020.gpkg", tmp_path / "labels/area.gpkg"])
    for name, codes in (("a", CODES), ("b", (3 - CODES) % 3)):
        write_raster(tmp_path / f"rasters/{name}.tif", codes)
    with pytest.raises(InputError, match="differ in 100 %"):
        drafted(tmp_path, tmp_path / "rasters")


@pytest.mark.parametrize(("image_crs", "label_crs"), [(UTM, UTM), (None, UTM), (UTM, None), (None, None)])
def test_label_tiles_are_aligned_by_their_transforms_and_the_rest_is_unlabelled(tmp_path, image_crs, label_crs):
    image = write_raster(tmp_path / "scene.tif", imagery(), image_crs, north_up())
    expected = np.full(SHAPE, -1)
    for number, (top, left) in enumerate(((0, 0), (0, 80), (80, 80)), 1):
        tile, place = CODES[top : top + 80, left : left + 80], north_up(400_000 + 10 * left, 5_300_000 - 10 * top)
        expected[top : top + 80, left : left + 80] = tile
        world_file = {} if label_crs else {"driver": "PNG", "worldfile": "yes"}
        write_raster(
            tmp_path / f"labels/tile_{number}.{'tif' if label_crs else 'png'}", tile, label_crs, place, **world_file
        )
    for sidecar in tmp_path.glob("labels/*.xml"):
        sidecar.unlink()
    assert_array_equal(classes_of(drafted(tmp_path, tmp_path / "labels", image)), expected)
    found = score(write_raster(tmp_path / "map.tif", CODES, image_crs, north_up()), tmp_path / "labels")
    assert (found.scored, found.scores.accuracy) == (3 * 80 * 80, 100)


def test_labels_of_the_same_size_are_shifted_by_their_world_file(tmp_path):
    image = write_raster(tmp_path / "scene.tif", imagery(), None, north_up())
    shifted = write_raster(tmp_path / "labels.tif", np.roll(CODES, -7, 1), None, north_up(400_070))
    assert_array_equal(
        classes_of(drafted(tmp_path, shifted, image)), np.where(np.arange(160) < 7, -1, CODES.astype(int))
    )


def test_overlapping_chips_keep_their_own_labels(tmp_path):
    for number, left in enumerate((0, 40)):
        place = north_up(400_000 + 10 * left)
        write_raster(tmp_path / f"images/{number}.tif", imagery()[..., left : left + 120], transform=place)
        write_raster(tmp_path / f"labels/{'ba'[number]}.tif", CODES[:, left : left + 120], transform=place)
    scenes = drafted(tmp_path, tmp_path / "labels", tmp_path / "images").scenes
    assert [(scene.labels.path.stem, scene.more_labels) for scene in scenes] == [("b", ()), ("a", ())]


def chips(folder, crs=None):
    for number in range(3):
        write_raster(
            folder / f"chips/chip_{number}.tif", imagery(number), crs, crs and north_up(400_000 + 9000 * number)
        )
    return folder / "chips"


@pytest.mark.parametrize("crs", [None, UTM])
def test_labelme_beside_its_images_labels_only_its_own(tmp_path, crs):
    folder = chips(tmp_path, crs)
    write_labelme(folder / "chip_0.json")
    write_labelme(folder / "second.json", PARCELS[4:], imagePath="..\\images\\chip_1.tif")
    write_labelme(folder / "other_2.json")
    dataset = drafted(tmp_path, folder, folder)
    assert [scene.name for scene in dataset.scenes] == ["chip_0", "chip_1"]
    assert_array_equal([classes_of(dataset, 0), classes_of(dataset, 1)], [CODES, painted(PARCELS[4:])])
    assert score(write_raster(tmp_path / "chip_0_map.tif", np.uint8(CODES == 2), crs), folder, positive="wheat").fp == 0
    write_labelme(folder / "chip_2.json", imageWidth=320)
    with pytest.raises(InputError, match="drawn on an image of 320 × 160 px"):
        drafted(tmp_path, folder, folder)


def test_labelmes_rectangles_circles_and_special_names(tmp_path):
    more = [
        {"label": "pond", "shape_type": "circle", "points": [[40, 30], [46, 38]]},
        {"label": "barn", "shape_type": "rectangle", "points": [[90, 80], [70, 75]]},
        {"label": "_background_", "shape_type": "rectangle", "points": [[71, 76], [73, 78]]},
        {"label": "__ignore__", "shape_type": "rectangle", "points": [[0, 0], [5, 5]]},
        {"label": "barn", "shape_type": "line", "points": [[0, 0], [99, 99]]},
    ]
    path, grid = write_labelme(tmp_path / "a.json", [], more), Grid(shape=SHAPE)
    rows, cols = np.indices(SHAPE) + 0.5
    expected = 2 * (np.hypot(rows - 30, cols - 40) < 10)
    expected[75:80, 70:90], expected[76:78, 71:73], expected[:5, :5] = 1, 0, -(2**31)
    assert_array_equal(labels.read_values(path, grid, grid.whole, labels.with_texts(LabelReading(), [path])), expected)


def coco(*annotations, images=3):
    return {
        "images": [
            {"id": 7 + n, "file_name": f"train/chip_{n}.jpg", "height": 160, "width": 160} for n in range(images)
        ],
        "categories": [{"id": 5, "name": "wheat"}, {"id": 9, "name": "maize"}],
        "annotations": list(annotations),
    }


def test_coco_gives_each_image_its_own_polygons(tmp_path):
    own = PARCELS, PARCELS[6:], []
    annotations = [
        {"image_id": 7 + n, "category_id": (9, 5)[code - 1], "segmentation": [np.ravel(corners(top, left)).tolist()]}
        for n, parcels in enumerate(own)
        for top, left, code in parcels
    ]
    (path := tmp_path / "instances.json").write_text(json.dumps(coco(*annotations)))
    dataset = drafted(tmp_path, path, chips(tmp_path), outside="background")
    assert_array_equal([classes_of(dataset, n) for n in range(3)], list(map(painted, own)))
    prediction = write_raster(tmp_path / "chip_1_pred.tif", np.uint8(painted(own[1]) == 1), None)
    assert score(prediction, path, positive="maize").scores.iou == 100


# 40 is "X1": 8 with the bit for more, then 1. From the fourth on, a run is given less the last but one.
@pytest.mark.parametrize("counts", [[3, 2, 40, 1, 2], "32X1OjN"])
def test_cocos_runs(tmp_path, counts):
    runs = {"image_id": 7, "category_id": 5, "segmentation": {"size": [6, 8], "counts": counts}}
    (path := tmp_path / "a.json").write_text(json.dumps(coco(runs, images=1)))
    grid, reading = Grid(shape=(6, 8)), labels.with_texts(LabelReading(), [path])
    found = labels.read_values(path, grid, grid.whole, reading, "train/chip_0.jpg")
    assert np.argwhere(found).tolist() == [[3, 0], [3, 7], [4, 0]]


def test_polygons_in_pixels_are_not_laid_on_other_chips(tmp_path):
    in_pixels = frame().set_geometry(frame().affine_transform([0.1, 0, 0, -0.1, -40_000, 530_000]))
    in_pixels.to_crs(UTM).set_crs(4326, allow_override=True).to_file(tmp_path / "chip_1.geojson")
    dataset = drafted(tmp_path, tmp_path / "chip_1.geojson", chips(tmp_path), label_field="code")
    assert [scene.name for scene in dataset.scenes] == ["chip_1"]
    assert_array_equal(classes_of(dataset), CODES)


def test_samples_of_several_files_give_a_pond_to_the_smaller_polygon_and_leave_fill_out(tmp_path):
    grid, (top, left, _) = Grid(shape=SHAPE, crs=UTM, transform=north_up()[:6]), PARCELS[0]
    pond = geopandas.GeoDataFrame({"code": [3]}, geometry=[square(top + 2, left + 2, 4)], crs=UTM)
    pond.to_file(tmp_path / "pond.gpkg")
    files = tmp_path / "pond.gpkg", saved(tmp_path / "fields.gpkg", PARCELS[:1])
    places = sampling.places_on(grid, files, SampleReading(label_field="code"), ())
    assert (Counter(places.labels.tolist()), len(set(places.fields))) == ({"2": 144 - 16, "3": 16}, 2)

    tiles = tuple(
        write_raster(tmp_path / f"{code}.tif", np.uint8([[code, code, 255]]), transform=north_up(400_000 + 30 * code))
        for code in (1, 2)
    )
    assert Counter(sampling.places_on(grid, tiles, SampleReading(), ()).labels.tolist()) == {"1": 2, "2": 2}
