import json
import shutil
import subprocess

import numpy as np
import psutil
import pytest
import rasterio
from safetensors import safe_open
from sklearn import metrics

from bandwise.analysis.audit import audit
from bandwise.analysis.explore import infer
from bandwise.analysis.views import views_of
from bandwise.errors import InputError
from bandwise.experiments import estimate, jobs
from bandwise.experiments.settings import SweepRequest
from bandwise.experiments.sweeps import run_sweep
from bandwise.experiments.tasks import SweepPlan
from bandwise.store import database, datasets, results, weights
from bandwise.store.run_files import RunFolder
from bandwise.store.workspace import Workspace
from bandwise.workflows.choose_sweep import choose_sweep
from tests.files import add_farm, bandwise, read_band, start_bandwise, wait_until, write_farm, write_raster
from tests.toys import toy_scene


def sweep_runs(workspace, **options):
    options = {"dataset": "farm", "steps": 12, "bands": "red+nir", "levels": "0", "protocol": "scratch", **options}
    return results.runs(workspace, run_sweep(workspace, SweepRequest(**options)).id)


def local_runs(workspace):
    return database.rows(workspace, "FROM results WHERE source = 'local' ORDER BY run_id")


def test_stored_scores_follow_from_the_stored_predictions(swept):
    workspace, sweep = swept
    truth = read_band(workspace.root / "files/labels/test.tif").ravel() == 20
    runs = results.runs(workspace, sweep.id)
    assert len(runs) == 15
    for run in runs:
        predicted = read_band(RunFolder.of(workspace, run["run_id"]).prediction("test")).ravel()
        assert run["iou"] == pytest.approx(100 * metrics.jaccard_score(truth, predicted))
        assert run["gsd_m"] == 10 * 2 ** run["level"]
        assert run["iou"] < run["iou_ceiling"]
        assert (run["iou"] == run["iou_coarse"]) == (run["level"] == 0)
    best = next(run for run in runs if (run["bands"], run["level"]) == ("green+red+nir", 0))
    assert 80 < best["iou_low"] < best["iou"] < best["iou_high"]


def test_weights_carry_their_bands_and_scaling_and_reproduce_the_prediction(swept):
    workspace, sweep = swept
    run = next(run for run in results.runs(workspace, sweep.id) if (run["bands"], run["level"]) == ("red+nir", 1))
    folder = RunFolder.of(workspace, run["run_id"])
    with safe_open(folder.weights, "numpy") as file:
        assert (file.metadata()["format"], file.metadata()["bands"]) == ("1", "red,nir")
        assert json.loads(file.metadata()["card"])["scaling"]["offset"] == pytest.approx([970, 1200], abs=25)
    (view,) = views_of(sweep.dataset, "test").values()
    inference = infer(workspace, run["run_id"], view)
    assert inference.scores(0.5)[1]["iou"] == pytest.approx(run["iou"], abs=0.05)
    assert inference.scores(0.9)[1]["recall"] < run["recall"]


@pytest.mark.parametrize("protocol", ["scratch", "warm"])
def test_changing_test_pixels_leaves_the_weights_unchanged(tmp_path, protocol):
    pixels, labels = toy_scene((300, 300))
    states = []
    for attempt in range(2):
        workspace = Workspace.at(tmp_path / f"home{attempt}")
        write_raster(tmp_path / "images/a.tif", pixels)
        write_raster(tmp_path / "labels/a.tif", labels)
        (scene,) = add_farm(workspace, tmp_path, positive=(1,), test=()).scenes
        (run,) = sweep_runs(workspace, levels="2", protocol=protocol, audit=False)
        states.append((run, weights.read_state(RunFolder.of(workspace, run["run_id"]).weights)))
        tested = scene.grid.whole.covered_by(scene.test)
        pixels[:, tested], labels[tested] = 3 * pixels[:, tested], 1 - labels[tested]
    (first, before), (second, after) = states
    assert first["iou"] != second["iou"]
    assert first["iou_val"] == second["iou_val"]
    assert all(np.array_equal(before[name], after[name]) for name in before)


