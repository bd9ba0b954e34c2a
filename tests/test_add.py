import numpy as np
import pytest
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Transformer
from scipy import ndimage

from bandwise.core.assets import Grid
from bandwise.core.windows import Window
from bandwise.data.pairing import pair
from bandwise.data.sources import Regions
from bandwise.data.web_map import MapFrame
from bandwise.errors import InputError
from tests.files import UTM, add_farm, bandwise, draft_farm, north_up, write_raster
from tests.toys import BANDS, toy_scene

PIXELS, LABELS = toy_scene((160, 176))
WHOLE = Window.whole(LABELS.shape)


def one_scene(folder, pixels=PIXELS, labels=LABELS, image=None, label=None, **changes):
    write_raster(folder / "images/a.tif", pixels, **image or {})
    write_raster(folder / "labels/a.tif", labels, **label or {})
    return draft_farm(folder, **{"positive": (1,), "test": (), **changes})


def uses_of(regions, shape, shifts=None):
    """How many times each pixel of a common grid is labelled in these regions."""
    uses = np.zeros(shape, int)
    for scene, source, window in regions:
        shift = shifts[scene] if shifts else 0
        uses[window._replace(col=window.col + shift).within(Window.whole(shape))] += source.read_labels(window) >= 0
    return uses


def test_the_command_lists_the_classes_and_adding_again_changes_nothing(workspace, farm):
    command = "add", "farm", "--images", farm / "images/*.tif", "--labels", farm / "labels", "--bands", "Green,red,NIR"
    first = bandwise(*command, "--positive", "20")
    assert ["20", "positive", "50.00"] in map(str.split, first.out.splitlines())
    assert "2 scenes at 10 m, bands green, red, nir" in first.out
    assert bandwise(*command, "--positive", "20").status == 0
    assert "--replace" in bandwise(*command).err
    assert workspace.dataset("farm").legend.positive == (20,)
    assert bandwise(*command, "--replace").status == 0
    assert workspace.dataset("farm").legend.classes == (10, 20)


@pytest.mark.parametrize(("level", "gap"), [(0, 8), (3, 16)])
def test_the_parts_of_a_split_lie_a_gap_apart(tmp_path, level, gap):
    split = Regions(one_scene(tmp_path, *toy_scene((500, 520))))
    training, validation, test = (
        uses_of(part, (500, 520)) > 0 for part in (split.training(level), split.validation(level), split.test())
    )
    assert test.mean() == pytest.approx(0.2, abs=0.03)
    for first, second in ((training, test), (training, validation), (validation, test)):
        assert ndimage.distance_transform_cdt(~second)[first].min() > gap


def test_land_that_scenes_share_is_in_one_part_and_counts_once(tmp_path):
    pixels, labels = toy_scene((300, 500))
    for name, shift in (("a", 0), ("b", 128), ("c", 200)):
        write_raster(
            tmp_path / f"images/{name}.tif", pixels[..., shift : shift + 300], transform=north_up(400_000 + 10 * shift)
        )
    write_raster(tmp_path / "labels/all.tif", labels)
    split = Regions(draft_farm(tmp_path, positive=(1,), test=()))
    training, test = (uses_of(part, labels.shape, [0, 128, 200]) for part in (split.training(0), split.test()))
    assert test.max() == 1
    assert training.any()
    assert not (training * test).any()


