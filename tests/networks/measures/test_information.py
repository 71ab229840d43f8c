import math

import numpy as np
import pytest
import torch
from scipy import integrate, stats
from torch import distributions as td
from torch import nn

import deficiency as dfc
import neural
from neural import tasks
from tests.networks.validation.test_validate import antipodal


class Noisy(nn.Module):
    def __init__(self, scale, family=td.Normal):
        super().__init__()
        self.scale, self.family = scale, family

    def forward(self, inputs):
        return self.family(inputs, self.scale)


def gaussian_channel(scale, size=2, marginal=None):
    return neural.Bottleneck(Noisy(scale), neural.SoftmaxDecoder(size, 2), marginal)


def assert_brackets(bounds, truth):
    assert bounds.lower - 3 * bounds.lower_se - 1e-12 < truth < bounds.upper + 3 * bounds.upper_se
    assert max(bounds.lower_se, bounds.upper_se, bounds.upper - bounds.lower) < 0.05
    assert not bounds.capped


def test_the_bounds_meet_at_a_gaussian_channels_information():
    inputs = tasks.gaussian([0, 0]).sample(4000)[0]
    bounds = neural.information_bounds(gaussian_channel(0.5), inputs)
    assert_brackets(bounds, math.log(5))
    assert bounds.in_bits().lower == pytest.approx(bounds.lower / math.log(2))


def test_the_bounds_meet_at_a_categorical_codes_information():
    task = tasks.hair_eye()
    encoder = neural.CategoricalEncoder(nn.Identity(), 4, 4)
    logits = torch.tensor(task.channel).log().T
    encoder.head.load_state_dict({"weight": logits, "bias": torch.zeros(4)})
    model = neural.Bottleneck(encoder, neural.SoftmaxDecoder(4, 2))
    bounds = neural.information_bounds(model, task.sample(3000)[0])
    assert_brackets(bounds, dfc.mutual_information(task.channel, task.prior))


def test_a_noiseless_code_of_few_values_loses_nothing_to_rounding():
    inputs = 100 * torch.eye(2)[torch.arange(1000) % 2]
    assert_brackets(neural.information_bounds(gaussian_channel(1e-8), inputs), math.log(2))


def test_the_ceiling_is_flagged_and_the_upper_end_still_holds():
    inputs = tasks.gaussian([0] * 8).sample(500)[0]
    bounds = neural.information_bounds(gaussian_channel(0.1, 8), inputs, max_inputs=200)
    assert bounds.capped
    assert (
        bounds.lower
        <= math.log(200) + 1e-9
        < 4 * math.log(101)
        < bounds.upper + 3 * bounds.upper_se
    )


@pytest.mark.parametrize("family", [td.Normal, td.Cauchy])
def test_a_sampled_rate_is_the_divergence_from_the_mixture(family):
    marginal = neural.MixtureMarginal(1, 2)
    marginal.means.data = torch.tensor([[-1.0], [2.0]])
    code = family(torch.tensor(0.5), 0.3)
    if family is td.Cauchy:
        marginal = td.StudentT(2.0)
    density = (marginal() if family is td.Normal else marginal.expand([1])).log_prob

    def term(z):
        log = code.log_prob(torch.tensor(z))
        return (log.exp() * (log - density(torch.tensor([z])))).item()

    torch.manual_seed(0)
    model = neural.Bottleneck(Noisy(0.3, family), neural.SoftmaxDecoder(1, 2), marginal)
    rates = model.rate(model.encode(torch.full((100_000, 1), 0.5)))
    assert rates.mean().item() == pytest.approx(integrate.quad(term, -np.inf, np.inf)[0], abs=0.02)


def test_a_marginal_of_another_size_is_refused():
    with pytest.raises(ValueError, match="does not fit the code"):
        gaussian_channel(1.0, 2, neural.MixtureMarginal(3, 2))(torch.zeros(4, 2), torch.zeros(4))


def test_the_true_mixture_leaves_the_rate_no_slack():
    model = antipodal(1)
    model.marginal = neural.MixtureMarginal(1, 2)
    model.marginal.means.data = torch.tensor([[-1.0], [1.0]])
    loss = integrate.quad(lambda z: stats.norm.pdf(z, 1) * np.logaddexp(0, -2 * z), -20, 20)[0]
    found = neural.audit(model, np.eye(2), np.eye(2), beta=0.2, objective="vib")
    assert found.rate == pytest.approx(math.log(2) - loss, abs=1e-5)


def plug_in(x, y):
    return dfc.mutual_information(*dfc.from_samples(x.argmax(1), y))


def test_the_benchmark_finds_the_plug_in_estimators_known_bias():
    table = neural.benchmark_estimator(plug_in, [tasks.bsc(0.5)], sizes=[100, 1000], seeds=300)
    # 2N times the estimate is χ² with one degree of freedom.
    assert list(2 * table["size"] * table["bias"]) == pytest.approx([1, 1], abs=0.25)
    assert list(2 * table["size"] * table["spread"]) == pytest.approx([2**0.5] * 2, abs=0.4)


def test_a_failing_estimator_is_recorded_and_the_rest_go_on():
    def fragile(x, y):
        return {10: math.nan, 20: 0.5}[len(x)]

    table = neural.benchmark_estimator(
        fragile, {"_$": tasks.gaussian()}, sizes=[5, 10, 20], seeds=2
    )
    assert list(table["failed"]) == [2, 2, 0]
    assert list(table["message"]) == ["KeyError: 5", "it returned nan", ""]
    assert table["bias"][2] == pytest.approx(0.5 + np.log([0.19, 0.64, 0.91]).sum() / 2)
    legend = neural.plot.estimator_bias(table).axes[0].get_legend()
    assert legend.get_texts()[0].get_text() == "_$ (4 failed)"


def test_a_code_with_more_values_than_the_sample_shows_is_still_bounded_above():
    encoder = neural.CategoricalEncoder(nn.Identity(), 200, 200)
    encoder.head.load_state_dict({"weight": 50 * torch.eye(200), "bias": torch.zeros(200)})
    model = neural.Bottleneck(encoder, neural.SoftmaxDecoder(200, 2))
    inputs = tasks.deterministic(200, 2).sample(200)[0]
    assert neural.information_bounds(model, inputs).upper >= math.log(200) - 1e-5


def test_a_sorted_loader_gives_a_fair_sample():
    encoder = neural.CategoricalEncoder(nn.Identity(), 2, 2)
    encoder.head.load_state_dict({"weight": 50 * torch.eye(2), "bias": torch.zeros(2)})
    model = neural.Bottleneck(encoder, neural.SoftmaxDecoder(2, 2))
    loader = torch.utils.data.DataLoader(torch.eye(2).repeat_interleave(1000, 0), 50)
    found = neural.information_bounds(model, loader, max_inputs=500)
    assert found.lower == pytest.approx(math.log(2), abs=0.02)
