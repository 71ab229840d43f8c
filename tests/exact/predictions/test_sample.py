"""Groups, times, weights, priors and payoffs in a shared test set."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import norm

import deficiency as dfc
from deficiency.channels import symmetric
from tests.exact.predictions.test_api import emitted, figures, gaussian_scores

GAIN = norm.cdf(1) - norm.cdf(0.5)


def in_groups(random):
    groups = np.arange(100).repeat(20)
    noise = 0.8**0.5 * random.normal(size=(3, 100))[:, groups]
    return noise + 0.2**0.5 * random.normal(size=(3, 2000)), {"groups": groups}


def in_time(random):
    noise = lfilter([0.19**0.5], [1, -0.9], random.normal(size=(3, 2100)))[:, 100:]
    return noise, {"time": pd.date_range("2020", periods=2000)}


@pytest.mark.parametrize("drawn", [in_groups, in_time])
def test_an_interval_holds_for_dependent_cases_only_if_it_is_told_of_them(drawn):
    told = untold = 0
    for seed in range(60):
        (luck, one, other), design = drawn(np.random.default_rng(seed))
        data = luck > 0, (luck > 0) + one, 2 * (luck > 0) + other
        found, naive = (
            dfc.compare_predictions(*data, payoffs=np.eye(2), **d) for d in (design, {})
        )
        told += found.low <= GAIN <= found.high
        untold += naive.low <= GAIN <= naive.high
    assert told >= 55
    assert untold <= 48


def test_copies_of_labelled_cases_are_worth_no_more_than_the_cases():
    random = np.random.default_rng(0)
    states = random.integers(3, size=300)
    data = states, *(emitted(symmetric(3, error), states, random) for error in (0.4, 0.1))
    once = dfc.compare_predictions(*data)
    copies = [each.repeat(10) for each in data]
    found = dfc.compare_predictions(*copies, groups=np.arange(300).repeat(10))
    assert np.allclose(figures(found)[0][:3], figures(once)[0][:3], atol=0.03)


def test_groups_and_time_together_widen_the_interval():
    (luck, one, other), design = in_groups(np.random.default_rng(0))
    data = luck > 0, (luck > 0) + one, 2 * (luck > 0) + other
    alone = dfc.compare_predictions(*data, **design)
    both = dfc.compare_predictions(*data, **design, time=np.arange(2000) % 20)
    assert both.high - both.low > alone.high - alone.low


def test_weights_undo_oversampling_and_their_scale_does_not_matter():
    states, given, target = gaussian_scores(20_000)
    given = given + 1
    weights = np.exp(states - given)
    found = dfc.compare_predictions(states, given, target, weights=weights)
    assert found.low < GAIN < found.high
    scaled = dfc.compare_predictions(states, given, target, weights=1e6 * weights)
    assert np.allclose(figures(found), figures(scaled))


def test_a_prior_gives_the_loss_where_the_model_will_be_used():
    edges = np.linspace(-8, 10, 2001)
    channels = (dfc.channels.binned([norm(), norm(shift)], edges) for shift in (1, 2))
    truth = dfc.le_cam_deficiency(*channels, [0.95, 0.05], side="output").value
    found = dfc.compare_predictions(*gaussian_scores(10_000), prior={1: 0.05, 0: 0.95})
    assert truth / 2 < found.low < truth < found.high < GAIN / 2


def test_payoffs_give_the_loss_in_their_own_units_for_labels_too():
    states = np.array(["well"] * 900 + ["ill"] * 100)
    careless = np.where(np.arange(1000) < 950, "well", "ill")
    payoffs = pd.DataFrame({"wait": [0, -100], "treat": [-20, -10]}, ["well", "ill"])
    found = dfc.compare_predictions(states, careless, states, payoffs=payoffs)
    assert found.deficiency == pytest.approx(0.05 * 90)
    assert 0 < found.low < 4.5 < found.high
    task = found.decision_problem
    assert (task.target_utility, task.given_utility) == pytest.approx((-1, -5.5))
    assert len(dfc.plot.decisions(found).axes[0].get_yticklabels()) == 1


def test_a_small_gain_in_auc_is_found():
    found = 0
    for seed in range(30):
        random = np.random.default_rng(seed)
        states, (one, other) = random.random(2000) < 0.1, random.normal(size=(2, 2000))
        given, target = np.outer(2**0.5 * norm.ppf([0.76, 0.82]), states)
        found += (
            dfc.compare_predictions(states, given + one, target + 0.8 * one + 0.6 * other).low > 0
        )
    assert found >= 26


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"groups": np.arange(90) % 3}, "there are 3 independent"),
        ({"groups": np.maximum(np.arange(90), 60)}, "68% of the weight"),
        ({"groups": [None, *range(89)]}, r"groups\[0\] is NaN or missing"),
        ({"time": [f"{day}/1/2020" for day in range(90)]}, "time holds text"),
        ({"weights": np.arange(90) - 1}, "negative"),
        ({"weights": np.ones(80)}, "weights has 80 cases"),
        ({"prior": [0.5, 0.6]}, "sums to 1.1"),
        ({"prior": {0: 0.5, 2: 0.5}}, "no row for the state 1"),
        ({"payoffs": np.ones((3, 2))}, "payoffs has 3 rows"),
    ],
)
def test_a_bad_design_names_its_cause(options, cause):
    with pytest.raises(dfc.InputError, match=cause):
        dfc.compare_predictions(*gaussian_scores(90), **options)
