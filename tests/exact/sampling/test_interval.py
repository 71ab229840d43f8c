import json
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import softmax

import deficiency as dfc
from deficiency._sampling.errors import information_error, le_cam_error
from deficiency._sampling.order_test import likeliest_order
from deficiency.channels import bec, bsc
from tests.support import HAIR_EYE, SIDES

HAIR = dfc.read_table(HAIR_EYE).to_numpy()


def information(counts):
    return dfc.mutual_information(*dfc.from_joint(counts))


def first_share(counts):
    return counts[0, 0] / counts.sum()


def test_the_hair_and_eye_table_has_its_known_error_and_bias():
    found = dfc.confidence_interval(information, HAIR)
    assert found.low < found.estimate - found.bias < found.high
    assert (found.standard_error, found.bias) == pytest.approx((0.019, 0.009), abs=0.002)
    assert information_error(HAIR, uniform=False) == pytest.approx(0.019, abs=0.001)


def test_a_share_gets_the_binomial_interval_on_any_number_of_workers():
    counts = np.array([[3000, 2000], [1000, 4000]])
    one, two = (
        dfc.confidence_interval(first_share, counts, n_resamples=2000, workers=n) for n in (1, 2)
    )
    assert (one.low, one.high) == (two.low, two.high)
    half = 1.96 * (0.3 * 0.7 / 10_000) ** 0.5
    assert (one.low, one.high) == pytest.approx((0.3 - half, 0.3 + half), abs=6e-4)


def test_by_row_keeps_the_totals_and_the_statistic_sees_the_labels():
    table = pd.DataFrame([[30, 10], [25, 35]], ["a", "b"])
    found = dfc.confidence_interval(lambda t: t.loc[["b", "a"]].sum(axis=1), table, by_row=True)
    assert found.low.tolist() == found.high.tolist() == [60, 40]


def test_intervals_cover_zero_for_independent_tables():
    random = np.random.default_rng(0)
    shares = np.outer(HAIR.sum(axis=1), HAIR.sum(axis=0)).ravel() / HAIR.sum() ** 2
    tables = random.multinomial(592, shares, 30).reshape(-1, 4, 4)
    found = [dfc.confidence_interval(information, table, n_resamples=99) for table in tables]
    assert sum(each.low <= 0 <= each.high for each in found) >= 27


@pytest.mark.parametrize(
    ("joint", "size"),
    [
        ([[0.27, 0.23], [0.23, 0.27]], 500),
        (bsc(0.01) / 2, 100),
        (bsc(0.01) / 2, 300),
        (dfc.channels.symmetric(10, 0.01) / 10, 1000),
        ([[0.985, 0.005], [0.005, 0.005]], 1000),
    ],
)
def test_intervals_hold_for_accurate_classifiers_and_weak_effects(joint, size):
    shape, truth = np.shape(joint), information(joint)
    tables = np.random.default_rng(0).multinomial(size, np.ravel(joint), 60).reshape(-1, *shape)
    with warnings.catch_warnings(action="ignore", category=dfc.SparseTableWarning):
        found = [
            dfc.confidence_interval(information, table, n_resamples=99, seed=seed)
            for seed, table in enumerate(tables)
        ]
    assert sum(each.low <= truth <= each.high for each in found) >= 54


def test_intervals_hold_for_thin_tables_whose_bias_the_bootstrap_underrates():
    random = np.random.default_rng(0)
    joint = random.dirichlet(np.ones(10), 10) / 10
    tables = random.multinomial(400, joint.ravel(), 150).reshape(-1, 10, 10)
    with warnings.catch_warnings(action="ignore", category=dfc.SparseTableWarning):
        found = [
            dfc.confidence_interval(information, table, n_resamples=99, seed=seed)
            for seed, table in enumerate(tables)
        ]
    assert np.mean([each.low <= information(joint) <= each.high for each in found]) >= 0.95


@pytest.mark.parametrize(("shape", "errors"), [((2, 100), 0.003), ((3, 30), 0.005)])
def test_errors_spread_over_rare_outputs_get_a_warning_or_an_interval_that_holds(shape, errors):
    joint = ((1 - errors) * np.eye(*shape) + errors / shape[1]) / shape[0]
    tables = np.random.default_rng(0).multinomial(20_000, joint.ravel(), 60).reshape(-1, *shape)
    silent_misses = 0
    for seed, table in enumerate(tables):
        with warnings.catch_warnings(record=True, action="always") as caught:
            found = dfc.confidence_interval(information, table, n_resamples=99, seed=seed)
        silent_misses += not (caught or found.low <= information(joint) <= found.high)
    assert silent_misses <= 3


@pytest.mark.parametrize(
    "counts", [[[500, 1, 1, 1, 300]], [[500, 1], [0, 0], [1, 498]], [[40, 1, 9], [35, 2, 13]]]
)
def test_a_few_cells_seen_once_give_no_warning(counts):
    with warnings.catch_warnings(action="error"):
        found = dfc.confidence_interval(first_share, counts, n_resamples=99)
    assert found.low < found.estimate < found.high


def test_the_hair_and_eye_interval_is_at_most_a_third_wider_than_the_basic_bootstraps():
    found = dfc.confidence_interval(information, HAIR)
    assert found.high - found.low <= 4 / 3 * (0.151 - 0.076)


