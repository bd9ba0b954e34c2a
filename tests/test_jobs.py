import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from bandwise import CancelledError, InputError, JobSummary, PredictRequest, Status, SweepRequest, Workspace
from tests.files import add_farm, wait_until
from tests.seasons import toy_season, toy_table
from tests.toys import BANDS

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


def names_and_budgets(workspace):
    return {(sweep.dataset, sweep.steps) for sweep in workspace.sweeps() if sweep.source == "local"}


def test_jobs_that_wait_or_were_cancelled_train_their_own_dataset_when_another_takes_its_name(workspace, farm):
    add_farm(workspace, farm)
    long = workspace.submit(request(steps=100_000))
    waiting, cancelled = (workspace.submit(request(model="svm", steps=steps)) for steps in (100, 101))
    assert [each.progress for each in JobSummary.listing(workspace)][1:] == [
        "waiting for “Training for farm”",
        "waiting for “Training for farm” and 1 other job",
    ]
    workspace.cancel(cancelled.id)
    workspace.rename("farm", "meadow")
    add_farm(workspace, farm, positive=10)
    workspace.cancel(long.id)
    again = workspace.carry_on(cancelled.id)
    wait_until(lambda: not any(job.is_active for job in workspace.jobs()))
    assert names_and_budgets(workspace) == {("meadow", 100), ("meadow", 101)}
    assert [each.job.id for each in JobSummary.listing(workspace)] == [again.id, waiting.id, long.id]


def test_a_sweep_that_is_renamed_as_it_runs_is_stored_under_the_new_name(workspace, farm):
    def rename_once(status):
        if workspace.dataset_names() == ["farm"]:
            workspace.rename("farm", "meadow")
            add_farm(workspace, farm, positive=10)

    add_farm(workspace, farm)
    Workspace(progress=rename_once).dataset("farm").sweep("nir", 2, model="svm", steps=100, until_converged=True)
    assert {("meadow", 100), ("meadow", 200)} <= names_and_budgets(workspace)
    assert workspace.dataset("farm").sweeps() == []
    assert [job.request.dataset for job in workspace.jobs()] == ["meadow"]


def test_deleting_a_dataset_stops_and_removes_its_jobs_and_no_others(workspace, farm, tmp_path):
    run = add_farm(workspace, farm).train("red", level=2, model="svm", steps=100)
    run.predict(farm / "images/test.tif", tmp_path / "map.tif", bands=BANDS)
    workspace.rename("farm", "meadow")
    add_farm(workspace, farm).train("red", level=2, model="svm", steps=100)
    assert [each.name for each in JobSummary.listing(workspace)] == [
        "Training for farm",
        "Map for meadow",
        "Training for meadow",
    ]
    with ThreadPoolExecutor(1) as elsewhere:
        sweeping = elsewhere.submit(workspace.dataset("meadow").sweep, "nir", 0, steps=100_000)
        job_in_training(workspace)
        waiting = workspace.submit(SweepRequest(dataset="meadow"))
        workspace.delete("meadow")
    assert isinstance(sweeping.exception(), CancelledError) and waiting.process() is None
    assert [each.name for each in JobSummary.listing(workspace)] == ["Training for farm"]


def test_a_crop_task_follows_the_dataset_that_it_makes(workspace, tmp_path):
    toy_table(*toy_season(), 120).to_csv(path := tmp_path / "plots.csv", index=False)
    run = workspace.crops(path, crops="maize,rice,wheat", label_field="label", method="svm", folds=2).run
    workspace.rename("plots", "survey")
    (summary,) = JobSummary.listing(workspace)
    assert (summary.name, summary.run.id) == ("Crop study for survey", run.id)
    workspace.delete("survey")
    assert workspace.jobs() == []


def test_a_sweep_that_carries_on_counts_its_finished_runs_and_is_summed_up_in_plain_words(workspace, farm):
    add_farm(workspace, farm).sweep("red", [1, 2], model="svm", steps=100)
    statuses = []
    sweep = Workspace(progress=statuses.append).dataset("farm").sweep("red,red+nir", [1, 2], model="svm", steps=100)
    assert (statuses[0].done, statuses[0].total, statuses[0].share) == (2, 4, 0.5)

    summary = JobSummary.listing(workspace)[0]
    best = sweep.to_frame().sort_values("iou_val").iloc[-1]
    assert summary.details == "2 subsets of bands at 20 m and 40 m, with svm"
    assert str(summary) == f"Sweep for farm: done, IoU {best.iou:.1f}, baseline {best.iou_baseline:.1f}"
    assert summary.run.id == best.run_id


def test_a_failure_outlasts_later_jobs_until_it_is_dismissed_and_a_refusal_is_not_listed(workspace, monkeypatch):
    def failing(report):
        report(Status(0, 1))
        raise InputError("It broke.")

    monkeypatch.setattr("bandwise.experiments.job_files.MOST_ENDED_JOBS", 1)
    with pytest.raises(InputError):
        workspace.run_as_job(request(), failing)
    with pytest.raises(InputError):
        workspace.predict(PredictRequest(run_id="none", image="none.tif", out="map.tif"))
    for _ in range(3):
        workspace.repair()
    failure, repair = JobSummary.listing(Workspace())
    assert (failure.outcome, repair.outcome) == ("It broke.", "Nothing is damaged.")
    workspace.dismiss(failure.job.id)
    assert [each.kind for each in JobSummary.listing(Workspace())] == ["repair"]


def test_the_demo_trains_one_run_unasked(workspace):
    workspace.start_demo(only_if_new=True)
    assert [(each.kind, each.details) for each in JobSummary.listing(workspace)] == [
        ("run", "blue + green + red + nir at 0.8 m")
    ]
