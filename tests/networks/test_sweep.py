import json
import os
import shutil
import threading
import time

import pandas as pd
import pytest

from neural._experiments import sweep, workers
from neural._experiments.plan import read_plan
from neural._experiments.summaries import finished_runs
from tests.support import ROOT

EXPERIMENTS = sorted((ROOT / "examples" / "experiments").glob("*.toml"))
RESULTS = ROOT / "docs" / "results"
GRID = """
[settings]
dataset = "mnist"
widths = [8]
code_size = 2
epochs = {epochs}
beta = {betas}
"""


@pytest.fixture
def config(tmp_path):
    def write(betas, epochs=1):
        (tmp_path / "grid.toml").write_text(GRID.format(betas=betas, epochs=epochs))
        return tmp_path / "grid.toml"

    return write


@pytest.mark.parametrize("path", EXPERIMENTS, ids=lambda path: path.stem)
def test_each_experiments_quick_preset_runs(command, image_folder, tmp_path, monkeypatch, path):
    # In this process, to spare each experiment the start of a new one.
    monkeypatch.setattr(
        sweep, "on_processes", lambda run, calls, _: enumerate(run(*c[:-1], None) for c in calls)
    )
    arguments = "--preset", "quick", "--data", image_folder, "--out", tmp_path, "--json"
    status, out, err = command("vdb", "sweep", path, *arguments)
    assert status == 0, err
    report = json.loads(out)
    assert len(report["figures"]) == len(read_plan(path, "full").figures)
    assert all(os.path.getsize(figure) > 5000 for figure in report["figures"])
    assert "the official set has" in err
    assert pd.read_csv(tmp_path / "results.csv")["train_size"].max() <= 300


@pytest.mark.parametrize("path", EXPERIMENTS, ids=lambda path: path.stem)
def test_saved_results_come_from_their_configuration_and_redraw(command, tmp_path, path):
    saved = RESULTS / path.stem
    assert list(pd.read_csv(saved / "results.csv")["folder"]) == [
        job.name for job in read_plan(path, None).jobs
    ]
    shutil.copytree(saved, tmp_path / "copy")
    assert command("vdb", "plot", tmp_path / "copy")[0] == 0
    pd.testing.assert_frame_equal(
        *(pd.read_csv(f / "summary.csv") for f in (saved, tmp_path / "copy"))
    )


def test_a_sweep_survives_a_failed_run_and_skips_finished_ones(
    command, config, image_folder, tmp_path
):
    arguments = "--data", image_folder, "--out", tmp_path, "--json"
    status, _, err = command("vdb", "sweep", config([-1, 0.1]), *arguments)
    assert status == 1
    assert "beta is -1" in err
    assert list(pd.read_csv(tmp_path / "results.csv")["status"]) == ["failed", "done"]
    status, out, _ = command("vdb", "sweep", config([0.1]), *arguments)
    assert (status, json.loads(out)["skipped"]) == (0, 1)


def test_a_process_that_dies_fails_only_its_own_call():
    outcomes = dict(workers.on_processes(eval, [("1",), ("__import__('os')._exit(1)",), ("3",)], 1))
    assert (outcomes[0], outcomes[2]) == (1, 3)
    assert "died" in str(outcomes[1])


def test_a_dask_sweep_finishes_though_a_worker_is_killed(command, config, image_folder, tmp_path):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **local) as cluster:
        killed = []

        def kill_a_worker_in_mid_run():
            deadline = time.monotonic() + 200
            while len(list(tmp_path.glob("runs/*/checkpoint.safetensors"))) < 2:
                if time.monotonic() > deadline:
                    return
                time.sleep(0.01)
            killed.append(cluster.workers[0].pid)
            os.kill(killed[0], 9)

        killer = threading.Thread(target=kill_a_worker_in_mid_run)
        killer.start()
        arguments = "--data", image_folder, "--out", tmp_path, "--dask", cluster.scheduler_address
        status, _, err = command("vdb", "sweep", config([0.1, 0.2, 0.3, 0.4], 30), *arguments)
        killer.join()
    assert killed
    assert status == 0, err
    assert pd.read_csv(tmp_path / "history.csv").groupby("run").size().tolist() == [30] * 4


def test_a_mistaken_setting_is_named(command, config, tmp_path):
    status, _, err = command("vdb", "sweep", config([1]), "--set", "betta=1", "--out", tmp_path)
    assert status == 2
    assert "'betta' is not a setting" in err


def test_corruption_errors_follow_their_definitions(tmp_path):
    runs = pd.read_csv(RESULTS / "mnist_c" / "results.csv").iloc[:2]
    runs.assign(run=[0, 1], code=["deterministic", "gaussian"], test_error=[0.1, 0.05]).to_csv(
        tmp_path / "results.csv"
    )
    errors = {
        "run": [0] * 4 + [1] * 4,
        "corruption": list("aabb") * 2,
        "error": [0.1, 0.3, 0.5, 0.5, 0.1, 0.1, 0.4, 0.5],
    }
    pd.DataFrame(errors).to_csv(tmp_path / "corruptions.csv")
    found = finished_runs(tmp_path)
    assert found["mce"].tolist() == pytest.approx([1, (0.1 / 0.2 + 0.45 / 0.5) / 2])
    assert found["relative_mce"].tolist() == pytest.approx([1, (0.05 / 0.1 + 0.4 / 0.4) / 2])
