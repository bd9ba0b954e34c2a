"""Commands that were stopped, folders that cannot be written, jobs that died, and queries."""

import ctypes
import shutil
import sys
from contextlib import contextmanager, nullcontext
from pathlib import Path

import duckdb
import pytest

from bandwise import BandwiseError, SweepRequest, Workspace
from bandwise.core.files import _machine
from bandwise.experiments import jobs
from bandwise.store import query_process
from tests.files import add_farm, bandwise, read_band, rows, wait_until, write_farm

NO_PROCESS = 999_999_999


@pytest.fixture
def runs(swept, monkeypatch):
    monkeypatch.setenv("BANDWISE_HOME", str(swept[0].root))
    return swept[1].runs


@pytest.fixture
def images(runs, tmp_path):
    scene = runs[0].dataset.scenes[0].images[0].path
    (tmp_path / "images").mkdir()
    for name in "abc":
        shutil.copy(scene, tmp_path / f"images/{name}.tif")
    return tmp_path / "images"


def stopped(monkeypatch, folder, outputs, *command):
    """Stop a command once this many outputs are in place, and leave a draft as a kill would."""
    replace = Path.replace

    def until_enough(draft, path):
        if path.parent == folder and len(list(folder.glob("[!.]*"))) == outputs:
            raise KeyboardInterrupt
        return replace(draft, path)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", until_enough)
        assert bandwise(*command).status == 130
    (folder / f".a.tif.{_machine()}.{NO_PROCESS}.0123abcd.draft").mkdir()
    return times(folder)


def times(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("[!.]*")}


def test_a_stopped_predict_carries_on_and_replaces_nothing_else(runs, images, tmp_path, monkeypatch):
    out = tmp_path / "out"
    asked = images, out, "--bands=green,red,nir", "--polygons", out
    before = stopped(monkeypatch, out, 3, "predict", runs[0].id, *asked)
    done = bandwise("predict", runs[0].id, *asked)
    assert done.status == 0 and done.out.count("mapped already") == 1 and len(list(out.iterdir())) == 6
    assert all(times(out)[name] == before[name] for name in ("a_classes.tif", "a_parcels.gpkg"))
    assert (read_band(out / "c_classes.tif") == read_band(out / "a_classes.tif")).all()

    def is_refused(run, *more):
        before, done = times(out), bandwise("predict", run.id, *asked, *more)
        return done.status == 2 and "--overwrite" in done.err and times(out) == before

    assert is_refused(runs[1]) and is_refused(runs[0], "--bands=red,green,nir")
    whole = (out / "b_parcels.gpkg").read_bytes()
    (out / "b_parcels.gpkg").write_bytes(whole[:-1] + b"!")
    assert is_refused(runs[0])
    (out / "b_parcels.gpkg").write_bytes(whole)
    assert "This is all done" in bandwise("predict", runs[0].id, *asked).err
    (out / "c_classes.tif").unlink()
    assert bandwise("predict", runs[0].id, *asked).out.count("mapped already") == 2
    shutil.copy(runs[0].dataset.scenes[1].images[0].path, images / "a.tif")
    assert is_refused(runs[0])


def test_maps_among_their_images_are_not_taken_for_images(runs, images):
    maps = runs[0].predict(images, images, bands="green,red,nir", probabilities=images)
    maps[1].path.unlink()
    again = runs[0].predict(images, images, bands="green,red,nir", probabilities=images)
    assert [each.path for each in again] == [each.path for each in maps] and len(list(images.iterdir())) == 9


def test_a_stopped_export_carries_on_and_replaces_nothing_else(runs, tmp_path, monkeypatch):
    out = tmp_path / "out"
    asked = "compare", runs[0].id, "--export", out
    stopped(monkeypatch, out, 1, *asked)
    files = runs[0].errors().export(out)
    assert sorted(out.iterdir()) == sorted(files) and len(files) == 2
    before = times(out)
    assert "all done" in bandwise(*asked).err and times(out) == before
    files[0].write_text("mine")
    assert "is not what this export writes" in bandwise(*asked).err and files[0].read_text() == "mine"


@contextmanager
def as_ordinary_user():
    """Give up, for this thread and for a while, root's right to ignore permissions."""
    if sys.platform != "linux":
        pytest.skip("needs Linux's permissions")
    libc, header, rights = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, rights) == 0
    effective, rights[0] = rights[0], 0
    assert libc.capset(header, rights) == 0
    try:
        yield
    finally:
        rights[0] = effective
        libc.capset(header, rights)


