import json

import numpy as np
import pandas as pd
import pytest

import neural
from tests.support import HAIR_EYE, ROOT

FAST = "--epochs", 5, "--batch-size", 10, "--widths", 16, "--code-size", 2, "--learning-rate", 0.02


def test_validate_lands_on_the_db_of_a_real_table(command, tmp_path):
    arguments = "--beta", 0.1, "--steps", 1000, "--json", "--plot", tmp_path / "v.png"
    status, out, _ = command("vdb", "validate", HAIR_EYE, *arguments)
    (model,) = json.loads(out)["models"]
    assert status == 0
    assert model["value"] == pytest.approx(0.0115135341, abs=1e-3)
    assert (tmp_path / "v.png").exists()


def test_validate_fails_an_under_trained_model(command):
    status, out, _ = command("vdb", "validate", "--task", "bec", "--beta", 0.1, "--steps", 1)
    assert status == 1
    assert "0 of 1 within tolerance" in out
    assert out.split()[:6] == ["beta", "M", "above", "reference", "tolerance", "verdict"]


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("z_channel", {"objective": "vib"}),
        ("bsc", {"objective": "vib", "encoder": "gaussian", "components": 2, "code_size": 1}),
        ("gaussian", {}),
    ],
)
def test_validate_trains_several_betas_together_as_each_would_alone(command, task, options):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    flags += ["--beta=0.3", "--beta=0.05", "--steps=20", "--json"]
    _, out, err = command("vdb", "validate", "--task", task, *flags)
    alone = neural.validate(getattr(neural.tasks, task)(), beta=0.05, steps=20, **options)
    assert json.loads(out)["models"][1]["value"] == pytest.approx(alone.value, rel=1e-3)
    assert "in turn" not in err


def test_validate_says_where_passing_shows_nothing(command):
    _, out, _ = command("vdb", "validate", "--task", "bsc", "--beta", 500, "--steps", 100)
    assert "beta 500, M inf: " in out
    assert "passing shows nothing" in out


@pytest.mark.parametrize("name", [("validate", "--task", "bsc"), ("check",)])
def test_a_device_that_is_not_there_is_named(command, name):
    status, _, err = command("vdb", *name, "--device", "cuda:99")
    assert status == 2
    assert "device is 'cuda:99'" in err


def test_check_gives_verdicts_and_speeds_against_exact_values(command):
    status, out, _ = command("vdb", "check", "--device", "cpu", "--steps", 1000, "--json")
    categorical, gaussian = json.loads(out)["models"]
    assert (status, categorical["verdict"], gaussian["verdict"]) == (0, "passed", "passed")
    assert categorical["exact"] == pytest.approx(0.0115135341, abs=1e-7)
    assert gaussian["steps_per_second"] > 0
    status, out, _ = command("vdb", "check", "--device", "cpu", "--steps", 1)
    assert status == 1
    assert "0 of 2 passed on the CPU" in out
    assert "Replay needs a CUDA device" in out


@pytest.fixture
def flowers():
    classes = np.arange(600) % 3
    noise = np.random.default_rng(0).normal(0, 0.1, (2, 600))
    kinds = np.array(["NA", "=rose", "iris"])[classes]
    return pd.DataFrame({"size": 1000 * (classes + noise[0]), "kind": kinds, "hue": noise[1]})


def test_a_model_trained_on_a_csv_matches_columns_and_classes_by_name(command, flowers, tmp_path):
    train, test, run, predictions = (tmp_path / name for name in ("a.csv", "b.csv", "run", "p.csv"))
    flowers.to_csv(train, sep=";", decimal=",")
    flowers[["hue", "size", "kind"]].query("kind != 'NA'").to_csv(test, index=False)
    assert command("vdb", "train", train, "--label", "kind", "--out", run, *FAST)[0] == 0
    _, out, _ = command("vdb", "evaluate", run, test, "--json", "--predictions", predictions)
    assert json.loads(out)["test"]["error"] < 0.02
    assert pd.read_csv(predictions)["predicted"][:2].tolist() == ["'=rose", "iris"]
    status, _, err = command("vdb", "train", train, "--label", "kind", "--out", run, *FAST)
    assert status == 2
    assert "finished run" in err
    flowers[["size", "hue"]].to_csv(test, index=False)
    assert command("vdb", "evaluate", run, test, "--predictions", predictions)[0] == 0
    assert len(pd.read_csv(predictions)) == 600


def test_the_label_column_is_chosen_by_name_and_said(command, flowers, tmp_path):
    flowers.set_axis(["y", "label", "x"], axis=1).to_csv(tmp_path / "a.csv", index=False)
    _, _, err = command(
        "vdb", "train", tmp_path / "a.csv", "--out", tmp_path / "run", "--epochs", 1
    )
    assert "took the labels from column 'label'" in err


