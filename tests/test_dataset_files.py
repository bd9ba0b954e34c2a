"""A dataset's file that has lost its end is never read as a smaller dataset, and many chips are added with progress."""

import shutil

import numpy as np
import pytest

from bandwise import Workspace
from bandwise.core import workers
from bandwise.errors import BandwiseError, DamageError, InputError
from bandwise.store import dataset_text, datasets
from tests.files import add_farm, bandwise, north_up, write_raster
from tests.test_formats import stored  # noqa: F401
from tests.toys import toy_scene


def write_chips(folder, count):
    pixels, labels = toy_scene((32, 32 * count))
    for number in range(count):
        place, own = north_up(400_000 + 320 * number), np.s_[..., 32 * number : 32 * (number + 1)]
        write_raster(folder / f'images/"{number:03}\x7f\\é.tif', pixels[own], transform=place)
        write_raster(folder / f"labels/{number:03}.tif", labels[own], transform=place)


@pytest.fixture
def chips(workspace, tmp_path):
    write_chips(tmp_path / "chips", 5)
    return add_farm(workspace, tmp_path / "chips", positive=1, test=())


def test_a_file_that_is_cut_at_any_byte_is_refused(workspace, chips):
    path = workspace.dataset_path("farm")
    whole = path.read_bytes().rstrip()
    assert dataset_text.parse(path, "farm", whole)[0] == chips
    for length in range(len(whole)):
        with pytest.raises(InputError):
            dataset_text.parse(path, "farm", whole[:length])


@pytest.mark.parametrize("damage", ["between scenes", "in a line", "emptied", "deleted"])
def test_repair_restores_a_file_with_its_edits(workspace, chips, damage):
    path = workspace.dataset_path("farm")
    path.write_text(edited := path.read_text("utf-8").replace("gap = 8", "gap = 9  # wider"), "utf-8")
    assert workspace.dataset("farm").split.gap == 9
    length = {"between scenes": edited.rindex("[[scenes]]"), "in a line": edited.rindex("sha256") + 20}.get(damage, 0)
    path.unlink() if damage == "deleted" else path.write_text(edited[:length], "utf-8")
    with pytest.raises(DamageError):
        workspace.dataset("farm")
    assert bandwise("repair").status == 0
    assert path.read_text("utf-8") == edited


def test_the_last_scene_can_be_removed_by_hand(workspace, chips):
    path = workspace.dataset_path("farm")
    shorter = path.read_text("utf-8").rpartition("[[scenes]]")[0]
    path.write_text(shorter, "utf-8")
    shutil.rmtree(workspace.root / "copies")
    with pytest.raises(InputError, match=r"lost its end.*finish it with the line \[end\]"):
        workspace.dataset("farm")
    path.write_text(shorter + "[end]", "utf-8")
    assert workspace.dataset("farm").scenes == chips.scenes[:-1]


def test_a_file_of_format_1_that_is_cut_at_any_line_is_refused(stored):  # noqa: F811
    path = stored.dataset_path("farm")
    # With a third scene, the first two make a valid dataset that no sweep was made of.
    text = path.read_text("utf-8").replace("gap = 8", "gap = 9")
    lines = (
        text
        + "\n[[scenes]]"
        + text.rpartition("[[scenes]]")[2].replace('"train"', '"west"').replace("images/train", "images/west")
    ).splitlines(True)
    shutil.copy(stored.root / "files/images/train.tif", stored.root / "files/images/west.tif")
    for length in range(len(lines)):
        path.write_text("".join(lines[:length]), "utf-8")
        with pytest.raises(BandwiseError):
            stored.dataset("farm")
    path.write_text("".join(lines), "utf-8")
    assert len(stored.dataset("farm").scenes) == 3


def test_a_large_file_is_cached_only_while_it_is_unchanged(workspace, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets, "LARGE", 0)
    write_chips(tmp_path / "chips", 5)
    added = add_farm(workspace, tmp_path / "chips", positive=1, test=())
    with monkeypatch.context() as patched:
        patched.delattr(dataset_text, "parse")
        assert workspace.dataset("farm") == added
    path = workspace.dataset_path("farm")
    path.write_text(path.read_text("utf-8").replace("gap = 8", "gap = 9"), "utf-8")
    assert added.fingerprint not in datasets.fingerprints(workspace.store)
    assert workspace.dataset("farm").split.gap == 9


def test_chips_that_workers_read_make_the_same_dataset_and_report_progress(workspace, tmp_path, monkeypatch):
    write_chips(tmp_path / "chips", 100)
    alone = add_farm(workspace, tmp_path / "chips", positive=1, test=())
    for name in ("FEWEST_ITEMS", "FEWEST_SECONDS"):
        monkeypatch.setattr(workers, name, 0)
    reports = []
    assert (
        add_farm(Workspace(workspace.root, progress=reports.append), tmp_path / "chips", positive=1, test=()) == alone
    )
    shares = [status.share for status in reports]
    assert shares == sorted(shares) and shares[0] < shares[-1] == 1
    assert str(reports[-1]) == "100 of 100 scenes"
    (tmp_path / "chips/labels/099.tif").write_bytes((tmp_path / "chips/labels/099.tif").read_bytes()[:-500])
    with pytest.raises(InputError, match=r"099\.tif cannot be read"):
        add_farm(workspace, tmp_path / "chips", "cut", positive=1, test=())
