"""How the orders imply each other, and the laws of a decomposition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import deficiency as dfc
from deficiency.strategies import channel_pairs, channels, degraded_pairs, joints, rational_channels
from tests.support import ROUNDING

SMALL = st.integers(1, 3)
MEASURES = st.sampled_from(["broja", "output", "input"])
triples = st.tuples(SMALL, SMALL, SMALL).flatmap(
    lambda shape: joints(shape[0] * shape[1], shape[2]).map(lambda joint: joint.reshape(shape))
)


@given(degraded_pairs(SMALL, SMALL, side="output", tiny=False))
def test_blackwell_implies_every_other_order(pair):
    for order in (dfc.less_noisy_order, dfc.more_capable_order, dfc.shannon_order):
        found = order(*pair)
        assert (found.holds, found.verify()) == (True, True)


@given(channel_pairs(SMALL, SMALL, side="output", tiny=False))
def test_the_measures_of_the_orders_bound_each_other(pair):
    contraction = dfc.less_noisy_order(*pair).contraction
    gap, room = dfc.more_capable_order(*pair).deficiency, dfc.capacity(pair[0]).upper
    assert gap.lower <= max(contraction.upper - 1, 0) * room + ROUNDING
    assert dfc.capacity(pair[1]).lower <= room + gap.upper + ROUNDING
    le_cam = dfc.le_cam_deficiency(*pair, side="output")
    assert dfc.shannon_order(*pair).deficiency.lower <= le_cam.upper + ROUNDING


@given(rational_channels(SMALL, 3), rational_channels(3, SMALL))
def test_a_rational_garbling_holds_exactly_and_either_verdict_verifies(channel, noise):
    forward = dfc.blackwell_order(channel, channel @ noise, side="output", exact=True)
    backward = dfc.blackwell_order(channel @ noise, channel, side="output", exact=True)
    assert (forward.holds, forward.verify(), backward.verify()) == (True, True, True)


@given(triples, MEASURES)
def test_the_parts_are_not_negative_and_add_up(joint, measure):
    found = dfc.partial_information(joint, measure=measure)
    assert found.verify()
    assert min(part.lower for part in found.parts) >= 0

    def information(table):
        return dfc.mutual_information(*dfc.from_joint(table[table.any(axis=1)]))

    assert found.information == pytest.approx(
        information(joint.reshape(-1, joint.shape[2])), abs=1e-9
    )
    assert found.unique[0].value + found.shared.value == pytest.approx(
        information(joint.sum(1)), abs=1e-9
    )


@given(channel_pairs(SMALL, SMALL, side="output", tiny=False), st.data())
def test_a_unique_part_vanishes_exactly_when_the_other_source_is_sufficient(pair, data):
    second, first = pair
    if data.draw(st.booleans()):
        first = second @ data.draw(channels(second.shape[1], SMALL, tiny=False))
    joint = np.einsum("sy,sz->yzs", first, second)
    unique = dfc.partial_information(joint).unique[0]
    shortfall = dfc.le_cam_deficiency(second, first, "uniform", side="output")
    # Pinsker's inequality keeps a unique part from vanishing where the order fails.
    assert unique.upper >= 2 * shortfall.lower**2 - ROUNDING
    assert shortfall.lower > 0 or unique.lower <= ROUNDING
