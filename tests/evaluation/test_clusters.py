import os
import signal
import subprocess
import sys
import time

import joblib
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import biofs as bf
from biofs.base import progress
from biofs.cli import main


@pytest.fixture
def adata():
    adata = bf.datasets.simulate(60, 80, shift=0.8)
    bf.tl.stackfeat(adata, "label", n_iter=2)
    return adata


@pytest.fixture
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


def assert_same(first, second):
    assert bf.get.performance(first) == bf.get.performance(second)
    pd.testing.assert_frame_equal(bf.get.predictions(first), bf.get.predictions(second), check_exact=True)
    pd.testing.assert_series_equal(bf.get.null_scores(first), bf.get.null_scores(second), check_exact=True)


def test_dask_equals_threads_also_when_workers_are_killed(adata, client, tmp_path):
    local = bf.tl.evaluate(adata, permutations=4, copy=True)
    killed = []

    def kill_workers(task, done, total):
        # First one worker, then both, which takes every copy of the matrix with it.
        if (task, done) in (("Nested cross-validation", 1), ("Permutation test", 2)):
            client.wait_for_workers(2)
            for pid in list(client.run(os.getpid).values())[: int(done)]:
                os.kill(pid, signal.SIGKILL)
                killed.append(pid)

    with joblib.parallel_config(backend="dask"), progress.listening(kill_workers):
        bf.tl.evaluate(adata, permutations=4)
    assert len(killed) == 3
    assert_same(adata, local)

    adata.write_h5ad(tmp_path / "study.h5ad")
    command = ["run", str(tmp_path / "study.h5ad"), "--outcome", "label", "--n-iter", "2", "--permutations", "4"]
    client.wait_for_workers(2)
    before = client.run(lambda dask_worker: dask_worker.state.executed_count)
    main([*command, "--out", str(tmp_path / "out"), "--scheduler", client.scheduler.address])
    assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= sum(before.values()) + 50
    assert_same(bf.read(tmp_path / "out" / "run.h5ad"), local)


def test_a_run_killed_with_sigkill_resumes_to_the_same_result(adata, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("BIOFS_CACHE", str(tmp_path / "cache"))
    adata.write_h5ad(tmp_path / "study.h5ad")
    command = ["run", str(tmp_path / "study.h5ad"), "--outcome", "label", "--n-iter", "2", "--permutations", "12"]
    command += ["--jobs", "1", "--out", str(tmp_path / "out")]
    with subprocess.Popen([sys.executable, "-m", "biofs", *command]) as process:
        while len(list(tmp_path.glob("cache/folds/*/*.json"))) < 13 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert not (tmp_path / "out" / "run.h5ad").exists()
    main(command)
    assert "Resuming: 10 of 10" in capsys.readouterr().err
    assert_same(bf.read(tmp_path / "out" / "run.h5ad"), bf.tl.evaluate(adata, permutations=12, copy=True))
    assert not list(tmp_path.glob("cache/folds/*/*"))


@pytest.mark.parametrize("change", ["nothing", "data", "settings"])
def test_folds_are_reused_only_for_the_same_data_and_settings(adata, tmp_path, change):
    def interrupt(task, done, total):
        if done == 4:
            raise TimeoutError

    with pytest.raises(TimeoutError), progress.listening(interrupt):
        bf.tl.compare(adata, "label", ["mrmr"], resume=tmp_path)
    adata.X[0, 0] += change == "data"
    starts = []
    with progress.listening(lambda task, done, total: starts.append(done)):
        bf.tl.compare(adata, "label", ["mrmr"], n_markers=3 if change == "settings" else None, resume=tmp_path)
    assert starts[0] == (4 if change == "nothing" else 0)
