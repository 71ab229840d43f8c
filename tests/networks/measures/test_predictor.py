"""`rates`, `predictor` and the calibration error."""

import math

import numpy as np
import pytest
import torch
from scipy import integrate, stats
from torch import distributions as td
from torch import nn

import neural
from tests.networks.plain import PlainVIB
from tests.networks.training.test_fit import DATA, fit

X, Y = DATA


def stock(classes=3, shape=(8,), **options):
    return neural.Architecture(shape, classes, widths=(6,), code_size=2, **options).build()


def plain():
    network = PlainVIB(8, 3)
    return neural.from_torch(network.encode, network.decode)


@pytest.mark.parametrize("code", ["gaussian", "full", "categorical"])
def test_rates_average_to_the_models_rate_and_depend_on_no_other_row(code):
    fit(model := stock(code=code), epochs=1)
    found = neural.rates(model, X, reference=X)
    assert found.mean() == pytest.approx(neural.evaluate(model, DATA, n_samples=1).rate, rel=1e-4)
    torch.testing.assert_close(neural.rates(model, X[7:8], reference=X), found[7:8])


def test_a_categorical_codes_rates_need_its_mean_in_training():
    model = stock(code="categorical")
    with pytest.raises(ValueError, match="reference="):
        neural.rates(model, X[:1])
    neural.fit(model, (X, Y), beta=0.01, epochs=3, learning_rate=0.02, device="cpu")
    expected = neural.rates(model, X, reference=X)
    torch.testing.assert_close(neural.rates(model, X[:1]), expected[:1])
    one_class = neural.evaluate(model, (X[Y == 0], Y[Y == 0]), n_samples=None)
    assert one_class.rate == pytest.approx(expected[Y == 0].mean().item(), rel=1e-4)


def test_a_rate_with_no_closed_form_matches_quadrature():
    encoder = neural.GaussianEncoder(nn.Identity(), 8, 1, scale_shift=0)
    mixture = td.MixtureSameFamily(
        td.Categorical(torch.ones(2)), td.Normal(torch.tensor([-1.0, 2.0]), 1.0)
    )
    model = neural.Bottleneck(encoder, neural.SoftmaxDecoder(1, 3), mixture)
    code = model.encode(X[:1])
    own = stats.norm(code.mean.item(), code.stddev.item())

    def integrand(z):
        marginal = (stats.norm.pdf(z, -1) + stats.norm.pdf(z, 2)) / 2
        return own.pdf(z) * (own.logpdf(z) - math.log(marginal))

    found = neural.rates(model, X)
    assert found[0] == pytest.approx(integrate.quad(integrand, -9, 9)[0], abs=5e-3)
    torch.testing.assert_close(neural.rates(model, X[5:6]), found[5:6])


MODELS = {
    "gaussian": (lambda: stock(dropout=0.1, batch_norm=True).double(), Y),
    "full": (lambda: stock(code="full"), Y),
    "categorical": (lambda: stock(code="categorical"), Y),
    "convolution": (lambda: stock(shape=(2, 2, 2), backbone="conv"), Y),
    "regression": (lambda: stock(None, n_targets=1), Y.float()),
    "plain torch": (plain, Y),
}


@pytest.mark.parametrize("name", MODELS)
def test_an_exported_predictor_takes_any_batch_and_agrees_with_predict(name):
    build, targets = MODELS[name]
    fit(model := build(), (X, targets), epochs=1, beta=0.1)
    module = neural.predictor(model, n_samples=256)
    assert {weight.dtype for weight in module.parameters()} == {torch.float32}
    shapes = [{0: torch.export.Dim("batch")}]
    exported = torch.export.export(module, (X[:4],), dynamic_shapes=shapes, strict=False).module()
    found = neural.predict(model, X[:9], n_samples=20_000)
    expected = found.labels if name == "regression" else found.probabilities
    torch.testing.assert_close(exported(X[:9]), expected.float(), atol=0.015, rtol=0)
    torch.testing.assert_close(exported(X[:1]), module(X)[:1])
    assert all(weight.requires_grad for weight in model.parameters())


def test_the_calibration_error_is_the_gap_between_confidence_and_accuracy():
    encoder = neural.CategoricalEncoder(nn.Identity(), 2, 2)
    encoder.head.load_state_dict({"weight": 50 * torch.eye(2), "bias": torch.zeros(2)})
    model = neural.Bottleneck(encoder, neural.TableDecoder([[0.9, 0.1], [0.3, 0.7]]))
    # Sure to 0.9 and right in 0.6 of a quarter of the cases; sure to 0.7 and right in 0.8.
    expected = 0.25 * 0.3 + 0.75 * 0.1
    cells, labels, counts = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]), [6, 4, 6, 24]
    forms = (
        (np.eye(2)[cells.repeat(counts)], labels.repeat(counts)),
        (np.eye(2)[cells], labels, counts),
        (np.eye(2), [[0.6, 0.4], [0.2, 0.8]], [1, 3]),
    )
    for data in forms:
        found = neural.evaluate(model, data, n_samples=None)
        assert found.calibration_error == pytest.approx(expected, abs=1e-6)
    assert math.isnan(neural.evaluate(stock(None), X.sigmoid(), n_samples=1).calibration_error)
