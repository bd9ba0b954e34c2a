import json

import numpy as np
import pytest
from sklearn import metrics

from bandwise import InputError, Scores
from bandwise.core.assets import Grid
from bandwise.core.legend import Legend
from bandwise.data import writing
from bandwise.mapping import scoring
from tests.files import add_farm, bandwise, north_up, read_band, write_farm, write_raster
from tests.test_inputs import box, stripes, write_vectors
from tests.toys import toy_scene

TRUTH = toy_scene((160, 176), classes=3)[1]
GUESS = np.roll(TRUTH, 2, axis=1)


def score(*arguments):
    result = bandwise("score", *arguments, "--json")
    assert result.status == 0, result.err
    return json.loads(result.out)


def cells(truth, predicted):
    return dict(
        zip(
            ("tn", "fp", "fn", "tp"),
            metrics.confusion_matrix(truth.ravel(), predicted.ravel()).ravel().tolist(),
            strict=True,
        )
    )


@pytest.mark.parametrize(
    ("guess", "options"),
    [
        (np.uint8(GUESS == 1), ()),
        (np.uint8(GUESS == 1) * 255, ()),
        (np.float32(GUESS == 1), ()),
        ((GUESS + 1) * 10, ()),
        (GUESS + 40, ("--predicted-positive", "41")),
    ],
)
def test_another_tools_prediction_is_scored_as_scikit_learn_does(tmp_path, guess, options):
    files = write_raster(tmp_path / "p.tif", guess), write_raster(tmp_path / "t.tif", (TRUTH + 1) * 10)
    found, scored = score(*files, "--positive", "20", "--ignore", "30", *options), TRUTH != 2
    assert cells(TRUTH[scored] == 1, GUESS[scored] == 1).items() <= found.items()
    assert found["iou_low"] < found["iou"] < found["iou_high"]
    assert {"miou", "f1", "precision", "recall", "accuracy", "area_bias"} <= found.keys()
    assert found["kappa"] == pytest.approx(metrics.cohen_kappa_score(TRUTH[scored] == 1, GUESS[scored] == 1))
    assert found["iou_baseline"] == pytest.approx(100 * (TRUTH[scored] == 1).mean())


@pytest.mark.parametrize("tag", [255, None])
def test_nodata_in_the_prediction_is_left_out_and_counted(tmp_path, tag):
    guess = np.uint8(GUESS == 1)
    guess[:10] = 255
    found = score(
        write_raster(tmp_path / "p.tif", guess, nodata=tag), write_raster(tmp_path / "t.tif", np.uint8(TRUTH == 1))
    )
    assert cells(TRUTH[10:] == 1, GUESS[10:] == 1).items() <= found.items()
    assert "1,760 labelled pixels" in found["notes"][-1]


def test_many_classes_on_a_shifted_grid(tmp_path):
    labels = write_raster(tmp_path / "t.tif", TRUTH[:, 16:] + 1, transform=north_up(400_160))
    found = score(write_raster(tmp_path / "p.tif", GUESS + 1), labels)
    assert found["miou"] == pytest.approx(
        100 * metrics.jaccard_score(TRUTH[:, 16:].ravel(), GUESS[:, 16:].ravel(), average="macro")
    )
    assert (found["tp"], list(found["class_iou"])) == (None, ["1", "2", "3"])


def test_polygons_and_points(tmp_path):
    prediction = write_raster(tmp_path / "p.tif", np.uint8(GUESS == 1))
    found = score(prediction, write_vectors(tmp_path / "a.gpkg", stripes()[0]))
    assert cells(stripes()[1] > 0, GUESS == 1).items() <= found.items()

    rows, cols = np.random.default_rng(0).integers(0, 40, (2, 300))
    points = [box(row, col, 1, 1).centroid for row, col in (*zip(rows, cols, strict=True), (500, 0))]
    names = [*np.array(["grass", "crop", "wood"])[TRUTH[rows, cols]].tolist(), "crop"]
    found = score(
        prediction,
        write_vectors(tmp_path / "b.gpkg", points, fields={"kind": names}),
        "--label-field",
        "kind",
        "--positive",
        "crop",
    )
    assert cells(TRUTH[rows, cols] == 1, GUESS[rows, cols] == 1).items() <= found.items()
    assert "1 points lie outside" in found["notes"][-1]


