import psutil

from bandwise.experiments import jobs
from bandwise.experiments.settings import SweepRequest
from tests.files import add_farm, wait_until
from tests.test_sweep import local_runs


def request(**options):
    return SweepRequest(dataset="farm", bands="nir", levels="0", protocol="scratch", **options)


def current(workspace, job):
    return next(each for each in jobs.listing(workspace) if each.id == job.id)


def test_jobs_queue_run_nicely_and_can_be_cancelled(workspace, farm):
    add_farm(workspace, farm)
    long, short = jobs.submit(workspace, request(steps=100_000)), jobs.submit(workspace, request(steps=5))
    assert jobs.submit(workspace, request(steps=5)).id == short.id
    assert wait_until(lambda: current(workspace, long).status.seconds_left) > 30
    assert current(workspace, short).state == "queued"
    assert psutil.Process(long.pid).nice() >= 10

    jobs.cancel(workspace, long.id)
    wait_until(lambda: current(workspace, short).state == "done")
    assert current(workspace, long).state == "cancelled"
    assert [run["steps"] for run in local_runs(workspace)] == [5]


def test_a_killed_job_is_seen_to_be_dead_and_a_failed_one_says_why(workspace, farm):
    add_farm(workspace, farm)
    killed, failing = jobs.submit(workspace, request(steps=100_000)), jobs.submit(workspace, request(steps=5))
    (farm / "labels/train.tif").unlink()
    psutil.Process(killed.pid).kill()
    wait_until(lambda: not current(workspace, failing).is_active)
    assert (current(workspace, killed).state, current(workspace, failing).state) == ("died", "failed")
    assert "train.tif is gone" in current(workspace, failing).message
