"""What an earlier release stored opens whole; what a later one stored is left alone."""

import json
import shutil
from pathlib import Path

import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from bandwise.errors import FormatError
from bandwise.store import database, datasets, sensors
from bandwise.store.run_files import RunFolder
from bandwise.store import housekeeping
from tests.files import bandwise, read_band

BEST, ITS_IOU = "de342d6146d4", 96.47139431312092
SWEEP = "sweep", "farm", "--steps=40", "--bands=red+nir,nir", "--levels=0,1"


@pytest.fixture
def stored(workspace):
    """Format 1: four runs on a synthetic farm, one with weights, and a sensor. Never rebuild the archive."""
    shutil.unpack_archive(Path(__file__).with_name("format1_workspace.zip"), workspace.root)
    path = datasets.path_of(workspace, "farm")
    path.write_text(path.read_text().replace("WORKSPACE", workspace.root.as_posix()))
    return workspace


def test_a_workspace_of_the_first_format_opens_whole(stored, tmp_path):
    runs = {row["run_id"]: row["iou"] for row in database.rows(stored, "FROM results WHERE source = 'local'")}
    assert len(runs) == 4 and runs[BEST] == ITS_IOU
    assert database.rows(stored, "FROM crop_scores WHERE samples = 'chile'")
    assert "0 runs to train" in bandwise(*SWEEP).out
    assert json.loads(bandwise("compare", BEST, "--json").out)["difference"] == pytest.approx(1.369, abs=1e-3)
    assert bandwise("plan", "farm", "--target=80").status == 0
    assert sensors.load(stored)[-1].name == "Mine"
    assert bandwise("predict", BEST, stored.root / "files/images/test.tif", tmp_path / "map.tif").status == 0
    assert (read_band(tmp_path / "map.tif") == read_band(RunFolder.of(stored, BEST).prediction("test"))).mean() > 0.998


def later_dataset(workspace):
    path = datasets.path_of(workspace, "farm")
    path.write_text(path.read_text().replace("format = 1", "format = 2\nnovelty = true"))
    return path


def later_database(workspace):
    with database.writing(workspace) as connection:
        connection.execute("UPDATE meta SET format = 2, shipped = 'another'")
    return workspace.database


def later_weights(workspace):
    path = RunFolder.of(workspace, BEST).weights
    with safe_open(path, "numpy") as file:
        metadata = {**file.metadata(), "format": "2"}
    save_file({name: array.copy() for name, array in load_file(path).items()}, path, metadata)
    return path


@pytest.mark.parametrize("later", [later_dataset, later_database, later_weights])
def test_a_newer_format_is_refused_and_left_untouched(stored, tmp_path, later):
    path, files = later(stored), stored.root / "files"
    before = path.read_bytes()
    add = (
        "--images",
        files / "images",
        "--labels",
        files / "labels",
        "--bands=green,red,nir",
        "--test=test*",
        "--replace",
    )
    commands = {
        later_dataset: [SWEEP, ("add", "farm", *add)],
        later_database: [SWEEP, ("sql", "SELECT 1"), ("fit", "farm")],
        later_weights: [("predict", BEST, files / "images/test.tif", tmp_path / "map.tif")],
    }
    for command in commands[later]:
        done = bandwise(*command)
        assert done.status == 2 and "has format 2" in done.err and "upgrade" in done.err
    if later is not later_weights:
        with pytest.raises(FormatError):
            housekeeping.delete(stored, "farm")
    assert bandwise("add", "other", *add).status == 0
    assert path.read_bytes() == before and RunFolder.of(stored, BEST).path.exists()
