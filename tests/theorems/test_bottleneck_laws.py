"""Laws of the deficiency and information bottlenecks."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deficiency import (
    bottleneck_objective,
    db_curve,
    deficiency_bottleneck,
    ib_curve,
    information_bottleneck,
    kl_deficiency,
    mutual_information,
)
from deficiency.strategies import channels, sources
from tests.support import ROUNDING, overlap

betas = st.floats(-8, 4).map(lambda power: 10**power) | st.floats(0, 1)
bottlenecks = st.sampled_from([deficiency_bottleneck, information_bottleneck])


def codec_for(data, channel):
    encoder = data.draw(channels(rows=len(channel), columns=st.integers(1, 8)))
    return encoder, data.draw(channels(rows=encoder.shape[1], columns=channel.shape[1]))


@given(sources(), betas)
def test_the_db_costs_no_more_than_the_ib(source, beta):
    db, ib = deficiency_bottleneck(*source, beta=beta), information_bottleneck(*source, beta=beta)
    assert db.lower <= ib.upper + ROUNDING


@given(sources(columns=st.integers(1, 3)), st.floats(0, 2))
def test_the_db_curve_lies_on_or_above_the_ib_curve(source, rate):
    db, ib = deficiency_bottleneck(*source, rate=rate), information_bottleneck(*source, rate=rate)
    assert db.lower <= ib.upper + ROUNDING


@given(sources(columns=st.integers(1, 3)), bottlenecks, st.floats(0, 1), st.floats(0, 1))
def test_both_curves_rise_and_are_concave(source, solve, start, step):
    low, middle, high = (solve(*source, rate=start + i * step) for i in range(3))
    assert high.lower <= low.upper + ROUNDING
    assert middle.lower <= (low.upper + high.upper) / 2 + ROUNDING


@given(sources(columns=st.integers(1, 3)), st.sampled_from([db_curve, ib_curve]), st.floats(0, 2))
def test_a_curve_bounds_the_best_point_at_every_rate(source, trace, rate):
    solve = deficiency_bottleneck if trace is db_curve else information_bottleneck
    point, curve = solve(*source, rate=rate), trace(*source, band=0.02)
    lower, upper = curve.bounds(rate)
    assert point.sufficiency <= curve.bounds(point.rate + 1e-15)[1] + ROUNDING
    assert lower <= min(upper, curve.information - point.lower + 1e-7)


@given(sources(), betas, st.data())
def test_no_encoder_and_decoder_of_any_size_beat_the_db(source, beta, data):
    value = bottleneck_objective(*source, *codec_for(data, source[0]), beta=beta)
    assert deficiency_bottleneck(*source, beta=beta).lower <= value + ROUNDING


@given(sources(), betas, st.data())
def test_no_encoder_beats_the_ib(source, beta, data):
    (channel, prior), (encoder, _) = source, codec_for(data, source[0])
    joint = encoder.T @ (prior[:, None] * channel)
    decoder = (joint + 1e-300) / (joint + 1e-300).sum(axis=1, keepdims=True)
    kept = mutual_information(decoder, joint.sum(axis=1))
    value = mutual_information(*source) - kept + beta * mutual_information(encoder, prior)
    assert information_bottleneck(*source, beta=beta).lower <= value + ROUNDING


@given(sources(), betas, st.data())
def test_a_fixed_decoder_lies_between_its_deficiency_and_any_encoder(source, beta, data):
    encoder, decoder = codec_for(data, source[0])
    point = deficiency_bottleneck(*source, beta=beta, decoder=decoder)
    assert kl_deficiency(decoder, *source, side="input").lower <= point.upper + ROUNDING
    assert point.lower <= bottleneck_objective(*source, encoder, decoder, beta=beta) + ROUNDING


@given(sources(), st.data())
def test_the_objective_falls_with_more_samples_from_the_vib_to_the_db(source, data):
    (channel, prior), (encoder, decoder) = source, codec_for(data, source[0])
    decoder = 0.999 * decoder + 0.001 / decoder.shape[1]
    values = [
        bottleneck_objective(*source, encoder, decoder, beta=0, n_samples=m)
        for m in (1, 2, 7, 1000, None)
    ]
    noise = -prior @ (channel * np.log(np.maximum(channel, 1e-320))).sum(axis=1)
    vib = -prior @ (channel * (encoder @ np.log(decoder))).sum(axis=1) - noise
    assert values[0] == pytest.approx(vib, abs=ROUNDING)
    assert all(fewer >= more - ROUNDING for fewer, more in pairwise(values))


@given(sources(), betas)
def test_ib_sufficiency_is_at_most_the_rate_and_the_information(source, beta):
    point = information_bottleneck(*source, beta=beta)
    assert point.sufficiency <= min(point.rate, mutual_information(*source)) + ROUNDING


@given(sources(), betas, bottlenecks, st.data())
def test_relabelling_and_repeating_rows_change_nothing(source, beta, solve, data):
    channel, prior = source
    columns = data.draw(st.permutations(range(channel.shape[1])))
    doubled = np.vstack([channel, channel[::-1]])[:, columns], np.append(prior, prior[::-1]) / 2
    assert overlap(solve(*source, beta=beta), solve(*doubled, beta=beta))


@pytest.mark.filterwarnings("ignore::deficiency.ConvergenceWarning")
@given(sources(columns=st.integers(1, 3)), betas, st.integers(2, 20), st.integers(1, 40))
def test_the_optimum_falls_with_more_samples_from_the_ib_to_the_db(source, beta, count, more):
    points = [
        deficiency_bottleneck(*source, beta=beta, n_samples=m)
        for m in (1, count, count + more, None)
    ]
    assert all(larger.lower <= smaller.upper + ROUNDING for smaller, larger in pairwise(points))
    assert all(point.verify() for point in points)
