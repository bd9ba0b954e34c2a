"""Each kind of file in a workspace is cut short, and deleted: no number goes wrong, and one command puts it right."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from bandwise import BandwiseError, CropStudy, DamageError, PredictRequest, Setting, Workspace
from bandwise.demo import farm as demo
from bandwise.experiments import recurrence
from bandwise.store import database, samples
from bandwise.store.run_files import RunFolder
from tests.files import add_farm, bandwise, read_band, write_farm, write_raster
from tests.seasons import toy_season, toy_table, write_season
from tests.test_formats import BEST, ITS_IOU, unpack

# One file of each kind, with the questions whose answers rest on it. NET, WARM, CROP and PARENT stand for runs' ids.
KINDS = {
    "workspace.duckdb": "tables",
    "sensors.toml": "sensors",
    "datasets/farm.toml": "errors",
    "copies/sensors.toml": "sensors",
    "copies/datasets/farm.toml": "errors",
    "copies/uploads/*/samples.csv": "crops",
    "uploads/*/samples.csv": "crops",
    "uploads/*/train.tif": "errors",
    "demo/images/*test*.tif": "demo",
    "demo/season/images/*.tif": "demo",
    "demo/season/*.csv": "demo",
    "runs/NET/record.json": "tables",
    "runs/NET/has-weights": "map",
    "runs/NET/weights.safetensors": "map",
    "runs/NET/predictions/*.tif": "errors",
    "runs/NET/validation/*.tif": "tables",
    "runs/PARENT/weights.safetensors": "tables",
    "runs/WARM/predictions/*.tif": "errors",
    "runs/CROP/weights.safetensors": "crops",
    "runs/CROP/predictions/samples.npz": "crops",
    "runs/CROP/tuning.json": "tuning",
    "samples/????????????.npz": "crops",
    "samples/*-folds.npz": "crops",
    "maps/NET/*.tif": "previews",
    "maps/CROP/classes.tif": "crops",
    "maps/CROP/map.json": "crops",
    "maps/CROP/*/comparison.json": "crops",
    "maps/CROP/*/errors.tif": "crops",
    "previews/*/about.json": "previews",
    "previews/*/imagery.tif": "previews",
    "receipts/*/*.json": "previews",
    "jobs/*.json": "tables",
    "locks/last-write": "tables",
    "locks/database.lock": "tables",
}
LOCAL = "run_id IN (SELECT run_id FROM results WHERE source = 'local')"


class Stocked:
    """A small workspace with every kind of file, which can be put back as it was."""

    def __init__(self, folder):
        self.folder, self.workspace = folder, Workspace(folder / "home")
        workspace, files = self.workspace, write_farm(folder / "farm", shape=(96, 96))
        uploaded = workspace.upload({path.name: path.read_bytes() for path in (files / "images").iterdir()})
        self.image, farm = uploaded / "test.tif", add_farm(workspace, files, images=uploaded)
        net = farm.sweep("nir,red", 0, steps=2).runs[0].id
        warm = farm.sweep("nir,red", 0, steps=2, protocol="warm", audit=False).runs[0]
        maps = workspace.root / "maps" / net
        workspace.predict(PredictRequest(run_id=net, image=self.image, out=maps, named_after_image=True, preview=True))
        workspace.sensors.add("Mine", "665, 840", 3, price_per_km2=125)
        values, kinds = toy_season(32)
        write_season(folder / "season", values)
        write_raster(folder / "reference.tif", (kinds > 0).astype(np.uint8))
        table = toy_table(values, kinds, 80)[["lon", "lat", "label"]].to_csv(index=False)
        self.samples = workspace.upload({"samples.csv": table.encode()}) / "samples.csv"
        workspace.demo()
        CropStudy.demo(workspace).dataset  # noqa: B018
        self.ids = {"NET": net, "WARM": warm.id, "PARENT": f"{warm.sweep.id}-0", "CROP": self.study().run.id}
        self.answers = {name: self.ask(name) for name in (*sorted(set(KINDS.values()) - {"tables"}), "tables")}
        shutil.copytree(workspace.root, folder / "sound")

    def reset(self):
        shutil.rmtree(self.workspace.root)
        shutil.copytree(self.folder / "sound", self.workspace.root)

    def file(self, kind):
        for name, run_id in self.ids.items():
            kind = kind.replace(name, run_id)
        found = self.workspace.root.glob(kind)
        return min(found, key=os.path.getmtime)

    def study(self):
        settings = {"label_field": "label", "method": "svm", "preset": "xu", "split": "random"}
        return self.workspace.crops(self.samples, series=self.folder / "season", crops="maize,rice,wheat", **settings)

    def ask(self, question):
        """As a new process would, with nothing remembered."""
        samples.load.cache_clear()
        recurrence.recurrence.cache_clear()
        return getattr(self, question)()

    def tables(self):
        with database.reading(self.workspace.store) as connection:
            names = "results", "crop_scores", *database.RUN_TABLES
            return {name: connection.execute(f"FROM {name} WHERE {LOCAL} ORDER BY ALL").fetchall() for name in names}

    def sensors(self):
        return list(self.workspace.sensors)

    def errors(self):
        return [self.workspace.run(self.ids[name]).errors().overlap_rows() for name in ("NET", "WARM")]

    def map(self):
        out = self.folder / "map.tif"
        return read_band(self.workspace.run(self.ids["NET"]).predict(self.image, out, overwrite=True).path).tolist()

    def previews(self):
        (preview,) = self.workspace.previews() or [None]
        rasters = [preview.map.path, *sorted(preview.folder.glob("*.tif"))] if preview else []
        return [read_band(path).tolist() for path in rasters]

    def demo(self):
        self.workspace.dataset("demo").check_files()
        return CropStudy.demo(self.workspace).dataset.fingerprint

    def crops(self):
        mapped = self.study().map(reference=f"{self.folder / 'reference.tif'}=1")
        rasters = [read_band(path).tolist() for path in mapped.files.values() if path.suffix == ".tif"]
        return {title: table.to_csv() for title, table in mapped.tables().items()}, rasters

    def tuning(self):
        return self.study().tuning().surfaces


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Without the shipped results, and with a tiny demo, since both only take time."""
    folder = tmp_path_factory.mktemp("stocked")
    database.create(folder / "shipped.duckdb")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(database, "SHIPPED", folder / "shipped.duckdb")
        patch.setattr(demo, "SIDE", 512)
        patch.setattr(demo, "SAMPLES", 200)
        yield Stocked(folder)


