"""`release-1/` was written by commit 710a870: a run and a sweep, each stopped half way."""

import json
import shutil

import pandas as pd
import pytest
import torch

import neural
from tests.support import ROOT

TRAIN = (
    *("vdb", "train", "flowers.csv", "--widths", 4, "--code-size", 2, "--batch-size", 10),
    *("--learning-rate", 0.05, "--encoder-steps", 2, "--device", "cpu"),
)


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "tests" / "networks" / "release-1", tmp_path / "copy")
    monkeypatch.chdir(tmp_path / "copy")


def test_a_stopped_run_resumes_to_the_weights_that_the_release_reached(command):
    assert command(*TRAIN, "--epochs", 4, "--out", "stopped")[0] == 0
    ours, theirs = (neural.load_run(folder) for folder in ("stopped", "finished"))
    torch.testing.assert_close(
        ours.model.state_dict(), theirs.model.state_dict(), atol=1e-4, rtol=0
    )
    assert theirs.classes == ["iris", "rose"]


def test_a_newer_setting_still_makes_it_another_run(command):
    _, _, err = command(*TRAIN, "--epochs", 4, "--patience", 2, "--out", "stopped")
    assert "patience was None and is now 2" in err


def test_a_finished_run_can_be_evaluated_and_extended(command):
    assert (
        json.loads(command("vdb", "evaluate", "finished", "flowers.csv", "--json")[1])["test"][
            "error"
        ]
        < 0.2
    )
    before = neural.load_run("finished").history
    assert command(*TRAIN, "--epochs", 6, "--out", "finished")[0] == 0
    after = neural.load_run("finished").history
    assert (after.loss[:4], len(after)) == (before.loss, 6)


def test_a_sweep_keeps_its_folders_and_finishes(command, tmp_path):
    assert command("vdb", "plot", "sweep")[0] == 0
    status, out, err = command("vdb", "sweep", "grid.toml", "--out", "sweep", "--json")
    assert (status, json.loads(out)["skipped"]) == (0, 1), err
    assert len(list(tmp_path.glob("copy/sweep/runs/*"))) == 2
    assert list(pd.read_csv("sweep/summary.csv")["name"]) == ["VDB, M=1"] * 2


def test_a_sweep_whose_file_has_changed_is_refused(command):
    pd.read_csv("flowers.csv").assign(hue=0.5).to_csv("flowers.csv", index=False)
    status, _, err = command("vdb", "sweep", "grid.toml", "--out", "sweep")
    assert status == 2
    assert "flowers.csv has changed" in err
