"""Stored weights, and what a model remembers, serve only the model that made them."""

import pickle

import pytest
import torch
from torch import nn

import neural
from tests.networks.training.test_fit import DATA, fit

OPTIONS = {"betas": [0.1], "epochs": 1, "device": "cpu"}


def network(activation=nn.ReLU, dropout=0.0):
    trunk = nn.Sequential(nn.Linear(8, 6), activation(), nn.Dropout(dropout))
    return neural.Bottleneck(neural.GaussianEncoder(trunk, 6, 2), neural.SoftmaxDecoder(2, 3))


def stock(**options):
    return neural.Architecture((8,), 3, widths=(16,), code_size=4, **options).build()


@pytest.mark.filterwarnings("ignore:The models are trained in turn")
@pytest.mark.parametrize(
    ("first", "second"),
    [(network(), network(nn.Tanh)), (network(), network(dropout=0.5)), (stock(), stock(noise=0.3))],
)
def test_old_weights_are_never_loaded_into_another_model(first, second, tmp_path):
    neural.fit_curve(first, DATA, run=tmp_path, **OPTIONS)
    with pytest.raises(neural.RunError, match="and is now"):
        neural.fit_curve(second, DATA, run=tmp_path, **OPTIONS)


def test_a_curve_says_when_it_was_measured_on_its_training_data():
    tables = (neural.fit_curve(stock(), DATA, held_out=each, **OPTIONS) for each in (None, DATA))
    assert [each.to_frame()["data"][0] for each in tables] == ["training", "held out"]


@pytest.mark.parametrize("stored", ["pickle", "run"])
def test_a_model_keeps_its_marginal_and_its_objective(stored, tmp_path):
    fit(model := stock(code="categorical"), n_samples=4, run=tmp_path)
    opened = pickle.loads(pickle.dumps(model))
    if stored == "run":
        neural.load_run(tmp_path, opened := stock(code="categorical"))
    inputs, labels = DATA
    rates = neural.rates(model, inputs)
    torch.testing.assert_close(neural.rates(opened, inputs[:1]), rates[:1])
    one_class = neural.evaluate(opened, (inputs[labels == 0], labels[labels == 0]), n_samples=1)
    assert one_class.rate == pytest.approx(rates[labels == 0].mean().item(), rel=1e-4)
    assert one_class.rate > 0.5
    assert neural.audit(opened, inputs, torch.eye(3), cells=labels, beta=0.01).n_samples == 4