@pytest.fixture
def stocked(built, monkeypatch):
    built.reset()
    monkeypatch.setenv("BANDWISE_HOME", str(built.workspace.root))
    return built


def cut(path, size=None):
    os.truncate(path, max(path.stat().st_size - 2, 0) if size is None else size)


def repaired():
    done = bandwise("repair")
    assert done.status == 0, done.err
    return done.out


def is_right_or_names_the_repair(stocked, question):
    try:
        return stocked.ask(question) == stocked.answers[question]
    except BandwiseError as error:
        return Setting("repair") in error.settings


def damage(number, path):
    Path.unlink(path) if number % 2 else cut(path)


def test_each_kind_of_file_in_turn(stocked):
    assert repaired() == "Nothing is damaged.\n"
    for number, (kind, question) in enumerate(KINDS.items()):
        stocked.reset()
        damage(number, stocked.file(kind))
        if question == "previews":
            assert all(each.folder.exists() for each in stocked.workspace.previews())
        else:
            assert is_right_or_names_the_repair(stocked, question), kind
        repaired()
        assert stocked.ask(question) == stocked.answers[question], kind


def test_all_kinds_at_once_with_the_other_damage(stocked):
    second_copies = "workspace.duckdb", "copies/", "receipts/"
    files = {number: stocked.file(kind) for number, kind in enumerate(KINDS, 1) if not kind.startswith(second_copies)}
    for number, path in files.items():
        damage(number, path)
    said = repaired()
    assert f"Trained run {stocked.ids['NET']} again, for its weights. Its scores are as they were." in said
    assert repaired() == "Nothing is damaged.\n"
    assert {name: stocked.ask(name) for name in stocked.answers} == stocked.answers
    assert len(list(stocked.workspace.root.glob("damaged/uploads/*/*"))) == 1


@pytest.mark.parametrize("share", [0, 0.01, 0.5, None])
def test_a_damaged_or_deleted_database_comes_back_with_every_row(stocked, share):
    workspace, path = stocked.workspace, stocked.workspace.store.database
    workspace.rename("farm", "other")
    shutil.rmtree(stocked.file("runs/WARM"))
    before = stocked.tables()
    database.repair(workspace.store)
    path.unlink() if share is None else cut(path, int(share * path.stat().st_size))
    assert stocked.tables() == before and before["overlap_rates"] and before["crop_scores"]
    assert len(list(workspace.root.glob("damaged/workspace.duckdb.*"))) == (share is not None)


