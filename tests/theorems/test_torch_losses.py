"""The torch losses, averaged over every possible draw, are the exact objectives."""

import itertools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import deficiency as dfc
import neural
from deficiency.strategies import channels, sources
from neural._models.losses import expected_log_mean

small = st.integers(1, 3)


@st.composite
def problems(draw):
    channel, prior = draw(sources(small, small))
    encoder = draw(channels(len(channel), small))
    decoder = draw(channels(encoder.shape[1], channel.shape[1]))
    return channel, prior, encoder, 0.999 * decoder + 0.001 / channel.shape[1]


def noise(channel, prior):
    return dfc.entropy(prior @ channel) - dfc.mutual_information(channel, prior)


@given(problems(), small, st.booleans())
def test_the_expected_loss_is_the_exact_objective(problem, n_samples, vdb):
    channel, prior, encoder, decoder = map(torch.tensor, problem)
    rate = torch.tensor([dfc.mutual_information(encoder, prior)], dtype=torch.float64)
    loss, mean = neural.vdb_loss if vdb else neural.vib_loss, 0.0
    for codes in map(list, itertools.product(range(len(decoder)), repeat=n_samples)):
        for y, chance in enumerate((prior * encoder[:, codes].prod(1)) @ channel):
            mean += float(chance * loss(decoder[codes, y, None].log(), rate, beta=0.3))
    exact = dfc.bottleneck_objective(*problem, beta=0.3, n_samples=n_samples if vdb else 1)
    assert mean - noise(*problem[:2]) == pytest.approx(exact, abs=1e-10)


@given(problems(), st.sampled_from([1, 2, 12, 1000, None]))
def test_the_sum_over_a_finite_code_is_the_exact_objective(problem, n_samples):
    channel, prior, encoder, decoder = map(torch.tensor, problem)
    fits = expected_log_mean(encoder.log().T[:, :, None], decoder.log()[:, None], n_samples)
    exact = dfc.bottleneck_objective(*problem, beta=0, n_samples=n_samples)
    assert float(-prior @ (channel * fits).sum(1)) - noise(*problem[:2]) == pytest.approx(
        exact, abs=1e-6
    )