def test_labels_in_another_crs_land_on_the_right_pixels(tmp_path):
    to_degrees = Transformer.from_crs(UTM, "EPSG:4326", always_xy=True)
    west, north = to_degrees.transform(399_800, 5_300_200)
    lng, lat = np.meshgrid(west + 2e-5 * (np.arange(1500) + 0.5), north - 2e-5 * (np.arange(1000) + 0.5))
    x, y = to_degrees.transform(lng, lat, direction="INVERSE")
    fine = LABELS[((5_300_000 - y) // 10).astype(int).clip(0, 159), ((x - 400_000) // 10).astype(int).clip(0, 175)]
    dataset = one_scene(tmp_path, labels=fine, label={"crs": "EPSG:4326", "transform": north_up(west, north, 2e-5)})
    np.testing.assert_array_equal(Regions(dataset).whole(0).read_labels(WHOLE), LABELS)


@pytest.mark.parametrize(
    ("dtype", "fill", "profile"),
    [
        ("uint16", 0, {}),
        ("int16", -9999, {"nodata": -9999}),
        ("float32", np.nan, {}),
        ("uint16", 65535, {"nodata": 65535}),
    ],
)
def test_every_kind_of_nodata_is_left_out(tmp_path, dtype, fill, profile):
    pixels = PIXELS.astype(dtype)
    pixels[:, :10] = fill
    source = Regions(one_scene(tmp_path, pixels, image=profile)).whole(0)
    assert source.read(WHOLE).valid.all(1).tolist() == [False] * 10 + [True] * 150
    assert (source.read_labels(WHOLE)[:10] == -1).all()


def test_a_band_tagged_alpha_is_a_mask_unless_it_is_named(tmp_path):
    rgba, colour = {"photometric": "rgb", "alpha": "yes"}, (PIXELS // 8).astype(np.uint8)
    fourth = np.where(np.arange(160)[:, None] < 10, 0, colour[2])
    with pytest.raises(InputError, match="does not say what its 4 bands are"):
        one_scene(tmp_path, np.stack([*colour, fourth]), image=rgba, bands=())
    named = one_scene(tmp_path, np.stack([*colour, fourth]), image=rgba, bands=("red", "green", "blue", "nir"))
    assert Regions(named).whole(0).read(WHOLE).valid.all()
    masked = one_scene(tmp_path, np.stack([*colour, np.where(fourth, 255, 0).astype(np.uint8)]), image=rgba, bands=())
    assert masked.scenes[0].bands == ("red", "green", "blue")
    assert Regions(masked).whole(0).read(WHOLE).valid.sum() == 150 * 176


def test_descriptions_name_the_bands_which_come_out_in_spectral_order(tmp_path):
    dataset = one_scene(tmp_path, PIXELS[::-1], image={"descriptions": ("B08", "Red", "b3")}, bands=())
    assert dataset.bands == BANDS
    np.testing.assert_array_equal(Regions(dataset).whole(0).read(WHOLE).pixels, PIXELS)


@pytest.mark.parametrize(
    ("crs", "transform", "metres"),
    [
        ("EPSG:4326", north_up(10, 60, 1e-4), 7.885),
        ("EPSG:3857", north_up(0, 8_399_738, 20), 10.0),
        ("EPSG:2263", north_up(1_000_000, 200_000, 10), 3.05),
        ("+proj=laea +lat_0=40 +lon_0=5 +ellps=GRS80", Affine.rotation(30) @ Affine.scale(5, 5), 5.0),
    ],
)
def test_pixel_size_is_in_true_metres(tmp_path, crs, transform, metres):
    place = {"crs": crs, "transform": transform}
    assert one_scene(tmp_path, image=place, label=place).gsd_m == pytest.approx(metres, abs=0.01)


def test_chips_without_a_crs_pair_by_number_and_leftovers_are_listed(tmp_path):
    for number in (1, 2, 10):
        pixels, labels = toy_scene((96, 96), seed=number)
        chip = {"crs": None, "driver": "PNG"}
        write_raster(tmp_path / f"images/2023 é_patchN_{number}.PNG", (pixels // 8).astype(np.uint8), **chip)
        write_raster(tmp_path / f"labels/2023_mask_{number % 10}.png", labels * 255, **chip)
    drafted = draft_farm(tmp_path, positive=(255,), test=("*_2",), gsd=0.5)
    assert [scene.labels.path.name for scene in drafted.scenes] == ["2023_mask_1.png", "2023_mask_2.png"]
    assert ["patchN_10" in drafted.notes[0], "mask_0" in drafted.notes[1], drafted.gsd_m] == [True, True, 0.5]


def test_background_tagged_as_nodata_is_refused_with_a_remedy_that_works(tmp_path):
    with pytest.raises(InputError, match=r"single class.*`nodata_is_class=True`"):
        one_scene(tmp_path, label={"nodata": 0})
    dataset = one_scene(tmp_path, label={"nodata": 0}, nodata_is_class=True)
    np.testing.assert_array_equal(Regions(dataset).whole(0).read_labels(WHOLE), LABELS)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"bands": ()}, "order is never assumed"),
        ({"bands": (), "image": {"descriptions": ("B1", "B2", "B3")}}, "differs from sensor to sensor"),
        ({"bands": ("red", "nir")}, "has 3 bands, but 2 were named"),
        ({"bands": ("red", "red", "nir")}, "used twice"),
        ({"image": {"descriptions": ("nir", "red", "green")}}, "describes its bands as nir,red,green"),
        ({"pixels": PIXELS * np.uint16([[[1]], [[1]], [[0]]])}, "'nir' is 0 throughout"),
        ({"positive": (7,)}, "7 is not in the labels, which hold 0, 1"),
        ({"positive": (0, 1)}, "single class"),
        ({"labels": LABELS / np.float32(2)}, "holds 0.5"),
        ({"label": {"transform": north_up(600_000)}}, "No labels overlap.*longitude.*longitude"),
        ({"labels": LABELS[1:], "label": {"crs": None}}, "must be the same size"),
        ({"test": ("x*",)}, "matches no image"),
        ({"test": ("*",)}, "matches every image"),
        ({"gsd": 0.5}, "CRS gives 10 m"),
        ({"images": ("/no/such/*.tif",)}, "matches no file"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        one_scene(tmp_path, **changes)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:100_000]), r"train\.tif cannot be read"),
        (lambda path: path.write_text("not a raster"), r"train\.tif cannot be read"),
        (lambda path: path.write_bytes(path.with_name("test.tif").read_bytes()), "is a copy of"),
        (lambda path: write_raster(path, PIXELS / 10_000, transform=north_up(290_000)), "same units"),
    ],
)
def test_a_bad_file_is_named_and_nothing_is_half_added(workspace, farm, spoil, message):
    spoil(farm / "images/train.tif")
    with pytest.raises(InputError, match=message):
        add_farm(workspace, farm)
    assert not list(workspace.store.folder("datasets").iterdir())


