import dataclasses
import math

import numpy as np
import pytest
import torch
from scipy import integrate, stats
from torch import nn

import deficiency as dfc
import neural
from neural import tasks
from tests.support import GIVEN, PRIOR, TARGET


@pytest.mark.parametrize(("shape", "beta"), [((8, 3), 1), ((32, 4), 0.02)])
@pytest.mark.parametrize(("objective", "tolerance"), [("vdb", 1e-3), ("vib", 3e-3)])
def test_a_categorical_network_lands_on_the_exact_optimum(shape, beta, objective, tolerance):
    task = tasks.random(*shape, seed=1)
    found = neural.validate(task.channel, beta=beta, objective=objective, restarts=1)
    assert found.passed
    assert -1e-6 <= found.excess <= tolerance
    m = 1 if objective == "vib" else None
    codec = task.channel, task.prior, found.encoder, found.decoder
    assert found.value == pytest.approx(dfc.bottleneck_objective(*codec, beta=beta, n_samples=m))


@pytest.mark.parametrize("n_samples", [None, 4])
def test_an_under_trained_network_fails(n_samples):
    assert not neural.validate(tasks.random(), beta=0.1, steps=3, n_samples=n_samples).passed


def test_finite_samples_land_between_the_db_and_the_ib():
    task = tasks.bsc()
    found = neural.validate(task, beta=0.1, n_samples=4, steps=500)
    assert found.passed
    assert (
        found.exact.upper + 0.01
        < found.value
        < dfc.information_bottleneck(task.channel, beta=0.1).lower
    )
    assert found.parts.finite_samples > 0.001


def test_a_gaussian_code_stays_above_the_optimum_and_the_parts_say_why():
    found = neural.validate(tasks.random(), beta=0.1, encoder="gaussian", n_samples=8, steps=500)
    assert not found.flags
    assert min(found.parts) > 1e-4
    assert sum(found.parts) == pytest.approx(found.excess)
    assert found.in_bits().excess == pytest.approx(found.excess / math.log(2))


def test_a_frozen_table_gives_the_kl_deficiency():
    found = neural.validate(TARGET, PRIOR, beta=0, decoder=GIVEN, steps=1000)
    exact = dfc.kl_deficiency(GIVEN, TARGET, PRIOR, side="input")
    assert exact.lower - 1e-7 <= found.value <= exact.upper + 1e-3


def test_the_estimate_for_a_frozen_network_matches_the_kl_deficiency():
    task, decoder = tasks.from_channel(TARGET, PRIOR), neural.SoftmaxDecoder(2, 3)
    decoder.head.load_state_dict({"weight": torch.tensor(GIVEN).log().T, "bias": torch.zeros(3)})
    model = neural.Bottleneck(neural.CategoricalEncoder(nn.Identity(), 4, 2), decoder)
    noise = dfc.entropy(task.prior @ task.channel) - dfc.mutual_information(TARGET, PRIOR)
    data = task.sample(20_000), task.sample(100_000, seed=1)
    found = neural.estimate_deficiency(
        model, *data, epochs=10, conditional_entropy=noise, learning_rate=0.2, batch_size=500
    )
    assert found.value == pytest.approx(0.1532044045, abs=4 * found.standard_error)
    assert not decoder.head.bias.any()
    assert decoder.head.bias.requires_grad


def antipodal(size, covariance="diagonal"):
    """Z = ±1 + N(0, 1) along the first axis, and independent noise along the others."""
    encoder = neural.GaussianEncoder(nn.Identity(), 2, size, covariance)
    decoder = neural.SoftmaxDecoder(size, 2)
    for layer in (encoder.head, decoder.head):
        nn.init.zeros_(layer.weight)
        nn.init.zeros_(layer.bias)
    encoder.head.weight.data[0] = torch.tensor([-1.0, 1.0])
    encoder.head.bias.data[size : 2 * size] = 5 + math.log(math.e - 1)
    decoder.head.weight.data[1, 0] = 2
    return neural.Bottleneck(encoder, decoder)


@pytest.mark.parametrize(
    ("size", "covariance", "error"),
    [(1, "diagonal", 1e-5), (2, "full", 1e-5), (3, "diagonal", 0.02)],
)
def test_audit_finds_the_information_of_a_gaussian_channel(size, covariance, error):
    loss = integrate.quad(lambda z: stats.norm.pdf(z, 1) * np.logaddexp(0, -2 * z), -20, 20)[0]
    found = neural.audit(
        antipodal(size, covariance), np.eye(2), np.eye(2), beta=0.2, objective="vib"
    )
    assert found.rate == pytest.approx(0.5, abs=1e-5)
    assert found.true_rate == pytest.approx(math.log(2) - loss, abs=error)
    assert found.value == pytest.approx(loss + 0.1, abs=error)
    assert (found.standard_error > 1e-5) == (size > 2)


def test_quadrature_of_a_steep_decoder_states_its_error():
    line, plane = antipodal(1), antipodal(2)
    for model in (line, plane):
        model.decoder.head.weight.data[1, 0] = 100
    fine, coarse = (neural.audit(m, np.eye(2), np.eye(2), beta=0.1) for m in (line, plane))
    assert abs(coarse.value - fine.value) < 4 * (coarse.standard_error + fine.standard_error) < 0.01


def test_a_decoder_with_a_zero_is_refused_for_finite_samples():
    with pytest.raises(ValueError, match="has a zero"):
        neural.validate(dfc.channels.bsc(0.1), beta=0.1, decoder=[[1, 0], [0.1, 0.9]], n_samples=4)


def test_an_estimate_that_beats_the_bound_is_flagged():
    model, task = antipodal(1), tasks.bsc()
    honest = neural.evaluate(model, task.sample(5000), n_samples=12)
    leaked = dataclasses.replace(honest, sufficiency=0.6)
    flags = [
        neural.audit(model, np.eye(2), task.channel, beta=0.1, estimate=e).flags
        for e in (honest, leaked)
    ]
    assert flags[0] == ()
    assert "beats the proven DB bound" in flags[1][0]


def test_hidden_cells_do_not_overlap_and_samples_follow_the_channel():
    task = tasks.hidden(tasks.hair_eye(), 32)
    inputs, labels = task.sample(100_000)
    channel, prior = dfc.from_samples((inputs @ task.rotation.T).argmax(1).numpy(), labels.numpy())
    np.testing.assert_allclose(channel, task.channel, atol=0.02)
    np.testing.assert_allclose(prior, task.prior, atol=0.01)


def test_a_network_learns_a_hidden_task():
    found = neural.validate(tasks.hidden(tasks.z_channel(), 16), beta=0.1)
    assert 0 <= found.excess < 3e-3