def test_a_multi_class_run_keeps_the_users_codes(workspace, tmp_path):
    folder = write_farm(tmp_path, classes=3)
    add_farm(workspace, folder, positive=())
    (run,) = sweep_runs(workspace, steps=30)
    truth, predicted = (
        read_band(folder / "labels/test.tif").ravel(),
        read_band(RunFolder.of(workspace, run["run_id"]).prediction("test")).ravel(),
    )
    by_class = {row["class"]: row["iou"] / 100 for row in results.details(workspace, "class_scores", [run["run_id"]])}
    assert by_class == pytest.approx(
        dict(zip(("10", "20", "30"), metrics.jaccard_score(truth, predicted, average=None), strict=True))
    )
    assert run["miou"] == run["iou"] == pytest.approx(100 * np.mean(list(by_class.values())))
    assert run["accuracy"] == pytest.approx(100 * metrics.accuracy_score(truth, predicted))


def test_nodata_is_left_out_of_scores_and_comes_out_as_nodata(workspace, farm):
    with rasterio.open(farm / "images/test.tif", "r+") as raster:
        raster.write(np.zeros((3, 50, 216), np.uint16), window=((0, 50), (0, 216)))
    add_farm(workspace, farm)
    (run,) = sweep_runs(workspace, levels="1.5")
    predicted = read_band(RunFolder.of(workspace, run["run_id"]).prediction("test"))
    assert (predicted[:50] == 255).all()
    assert set(np.unique(predicted[50:])) == {0, 1}
    assert sum(row["pixels"] for row in results.details(workspace, "block_counts", [run["run_id"]])) == 150 * 216


def test_a_killed_sweep_keeps_its_runs_and_carries_on(workspace, farm):
    add_farm(workspace, farm)
    command = "sweep", "farm", "--steps", "25", "--levels", "0", "--protocol", "scratch"
    process = start_bandwise(
        workspace, *command, env={"OMP_NUM_THREADS": "2"}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    wait_until(lambda: local_runs(workspace))
    workers = psutil.Process(process.pid).children()
    process.kill()
    process.wait()
    wait_until(lambda: all(not each.is_running() or each.status() == psutil.STATUS_ZOMBIE for each in workers), 10)
    finished = local_runs(workspace)
    assert 0 < len(finished) < 7
    assert [job.state for job in jobs.listing(workspace)] == ["died"]

    assert bandwise(*command).status == 0
    after = local_runs(workspace)
    assert len(after) == len({run["bands"] for run in after}) == 7
    assert all(run in after for run in finished)
    assert not list(workspace.folder("runs").glob(".*"))


def test_a_lost_database_is_refilled_from_the_runs_folders(workspace, farm):
    add_farm(workspace, farm)
    before = sweep_runs(workspace)
    workspace.database.unlink()
    assert sweep_runs(workspace) == before


def test_a_warm_sweep_audits_itself_and_shares_out_its_parents_time(workspace, farm):
    add_farm(workspace, farm)
    runs = sweep_runs(workspace, protocol="warm", steps=20, bands="green,nir,red,red+nir")
    checked = audit(workspace, choose_sweep(workspace, "farm", sweep_id=runs[0]["sweep_id"]))
    assert len(checked.pairs) == 3
    assert (min(runs, key=lambda run: run["iou_val"])["bands"], 0) in checked.pairs
    stored = results.details(workspace, "runs", [run["run_id"] for run in runs])
    parent = stored[0]["parent_seconds"]
    assert sum(run["train_seconds"] for run in runs) == pytest.approx(
        parent + sum(run["own_seconds"] for run in stored)
    )
    again = SweepRequest(dataset="farm", protocol="warm", steps=20, bands="green,nir,red,red+nir", levels="0")
    assert SweepPlan(workspace, again).pending() == []
    later = SweepRequest(dataset="farm", protocol="warm", steps=20, bands="green+nir", levels="0.5", audit=False)
    assert [task.configuration.label for task in SweepPlan(workspace, later).pending()] == ["green+nir"]


def test_greedy_selection_starts_from_the_best_band(workspace, farm):
    add_farm(workspace, farm)
    runs = sweep_runs(workspace, bands="greedy", levels="0,1", steps=20)
    assert {run["bands"] for run in runs if run["level"] == 0} >= {"green", "red", "nir", "green+nir", "red+nir"}
    assert all("nir" in run["bands"] for run in runs if run["level"] == 1 or run["n_bands"] > 1)
    assert ("nir", 1) in {(run["bands"], run["level"]) for run in runs}


def test_a_preset_trains_with_the_papers_seed_and_nearest_labels(workspace, farm):
    add_farm(workspace, farm)
    (run,) = sweep_runs(workspace, preset="cheng2026-bsinet", steps=2, levels="1")
    card = weights.read_card(RunFolder.of(workspace, run["run_id"]).weights)
    assert (run["seed"], run["preset"], card.recipe.coarse_labels, card.recipe.crop) == (
        42,
        "cheng2026-bsinet",
        "nearest",
        256,
    )


def test_pruning_keeps_scores_and_weights_can_be_restored(workspace, farm):
    add_farm(workspace, farm)
    (run,) = sweep_runs(workspace)
    folder = RunFolder.of(workspace, run["run_id"])
    assert bandwise("prune", "farm", "--keep-best", "0").status == 0
    assert not folder.weights.exists()
    assert sweep_runs(workspace) == [run]
    (again,) = sweep_runs(workspace, restore_weights=True)
    assert folder.weights.exists()
    assert again["iou"] == run["iou"]


def test_a_sweep_that_will_not_fit_is_refused_before_it_starts(workspace, farm, monkeypatch):
    add_farm(workspace, farm)
    plan = SweepPlan(workspace, SweepRequest(dataset="farm", model="reaunet", protocol="scratch"))
    assert estimate.disk_bytes(plan) == pytest.approx(21 * 4 * 129.87e6, rel=0.01)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: shutil._ntuple_diskusage(0, 0, 5e9))
    with pytest.raises(InputError, match=r"needs 10\.9 GB of disk"):
        run_sweep(workspace, plan.request)


