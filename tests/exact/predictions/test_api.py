"""`from_scores` and `compare_predictions`."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import norm

import deficiency as dfc
from deficiency.channels import symmetric
from tests.support import public_table, random_channel


def emitted(channel, states, random):
    return (channel.cumsum(axis=1)[states, :-1] < random.random((len(states), 1))).sum(axis=1)


def gaussian_scores(n=2000, shifts=(1, 2), seed=0):
    random = np.random.default_rng(seed)
    states = random.integers(2, size=n)
    return states, *(shift * states + random.normal(size=n) for shift in shifts)


def figures(found):
    return [(way.deficiency, way.low, way.high, way.p_value) for way in (found, found.reverse)]


def test_pooled_scores_lose_no_threshold_and_gain_no_other_rule():
    states, scores, _ = gaussian_scores(200)
    scores = scores.round(1)
    curve = dfc.tradeoff_curve(dfc.from_scores(states, scores)[0])
    alarms = scores >= np.append(np.unique(scores), np.inf)[:, None]
    false_alarms, misses = alarms[:, states == 0].mean(1), (~alarms[:, states == 1]).mean(1)
    for p in np.linspace(0, 1, 21):
        assert curve.bayes_error(p) == pytest.approx(((1 - p) * false_alarms + p * misses).min())


@pytest.mark.parametrize(
    ("given", "target", "worst", "weighted"),
    [
        ("MCSTAT", "NOAA", 0.06157, 0.034224),
        ("NOAA", "MCSTAT", 0.00037, 0.000260),
        ("ASSA", "NOAA", 0.08208, 0.066551),
        ("SIDC", "MCSTAT", 0.02006, 0.012210),
    ],
)
def test_flare_forecasts_have_their_reference_deficiencies(given, target, worst, weighted):
    days = pd.read_csv(public_table("flares.csv"))
    pair = [dfc.from_scores(days.y, days[name])[0] for name in (given, target)]
    assert dfc.le_cam_deficiency(*pair, side="output").value == pytest.approx(worst, abs=1e-5)
    found = dfc.compare_predictions(days.y, days[given], days[target])
    assert found.deficiency == pytest.approx(weighted, abs=1e-6)


def test_flare_forecasts_have_their_published_discrimination():
    days = pd.read_csv(public_table("flares.csv"))
    found = [dfc.mutual_information(*dfc.from_scores(days.y, days[n])) for n in days.columns[1:]]
    assert found == pytest.approx([0.191, 0.135, 0.085, 0.128], abs=6e-4)


def test_noise_cannot_stand_in_for_a_forecast():
    states, forecast, _ = gaussian_scores(577)
    noise = np.random.default_rng(1).random(577)
    found = dfc.compare_predictions(states, noise, forecast)
    assert found.low > 0.1
    assert found.reverse.p_value > 0.5
    assert dfc.mutual_information(*dfc.from_scores(states, noise)) < 0.02
    with pytest.raises(dfc.InputError, match="from_scores"):
        dfc.from_samples(states, noise)


def test_gaussian_scores_have_the_closed_form():
    found = dfc.compare_predictions(*gaussian_scores(10_000))
    assert found.low < norm.cdf(1) - norm.cdf(0.5) < found.high < found.low + 0.05
    assert found.reverse.low == 0
    assert found.reverse.high < 0.02
    assert figures(found.reverse.reverse) == figures(found)


@pytest.mark.parametrize("k", [2, 3, 10])
def test_intervals_hold_the_exact_deficiency_and_spare_equal_models(k):
    channels = random_channel(k, 4), random_channel(k, 4, seed=1)
    truth = dfc.le_cam_deficiency(*channels, "uniform", side="output").value
    held = rejected = 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        states = random.integers(k, size=1000)
        given, target, twin = (emitted(c, states, random) for c in (*channels, channels[0]))
        found = dfc.compare_predictions(states, given, target)
        held += found.low <= truth <= found.high
        rejected += dfc.compare_predictions(states, given, twin).p_value < 0.05
    assert held >= 18
    assert rejected <= 2


@pytest.mark.parametrize("k", [2, 10])
def test_pairing_finds_a_small_correction(k):
    found = 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        states = random.integers(k, size=1000)
        given = emitted(symmetric(k, 0.2), states, random)
        target = np.where(random.random(1000) < 0.075, states, given)
        found += dfc.compare_predictions(states, given, target).p_value < 0.05
    assert found >= 18


def test_the_low_end_leaves_zero_where_the_p_value_says():
    data = gaussian_scores(1000, (1, 1.3))
    p_value = dfc.compare_predictions(*data).p_value
    assert 1e-6 < p_value < 0.5
    assert dfc.compare_predictions(*data, level=1 - 1.05 * p_value).low > 0
    assert dfc.compare_predictions(*data, level=1 - 0.95 * p_value).low == 0


@pytest.fixture
def three_classes():
    random = np.random.default_rng(0)
    states = random.integers(3, size=600)
    logits = [s * np.eye(3)[states] + random.normal(size=(600, 3)) for s in (0.5, 2)]
    return np.array(["cat", "dog", "eel"])[states], *logits


def test_logits_and_their_probabilities_agree(three_classes):
    states, *logits = three_classes
    found = dfc.compare_predictions(states, *(softmax(each, axis=1) for each in logits))
    # Logits also hold each row's sum, which a softmax loses.
    assert np.allclose(figures(found), figures(dfc.compare_predictions(states, *logits)), atol=0.01)
    assert found.low > 0.2


@pytest.mark.parametrize(
    "saved",
    [
        lambda logits: logits / 20,
        lambda logits: logits * 20,
        lambda logits: softmax(logits, axis=1).round(2),
        lambda logits: (100 * softmax(logits, axis=1)).round(),
    ],
)
def test_scale_and_rounding_do_not_hide_how_sure_a_model_is(saved):
    random = np.random.default_rng(0)
    states = random.integers(10, size=5000)
    logits = random.normal(size=(5000, 10)) + 3 * np.eye(10)[states]
    plain = dfc.compare_predictions(states, logits.argmax(axis=1), logits)
    found = dfc.compare_predictions(states, logits.argmax(axis=1), saved(logits))
    assert found.low > 0
    assert found.deficiency == pytest.approx(plain.deficiency, abs=0.01)


def test_whole_percentages_are_scores():
    states, forecast, _ = gaussian_scores(shifts=(0.4, 0))
    percentages = (100 * norm.cdf(forecast)).round().astype(int)
    found = dfc.compare_predictions(states, percentages, percentages / 100)
    assert found.given.reading == "scores, higher for 1"
    assert found.deficiency == found.low == 0


def test_models_in_two_orders_need_states_with_an_index():
    states, scores, _ = gaussian_scores()
    scores = pd.Series(scores)
    with pytest.raises(ValueError, match="different orders"):
        dfc.compare_predictions(states, scores.sort_values(), scores)
    scores.index += 1000
    found = dfc.compare_predictions(pd.Series(states, scores.index), scores.sort_values(), scores)
    assert found.deficiency == pytest.approx(0, abs=1e-12)


def test_a_printed_threshold_gives_the_printed_counts():
    states, *scores = gaussian_scores()
    scores = [1 + each / 1e4 for each in scores]
    told = dfc.compare_predictions(states, *scores).decision
    rules = re.findall(r"scores of (\S+) or more, has (\d+) misses and (\d+) false", told)
    for values, (threshold, misses, false_alarms) in zip(scores[::-1], rules, strict=True):
        acts = values >= float(threshold)
        assert (~acts[states == 1]).sum() == int(misses)
        assert acts[states == 0].sum() == int(false_alarms)


def test_pandas_is_matched_by_index_and_by_class_name(three_classes):
    states, *logits = three_classes
    cases = [f"case {i}" for i in range(600)]
    given, target = (pd.DataFrame(each, cases, ["cat", "dog", "eel"]) for each in logits)
    shuffled = target.sample(frac=1, random_state=0)[["eel", "cat", "dog"]]
    found = dfc.compare_predictions(pd.Series(states, cases), given, shuffled)
    assert figures(found) == figures(dfc.compare_predictions(states, *logits))
    with pytest.raises(ValueError, match="no column for the state 'eel'"):
        dfc.compare_predictions(states, given, target.rename(columns={"eel": "elk"}))
    with pytest.raises(ValueError, match="600"):
        dfc.compare_predictions(pd.Series(states), logits[0], target.set_axis(range(1, 601)))


def test_the_words_count_what_the_rules_really_do():
    ill = pd.Series(["no"] * 100 + ["yes"] * 100, name="ill")
    quick = pd.Series([0] * 90 + [1] * 10 + [0] * 40 + [1] * 60, name="quick")
    slow = pd.Series([0] * 90 + [1] * 10 + [0] * 5 + [1] * 95, name="slow")
    told = str(dfc.compare_predictions(ill, quick, slow))
    assert "estimate" in told
    assert "quick cannot stand in for slow" in told
    assert "act when ill is 'yes'" in told
    assert "slow, acting on 1, has 5 misses and 10 false alarms" in told
    assert "quick, acting on 1, has 40 misses and 10 false alarms" in told


def test_a_score_may_run_either_way_and_the_direction_is_stated():
    states, given, target = gaussian_scores(400)
    found = dfc.compare_predictions(states, -given, target)
    assert figures(found) == figures(dfc.compare_predictions(states, given, target))
    assert found.given.reading == "scores, higher for 0"
    assert "or less" in found.decision
    forward, backward = (dfc.from_scores(states, each) for each in (target, -target))
    assert dfc.mutual_information(*backward) == pytest.approx(dfc.mutual_information(*forward))


STATES, SCORES = np.arange(90) % 2, np.linspace(0, 1, 90)


@pytest.mark.parametrize(
    ("states", "given", "cause"),
    [
        (STATES, SCORES[1:], "given has 89 cases, but states has 90"),
        (STATES, np.where(SCORES > 0.5, np.nan, SCORES), r"given\[45\] is NaN"),
        (STATES, ["a", np.nan] * 45, r"given\[1\] is NaN"),
        ([np.nan, *STATES[1:]], SCORES, "states"),
        (np.ones(90), SCORES, "every case has the state 1"),
        ([0.5, *STATES[1:]], SCORES, r"with their cases, are 0.5 \(1\)"),
        (STATES, [f"case {i}" for i in range(90)], "90 labels in 90 cases"),
        (np.arange(90) % 3, SCORES, "a score can tell only two states apart"),
        (STATES, np.ones((90, 5)), "compare_representations"),
    ],
)
def test_bad_input_names_its_cause(states, given, cause):
    with pytest.raises(dfc.InputError, match=cause):
        dfc.compare_predictions(states, given, STATES)


def test_a_contraction_shows_which_channel_is_which():
    found = dfc.contraction_coefficient(dfc.channels.bec(0.5), dfc.channels.bsc(0.1))
    assert "target" in repr(found)
