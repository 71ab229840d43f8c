"""Laws of the Blackwell orders and the deficiencies, each on both sides.

A law a ≤ b is tested as a.lower ≤ b.upper, which can fail only if the law or a bracket is wrong.
An open bracket would fail the test too, because its warning is an error here.
"""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from deficiency import blackwell_order, kl_deficiency, le_cam_deficiency, le_cam_distance
from deficiency.strategies import (
    channel_pairs,
    channels,
    degraded_chains,
    degraded_pairs,
    distributions,
)
from tests.support import ROUNDING, SIDES, overlap

pytestmark = pytest.mark.parametrize("side", SIDES)
measures = st.sampled_from([kl_deficiency, le_cam_deficiency])


def comparable_with(channel, side):
    return channels(columns=channel.shape[1]) if side == "input" else channels(rows=len(channel))


def priors_for(target):
    return st.just("worst") | distributions(len(target))


def best_utility(channel, prior, utility, side):
    if side == "input":
        return prior @ (utility @ channel.T).max(axis=1)
    return (channel.T @ (prior[:, None] * utility)).max(axis=1).sum()


@given(st.data(), measures)
def test_a_degraded_channel_has_zero_deficiency(side, data, measure):
    a, b = data.draw(degraded_pairs(side=side))
    assert measure(a, b, data.draw(priors_for(b)), side=side).lower <= ROUNDING


@given(st.data())
def test_the_order_holds_exactly_when_the_deficiency_is_zero(side, data):
    a, b = data.draw(channel_pairs(side=side))
    order = blackwell_order(a, b, side=side)
    if order.holds:
        simulated = order.randomizer @ a if side == "input" else a @ order.randomizer
        assert np.abs(simulated - b).sum(axis=1).max() / 2 <= 1e-8 + ROUNDING
    else:
        assert le_cam_deficiency(a, b, side=side).lower > 0
        assert kl_deficiency(a, b, "worst", side=side).upper > 0


@given(channels())
def test_the_order_is_reflexive(side, a):
    assert blackwell_order(a, a, side=side)


@given(st.data())
def test_the_order_is_transitive(side, data):
    a, _, c = data.draw(degraded_chains(side=side))
    assert blackwell_order(a, c, side=side)


@given(st.data(), st.sampled_from([le_cam_deficiency, le_cam_distance]))
def test_le_cam_obeys_the_triangle_inequality(side, data, measure):
    a, b = data.draw(channel_pairs(side=side))
    c = data.draw(comparable_with(a, side))
    detour = measure(a, b, side=side).upper + measure(b, c, side=side).upper
    assert measure(a, c, side=side).lower <= detour + ROUNDING


@given(st.data(), measures)
def test_garbling_the_given_channel_never_helps(side, data, measure):
    a, garbled = data.draw(degraded_pairs(side=side))
    target = data.draw(comparable_with(a, side))
    prior = data.draw(priors_for(target))
    before, after = (measure(each, target, prior, side=side) for each in (a, garbled))
    assert before.lower <= after.upper + ROUNDING


@given(st.data(), measures)
def test_garbling_the_target_never_hurts(side, data, measure):
    target, garbled = data.draw(degraded_pairs(side=side))
    a = data.draw(comparable_with(target, side))
    before, after = (measure(a, each, "worst", side=side) for each in (target, garbled))
    assert after.lower <= before.upper + ROUNDING


@given(st.data())
def test_pinsker_bounds_le_cam_by_kl(side, data):
    a, b = data.draw(channel_pairs(side=side))
    prior = data.draw(priors_for(b))
    le_cam, kl = le_cam_deficiency(a, b, prior, side=side), kl_deficiency(a, b, prior, side=side)
    assert 2 * le_cam.lower**2 <= kl.upper + ROUNDING


@given(st.data())
def test_no_decision_problem_loses_more_than_the_deficiency(side, data):
    a, b = data.draw(channel_pairs(side=side))
    prior = data.draw(distributions(len(b)))
    actions = b.shape[1] if side == "input" else data.draw(st.integers(1, 4))
    utility = data.draw(arrays(float, (len(b), actions), elements=st.floats(0, 1)))
    loss = best_utility(b, prior, utility, side) - best_utility(a, prior, utility, side)
    assert loss <= le_cam_deficiency(a, b, side=side).upper + ROUNDING


@given(st.data())
def test_the_witness_loses_as_much_as_the_deficiency(side, data):
    a, b = data.draw(channel_pairs(side=side))
    found = le_cam_deficiency(a, b, side=side)
    task = found.decision_problem.prior, found.decision_problem.utility, side
    loss = best_utility(b, *task) - best_utility(a, *task)
    assert loss == pytest.approx(found.value, abs=found.tol)


@given(st.data(), measures)
def test_relabelling_changes_nothing(side, data, measure):
    a, b = data.draw(channel_pairs(side=side))
    rows, columns, other_rows, other_columns = (
        data.draw(st.permutations(range(n))) for n in (*b.shape, *a.shape)
    )
    relabelled = a[other_rows][:, columns] if side == "input" else a[rows][:, other_columns]
    assert overlap(measure(a, b, side=side), measure(relabelled, b[rows][:, columns], side=side))


@given(st.data(), measures)
def test_repeating_rows_changes_nothing(side, data, measure):
    a, b = data.draw(channel_pairs(side=side))
    doubled = np.vstack([a, a]), np.vstack([b, b])
    assert overlap(measure(a, b, side=side), measure(*doubled, side=side))
