"""Natural conjectures about the DB. Each is a law under test, or has a small counterexample.

The counterexamples are those that `find_counterexample` gave.
"""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import deficiency as dfc
from deficiency import deficiency_bottleneck as db
from deficiency.strategies import channels, sources
from tests.support import ROUNDING

betas = st.floats(-3, 1).map(lambda power: 10**power)
small = sources(st.integers(1, 3), st.integers(1, 3))


@given(sources(), betas, st.data())
def test_garbling_the_output_never_raises_the_optimum(source, beta, data):
    """The same garbling of the optimal encoder lowers both terms."""
    channel, prior = source
    garbled = channel @ data.draw(channels(rows=channel.shape[1]))
    assert db(garbled, prior, beta=beta).lower <= db(*source, beta=beta).upper + ROUNDING


@given(small, st.floats(1e-3, 1), st.data())
def test_garbling_the_output_never_raises_the_curve(source, rate, data):
    """We know no proof of this one, and searches have found nothing against it."""
    channel, prior = source
    garbled = channel @ data.draw(channels(channel.shape[1], st.integers(1, 3)))
    least = dfc.mutual_information(garbled, prior) - db(garbled, prior, rate=rate).upper
    assert least <= dfc.mutual_information(*source) - db(*source, rate=rate).lower + ROUNDING


@given(sources(), betas, st.data())
def test_the_optimum_is_convex_in_the_channel(source, beta, data):
    """Both terms are jointly convex in the channel and the encoder."""
    first, prior = source
    second = data.draw(channels(*first.shape))
    ends = [db(each, prior, beta=beta).upper for each in (first, second)]
    assert db((first + second) / 2, prior, beta=beta).lower <= np.mean(ends) + ROUNDING


@given(small, small, betas)
def test_the_optimum_is_subadditive_over_products(first, second, beta):
    """The product of the two optimal encoders costs their sum."""
    together = db(*map(np.kron, first, second), beta=beta)
    assert together.lower <= db(*first, beta=beta).upper + db(*second, beta=beta).upper + ROUNDING


def test_the_optimum_is_not_additive_over_products():
    one_bit, two_bits = db(np.eye(2), beta=1), db(np.eye(4), beta=1)
    assert one_bit.verify()
    assert two_bits.verify()
    assert two_bits.upper < 2 * one_bit.lower - 0.04


def loss_between_encoders(given, target):
    """Each objective is strongly convex in its encoder, so a gap of 1e-12 fixes that closely."""
    assert max(given.gap, target.gap) < 1e-12
    return dfc.le_cam_deficiency(given.encoder, target.encoder, side="output").lower


def test_the_optimal_encoder_does_not_respect_the_blackwell_order():
    channel = np.array([[0, 0, 1], [1, 0, 0], [1 / 2, 1 / 2, 0]])
    merged = channel @ [[0, 1], [1, 0], [1, 0]]
    points = (db(each, beta=0.1, tol=1e-12) for each in (channel, merged))
    assert loss_between_encoders(*points) > 1e-3


def test_the_encoder_at_a_larger_beta_is_not_a_garbling_of_that_at_a_smaller():
    channel = [[2 / 3, 1 / 3], [1 / 3, 2 / 3], [0, 1]]
    assert loss_between_encoders(*(db(channel, beta=b, tol=1e-12) for b in (0.1, 0.5))) > 1e-3


def test_the_second_sample_may_gain_less_than_the_third():
    """So the optimum, which falls with M, is not convex in M."""
    channel = [[1 / 2, 1 / 2], [0, 1]]
    one, two, three = points = [db(channel, beta=0.1, n_samples=m) for m in (1, 2, 3)]
    assert all(point.verify() for point in points)
    assert one.upper - two.lower < two.lower - three.upper - 2e-3
