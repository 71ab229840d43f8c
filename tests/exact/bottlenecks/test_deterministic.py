"""Hard clusterings, the score of a code, and the IB's transitions."""

import itertools
import pickle
from dataclasses import replace

import numpy as np
import pytest

import deficiency as dfc
from deficiency._bottlenecks.deterministic import partitions
from deficiency._bottlenecks.ib import columns
from deficiency.channels import bsc
from tests.support import HAIR_EYE, assert_proves, binary_entropy, random_channel

HAIR = dfc.read_channel(HAIR_EYE)


@pytest.mark.parametrize(
    ("options", "value"),
    [
        ({"n_codes": 2}, 0.0194677),
        ({"n_codes": 3}, 0.0040639),
        ({"beta": 0.02}, 0.0229761),
        ({"beta": 0.1}, 0.0714570),
        ({"beta": 0.2}, 0.1234463),
    ],
)
def test_hair_colours_in_clusters(options, value):
    assert_proves(dfc.deterministic_bottleneck(*HAIR, **options), value, digits=7)


def test_the_best_quantiser_closes_the_ibs_bracket_and_names_its_clusters():
    point = dfc.information_bottleneck(*HAIR, beta=0, n_codes=2)
    assert_proves(point, 0.0194677, digits=7)
    assert point.method == "ib"
    assert point.clusters == [list(HAIR[0].index[:3]), list(HAIR[0].index[3:])]


def brute_force(channel, prior, beta, n_codes):
    values = []
    for labels in itertools.product(*(range(min(i + 1, n_codes)) for i in range(len(channel)))):
        joint = np.eye(n_codes)[list(labels)].T @ (prior[:, None] * channel)
        masses = joint.sum(axis=1)
        values.append(dfc.entropy(joint.ravel()) - (1 - beta) * dfc.entropy(masses))
    noise = dfc.entropy(prior @ channel) - dfc.mutual_information(channel, prior)
    return min(values) - noise


@pytest.mark.parametrize("outputs", [2, 4])
@pytest.mark.parametrize(("beta", "n_codes"), [(0, 3), (0.02, 2), (0.05, None)])
def test_partitions_match_brute_force(outputs, beta, n_codes, monkeypatch):
    monkeypatch.setattr(partitions, "_LOW_BITS", 2)
    channel, prior = random_channel(6, outputs)[[0, 1, 2, 3, 4, 5, 2]], random_channel(1, 7)[0]
    found = dfc.deterministic_bottleneck(channel, prior, beta=beta, n_codes=n_codes)
    assert_proves(found, brute_force(channel, prior, beta, n_codes or 7))


@pytest.mark.filterwarnings("ignore::deficiency.ConvergenceWarning")
@pytest.mark.parametrize("options", [{"beta": 0.08}, {"n_codes": 4}])
def test_the_search_finds_the_best_partition_and_a_valid_bound(options, monkeypatch):
    channel = random_channel(14, 3)
    exact = dfc.deterministic_bottleneck(channel, **options)
    monkeypatch.setattr(partitions, "_MOST_ROWS", 0)
    found = dfc.deterministic_bottleneck(channel, **options)
    assert found.verify()
    assert found.lower <= exact.value == pytest.approx(found.value)


def test_a_worse_partition_cannot_pass_for_the_best():
    best = dfc.deterministic_bottleneck(*HAIR, beta=0.1)
    worse = best._problem.code_of(np.arange(4))
    proof = replace(best.certificate, least=worse.value(0.1))
    assert not proof.holds(best._problem)


def test_the_curve_of_partitions_lies_under_the_ib():
    hard, soft = dfc.deterministic_curve(*HAIR), dfc.ib_curve(*HAIR)
    assert (hard.verify(), hard.transitions) == (True, ())
    assert {point.n_codes for point in hard} == {1, 2, 3, 4}
    assert (hard.sufficiency <= soft.bounds(hard.rate)[1] + 1e-12).all()


