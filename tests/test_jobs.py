import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from bandwise import CancelledError, SweepRequest
from tests.files import add_farm, wait_until

# Goes on after its sweep is cancelled, as a notebook's kernel does, and has a child of its own.
CALLER = """
import subprocess, sys
import bandwise

with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE, text=True) as child:
    farm = bandwise.Workspace().dataset("farm")
    try:
        farm.sweep("nir,red", 0, steps=100_000)
    except bandwise.CancelledError:
        print("cancelled", farm.train("nir", steps=5).sweep.steps, child.poll())
    child.communicate("\\n")
"""


def request(**options):
    return SweepRequest(dataset="farm", bands="nir", levels=0, **options)


def current(workspace, job):
    return next(each for each in workspace.jobs() if each.id == job.id)


def job_in_training(workspace):
    return wait_until(lambda: next((job for job in workspace.jobs() if job.status.seconds_left), None))


def test_jobs_queue_run_nicely_and_can_be_cancelled(workspace, farm):
    dataset = add_farm(workspace, farm)
    long, short = workspace.submit(request(steps=100_000)), workspace.submit(request(steps=5))
    assert workspace.submit(request(steps=5)).id == short.id
    assert job_in_training(workspace).status.seconds_left > 30
    assert current(workspace, short).state == "queued"
    assert psutil.Process(long.pid).nice() >= 10

    workspace.cancel(long.id)
    wait_until(lambda: current(workspace, short).state == "done")
    assert current(workspace, long).state == "cancelled"
    assert [run.sweep.steps for sweep in dataset.sweeps() for run in sweep.runs] == [5]


def test_a_killed_job_is_seen_to_be_dead_and_a_failed_one_says_why(workspace, farm):
    add_farm(workspace, farm)
    killed, failing = workspace.submit(request(steps=100_000)), workspace.submit(request(steps=5))
    (farm / "labels/train.tif").unlink()
    psutil.Process(killed.pid).kill()
    wait_until(lambda: not current(workspace, failing).is_active)
    assert (current(workspace, killed).state, current(workspace, failing).state) == ("died", "failed")
    assert "train.tif is gone" in current(workspace, failing).message


def test_cancelling_a_sweep_in_this_process_raises_there(workspace, farm):
    dataset = add_farm(workspace, farm)
    with ThreadPoolExecutor(1) as elsewhere:
        elsewhere.submit(lambda: workspace.cancel(job_in_training(workspace).id))
        with pytest.raises(CancelledError):
            dataset.sweep("nir", 0, steps=100_000)
    assert [job.state for job in workspace.jobs()] == ["cancelled"]


@pytest.mark.parametrize("cores", ["1", "2"])
def test_a_script_whose_sweep_is_cancelled_goes_on_with_its_children(workspace, farm, tmp_path, monkeypatch, cores):
    add_farm(workspace, farm)
    (script := tmp_path / "caller.py").write_text(CALLER)
    monkeypatch.setenv("OMP_NUM_THREADS", cores)
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, text=True) as caller:
        try:
            job = job_in_training(workspace)
            assert job.pid == caller.pid
            workspace.cancel(job.id)
            printed, _ = caller.communicate(timeout=120)
        finally:
            caller.kill()
    assert (caller.returncode, printed) == (0, "cancelled 5 None\n")
    assert current(workspace, job).state == "cancelled"


def test_ended_jobs_follow_a_renamed_dataset_and_go_with_a_deleted_one(workspace, farm):
    add_farm(workspace, farm).train("red", level=2, model="svm", steps=100)
    workspace.rename("farm", "meadow")
    assert [job.request.dataset for job in workspace.jobs()] == ["meadow"]
    workspace.delete("meadow")
    assert workspace.jobs() == []
