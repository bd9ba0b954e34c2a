"""The errors of all test scenes, as one mosaic and one layer."""

import io
import json
import zipfile

import geopandas
import numpy as np
import pytest
import rasterio
from pyproj import Transformer
from rasterio.features import rasterize
from rasterio.transform import from_origin

from bandwise.analysis.errors import export
from tests.files import UTM, add_farm, bandwise, read_band, write_raster
from tests.test_dead_ends import stopped, times
from tests.toys import toy_scene

SHAPE, NEXT_ZONE, AUSTRALIA = (70, 90), "EPSG:32632", "EPSG:32755"
HOME = 700_000, 5_000_000


def trained(workspace, folder, places, gsd=None):
    """A run with a test scene at each of these places, given as a CRS and a top left corner."""
    for seed, (name, (crs, corner)) in enumerate({"train": (UTM, (500_000, 5_000_000)), **places}.items()):
        pixels, labels = toy_scene((160, 160) if name == "train" else SHAPE, 2, seed, noise=900)
        transform = corner and from_origin(*corner, 10, 10)
        write_raster(folder / "images" / f"{name}.tif", pixels, crs, transform)
        write_raster(folder / "labels" / f"{name}.tif", (labels + 1) * 10, crs, transform)
    return add_farm(workspace, folder, gsd=gsd).train("red", model="forest", steps=200)


def sampled(mosaic, scene):
    """A scene's scored codes, and the mosaic's at the centres of the same pixels."""
    with rasterio.open(scene) as own, rasterio.open(mosaic) as joined:
        codes = own.read(1)
        rows, cols = np.nonzero(codes != 255)
        places = Transformer.from_crs(own.crs, joined.crs, always_xy=True).transform(*own.xy(rows, cols))
        down, across = map(np.array, rasterio.transform.rowcol(joined.transform, *places))
        window = (down.min(), down.max() + 1), (across.min(), across.max() + 1)
        return codes[rows, cols], joined.read(1, window=window)[down - down.min(), across - across.min()]


def test_overlapping_far_and_reprojected_scenes_make_one_mosaic_and_a_stopped_export_carries_on(
    workspace, tmp_path, monkeypatch
):
    places = {
        "test_a": (UTM, HOME),
        "test_b": (UTM, (HOME[0] + 400, HOME[1] - 300)),
        "test_c": (UTM, (HOME[0], HOME[1] - 60_000)),
        "test_d": (NEXT_ZONE, (280_000, 5_000_000)),
    }
    run, out = trained(workspace, tmp_path, places), tmp_path / "out"
    monkeypatch.setattr(export, "BATCH", 1)
    before = stopped(monkeypatch, out, 9, "compare", run.id, "--export", out)
    files = [
        each["file"] for each in json.loads(bandwise("compare", run.id, "--export", out, "--json").out)["exported"]
    ]
    assert sorted(map(str, out.iterdir())) == sorted(files) and len(files) == 10
    assert all(times(out)[name] == before[name] for name in before if not name.startswith("."))
    assert "all done" in bandwise("compare", run.id, "--export", out).err

    *_, mosaic, layer = files
    for name in places:
        own, joined = sampled(mosaic, out / f"{name}_{run.id}_errors.tif")
        # Turning a grid by 4° moves a few pixels' centres into their neighbours.
        assert own.any() and (own == joined).mean() >= (0.9 if name == "test_d" else 1)
    with rasterio.open(mosaic) as raster:
        assert (raster.crs, raster.res, raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"]) == (UTM, (10, 10), "COG")
        assert raster.colormap(1)[2][:3] == (0, 170, 255)
        whole = raster.read(1)
    with rasterio.open(mosaic, overview_level=1) as raster:
        np.testing.assert_array_equal(raster.read(1), whole[::4, ::4])
    # The land that two scenes share counts once, as it does in the scores.
    matrix, patches = run.errors().confusion_matrix().to_numpy(), geopandas.read_file(layer)
    assert np.count_nonzero(whole != 255) == pytest.approx(4 * 70 * 90 - 40 * 50, rel=0.002)
    assert patches.area.sum() == pytest.approx(100 * (matrix.sum() - matrix.trace()), rel=0.002)
    assert (patches.crs, set(patches["scene"])) == (UTM, set(places))
    (tmp_path / "download.gpkg").write_bytes(run.errors().export_bytes("patches"))
    assert len(geopandas.read_file(tmp_path / "download.gpkg")) == len(patches)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_scenes_on_other_continents_or_with_no_crs_get_mosaics_of_their_own(workspace, tmp_path):
    places = {
        "test_a": (UTM, HOME),
        "test_b": (AUSTRALIA, (500_000, 6_000_000)),
        "test_c": (None, None),
        "test_d": (None, None),
    }
    errors = trained(workspace, tmp_path, places, 10).errors()
    *scenes, europe, australia, unplaced, layer = errors.export(tmp_path / "out")
    for mosaic, scene in ((europe, scenes[0]), (australia, scenes[2])):
        np.testing.assert_array_equal(*sampled(mosaic, scene))
    placed = geopandas.read_file(layer, layer="patches")
    assert placed.crs == "EPSG:4326" and placed[placed["scene"] == "test_b"].total_bounds[0] == pytest.approx(147, 1e-3)

    patches = geopandas.read_file(layer, layer="patches_without_crs")
    with rasterio.open(unplaced) as raster:
        codes = raster.read(1)
        drawn = rasterize(zip(patches.geometry, patches["code"], strict=True), raster.shape, transform=raster.transform)
    np.testing.assert_array_equal(drawn, np.where(codes == 255, 0, codes))
    np.testing.assert_array_equal(
        np.bincount(codes.ravel())[:3], np.bincount(np.ravel([*map(read_band, scenes[4::2])]))
    )

    assert errors.export_name("overlay").endswith("_mosaic.zip")
    with zipfile.ZipFile(io.BytesIO(errors.export_bytes("overlay"))) as archive:
        assert archive.namelist() == [europe.name, australia.name, unplaced.name]
