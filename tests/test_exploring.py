import io
import subprocess
import sys

import numpy as np
import pytest
import rasterio
from PIL import Image
from pyproj import Transformer

from bandwise import Configuration, InputError, RunChoice
from tests.files import add_farm, read_band, write_farm
from tests.test_errors import add_samples, mapped

WITHOUT_THE_MODEL = """import sys, bandwise
explored = bandwise.Workspace(sys.argv[1]).run(sys.argv[2]).explore()
explored.picture("imagery"), explored.picture("errors"), explored.scores()
assert "torch" not in sys.modules"""


def iou(truth, predicted):
    return 100 * (truth & predicted).sum() / (truth | predicted).sum()


def choice_of(run):
    return RunChoice(run.sweep, run.configuration, run.seed)


def test_a_test_scene_is_drawn_and_scored_without_torch(swept):
    workspace, sweep = swept
    subprocess.run([sys.executable, "-c", WITHOUT_THE_MODEL, workspace.root, sweep.runs[-1].id], check=True)


def test_stored_errors_and_the_models_on_the_training_land_make_up_all_errors(swept):
    explored = swept[1].runs[0].explore("train")
    stored, late = explored.stored_errors().values > 0, explored.training_errors().values > 0
    validation = explored.view.window.covered_by(explored.view.scene.validation)
    assert explored.has_training_land and not swept[1].runs[0].explore("test").has_training_land
    assert stored.any() and not stored[~validation].any()
    assert late.any() and not late[validation].any()
    np.testing.assert_array_equal(stored | late, explored.picture("errors").values > 0)
    assert "flatter" in explored.scored().of


def test_scores_in_view_are_of_the_pixels_within_the_maps_bounds(swept):
    workspace, sweep = swept
    run, labels = sweep.runs[-1], workspace.root / "files/labels/test.tif"
    truth = read_band(labels) == 20
    with rasterio.open(labels) as raster:
        x, y = raster.xy(*np.indices(truth.shape).reshape(2, -1))
        lat, lng = np.reshape(Transformer.from_crs(raster.crs, "EPSG:4326").transform(x, y), (2, *truth.shape))
    south, west, north, east = bounds = (*np.quantile([lat, lng], [0.2, 0.7], axis=(1, 2)).ravel(),)
    inside = (lat > south) & (lat < north) & (lng > west) & (lng < east)
    scored = run.explore("test").scored(within=bounds)
    assert scored.count == pytest.approx(inside.sum(), abs=3)
    assert scored.scores.iou == pytest.approx(iou(truth[inside], mapped(run)[inside]), abs=0.05)
    assert run.explore("test").scored(within=(0, 0, 1, 1)).scores.iou is None


def test_samples_in_view_are_those_within_the_maps_bounds(workspace, tmp_path):
    dataset, table = add_samples(workspace, tmp_path, imagery=False)
    run, middle = dataset.train(model="forest", trees=3, weights=False), table["lon"].mean()
    assert run.explore().scored(within=(-90, middle, 90, 180)).count == (table["lon"] > middle).sum()


@pytest.mark.parametrize("threshold", [0.2, 0.5, 0.57])
def test_the_test_sets_scores_follow_the_threshold(swept, threshold):
    workspace, sweep = swept
    run, truth = sweep.runs[-1], read_band(workspace.root / "files/labels/test.tif") == 20
    predicted = run.explore("test").inference.prediction.native[0] > threshold
    scored = choice_of(run).scored(threshold)
    assert scored.scores.iou == pytest.approx(iou(truth, predicted), abs=0.05)
    assert scored.classes[0].iou == pytest.approx(iou(~truth, ~predicted), abs=0.05)


def test_each_class_has_its_name_colour_score_and_baseline(workspace, tmp_path):
    dataset = add_farm(workspace, write_farm(tmp_path, classes=3), positive=())
    run = dataset.train(model="svm", steps=100)
    truth, predicted = read_band(tmp_path / "labels/test.tif"), read_band(run.errors().folder.prediction("test"))
    classes = choice_of(run).scored().classes
    assert [(each.name, each.colour) for each in classes] == run.explore().picture("truth").key
    for each, code in zip(classes, (10, 20, 30), strict=True):
        assert (each.iou, each.baseline) == pytest.approx(
            (iou(truth == code, predicted == code), 100 * np.mean(truth == code))
        )
    with pytest.raises(InputError, match="likeliest"):
        choice_of(run).scored(0.3)


def test_imagery_has_a_note_and_no_key_that_could_be_taken_for_classes(swept):
    pictures = {run.bands: run.explore().picture("imagery") for run in swept[1].runs[:5]}
    assert not any(picture.key for picture in pictures.values())
    assert pictures["red",].note == "Imagery of red, in grey"
    assert "RGB = red, nir, green" in pictures["green", "red", "nir"].note


def test_imagery_survives_its_png(swept):
    picture = swept[1].runs[0].explore().picture("imagery")
    Image.open(io.BytesIO(picture.png())).verify()
    np.testing.assert_array_equal(Image.open(io.BytesIO(picture.png())), picture.image())


def test_the_id_of_an_empty_sweep_names_it_as_the_workspace_grows(workspace, farm):
    dataset = add_farm(workspace, farm)
    dataset.train("red", model="svm", steps=77)
    empty = [
        RunChoice.sweep_of(dataset, model, degradation, steps)
        for model in ("svm", "forest", "lite", "unet-resnet50-pretrained")
        for degradation in ("resample", "optics")
        for steps in RunChoice.budgets(dataset, model)
    ]
    wanted = RunChoice(RunChoice.sweep_of(dataset, "svm", "optics", 77), Configuration(("nir",), 1, "optics"), 0)
    assert wanted.run is None and wanted.sweep in empty
    assert wanted.best_trained().bands == ("red",)
    dataset.perform(wanted.request)
    assert wanted.run.title == str(wanted) == "nir at 20 m"
    for sweep in empty:
        assert RunChoice.sweep_with_id(dataset, sweep.id).title == sweep.title
    assert RunChoice.sweep_with_id(dataset, "0" * 12) is None
