import os
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from distributed import Client, LocalCluster

from bandwise.store.run_files import RunFolder
from tests.files import add_farm, bandwise, read_band, rows, wait_until
from tests.test_sweep import local_runs


def test_a_cluster_that_loses_a_worker_gives_the_same_runs_once_each_and_then_predicts(workspace, swept, tmp_path):
    alone, sweep = swept
    dataset = add_farm(workspace, alone.root / "files")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 2, "threads_per_worker": 1}
    with LocalCluster(**settings) as cluster, Client(cluster) as client, ThreadPoolExecutor(1) as driver:
        pids = client.run(os.getpid)
        sweeping = driver.submit(dataset.sweep, "red+nir,red", steps=40, scheduler=cluster.scheduler_address)
        wait_until(lambda: local_runs(workspace))
        busy = wait_until(lambda: [worker for worker, tasks in client.processing().items() if tasks])
        psutil.Process(pids[busy[0]]).kill()
        assert not sweeping.done()
        sweeping.result(timeout=120)
        run_id, images = local_runs(workspace)[0]["run_id"], alone.root / "files/images"
        assert bandwise("predict", run_id, images, tmp_path, "--scheduler", cluster.scheduler_address).status == 0

    stored = read_band(RunFolder.of(workspace.store, run_id).prediction("test"))
    assert (read_band(tmp_path / "test_classes.tif") == stored).mean() > 0.999
    assert (tmp_path / "train_classes.tif").exists()

    expected = {run.id: run.scores.iou for run in sweep.runs if run.configuration.label in ("red+nir", "red")}
    assert len(local_runs(workspace)) == 6
    assert {run["run_id"]: run["iou"] for run in local_runs(workspace)} == pytest.approx(expected, abs=1)
    query = "SELECT DISTINCT sum(pixels) AS pixels FROM block_counts JOIN results USING (run_id) WHERE source = 'local'"
    assert rows(workspace, f"{query} GROUP BY run_id") == [{"pixels": 200 * 216}]