def test_a_score_follows_the_closed_form_whatever_the_curves_betas():
    # The best code of a symmetric channel is symmetric, and the erasure code has its rate.
    flip = 0.2
    erasure, through = binary_entropy(flip) / np.log(2), 0.1 * (1 - flip) + 0.9 * flip
    loss = (erasure - 1) * (np.log(2) - binary_entropy(0.1)) + np.log(2) - binary_entropy(through)
    slope = 0.8 * np.log(1 / through - 1) / np.log(1 / flip - 1)
    curve = pickle.loads(pickle.dumps(dfc.ib_curve(bsc(0.1), betas=[0.9])))
    score = curve.score(dfc.channels.bec(erasure))
    assert score.converged
    assert score.inefficiency_bounds[0] - 1e-12 <= loss <= score.inefficiency_bounds[1]
    assert score.beta == pytest.approx(slope, rel=0.01)
    assert curve.score(bsc(flip)).inefficiency < 1e-6
    in_bits = curve.in_bits().score(dfc.channels.bec(erasure))
    assert in_bits.inefficiency == pytest.approx(score.inefficiency / np.log(2))


def test_the_dbs_own_encoder_scores_zero_and_rows_go_by_label():
    point = dfc.deficiency_bottleneck(*HAIR, beta=0.3)
    score = dfc.db_curve(*HAIR).score(point.encoder.iloc[::-1])
    assert (score.inefficiency, score.beta) == (
        pytest.approx(0, abs=1e-6),
        pytest.approx(0.3, rel=0.05),
    )
    with pytest.raises(ValueError, match="a row for each input"):
        dfc.db_curve(*HAIR).score(np.eye(3))


def test_wide_tables_climb_to_the_same_optimum(monkeypatch):
    channel = random_channel(12, 4)
    one_by_one = dfc.information_bottleneck(channel, beta=0.05)
    monkeypatch.setattr(columns, "_WIDE", 1)
    assert_proves(dfc.information_bottleneck(channel, beta=0.05), one_by_one.value, digits=6)


def assert_located(transition, beta):
    assert transition.beta_low <= beta <= transition.beta_high <= 1.01 * transition.beta_low


def test_the_transitions_of_hair_colour():
    found = dfc.ib_curve(*HAIR).transitions
    for transition, beta in zip(found, (0.263949, 0.049908, 0.018311), strict=True):
        assert_located(transition, beta)


@pytest.mark.parametrize("flip", [0.26, 0.41, 0.499])
def test_a_weak_channels_transition(flip):
    (transition,) = dfc.ib_curve(bsc(flip)).transitions
    assert_located(transition, (1 - 2 * flip) ** 2)


@pytest.mark.parametrize("seed", range(10))
def test_the_first_transition_is_the_greatest_ratio_of_divergences(seed):
    channel, prior = random_channel(2, 4, seed), random_channel(1, 2, seed)[0]
    shares = np.linspace(1e-9, 1 - 1e-9, 20_000)
    others = np.stack([shares, 1 - shares], axis=1)
    seen, sent = (
        (q * np.log(q / p)).sum(axis=1)
        for q, p in ((others @ channel, prior @ channel), (others, prior))
    )
    assert_located(dfc.ib_curve(channel, prior).transitions[0], (seen / sent).max())


def test_no_transition_is_given_beside_an_open_point():
    with pytest.warns(dfc.ConvergenceWarning):
        curve = dfc.ib_curve(random_channel(8, 4), betas=[0.05, 0.1, 0.2], max_cells=0)
    assert curve.transitions == ()


def test_an_optimal_encoder_scores_zero_against_a_rough_curve():
    channel = [[0.9, 0.1], [0.5, 0.5], [0.2, 0.8]]
    encoder = dfc.deficiency_bottleneck(channel, beta=0.1).encoder
    score = dfc.db_curve(channel, betas=[0.1], tol=1e-2).score(encoder)
    assert score.inefficiency_bounds[0] < 1e-9
    assert score.checked
