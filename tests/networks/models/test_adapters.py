import pytest
import torch
from torch import nn
from torch.nn import functional

import neural
from tests.networks.plain import PlainVIB
from tests.networks.training.test_fit import DATA, fit

X, Y = DATA


def wrapped(network):
    return neural.from_torch(network.encode, network.decode)


class Encode(nn.Module):
    def __init__(self, network, convert=lambda log_variance: log_variance):
        super().__init__()
        self.body, self.convert = network.body, convert

    def forward(self, inputs):
        mean, log_variance = self.body(inputs).chunk(2, dim=1)
        return mean, self.convert(log_variance)


def test_the_rate_is_the_textbook_formula_for_either_spread():
    network = PlainVIB(8, 3)
    mean, log_variance = network.encode(X)
    expected = (mean**2 + log_variance.exp() - 1 - log_variance).sum(1) / 2
    by_std = neural.from_torch(Encode(network, lambda v: (v / 2).exp()), network.head, spread="std")
    for model in (wrapped(network), by_std):
        torch.testing.assert_close(neural.rates(model, X), expected)


def test_fit_trains_the_users_own_modules_and_resumes(tmp_path):
    network = PlainVIB(8, 3)
    fit(wrapped(network), averaging=0.9, run=tmp_path)
    assert (network.decode(network.encode(X)[0]).argmax(1) == Y).float().mean() > 0.95
    other = PlainVIB(8, 3, seed=1)
    neural.load_run(tmp_path, wrapped(other))
    torch.testing.assert_close(other.state_dict(), network.state_dict())


def test_methods_of_one_module_are_trained_apart_as_two_modules_are():
    together, apart = PlainVIB(8, 3), PlainVIB(8, 3)
    options = {"encoder_steps": 3, "decoder_learning_rate": 0.1}
    fit(wrapped(together), **options)
    fit(neural.from_torch(Encode(apart), apart.head), **options)
    torch.testing.assert_close(together.state_dict(), apart.state_dict())


def test_estimate_deficiency_freezes_only_what_decodes():
    network, start = PlainVIB(8, 3), PlainVIB(8, 3)
    neural.estimate_deficiency(wrapped(network), DATA, DATA, epochs=1, n_samples=2, device="cpu")
    assert torch.equal(network.head.weight, start.head.weight)
    assert not torch.equal(network.body[0].weight, start.body[0].weight)


def test_a_single_logit_is_that_of_the_second_class():
    network = PlainVIB(8, 1)
    with pytest.raises(ValueError, match="may be a logit or a real target's mean"):
        neural.predict(wrapped(network), X)
    model = neural.from_torch(network.encode, network.decode, single_logit=True)
    found = model.decode(codes := torch.randn(3, 5, 2)).probs
    torch.testing.assert_close(found[..., 1:], network.head(codes).sigmoid())


def test_a_mean_and_a_spread_predict_real_targets():
    class Regressor(PlainVIB):
        def decode(self, codes):
            return self.head(codes), torch.tensor(-2.0)

    model = wrapped(Regressor(8, 1))
    fit(model, (X, Y.float()))
    assert functional.mse_loss(neural.predict(model, X).labels[:, 0], Y.float()) < 0.05


@pytest.mark.parametrize(
    "call",
    [
        fit,
        neural.predictor,
        lambda model: neural.evaluate(model, DATA, n_samples=1),
        lambda model: neural.rates(model, X),
        lambda model: neural.fit_curve(model, DATA, betas=[0.1], epochs=1),
        lambda model: neural.audit(model, torch.eye(2), torch.eye(2), beta=0.1),
    ],
)
def test_a_plain_module_is_told_of_from_torch(call):
    with pytest.raises(ValueError, match=r"PlainVIB, not a Bottleneck.*from_torch"):
        call(PlainVIB(8, 3))


def test_what_cannot_be_wrapped_is_named():
    network = PlainVIB(8, 3)
    with pytest.raises(ValueError, match="encode is a function, whose weights cannot be found"):
        neural.from_torch(lambda inputs: network.encode(inputs), network.decode)
    with pytest.raises(ValueError, match=r"encode returned a Tensor.*\(mean, spread\)"):
        fit(neural.from_torch(network.body, network.decode))
    with pytest.raises(ValueError, match="negative standard deviation"):
        fit(neural.from_torch(network.encode, network.decode, spread="std"))


@pytest.mark.parametrize(
    "measure", [neural.rates, neural.predict, lambda model, x: neural.predictor(model)(x)]
)
@pytest.mark.parametrize("head", [nn.Softmax(1), nn.Sequential(nn.Linear(2, 1), nn.Sigmoid())])
def test_probabilities_are_never_taken_for_logits(measure, head):
    with pytest.raises(ValueError, match="Leave out the softmax or the sigmoid"):
        measure(neural.from_torch(PlainVIB(8, 3).encode, head), X)


def test_a_spread_that_is_always_positive_is_not_taken_for_a_log_variance():
    network = PlainVIB(8, 3)
    with pytest.raises(ValueError, match="never negative"):
        neural.rates(neural.from_torch(Encode(network, functional.softplus), network.decode), X)