def test_a_database_with_a_corrupt_block_comes_back(stocked):
    path = stocked.workspace.store.database
    content = bytearray(path.read_bytes())
    content[-60_000::1000] = bytes(60 * [255])
    path.write_bytes(content)
    assert stocked.tables() == stocked.answers["tables"]


def test_a_run_that_was_only_in_a_lost_log_comes_back(stocked):
    path, run_id = stocked.workspace.store.database, stocked.ids["NET"]
    with database.connected(path) as connection:
        database.delete_runs(connection, "run_id = ?", run_id)
    path.with_name(f"{path.name}.wal").write_bytes(b"")
    assert stocked.tables() == stocked.answers["tables"]


def test_a_record_that_was_altered_gives_way_to_the_database(stocked):
    path = stocked.file("runs/NET/record.json")
    path.write_text(path.read_text().replace('"n_bands": 1', '"n_bands": 7'))
    assert "Wrote the record" in repaired() and stocked.tables() == stocked.answers["tables"]


def test_a_run_that_lost_both_its_record_and_its_rows_is_trained_again(stocked):
    stocked.workspace.store.database.unlink()
    cut(stocked.file("runs/NET/record.json"))
    assert f"Trained run {stocked.ids['NET']} again" in repaired()
    assert stocked.tables()["block_counts"] == stocked.answers["tables"]["block_counts"]


def test_a_sweep_restores_what_was_lost_and_predict_what_was_pruned(stocked, tmp_path):
    sweep = "sweep", "farm", "--bands=nir,red", "--levels=0", "--steps=2"
    runs = stocked.workspace.run(stocked.ids["NET"]).sweep.runs
    folders = [RunFolder.of(stocked.workspace.store, run.id) for run in runs]
    for path in (folders[0].weights, folders[1].prediction("test"), folders[1].record):
        cut(path, 100)
    assert "1 run to train" in bandwise(*sweep).out and repaired() == "Nothing is damaged.\n"

    runs[0].sweep.prune(0)
    assert bandwise(*sweep).status == 0 and repaired() and not any(run.has_weights for run in runs)
    done = bandwise("predict", stocked.ids["NET"], stocked.image, tmp_path / "map.tif")
    assert "were pruned, or never stored, so it was trained again" in done.out
    assert read_band(tmp_path / "map.tif").tolist() == stocked.answers["map"]

    folders[1].prediction("test").unlink()
    assert bandwise("compare", runs[1].id).err.endswith("Put it right with bandwise repair.\n")
    assert "for its predictions" in repaired() and not runs[1].has_weights
    assert stocked.tables() == stocked.answers["tables"]


def test_what_cannot_be_put_right_is_named_and_the_rest_is_done(stocked):
    labels = stocked.folder / "farm/labels/test.tif"
    away = labels.rename(stocked.folder / "away.tif")
    cut(stocked.file("sensors.toml"))
    done = bandwise("repair")
    away.rename(labels)
    assert done.status == 2 and f"{labels} is gone" in done.err and "sensors.toml from its copy" in done.out


def test_the_map_of_a_run_that_was_deleted_is_reported_once(stocked):
    stocked.workspace.delete("farm")
    # An earlier release left these behind.
    for name in ("maps", "receipts"):
        shutil.copytree(stocked.folder / "sound" / name, stocked.workspace.root / name, dirs_exist_ok=True)
    cut(stocked.file("maps/NET/*.tif"))
    assert "Could not make the damaged map" in repaired() and repaired() == "Nothing is damaged.\n"


def test_a_workspace_of_format_1_keeps_what_only_its_database_held(workspace):
    def crop_scores():
        with database.reading(workspace.store) as connection:
            return connection.execute("FROM crop_scores WHERE source = 'local'").fetchall()

    unpack("format1_crops_and_maps.zip", workspace)
    before = crop_scores()
    workspace.store.database.unlink()
    assert before and crop_scores() == before


def test_a_database_of_format_1_that_was_damaged_before_the_upgrade(workspace):
    unpack("format1_workspace.zip", workspace)
    cut(workspace.store.database, 20_000)
    with pytest.raises(DamageError, match=r"is damaged. Put it right with `Workspace.repair\(\)`"):
        workspace.sweeps()
    assert not workspace.repair().left
    assert len(workspace.sweep("farm").runs) == 4 and workspace.run(BEST).scores.iou == ITS_IOU
