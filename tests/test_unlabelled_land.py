"""Fill values in labels, land that was not surveyed, and the counts of what is labelled."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bandwise import InputError, score
from tests.files import bandwise, write_raster
from tests.parcels import BANDS, CODES, PARCELS, SIDE, classes_of, drafted, imagery, painted, saved

FILLS = [("uint8", 255), ("int8", -1), ("int16", -9999), ("uint16", 65535), ("int32", 2**31 - 1), ("float32", 255)]
FILLS += [("float32", np.nan), ("float32", np.finfo("float32").min), ("uint32", 2**32 - 1)]
SURVEYED = [PARCELS[each] for each in np.random.default_rng(1).permutation(len(PARCELS))[:24]]
FEW = SURVEYED[:16]


def filled(codes, dtype="uint8", fill=255):
    codes = codes.astype(dtype)
    codes[:, 150:] = fill
    return codes


@pytest.mark.parametrize(("dtype", "fill"), FILLS)
def test_fill_is_unlabelled_in_add_and_score_and_nodata_in_a_prediction(tmp_path, dtype, fill):
    path = write_raster(tmp_path / "labels.tif", filled(CODES > 0, dtype, fill))
    assert_array_equal(classes_of(drafted(tmp_path, path, positive=1)), filled(CODES > 0, int, -1))
    whole = write_raster(tmp_path / "whole.tif", np.uint8(CODES > 0))
    holed = write_raster(tmp_path / "holed.tif", filled(CODES, dtype, fill))
    for found in (score(whole, path), score(holed, write_raster(tmp_path / "codes.tif", CODES))):
        assert (found.scores.iou, found.scored) == (100, 160 * 150)


@pytest.mark.parametrize(
    ("codes", "options", "classes"),
    [
        ((0, 1, 255), {}, (0, 1)),
        ((10, 30, 255), {}, (10, 30)),
        ((0, 255, 255), {}, (0, 255)),
        ((0, 128, 255), {}, (0, 128, 255)),
        ((0, 300, 255), {}, (0, 255, 300)),
        ((-1, 1, 1), {}, (-1, 1)),
        ((0, 1, 255), {"nodata_is_class": True}, (0, 1, 255)),
        ((0, 200, 255), {"ignore": 255}, (0, 200)),
    ],
)
def test_which_values_are_classes(tmp_path, codes, options, classes):
    dataset = drafted(tmp_path, write_raster(tmp_path / "labels.tif", np.int16(codes)[CODES]), **options)
    assert dataset.legend.classes == classes
    assert any("255 in the labels" in note for note in dataset.notes) == (
        255 in set(codes) - set(classes) and not options
    )


@pytest.mark.parametrize("codes", [(0, 200, 255), (1, 1, 255)])
def test_a_255_that_could_be_a_class_is_asked_about(tmp_path, codes):
    with pytest.raises(InputError, match="`nodata_is_class=True`"):
        drafted(tmp_path, write_raster(tmp_path / "labels.tif", np.uint8(codes)[CODES]))


def test_masks_of_1_among_masks_of_255_are_asked_about(tmp_path):
    for value in (1, 255):
        write_raster(tmp_path / f"images/{value}.tif", imagery(value), None)
        write_raster(tmp_path / f"labels/{value}.tif", np.uint8(CODES > 0) * np.uint8(value), None)
    with pytest.raises(InputError, match='positive="1,255"'):
        drafted(tmp_path, tmp_path / "labels", tmp_path / "images")
    assert_array_equal(
        classes_of(drafted(tmp_path, tmp_path / "labels", tmp_path / "images", positive="1,255"), 1), CODES > 0
    )


def test_a_few_surveyed_fields_do_not_make_the_rest_background(tmp_path):
    path = saved(tmp_path / "survey.gpkg", SURVEYED)
    options = {"label_field": "crop", "split": "quadrant"}
    dataset = drafted(tmp_path, path, label_field="crop", folds=1)
    assert_array_equal(classes_of(dataset), painted(SURVEYED).astype(int) - 1)
    assert_array_equal(classes_of(drafted(tmp_path, path, **options, outside="background")), painted(SURVEYED))
    refused = bandwise("add", "a", "--images", tmp_path / "images", "--labels", path, "--bands", BANDS)
    assert refused.status == 2
    assert "looks like the land inside" in refused.err and "--outside background" in refused.err


def test_all_parcels_or_all_of_one_crop_leave_the_rest_background(tmp_path):
    assert_array_equal(classes_of(drafted(tmp_path, saved(tmp_path / "all.gpkg"))), CODES > 0)
    wheat = saved(tmp_path / "wheat.gpkg", [each for each in PARCELS if each[2] == 2])
    assert_array_equal(classes_of(drafted(tmp_path, wheat)), CODES == 2)


def test_parcels_of_half_a_scene_leave_the_other_half_unlabelled(tmp_path):
    path = saved(tmp_path / "west.gpkg", [each for each in PARCELS if each[1] < 80])
    found = classes_of(drafted(tmp_path, path))
    assert (found[:, 78:] == -1).all()
    assert_array_equal(found[18:140, 2:78], CODES[18:140, 2:78] > 0)
    assert score(write_raster(tmp_path / "map.tif", np.uint8(CODES > 0)), path).scores.iou == 100


def test_sparse_labels_are_counted_and_a_0_that_was_not_surveyed_is_ignored(workspace, tmp_path):
    sparse = write_raster(tmp_path / "labels.tif", painted(FEW))
    dataset = workspace.save(drafted(tmp_path, sparse, folds=1))
    assert dataset.legend.classes == (1, 2)
    counts = workspace.dataset("parcels").labelled
    parts = counts.training, counts.validation, counts.test
    assert (sum(part.pixels for part in parts), sum(part.fields for part in parts)) == (len(FEW) * SIDE**2, len(FEW))
    assert counts.test.pixels == sum(
        np.count_nonzero(painted(FEW)[w.within(dataset.scenes[0].grid.whole)]) for w in dataset.scenes[0].test
    )
    assert f"{counts.training.pixels:,} labelled pixels ({counts.training.fields} fields) to train" in dataset.summary
    assert dataset.fingerprint == dataset.model_copy(update={"labelled": None}).fingerprint
    assert drafted(tmp_path, sparse, outside="background").legend.classes == (0, 1, 2)


@pytest.mark.parametrize("is_vector", [True, False])
def test_a_score_against_a_sample_of_fields_is_not_taken_over_the_rest(tmp_path, is_vector):
    path = saved(tmp_path / "a.gpkg", FEW) if is_vector else write_raster(tmp_path / "a.tif", painted(FEW))
    options = {"label_field": "code"} if is_vector else {}
    crops_alone = score(write_raster(tmp_path / "crops.tif", CODES.clip(1)), path, **options)
    assert (crops_alone.scores.accuracy, crops_alone.scored) == (100, len(FEW) * SIDE**2)
    perfect = write_raster(tmp_path / "map.tif", CODES)
    with pytest.raises(InputError, match="4 times as much"):
        score(perfect, path, **options)
    assert score(perfect, path, **options, outside="unlabelled").scores.accuracy == 100
    assert score(perfect, path, **options, outside="background").scored == CODES.size


def test_germanys_surveyed_fields_are_all_read_and_the_rest_is_not_background(real_data):
    files = "--images", real_data / "germany/images/*20210615*", "--labels", real_data / "germany/fields"
    assert "looks like the land inside" in bandwise("add", "germany", *files).err
    assert "belongs to no image" not in bandwise("add", "germany", *files, "--outside", "background").out