def test_images_in_an_npz_train_a_convolutional_network(command, tmp_path):
    labels = np.arange(400) % 2
    pixels = np.random.default_rng(0).integers(0, 100, (400, 6, 6)) + 100 * labels[:, None, None]
    np.savez(tmp_path / "d.npz", x=pixels.astype(np.uint8), y=labels + 7)
    arguments = tmp_path / "d.npz", "--out", tmp_path / "run", "--backbone", "conv", "--json"
    assert json.loads(command("vdb", "train", *arguments, *FAST)[1])["held_out"]["error"] < 0.1


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.assign(hue=["red", *table["hue"][1:]]), "column 'hue' holds 'red'"),
        (lambda table: table.assign(hue=[None, *table["hue"][1:]]), "no 'hue': it is missing"),
        (lambda table: table.assign(kind=[None, *table["kind"][1:]]), "line 2 has no 'kind'"),
        (lambda table: table.assign(kind=table["size"].round()), "--task regression"),
        (lambda table: table.drop(columns="kind"), "no column 'kind'"),
    ],
)
def test_a_faulty_table_is_refused_before_training(command, flowers, tmp_path, spoil, message):
    spoil(flowers).to_csv(tmp_path / "a.csv", index=False)
    status, _, err = command(
        "vdb", "train", tmp_path / "a.csv", "--label", "kind", "--out", tmp_path / "run"
    )
    assert status == 2
    assert message in err
    assert not (tmp_path / "run").exists()


def test_row_numbers_are_not_a_feature(command, tmp_path):
    data = ROOT / "tests" / "exact" / "inputs" / "rownames_noise.csv"
    arguments = data, "--label", "kind", "--out", tmp_path, "--validation", 0.3, "--json"
    report = json.loads(command("vdb", "train", *arguments, *FAST)[1])
    assert report["read"]["left_out"] == ["column 'rownames'"]
    assert report["held_out"]["error"] > 0.35


def test_a_real_target_is_regressed_on_text_and_truth_values(command, flowers, tmp_path):
    data, run, predictions = (tmp_path / name for name in ("a.csv", "run", "p.csv"))
    names = [f"=f{i}" for i in range(600)]
    table = flowers.assign(wild=flowers["hue"] > 0, flower_id=names)
    table.to_csv(data, index=False)
    status, out, _ = command("vdb", "train", data, "--label", "size", "--out", run, *FAST)
    assert status == 0
    assert "3 features (2 categorical), a real target in column 'size'" in out
    table.assign(wild=table["wild"].map({True: "TRUE", False: "FALSE"})).to_csv(data, index=False)
    arguments = "--predictions", predictions, "--information"
    _, out, err = command("vdb", "evaluate", run, data, *arguments)
    assert ("I(X;Z) is estimated" in out, err) == (True, "")
    found = pd.read_csv(predictions)
    assert list(found["flower_id"]) == [f"'{name}" for name in names]
    assert (found["predicted"] - flowers["size"]).abs().mean() < 150


def trained(command, table, tmp_path, *options):
    table.to_csv(tmp_path / "a.csv", index=False)
    options = "--out", tmp_path / "run", "--overwrite", "--json", *FAST, *options
    status, out, err = command("vdb", "train", tmp_path / "a.csv", *options)
    return None if status else json.loads(out), err


def test_serial_numbers_are_asked_about(command, flowers, tmp_path):
    table = flowers.assign(subject=range(1001, 1601))
    assert "--ignore subject" in trained(command, table, tmp_path, "--label", "kind")[1]
    for options, features in [
        (("--ignore", "subject"), ["size", "hue"]),
        (("--use", "subject", "--ignore", "hue"), ["size", "subject"]),
    ]:
        report, _ = trained(command, table, tmp_path, "--label", "kind", "--epochs", 1, *options)
        assert report["read"]["features"] == features


def test_a_regression_reports_its_fit_and_predicts_a_blank_column(command, flowers, tmp_path):
    report, _ = trained(command, flowers, tmp_path, "--label", "size")
    assert report["held_out"]["r2"] > 0.9
    assert 80 < report["held_out"]["rmse"] < 250  # The noise alone is 100.
    flowers.assign(size="").to_csv(tmp_path / "new.csv", index=False)
    arguments = tmp_path / "run", tmp_path / "new.csv", "--predictions", tmp_path / "p.csv"
    assert command("vdb", "evaluate", *arguments)[0] == 0
    assert pd.read_csv(tmp_path / "p.csv")["predicted"].corr(flowers["size"]) > 0.95


def test_a_feature_far_from_zero_keeps_its_digits(command, tmp_path):
    seconds = np.random.default_rng(0).uniform(0, 60, 1000)
    table = pd.DataFrame({"time": 1.7e9 + seconds, "kind": np.where(seconds > 30, "late", "early")})
    assert trained(command, table, tmp_path, "--label", "kind")[0]["held_out"]["error"] < 0.05


def test_amounts_written_as_text_are_refused(command, flowers, tmp_path):
    table = flowers.assign(price=[f"${1000 + i % 50:,}" for i in range(600)])
    assert (
        "'price' holds amounts as text" in trained(command, table, tmp_path, "--label", "kind")[1]
    )


def test_predictions_never_replace_a_runs_own_file(command, tmp_path):
    inputs, labels = neural.tasks.bec().sample(100)
    np.savez(data := tmp_path / "data.npz", x=inputs, y=labels)
    command("vdb", "train", data, "--out", run := tmp_path / "run", "--epochs", 1)
    before = (run / "metrics.csv").read_bytes()
    assert command("vdb", "evaluate", run, data, "--predictions", run / "metrics.csv")[0] == 2
    assert (run / "metrics.csv").read_bytes() == before
