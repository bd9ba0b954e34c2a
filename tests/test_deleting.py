"""Deleting a dataset removes what it says, and no more."""

import shutil

import pytest

from bandwise import PredictRequest, Workspace
from tests.files import add_farm, write_farm
from tests.toys import BANDS


def files_in(folder):
    return {path: path.stat().st_size for path in folder.rglob("*") if path.is_file() and "locks" not in path.parts}


def upload(workspace, *paths):
    return workspace.upload({path.name: path.read_bytes() for path in paths})


def map_into(workspace, run, image, folder):
    request = PredictRequest(run_id=run.id, image=image, bands=BANDS, out=folder, named_after_image=True, preview=True)
    return workspace.predict(request)[0].path


def test_all_that_is_listed_goes_and_nothing_else(workspace, farm, tmp_path):
    labels, image = upload(workspace, *farm.glob("labels/*")), upload(workspace, farm / "images/test.tif")
    other = add_farm(workspace, farm, "other").train(steps=2)
    others_map = map_into(workspace, other, farm / "images/test.tif", workspace.root / "maps" / other.id)
    run = add_farm(workspace, farm, labels=labels).train(steps=2)
    inside = map_into(workspace, run, image, workspace.root / "maps" / run.id)
    outside = map_into(workspace, run, farm / "images/train.tif", tmp_path / "out")

    deletion, before = workspace.deletion("farm"), files_in(workspace.root)
    goes, stays = "\n".join(map(str, deletion.goes)), "\n".join(deletion.stays)
    assert all(words in goes for words in ("1 run in 1 sweep", "Its maps", "3 uploaded files", "job"))
    assert f"2 files that it was made of, in {farm / 'images'}" in stays and str(outside.parent) in stays
    promised = sum(part.size for part in deletion.goes)
    workspace.delete("farm")
    gone = {path: size for path, size in before.items() if not path.exists()}
    assert promised == sum(size for path, size in gone.items() if path.parent.name not in ("datasets", "jobs"))
    assert not any(path.exists() for path in (labels, image, inside.parent))
    assert not [path for path in files_in(workspace.root) if run.id in str(path)]
    assert outside.exists() and others_map.exists() and other.has_weights
    assert [each.map.run_id for each in workspace.previews()] == [other.id]
    assert not workspace.repair().done


def test_a_map_that_labels_another_dataset_stays(workspace, farm):
    run = add_farm(workspace, farm).train(steps=2)
    labels = shutil.copytree(farm / "labels", workspace.root / "maps" / run.id)
    add_farm(workspace, farm, "other", labels=labels)
    workspace.delete("farm")
    workspace.dataset("other").check_files()


@pytest.mark.parametrize("is_renamed", [False, True])
def test_a_deleted_datasets_key_goes_only_to_the_same_files(workspace, farm, tmp_path, is_renamed):
    first = add_farm(workspace, farm)
    if is_renamed:
        workspace.rename("farm", "meadow")
    workspace.delete("meadow" if is_renamed else "farm")
    other_files = write_farm(tmp_path / "other", shape=(192, 200))
    assert add_farm(workspace, other_files).key != first.key
    assert add_farm(Workspace(tmp_path / "fresh"), other_files).key == first.key
    workspace.delete("farm")
    assert add_farm(workspace, farm).fingerprint == first.fingerprint


def test_a_dataset_that_cannot_be_read_is_deleted_with_its_uploads(workspace, farm):
    labels = upload(workspace, *farm.glob("labels/*"))
    add_farm(workspace, farm, labels=labels)
    path = workspace.dataset_path("farm")
    path.write_text(path.read_text().replace("format = 2", "format = 2 2"))
    assert "2 uploaded files" in str(workspace.deletion("farm").goes[0])
    workspace.delete("farm")
    assert not workspace.dataset_names() and not labels.exists()
