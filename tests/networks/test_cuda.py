import copy

import pytest
import torch
from torch import nn

import neural

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

TASK = neural.tasks.hidden(neural.tasks.deterministic(8, 4), 16)
DATA = TASK.sample(2050)


def model(code="gaussian", size=4):
    return neural.Architecture((16,), 4, widths=(64,), code=code, code_size=size).build()


def fit(network, data=DATA, **options):
    settings = {"beta": 1e-2, "epochs": 4, "learning_rate": 1e-2, "n_samples": 3} | options
    return neural.fit(network, data, **settings)


@pytest.fixture
def replays(monkeypatch):
    calls, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda g: (calls.append(g), replay(g)))
    return calls


@pytest.mark.parametrize("code", ["gaussian", "full", "categorical", "deterministic"])
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_auto_trains_on_the_gpu(code, precision):
    network = model(code, 8)
    history = fit(network, precision=precision, epochs=8, averaging=0.9)
    assert next(network.parameters()).is_cuda
    assert history.train[-1].error < 0.05


@pytest.mark.parametrize("encoder_steps", [None, 3])
def test_replayed_steps_train_as_eager_steps_do(replays, encoder_steps):
    captured = model()
    eager = copy.deepcopy(captured)
    fit(eager, encoder_steps=encoder_steps)
    assert not replays
    fit(captured, acceleration="graph", encoder_steps=encoder_steps)
    assert len(replays) > 60
    losses = [neural.evaluate(each, DATA).log_loss for each in (captured, eager)]
    assert losses[0] == pytest.approx(losses[1], abs=0.05)  # A graph draws other random numbers.


def test_the_host_waits_no_more_often_for_more_steps():
    def waits(batch_size):
        with torch.profiler.profile() as profile:
            fit(model(), batch_size=batch_size, epochs=1)
        return sum("Synchronize" in event.name for event in profile.events())

    assert 0 < waits(10) <= waits(100)


def test_a_model_that_makes_the_host_wait_still_trains():
    class Waits(nn.Linear):
        def forward(self, inputs):
            return super().forward(inputs) if inputs.sum().item() != 0 else inputs

    encoder = neural.GaussianEncoder(Waits(16, 16), 16, 4)
    network = neural.Bottleneck(encoder, neural.SoftmaxDecoder(4, 4))
    history = fit(network, epochs=8, acceleration="graph")
    assert history.train[-1].error < 0.1


def test_a_live_loss_from_an_earlier_pass_does_not_stop_the_capture(replays):
    network = model().cuda()
    loss = network.loss(*(part.cuda() for part in DATA), beta=0.1)
    fit(network, acceleration="graph")
    assert loss.requires_grad
    assert replays


def test_a_categorical_code_with_several_samples_is_captured(replays):
    fit(model("categorical", 8), acceleration="graph")
    assert replays


def test_a_data_loader_is_captured_too(replays):
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(*DATA), 50, shuffle=True)
    assert fit(model(), loader, acceleration="graph").train[-1].error < 0.05
    assert replays


def test_a_stopped_run_resumes_on_the_gpu(tmp_path, monkeypatch):
    unbroken, resumed = model(), model()
    fit(unbroken, averaging=0.9)
    with monkeypatch.context() as patch:
        patch.setattr("neural._training.trainer.tqdm.set_postfix", stop_at_third_call())
        with pytest.raises(KeyboardInterrupt):
            fit(model(), averaging=0.9, run=tmp_path)
    assert len(neural.load_run(tmp_path, model()).history) == 2
    fit(resumed, averaging=0.9, run=tmp_path)
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), atol=1e-4, rtol=1e-3)


def stop_at_third_call():
    calls = []

    def stop(*_, **__):
        calls.append(None)
        if len(calls) == 3:
            raise KeyboardInterrupt

    return stop


def test_audit_agrees_between_devices():
    network, task = model(size=2), neural.tasks.deterministic(8, 4)
    fit(network)
    inputs = TASK.inputs(range(8))
    on_gpu = neural.audit(network, inputs, task.channel, beta=0.1, n_samples=4)
    on_cpu = neural.audit(network.cpu(), inputs, task.channel, beta=0.1, n_samples=4)
    assert on_gpu.value == pytest.approx(on_cpu.value, abs=1e-4)


@pytest.mark.parametrize("acceleration", ["auto", "graph"])
def test_a_curve_ends_as_its_own_fits_would(replays, acceleration):
    start, options = model(), {"epochs": 2, "learning_rate": 1e-2, "n_samples": 3}
    curve = neural.fit_curve(start, DATA, betas=[0.01, 0.1], acceleration=acceleration, **options)
    assert bool(replays) == (acceleration == "graph")
    fit(start, beta=0.1, **options)
    found = curve.models[1].state_dict()
    torch.testing.assert_close(found, start.state_dict(), atol=1e-3, rtol=1e-2)


def test_the_installation_check_passes_eagerly_and_replayed(command, replays):
    status, out, _ = command("vdb", "check", "--device", "cuda")
    assert (status, bool(replays)) == (0, True)
    assert "4 of 4 passed" in out