@given(st.floats(0, 360), st.sampled_from([-1, 1]), st.integers(0, 39), st.integers(0, 29))
def test_each_pixel_is_drawn_where_it_lies_on_the_earth(angle, flip, row, col):
    transform = Affine.translation(300_000, 6_500_000) @ Affine.rotation(angle) @ Affine.scale(10, 10 * flip)
    frame = MapFrame(Grid(shape=(90, 90), crs=UTM, transform=transform[:6]), Window(20, 50, 40, 30))
    picture = frame.project(np.arange(1, 1201).reshape(40, 30))
    assert len(np.unique(picture[picture > 0])) == 1200
    lng, lat = Transformer.from_crs(UTM, "EPSG:4326", always_xy=True).transform(*transform @ (col + 50.5, row + 20.5))
    assert frame.pixel_at(lat, lng) == (row + 20, col + 50)
    to_mercator = Transformer.from_crs("EPSG:4326", "EPSG:3857")
    (left, bottom), (right, top), (x, y) = (to_mercator.transform(*place) for place in (*frame.corners, (lat, lng)))
    expected = (top - y) / (top - bottom) * picture.shape[0], (x - left) / (right - left) * picture.shape[1]
    assert np.argwhere(picture == 1 + row * 30 + col).mean(0) + 0.5 == pytest.approx(expected, abs=0.75)


def test_scenes_placed_by_a_world_file_alone_do_not_leak_either(tmp_path):
    pixels, labels = toy_scene((200, 300))
    for name, shift in (("a", 0), ("b", 100)):
        for kind, values in (("images", pixels), ("labels", labels)):
            place = {"crs": None, "transform": north_up(5000 + 10 * shift)}
            write_raster(tmp_path / f"{kind}/{name}.tif", values[..., shift : shift + 200], **place)
    split = Regions(draft_farm(tmp_path, positive=(1,), test=("b*",)))
    assert uses_of(split.training(0), labels.shape).any(0).nonzero()[0].max() < 100 - 8


def test_names_of_two_styles_all_pair(tmp_path):
    names = {"1": "1", "img_3": "mask_3", "img_4": "mask_4"}
    grids = ({tmp_path / f"{name}.png": Grid(shape=(9, 9)) for name in side} for side in (names, names.values()))
    assert {image.stem: label.stem for image, (label,) in pair(*grids).items()} == names