def test_a_changed_file_is_never_scored_as_the_old_one(workspace, farm):
    add_farm(workspace, farm)
    (farm / "images/test.tif").touch()
    sweep_runs(workspace)
    write_raster(farm / "images/test.tif", toy_scene((200, 216), seed=9)[0])
    with pytest.raises(InputError, match=r"test\.tif has changed"):
        sweep_runs(workspace)


def test_an_edited_dataset_starts_a_new_sweep_which_fits_prefer(workspace, farm):
    add_farm(workspace, farm)
    old = sweep_runs(workspace) + sweep_runs(workspace, levels="1")
    path = datasets.path_of(workspace, "farm")
    path.write_text(path.read_text().replace("positive = [20]", "positive = [10]"))
    (new,) = sweep_runs(workspace)
    assert new["sweep_id"] != old[0]["sweep_id"]
    assert choose_sweep(workspace, "farm")["sweep_id"] == new["sweep_id"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nowhere", "no dataset 'nowhere' (yours: farm)"),
        ("farm --bands red+swir", "no band 'swir'"),
        ("farm --levels 0,-1", "'-1' is not a number from 0 to 5"),
        ("farm --levels nan", "'nan' is not a number"),
        ("farm --steps 0", "0 steps"),
        ("farm --seed -3", "seed -3"),
        ("farm --model resnet", "no model 'resnet'"),
        ("farm --protocol hot", "no protocol 'hot'"),
        ("farm --steps many", "'many'"),
    ],
)
def test_bad_options_get_one_message_and_status_2(workspace, farm, arguments, message):
    add_farm(workspace, farm)
    result = bandwise("sweep", *arguments.split())
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert message in result.err


@pytest.mark.parametrize(("model", "positive"), [("svm", (20,)), ("forest", ())])
def test_a_pixel_model_is_swept_planned_and_mapped_like_a_network(workspace, tmp_path, model, positive):
    folder = write_farm(tmp_path / "farm", classes=2 if positive else 3)
    add_farm(workspace, folder, positive=positive)
    swept = bandwise("sweep", "farm", "--model", model, "--steps=600", "--bands=red+nir,green", "--levels=0,1")
    assert swept.status == 0, swept.err
    runs = {
        (run["bands"], run["level"]): run for run in database.rows(workspace, "FROM results WHERE source = 'local'")
    }
    assert runs["red+nir", 1]["iou"] > runs["red+nir", 0]["iou"] > runs["green", 0]["iou"] + 10
    assert json.loads(bandwise("fit", "farm", "--json").out)["c1"] > 10
    assert json.loads(bandwise("plan", "farm", "--target=50", "--json").out)["configurations"][0]["bands"] == "red+nir"
    best = runs["red+nir", 1]
    assert bandwise("compare", best["run_id"]).status == 0
    assert bandwise("predict", best["run_id"], folder / "images/test.tif", tmp_path / "map.tif").status == 0
    scored = json.loads(bandwise("score", tmp_path / "map.tif", folder / "labels/test.tif", "--json").out)
    assert scored["iou"] == pytest.approx(best["iou"], abs=0.05)
    assert "tunes a network" in bandwise("sweep", "farm", "--model", model, "--protocol=warm").err