@pytest.mark.parametrize("fault", ["read-only", "a file", "too long"])
def test_an_unfit_output_folder_is_refused_in_words(runs, images, tmp_path, monkeypatch, fault):
    folder = tmp_path / ("x" * 300 if fault == "too long" else "out")
    if fault != "too long":
        folder.mkdir(0o555) if fault == "read-only" else folder.touch()
    monkeypatch.setattr("bandwise.mapping.mapper.map_image", None)
    bands, plan = "green,red,nir", runs[0].sweep.plan(70)
    attempts = [
        lambda: runs[0].predict(images / "a.tif", folder / "map.tif", bands=bands),
        lambda: runs[0].predict(images / "a.tif", tmp_path / "map.tif", bands=bands, polygons=folder / "new/p.gpkg"),
        lambda: runs[0].predict(images, folder, bands=bands),
        lambda: runs[0].errors().export(folder),
        lambda: plan.report(folder / "plan.html"),
        lambda: Workspace(folder).sweeps(),
    ]
    words = {"read-only": "Make it writable", "a file": "not a folder|it is a file", "too long": "long"}
    for attempt in attempts:
        with as_ordinary_user(), pytest.raises(BandwiseError, match=words[fault]):
            attempt()


@pytest.mark.parametrize("part", ["", "runs", "locks/database.lock", "workspace.duckdb"])
def test_a_read_only_part_of_the_workspace_is_named_before_training(workspace, tmp_path, monkeypatch, part):
    farm = add_farm(workspace, write_farm(tmp_path, shape=(96, 96)))
    farm.sweeps(), workspace.jobs(), workspace.store.folder("runs")
    monkeypatch.setattr("bandwise.experiments.training.perform", None)
    (workspace.root / part).chmod(0o555)
    with as_ordinary_user(), pytest.raises(BandwiseError, match="Make it writable"):
        farm.sweep("nir", 0, steps=1)


def test_a_job_whose_process_died_says_so_with_what_it_printed(workspace, tmp_path, monkeypatch):
    (tmp_path / "dying.py").write_text("raise MemoryError('no room for the pool')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(jobs, "WORKER", "dying")
    request = SweepRequest(dataset="farm")
    jobs.submit(workspace.store, request)
    failure = wait_until(lambda: workspace.job_for(request).failure)
    assert "ended without finishing" in failure and "MemoryError: no room for the pool" in failure


def test_a_pivot_with_a_comment_after_its_semicolon(workspace):
    pivot = "PIVOT (VALUES ('é;', 0, 1), ('é;', 1, 2), ('é;', 1, 4)) AS t(a, b, c) ON b USING sum(c); -- done; really"
    assert rows(workspace, pivot) == [{"a": "é;", "0": 1, "1": 6}]


@pytest.mark.parametrize(
    ("sql", "is_query"),
    [
        ("-- first\nSELECT 1 /* ; */ ; /* last */ ;", True),
        ("UNPIVOT t ON a, b", True),
        ("DESCRIBE t;", True),
        ("SUMMARIZE t", True),
        ("SHOW TABLES", True),
        ("WITH p AS (PIVOT t ON a USING sum(b)) FROM p", True),
        ("PIVOT t ON a USING sum(b); SELECT 1", False),
        ("CREATE TEMP TABLE u AS PIVOT t ON a USING sum(b)", False),
        ("COPY (PIVOT t ON a USING sum(b)) TO 'out.csv'", False),
        ("WITH p AS (PIVOT t ON a USING sum(b)) INSERT INTO t FROM p", False),
        ("-- nothing", False),
    ],
)
def test_what_counts_as_one_query(tmp_path, monkeypatch, sql, is_query):
    monkeypatch.chdir(tmp_path)
    with duckdb.connect("t.duckdb") as connection:
        connection.execute("CREATE TABLE t AS SELECT 1 AS a, 2 AS b")
    with nullcontext() if is_query else pytest.raises(duckdb.Error, match="exactly one"):
        query_process.answer(sql, 10, 100, "t.duckdb")
    assert {path.name for path in tmp_path.iterdir()} == {"t.duckdb", *["answer.arrow"] * is_query}