def test_our_own_prediction_of_coloured_labels_scores_as_in_its_sweep(workspace, tmp_path):
    folder = write_farm(tmp_path / "farm", classes=3)
    for seed, name in enumerate(("train", "test")):
        painted = np.uint8([(0, 0, 0), (0, 125, 0), (150, 80, 0)])[read_band(folder / f"labels/{name}.tif") // 10 - 1]
        write_raster(
            folder / f"labels/{name}.tif", painted.transpose(2, 0, 1), transform=north_up(290_000 + 10_000 * seed)
        )
    run = add_farm(workspace, folder, positive=()).train(steps=25)
    bandwise("predict", run.id, folder / "images/test.tif", tmp_path / "out.tif")
    found = score(tmp_path / "out.tif", folder / "labels/test.tif")
    assert (found["iou"], found["iou_low"]) == pytest.approx((run.scores.iou, run.scores.iou_low), abs=0.05)
    assert list(found["class_iou"]) == ["#000000", "#007d00", "#965000"]


@pytest.mark.parametrize(
    ("guess", "place", "options", "message"),
    [
        (np.uint8(GUESS == 1), {}, (), "--positive"),
        (GUESS + 40, {}, ("--positive", "20"), "not the labels' codes"),
        (GUESS / np.float32(4), {}, ("--positive", "20"), "Threshold probabilities first"),
        (GUESS, {"transform": north_up(700_000)}, (), "No labels overlap"),
    ],
)
def test_a_prediction_that_cannot_be_matched_is_refused(tmp_path, guess, place, options, message):
    files = write_raster(tmp_path / "p.tif", guess, **place), write_raster(tmp_path / "t.tif", (TRUTH + 1) * 10)
    result = bandwise("score", *files, *options)
    assert result.status == 2
    assert message in result.err


@pytest.mark.parametrize(
    ("legend", "truth", "classes"),
    [
        (Legend(positive=(0,)), np.uint8(TRUTH > 0) * 255, TRUTH == 0),
        (Legend(classes=(1, 2), ignore=(0,)), TRUTH, TRUTH == 2),
    ],
)
def test_our_own_prediction_remembers_how_its_labels_were_read(tmp_path, legend, truth, classes):
    with writing.create_classes(tmp_path / "p.tif", Grid(shape=TRUTH.shape), legend) as raster:
        raster.write(writing.as_codes(np.uint8(classes), np.ones(TRUTH.shape, bool), legend))
    found = score(tmp_path / "p.tif", write_raster(tmp_path / "t.tif", truth, crs=None))
    assert (found["iou"], found["accuracy"]) == (100, 100)
    assert "as in training" in found["notes"][0]


def test_python_gets_typed_scores_and_tables(tmp_path):
    files = write_raster(tmp_path / "p.tif", GUESS + 1), write_raster(tmp_path / "t.tif", TRUTH + 1)
    found = scoring.score(*map(str, files))
    np.testing.assert_array_equal(found.confusion(), metrics.confusion_matrix(TRUTH.ravel(), GUESS.ravel()))
    ious = 100 * metrics.jaccard_score(TRUTH.ravel(), GUESS.ravel(), average=None)
    table = found.to_frame().set_index("score")["value"]
    assert table[["IoU of 1", "IoU of 2", "IoU of 3"]].tolist() == pytest.approx(ious)
    assert (found.scores.iou, found.scored) == (pytest.approx(ious.mean()), TRUTH.size)
    assert scoring.score(*files, positive=2, predicted_positive=2).scores.iou == pytest.approx(ious[1])
    with pytest.raises(InputError, match="`outside`"):
        scoring.score(*files, outside="sea")


def test_a_crop_map_is_matched_with_labels_by_name(tmp_path):
    crops = "<b>rice", "maize", "oats"
    legend = Legend(classes=(0, 1, 2, 3), texts=crops, class_names=("non-cropland", *crops))
    grid = Grid(shape=(2, 4), crs="EPSG:32631", transform=north_up()[:6])
    with writing.create_classes(tmp_path / "p.tif", grid, legend) as raster:
        raster.write(np.uint8([[[1, 1, 2, 2], [0, 3, 2, 1]]]))
    points = [box(row, col, 1, 1).centroid for row, col in np.ndindex(2, 4)]
    names = ["<b>rice", "<b>rice", "Maize", "Maize", "Maize", "Maize", "Maize", "<b>rice"]
    labels = write_vectors(tmp_path / "a.gpkg", points, fields={"crop": names})
    found = scoring.score(tmp_path / "p.tif", labels, label_field="crop")
    assert found.class_iou == {"non-cropland": 0, "<b>rice": 100, "maize": 60, "oats": 0}
    assert found.confusion().loc["maize"].tolist() == [1, 0, 3, 1]
    assert "<b>rice" not in found._repr_html_()


@pytest.mark.parametrize(
    "known, ending",
    [
        (
            {"bootstrap_blocks": 30, "bootstrap_block_px": 64, "iou_low": 68, "iou_high": 72},
            "72.0 (30 blocks of 64 px).",
        ),
        (
            {"bootstrap_blocks": 1},
            "for want of independent blocks that hold the class (1 block made of the folds' blocks).",
        ),
        ({"iou_baseline": 40}, "IoU 70.0. The baseline, a map of one class everywhere, scores 40.0."),
        ({"iou": None, "bootstrap_blocks": 30}, "neither the labels nor the prediction hold the positive class."),
    ],
)
def test_a_summary_says_only_what_is_known_of_the_iou(known, ending):
    assert Scores(**{"iou": 70, **known}).summary.endswith(ending)