@pytest.mark.parametrize("options", [(), ("--uniform",)])
def test_a_perfect_table_gets_an_interval_that_ends_at_log_two(command, tmp_path, options):
    (tmp_path / "t.csv").write_text(",a,b\nx,50,0\ny,0,50\n")
    arguments = "--only", "ib", "--beta", 0.5, "--confidence", 0.95, "--json", *options
    report = json.loads(command("deficiency", "curve", tmp_path / "t.csv", *arguments)[1])
    assert 0.4 < report["sampling"]["low"] < 0.66
    assert report["sampling"]["high"] == np.log(2)
    assert max(report["ib"]["sampling_band"]["high"]) <= np.log(2)


def test_probabilities_need_the_sample_size():
    with pytest.raises(ValueError, match="sample size"):
        dfc.confidence_interval(information, HAIR / 592)
    with pytest.raises(ValueError, match=r"target_counts holds probabilities.*sample size"):
        dfc.blackwell_test(100 * bec(0.5), np.eye(2), side="output")


def test_a_sparse_table_and_an_infinite_statistic_warn():
    with pytest.warns(dfc.SparseTableWarning):
        dfc.confidence_interval(information, np.random.default_rng(0).poisson(1, (12, 12)))
    with pytest.warns(UserWarning, match="not always finite"):
        found = dfc.confidence_interval(lambda t: t[0, 0] or np.inf, [[1, 99]])
    assert (found.low, found.high) == (-np.inf, np.inf)


def test_the_order_test_rejects_a_false_order_and_not_noise():
    false = dfc.blackwell_test(200 * bec(0.5), 200 * bsc(0.1), side="output", n_resamples=39)
    assert (false.p_value, false.deficiency) == pytest.approx((1 / 40, 0.15))
    noisy = dfc.blackwell_test(200 * bec(0.2), [[183, 17], [19, 181]], side="output")
    assert noisy.deficiency > 0.005
    assert noisy.p_value > 0.1
    assert dfc.blackwell_test(200 * bec(0.1), 200 * bsc(0.2), side="output").p_value == 1


@pytest.mark.parametrize("side", SIDES)
def test_em_finds_the_likeliest_ordered_pair(side):
    given, target = np.array([[60, 40], [30, 70]]), np.array([[90, 10], [15, 85]])

    def loss(channel, garbled):
        return -(given * np.log(channel)).sum() - (target * np.log(garbled)).sum()

    def by_logits(logits):
        channel, randomizer = softmax(logits.reshape(2, 2, 2), axis=2)
        return loss(channel, channel @ randomizer if side == "output" else randomizer @ channel)

    best = minimize(by_logits, np.tile([1.0, 0, 0, 1], 2)).fun
    channel, randomizer = likeliest_order(given, target, np.eye(2) + 0.01, side)
    garbled = channel @ randomizer if side == "output" else randomizer @ channel
    assert loss(channel, garbled) == pytest.approx(best, abs=1e-3)


@pytest.mark.parametrize("side", SIDES)
def test_the_le_cam_error_agrees_with_resampling(side):
    counts = np.array([[[600, 300, 100], [200, 500, 300]], [[900, 50, 50], [100, 400, 500]]])

    def deficiency(*tables):
        return dfc.le_cam_deficiency(*(dfc.from_joint(t)[0] for t in tables), side=side)

    spread = dfc.confidence_interval(deficiency, *counts, by_row=True, n_resamples=200)
    assert le_cam_error(deficiency(*counts), *counts) == pytest.approx(
        spread.standard_error, rel=0.2
    )


def test_curve_always_gives_the_error_and_warns_of_independence(command, tmp_path):
    _, out, err = command("deficiency", "curve", HAIR_EYE, "--beta", 1)
    assert "sample of 592, it estimates I(X;Y) at 0.124 with a standard error of 0.019" in out
    assert not err
    (tmp_path / "t.csv").write_text(",a,b\nx,30,28\ny,25,31\n")
    assert "cannot be told" in command("deficiency", "curve", tmp_path / "t.csv", "--beta", 1)[2]


def test_curve_adds_sampling_bands(command, tmp_path):
    options = "--beta", 0.05, "--beta", 0, "--confidence", 0.95, "--plot", tmp_path / "p.png"
    report = json.loads(command("deficiency", "curve", HAIR_EYE, *options, "--json")[1])
    for name in ("db", "ib"):
        band, middle = report[name]["sampling_band"], report[name]["points"][0]["sufficiency"]
        assert band["low"][0] < middle - 0.025 < middle + 0.015 < band["high"][0]
    # The IB's last point keeps all of I(X;Y), but for resamples that need a little more rate.
    assert band["low"][1] == pytest.approx(report["sampling"]["low"], abs=2e-3)


def test_compare_tests_each_order_and_needs_counts(command, tmp_path):
    files = tmp_path / "a.csv", tmp_path / "b.csv"
    pd.DataFrame(200 * bec(0.1), ["x", "y"], list("abc")).round().to_csv(files[0])
    pd.DataFrame(200 * bsc(0.2), ["x", "y"], list("de")).round()[::-1].to_csv(files[1])
    out = command("deficiency", "compare", *files, "--confidence", 0.95, "--json")[1]
    forward, reverse = (each["sampling"] for each in json.loads(out)["comparisons"])
    assert (forward["p_value"], reverse["p_value"]) == (1, 0.005)
    assert 0.1 < reverse["le_cam"]["low"] < 0.18 < reverse["le_cam"]["high"]
    pd.DataFrame(bsc(0.2), ["x", "y"], list("de")).to_csv(files[1])
    assert (
        "needs the sample size" in command("deficiency", "compare", *files, "--confidence", 0.9)[2]
    )
