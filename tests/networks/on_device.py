"""Every public function of `neural`, on the simulated device. `test_device.py` runs this file."""

import copy
import inspect

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import neural
from tests.networks.plain import PlainVIB
from tests.networks.simulated_device import DEVICE, NAME

TASK = neural.tasks.hidden(neural.tasks.deterministic(2, 2), 3)
DATA = INPUTS, LABELS = TASK.sample(120)
THERE = INPUTS.to(DEVICE), LABELS.to(DEVICE)
OPTIONS = {"epochs": 1, "batch_size": 60, "learning_rate": 0.05, "device": NAME}
CODES = ["gaussian", "full", "categorical", "deterministic"]


def model(code="gaussian", shape=(3,), classes=2, **options):
    return neural.Architecture(
        shape, classes, widths=(6,), code=code, code_size=2, **options
    ).build()


def moved(network):
    return copy.deepcopy(network).to(DEVICE)


@pytest.mark.parametrize("data", [DATA, THERE, DataLoader(TensorDataset(*DATA), 60)])
@pytest.mark.parametrize("code", CODES)
def test_training_and_measuring(code, data):
    network = model(code, dropout=0.1, batch_norm=True)
    neural.fit(network, data, beta=0.01, n_samples=2, averaging=0.5, held_out=data, **OPTIONS)
    assert next(network.parameters()).device == DEVICE
    here = copy.deepcopy(network).cpu()
    found, expected = (neural.evaluate(each, data, n_samples=50) for each in (network, here))
    assert found.rate == pytest.approx(expected.rate, rel=1e-4)
    assert found.log_loss == pytest.approx(expected.log_loss, abs=0.05)
    assert neural.predict(network, THERE[0]).labels.shape == (120,)
    if code != "deterministic":
        assert neural.rates(network, THERE[0]).mean().item() == pytest.approx(found.rate, abs=0.05)
        assert neural.information_bounds(network, THERE[0]).lower < found.rate + 0.1
    torch.testing.assert_close(neural.predictor(network)(INPUTS), neural.predictor(here)(INPUTS))


def test_a_run_resumes_and_loads_on_the_cpu(tmp_path):
    network, loaded = model(), model()
    for epochs in (1, 2):
        options = OPTIONS | {"epochs": epochs, "encoder_steps": 2, "patience": 2}
        neural.fit(network, DATA, beta=0.01, held_out=DATA, run=tmp_path, **options)
    neural.load_run(tmp_path, loaded)
    torch.testing.assert_close(loaded.state_dict(), network.cpu().state_dict())


def test_weights_are_counted_under_deterministic_algorithms():
    torch.use_deterministic_algorithms(True)
    try:
        found = neural.evaluate(moved(model()), (*DATA, torch.rand(120)), n_samples=2)
    finally:
        torch.use_deterministic_algorithms(False)
    assert 0 <= found.calibration_error <= 1


def test_a_stack_with_dropout_trains_as_single_models_do():
    start = model(dropout=0.3)
    curve = neural.fit_curve(start, DATA, betas=[0.01, 0.1], **OPTIONS)
    neural.fit(start, DATA, beta=0.1, **OPTIONS)
    assert not curve.notes
    found, expected = (each.cpu().state_dict() for each in (curve.models[1], start))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


def test_an_autoencoder():
    pixels = (INPUTS > 0).float()
    network = model(classes=None)
    neural.fit(network, pixels, beta=1, objective="iwae", n_samples=2, **OPTIONS)
    assert -10 < neural.log_likelihood(network, pixels, n_samples=20).value < 0


@pytest.mark.parametrize("loss", [neural.vdb_loss, neural.vib_loss])
def test_a_users_own_loop(loss):
    network = moved(model())
    assert loss(*network(*THERE, n_samples=3), beta=0.1).device == DEVICE
    assert neural.iwae_loss(torch.zeros(3, 2, device=DEVICE)).device == DEVICE


def test_checking_a_loss():
    network = PlainVIB(3, 2).to(DEVICE)
    wrapped = neural.from_torch(network.encode, network.decode)
    found = neural.check_loss(
        lambda *batch: wrapped.loss(*batch, beta=0.2), wrapped, THERE, beta=0.1
    )
    assert found.effective_beta == pytest.approx(0.2, rel=0.01)


@pytest.mark.parametrize("code", ["gaussian", "categorical"])
def test_an_audit_is_that_of_the_cpu(code):
    network, channel = model(code), torch.eye(2)
    expected = neural.audit(network, INPUTS, channel, cells=LABELS, beta=0.5, objective="vib")
    found = neural.audit(
        moved(network), THERE[0], channel.to(DEVICE), cells=THERE[1], beta=0.5, objective="vib"
    )
    assert found.value == pytest.approx(expected.value, abs=1e-4)
    assert found.reference == pytest.approx(expected.reference, abs=1e-4)


@pytest.mark.parametrize("task", [neural.tasks.bsc(), neural.tasks.gaussian([0.9])])
def test_validation(task):
    report = neural.validate(task, beta=0.1, steps=5, device=NAME)
    assert next(report.model.parameters()).device == DEVICE
    assert report.excess > 0


def test_a_frozen_table():
    decoder = neural.TableDecoder(torch.tensor([[0.9, 0.1], [0.1, 0.9]], device=DEVICE))
    network = neural.Bottleneck(neural.CategoricalEncoder(nn.Identity(), 3, 2), decoder)
    assert neural.estimate_deficiency(network, DATA, DATA, **OPTIONS).value > 0.1


@pytest.mark.parametrize("solve", [neural.kl_deficiency, neural.le_cam_deficiency])
def test_exact_deficiencies(solve):
    logits = torch.eye(2, device=DEVICE).requires_grad_()
    found = solve(logits.softmax(-1), np.eye(2), side="output")
    found.backward()
    assert found.device == logits.grad.device == DEVICE
    assert logits.grad[0, 0].item() < 0


@pytest.mark.parametrize("estimator", [neural.VDBClassifier, neural.VDBRegressor])
def test_estimators(estimator):
    fitted = estimator(epochs=1, device=NAME).fit(INPUTS.numpy(), LABELS.numpy())
    assert fitted.predict(INPUTS.numpy()).shape == fitted.rates(INPUTS.numpy()).shape == (120,)


def test_what_takes_only_data():
    assert neural.compare_representations(THERE[1], THERE[0], THERE[0]).low == 0
    shown = neural.tasks.shown_as(neural.tasks.bsc(), *THERE)
    table = neural.benchmark_estimator(
        lambda x, y: torch.zeros((), device=DEVICE), {"shown": shown}, sizes=[10], seeds=2
    )
    assert len(table) == 1


def test_no_public_function_is_left_out():
    source = inspect.getsource(inspect.getmodule(moved))
    functions = [name for name in neural.__all__ if inspect.isfunction(getattr(neural, name))]
    assert [name for name in functions if f"neural.{name}" not in source] == []


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda inputs: inputs + torch.ones(3), "same device"),
        (lambda inputs: inputs * inputs.detach().numpy().max(), "to numpy"),
        (lambda inputs: inputs.clone().normal_(generator=torch.Generator()), "generator"),
    ],
)
def test_a_planted_fault_is_caught(fault, message):
    network = model()
    network.encoder.register_forward_pre_hook(lambda _, inputs: fault(*inputs))
    neural.fit(copy.deepcopy(network), DATA, beta=0.1, **OPTIONS | {"device": "cpu"})
    with pytest.raises((RuntimeError, TypeError, ValueError), match=message):
        neural.fit(network, DATA, beta=0.1, **OPTIONS)
