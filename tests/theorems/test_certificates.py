"""What a bracket promises: it checks out, a forged one does not, and another solver agrees."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import deficiency as dfc
from deficiency.strategies import channel_pairs, sources
from tests.support import SIDES, overlap


@st.composite
def results(draw):
    if draw(st.booleans()):
        side, measure = (
            draw(st.sampled_from(SIDES)),
            draw(st.sampled_from([dfc.kl_deficiency, dfc.le_cam_deficiency])),
        )
        return measure(
            *draw(channel_pairs(side=side)), draw(st.sampled_from(["uniform", "worst"])), side=side
        )
    solve = draw(st.sampled_from([dfc.deficiency_bottleneck, dfc.information_bottleneck]))
    return solve(*draw(sources()), beta=10 ** draw(st.floats(-8, 4)))


@given(results())
def test_every_result_verifies_in_either_unit(result):
    assert result.verify()
    assert result.in_bits().verify()


@given(results(), st.sampled_from([-1e-5, 1e-5]))
def test_a_shifted_bracket_fails_verification(result, shift):
    assume(result.upper < np.inf)
    assert not replace(result, lower=result.lower + shift, upper=result.upper + shift).verify()


@given(results())
def test_a_witness_that_is_not_a_channel_fails_verification(result):
    name = "randomizer" if isinstance(result, dfc.Deficiency) else "encoder"
    assert not replace(result, **{name: 1.001 * getattr(result, name)}).verify()


@given(results())
def test_an_empty_certificate_proves_nothing(result):
    assume(1e-6 < result.lower < np.inf)
    if isinstance(result, dfc.Deficiency):
        empty = np.ones_like(result.certificate)
    else:
        empty = replace(result.certificate, beta=result.beta / 2)
    assert not replace(result, certificate=empty).verify()


@pytest.mark.filterwarnings("ignore::deficiency.ConvergenceWarning")
class TestCvxpyOverlaps:
    @given(st.data(), st.sampled_from(SIDES), st.sampled_from(["uniform", "worst"]))
    def test_kl(self, data, side, prior):
        pair = data.draw(channel_pairs(side=side, tiny=False))
        ours, theirs = (
            dfc.kl_deficiency(*pair, prior, side=side, solver=s) for s in ("auto", "cvxpy")
        )
        assert overlap(ours, theirs)
        assert theirs.gap < 1e-4

    @given(sources(tiny=False), st.floats(0.01, 10))
    def test_db(self, source, beta):
        ours, theirs = (
            dfc.deficiency_bottleneck(*source, beta=beta, solver=s) for s in ("auto", "cvxpy")
        )
        assert overlap(ours, theirs)
        assert theirs.gap < 1e-4
