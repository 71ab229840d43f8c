"""The GPU path, as far as it can be tried without one: on the meta device, or a stand-in."""

import contextlib

import pytest
import torch
from torch import distributions as td
from torch import nn
from torch.autograd.graph import get_gradient_edge
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

import neural
from neural._core import runtime
from neural._core.runtime import in_mode
from neural._training import trainer
from neural._training.graphs import forget_autograd_nodes
from neural._training.replay import NotReplayable, ReplayedStep
from neural._training.settings import Settings
from neural._training.step import Step
from tests.networks.test_training import DATA, RECIPE, fit


class Tape(TorchDispatchMode):
    """Like a CUDA graph, it replays the kernels on the same tensors, and none of the Python."""

    def __init__(self):
        super().__init__()
        self.calls, self.replays = [], 0

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        result = kernel(*args, **(kwargs or {}))
        self.calls.append((kernel, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        self.replays += 1
        for kernel, args, kwargs, result in self.calls:
            if kernel.namespace == "aten" and not kernel.is_view:
                fresh = tree_leaves(kernel(*args, **kwargs))
                for old, new in zip(tree_leaves(result), fresh, strict=True):
                    if isinstance(old, torch.Tensor) and old is not new:
                        old.data.copy_(new)


class StandIn:
    def __init__(self, step):
        self.step, self.tapes = step, []

    def rehearse(self, work, *, watch):
        work()

    def record(self, work):
        state = self.step.changed_tensors()
        before = tree_map(torch.clone, state)
        with self.same_random_numbers(), Tape() as tape:
            work()
        tree_map(torch.Tensor.copy_, state, before)
        self.tapes.append(tape)
        return tape.replay

    def same_random_numbers(self):
        return torch.random.fork_rng(devices=[])


@contextlib.contextmanager
def replaying(kind=StandIn):
    recorders = []

    def accelerated(step, *_):
        recorders.append(kind(step))
        return ReplayedStep(step, recorders[0])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trainer, "_accelerated", accelerated)
        yield recorders


def test_replays_give_the_weights_of_real_steps_though_augment_draws_on_the_host():
    def options():
        factors = iter(torch.linspace(0.5, 2, 80).tolist())
        return {"augment": lambda x: x * next(factors), "encoder_steps": 3, "beta": lambda e: e / 9}

    eager, replayed = RECIPE.build(), RECIPE.build()
    fit(eager, **options())
    with replaying() as recorders:
        fit(replayed, **options())
    assert sum(tape.replays for tape in recorders[0].tapes) == 80 - 2 * 3
    torch.testing.assert_close(replayed.state_dict(), eager.state_dict())


class Counting(nn.Module):
    calls = 0

    def forward(self, inputs):
        self.calls += 1
        return inputs.roll(self.calls, 1)


class Failing(StandIn):
    def record(self, work):
        raise NotReplayable("the capture failed")


def test_a_replay_that_differs_is_dropped_with_one_warning():
    model = neural.Bottleneck(neural.GaussianEncoder(Counting(), 8, 2), neural.SoftmaxDecoder(2, 3))
    with replaying() as recorders, pytest.warns(UserWarning, match="differs") as caught:
        fit(model)
    assert (len(caught), recorders[0].tapes[0].replays) == (1, 1)


def test_a_failed_capture_loses_no_step():
    with replaying(Failing), pytest.warns(UserWarning, match="capture failed"):
        history = fit()
    assert history == fit()


@pytest.mark.parametrize(("how", "replayed"), [("auto", False), ("none", False), ("graph", True)])
def test_a_gpu_replays_steps_only_when_asked_to(how, replayed, monkeypatch):
    monkeypatch.setattr(trainer, "CudaRecorder", lambda device: None)
    step = Step(RECIPE.build(), Settings(beta=0.1, epochs=1), set())
    chosen = trainer._accelerated(step, torch.device("cuda"), how)
    assert isinstance(chosen, ReplayedStep) == replayed


def test_a_replayed_stack_gives_the_weights_of_real_steps():
    options = {"betas": [0.01, 0.3], "epochs": 1, "batch_size": 20, "device": "cpu"}
    eager = neural.fit_curve(RECIPE.build(), DATA, **options)
    with replaying() as recorders:
        replayed = neural.fit_curve(RECIPE.build(), DATA, **options)
    assert recorders[0].tapes[0].replays > 10
    for ours, theirs in zip(replayed.models, eager.models, strict=True):
        torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_an_earlier_loss_no_longer_holds_the_weights_nodes():
    model = RECIPE.build()
    loss, weight = model.loss(*DATA, beta=0.1), model.decoder.head.weight
    node, address = get_gradient_edge(weight).node, weight.data_ptr()
    assert get_gradient_edge(weight).node is node
    forget_autograd_nodes(model.parameters())
    assert get_gradient_edge(weight).node is not node
    assert (weight.data_ptr(), weight.dtype, loss.requires_grad) == (address, torch.float32, True)


@pytest.mark.parametrize(
    ("code", "marginal"),
    [
        ("gaussian", None),
        ("full", None),
        ("categorical", None),
        ("gaussian", td.Normal(0.0, 1.0)),
        ("gaussian", td.Independent(td.Laplace(torch.zeros(2), 1.0), 1)),
        ("gaussian", neural.MixtureMarginal(2, 3)),
    ],
)
def test_a_step_reads_no_value_and_leaves_nothing_behind_on_the_cpu(code, marginal):
    model = neural.Architecture((8,), 3, widths=(4,), code=code, code_size=2).build()
    model.marginal = marginal
    model.to("meta")  # Its tensors have no values, so any wait for one raises.
    with in_mode(model, training=True):
        model.loss(*(part.to("meta") for part in DATA), beta=0.1, n_samples=4).backward()
    assert model.encoder.head.weight.grad.is_meta


def test_a_float64_default_trains_with_a_float32_rate(monkeypatch):
    rates, step = [], torch.optim.Adam.step
    monkeypatch.setattr(
        torch.optim.Adam,
        "step",
        lambda self: (rates.append(self.param_groups[0]["lr"]), step(self)),
    )
    torch.set_default_dtype(torch.float64)
    try:
        assert fit().train[-1].error < 0.05
    finally:
        torch.set_default_dtype(torch.float32)
    assert rates[0].dtype == torch.float32


def test_a_frozen_recurrent_layer_keeps_its_backward_pass_and_drops_nothing():
    frozen = nn.Sequential(nn.GRU(2, 2, 2, dropout=0.5), nn.Dropout()).requires_grad_(False)
    with in_mode(nn.Sequential(nn.Linear(2, 2), frozen), training=True):
        assert (frozen[0].training, frozen[0].dropout, frozen[1].training) == (True, 0, False)
    assert frozen[0].dropout == 0.5


def test_mps_is_refused_at_once():
    with pytest.raises(ValueError, match="lacks the float64"):
        fit(device="mps")


def test_bfloat16_is_asked_of_the_models_device_and_not_of_the_current_one(monkeypatch):
    current = [0]

    @contextlib.contextmanager
    def on_device(device):
        current.append(device.index)
        yield
        current.pop()

    monkeypatch.setattr(torch.cuda, "device", on_device)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: current[-1] == 1)
    answers = []
    for name in ("cuda:0", "cuda:1"):
        place = torch.device(name), torch.float32
        monkeypatch.setattr(runtime, "placement", lambda model, place=place: place)
        answers.append(runtime.uses_bfloat16(nn.Conv2d(1, 1, 1), "auto"))
    assert answers == [False, True]
