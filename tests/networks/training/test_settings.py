"""What `fit` takes beyond a pair of arrays, and what it must leave alone."""

import copy
import gc
import threading
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch.utils.data import Subset, TensorDataset

import neural
from neural._training.trainer import Trainer
from tests.networks.training.test_fit import DATA, RECIPE, RESUMABLE, Killed, fit

X, Y = DATA


def around(backbone, features, classes=3):
    return neural.Bottleneck(
        neural.GaussianEncoder(backbone, features, 2), neural.SoftmaxDecoder(2, classes)
    )


def assert_same_weights(a, b):
    torch.testing.assert_close(a.state_dict(), b.state_dict(), atol=0, rtol=0)


def killed_in_epoch(number):
    def kill(history, _):
        if len(history) == number:
            raise Killed

    return [kill]


class Joined(nn.Module):
    def forward(self, parts):
        left, right = (parts["left"], parts["right"]) if isinstance(parts, dict) else parts
        return torch.cat([left, right], 1)


@pytest.mark.parametrize("inputs", [(X[:, :4], X[:, 4:]), {"right": X[:, 3:], "left": X[:, :3]}])
def test_inputs_in_parts_train_as_the_whole_does(inputs):
    parted = around(Joined(), 8)
    whole = copy.deepcopy(parted)
    whole.encoder.backbone = nn.Identity()
    assert fit(parted, (inputs, Y)) == fit(whole)
    found = neural.predict(parted, inputs, n_samples=500), neural.predict(whole, X, n_samples=500)
    torch.testing.assert_close(found[0][1], found[1][1], atol=0.03, rtol=0)


@pytest.mark.parametrize(
    "item",
    [
        lambda x, y: {"left": x[:4], "right": x[4:], "labels": y},
        lambda x, y: ((x[:4], x[4:]), y),
    ],
)
def test_a_dataset_may_give_dicts_or_tuples(item):
    data = Subset([item(x, y) for x, y in zip(X, Y, strict=True)], range(400))
    assert fit(around(Joined(), 8), data).train[-1].error < 0.05


def test_a_tuple_of_rows_is_still_one_input():
    assert fit(data=(tuple(X.numpy()), Y)) == fit()


@pytest.mark.parametrize("code", ["gaussian", "categorical"])
@pytest.mark.parametrize("objective", ["vdb", "vib"])
def test_a_soft_label_costs_the_mean_of_its_hard_labels(code, objective):
    model = neural.Architecture((8,), 3, widths=(4,), code=code, code_size=2).build()
    model.encoder.head.bias.data += 5
    shares = torch.tensor([0.2, 0.0, 0.8])

    def loss(labels):
        torch.manual_seed(0)
        return model.loss(X, labels, beta=0.1, objective=objective, n_samples=3)

    hard = torch.stack([loss(torch.full((400,), y)) for y in range(3)])
    torch.testing.assert_close(loss(shares.expand(400, 3)), shares @ hard)


def test_one_hot_labels_measure_as_indices_do_and_counts_are_refused():
    model, one_hot = RECIPE.build(), nn.functional.one_hot(Y)
    soft, hard = (neural.evaluate(model, (X, y), n_samples=3) for y in (one_hot, Y))
    assert (soft.error, soft.sufficiency) == pytest.approx((hard.error, hard.sufficiency))
    with pytest.raises(ValueError, match="Divide counts"):
        fit(data=(X, 5 * one_hot))


def test_weights_shift_what_is_learned_and_measured():
    labels = torch.arange(400) % 2
    data, model = (torch.zeros(400, 8), labels, 1 + 3.0 * labels), around(nn.Identity(), 8, 2)
    history = fit(model, data, epochs=10, n_samples=1, beta=1)
    assert neural.predict(model, data[0][:1], n_samples=999)[1][0, 1] == pytest.approx(
        0.8, abs=0.03
    )
    assert history.train[-1].error == pytest.approx(0.2, abs=0.01)


def test_a_column_of_labels_is_not_broadcast():
    model = RECIPE.build().eval()
    losses = []
    for labels in (Y, Y[:, None]):
        torch.manual_seed(0)
        losses.append(model.loss(X, labels, beta=0.1, n_samples=1))
    assert losses[0] == losses[1]
    with pytest.raises(ValueError, match="the decoder needs"):
        model.loss(X, Y[:1], beta=0.1)


def test_beta_may_depend_on_the_epoch():
    rising, flat = fit(beta=lambda epoch: 0.01 if epoch < 2 else 1.0), fit()
    assert rising.loss[:2] == pytest.approx(flat.loss[:2])
    assert rising.train[-1].rate < flat.train[-1].rate / 2
    with pytest.raises(ValueError, match=r"beta\(3\) is -1"):
        fit(beta=lambda epoch: 2 - epoch)


def test_a_callback_sees_the_measured_weights_and_ends_the_run(tmp_path):
    model, seen = RECIPE.build(), []

    def stop(history, model):
        seen.append(neural.evaluate(model, DATA, n_samples=12))
        return np.int64(len(history)) == 2

    options = {"held_out": DATA, "averaging": 0.9, "run": tmp_path}
    history = fit(model, callbacks=[lambda *_: "a logger's reply", stop], **options)
    assert tuple(seen) == history.held_out
    assert neural.evaluate(model, DATA, n_samples=12) == seen[1]
    assert neural.load_run(tmp_path, RECIPE.build()).finished
    with pytest.raises(neural.RunError, match="finished run"):
        fit(**options)


def test_patience_keeps_the_best_weights_even_across_a_stop(tmp_path):
    wrong = X, torch.where(torch.arange(400) % 2 == 0, Y, (Y + 1) % 3)
    options = {"held_out": wrong, "patience": 3, "epochs": 30, "learning_rate": 0.01, **RESUMABLE}
    model, resumed = RECIPE.build(), RECIPE.build()
    history = fit(model, **options)
    scores = [each.log_loss + 0.01 * each.rate for each in history.held_out]
    assert len(history) - 3 == history.best_epoch == 1 + np.argmin(scores)
    assert neural.evaluate(model, wrong, n_samples=12) == history.held_out[history.best_epoch - 1]
    with pytest.raises(Killed):
        fit(run=tmp_path, callbacks=killed_in_epoch(len(history)), **options)
    assert fit(resumed, run=tmp_path, **options) == history
    assert_same_weights(resumed, model)
    assert_same_weights(neural.load_run(tmp_path, RECIPE.build()).model, model)
    with pytest.raises(ValueError, match="needs held_out"):
        fit(patience=1)


def test_the_decoder_has_its_own_learning_rate():
    model, start = RECIPE.build(), RECIPE.build()
    fit(model, decoder_learning_rate=0.0)
    assert_same_weights(model.decoder, start.decoder)
    assert not torch.equal(model.encoder.head.weight, start.encoder.head.weight)


def test_an_extended_run_is_the_longer_run(tmp_path):
    options = {"schedule": "constant", "beta": lambda epoch: 0.01 * epoch, **RESUMABLE}
    longer, extended = RECIPE.build(), RECIPE.build()
    fit(run=tmp_path, epochs=2, **options)
    assert fit(extended, run=tmp_path, **options) == fit(longer, **options)
    assert_same_weights(extended, longer)
    with pytest.raises(neural.RunError, match="epochs was 4"):
        fit(run=tmp_path, epochs=3, **options)


@pytest.mark.parametrize("freeze", [lambda m: m.requires_grad_(False), lambda m: m.eval()])
def test_a_frozen_backbones_statistics_stay(freeze):
    backbone = freeze(nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8)))
    fit(around(backbone, 8), averaging=0.9)
    assert not backbone[1].running_mean.any()


def test_a_dataset_of_101_rows_trains_with_batch_norm():
    data = Subset(TensorDataset(X, Y), range(101))
    assert fit(around(nn.BatchNorm1d(8), 8), data, batch_size=100).train[-1].size == 101


def test_a_channels_last_model_resumes_to_the_same_weights(tmp_path):
    def model():
        recipe = neural.Architecture((2, 2, 2), 3, "conv", widths=(4,), code_size=2)
        return recipe.build().to(memory_format=torch.channels_last)

    unbroken, resumed = model(), model()
    fit(unbroken)
    with pytest.raises(Killed):
        fit(model(), run=tmp_path, callbacks=killed_in_epoch(3))
    fit(resumed, run=tmp_path)
    assert_same_weights(resumed, unbroken)


class Jittered(TensorDataset):
    def __getitem__(self, i):
        inputs, label = super().__getitem__(i)
        return inputs + float(np.random.default_rng().normal(0, 0.01)), label


def test_a_dataset_run_resumes_with_its_own_labels_alone(tmp_path):
    with pytest.raises(Killed):
        fit(data=Jittered(X, Y), run=tmp_path, callbacks=killed_in_epoch(2))
    with pytest.raises(neural.RunError, match="checksum of the labels"):
        fit(data=Jittered(X, (Y + 1) % 3), run=tmp_path)
    assert len(fit(data=Jittered(X, Y), run=tmp_path)) == 4


def test_metadata_may_hold_paths_and_nan(tmp_path):
    options = {"run": tmp_path, "metadata": {"source": Path("a"), "score": float("nan")}}
    with pytest.raises(Killed):
        fit(callbacks=killed_in_epoch(2), **options)
    assert len(fit(**options)) == 4


@pytest.mark.parametrize(("first", "second"), [({}, {"fold": 2}), ({"fold": 2}, {})])
def test_metadata_that_only_one_call_has_makes_another_run(first, second, tmp_path):
    with pytest.raises(Killed):
        fit(run=tmp_path, metadata=first, callbacks=killed_in_epoch(2))
    with pytest.raises(neural.RunError, match="fold was"):
        fit(run=tmp_path, metadata=second)


def test_a_reader_always_finds_a_whole_checkpoint(tmp_path, monkeypatch):
    replace, lengths = Path.replace, []

    def watched(source, target):
        replace(source, target)
        if lengths or target.name == "checkpoint.safetensors":
            assert (tmp_path / "checkpoint.safetensors").exists()
            lengths.append(len(neural.load_run(tmp_path, RECIPE.build()).history))

    monkeypatch.setattr(Path, "replace", watched)
    fit(run=tmp_path)
    assert lengths == [1, 1, 1, 2, 2, 2, 3, 3, 3, 4]


def test_a_locked_metrics_file_is_only_a_warning(tmp_path, monkeypatch):
    replace = Path.replace

    def locked(source, target):
        if target.name == "metrics.csv":
            raise PermissionError(13, "Permission denied")
        replace(source, target)

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.warns(UserWarning, match="metrics.csv is out of date"):
        fit(run=tmp_path)
    assert neural.load_run(tmp_path, RECIPE.build()).finished


def test_fits_in_threads_repeat_and_leave_no_global_state_changed(monkeypatch):
    # An earlier torch.compile turns this off for good in torch 2.6.
    monkeypatch.setattr(torch.distributions.Distribution, "_validate_args", True)
    state, found = torch.get_rng_state(), []
    threads = [threading.Thread(target=lambda: found.append(fit())) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert found == [fit()] * 3
    assert torch.distributions.Distribution._validate_args
    assert torch.equal(state, torch.get_rng_state())


def test_a_finished_fit_is_freed_without_the_collector(monkeypatch):
    fit(epochs=1)  # Torch's first optimiser imports modules, and their frames linger.
    alive, epochs = [], Trainer.epochs

    def watched(trainer, *arguments):
        alive.extend(weakref.ref(each) for each in (trainer, trainer.step, trainer.batches))
        return epochs(trainer, *arguments)

    monkeypatch.setattr(Trainer, "epochs", watched)
    gc.disable()
    try:
        fit(averaging=0.9)
        assert [each() for each in alive] == [None] * 3
    finally:
        gc.enable()


def test_a_frames_columns_are_matched_by_name(tmp_path):
    frame = pd.DataFrame(X.numpy(), columns=list("abcdefgh"))
    for model in (RECIPE.build(frame), RECIPE.build()):
        fit(model, (frame, Y), run=tmp_path, overwrite=True)
        loaded = neural.load_run(tmp_path, RECIPE.build()).model
        assert (neural.predict(loaded, frame.iloc[:, ::-1]).labels == Y).float().mean() > 0.98
    with pytest.raises(ValueError, match="no column 'h'"):
        neural.predict(model, frame.rename(columns={"h": "z"}))


@pytest.mark.parametrize(
    ("data", "message"),
    [(255.0 * (X > 0), "between 0 and 1"), (np.ma.masked_less(X.numpy(), 0), "masked")],
)
def test_an_autoencoder_refuses_what_are_not_bits(data, message):
    with pytest.raises(ValueError, match=message):
        fit(neural.Architecture((8,), None, widths=(4,), code_size=2).build(), data)


class Laplace(nn.Linear):
    def forward(self, inputs):
        return torch.distributions.Laplace(super().forward(inputs), 1.0)


@pytest.mark.parametrize("code", ["gaussian", "full", "categorical", "other"])
def test_a_rows_prediction_depends_on_that_row_and_the_seed(code):
    model = neural.Architecture(
        (8,), 3, widths=(4,), code=code.replace("other", "full"), code_size=2
    ).build()
    model.encoder.head.bias.data += 5
    if code == "other":
        model.encoder = Laplace(8, 2)
    first = neural.predict(model, X[:50]).probabilities
    torch.testing.assert_close(neural.predict(model, X[:20].flip(0))[1].flip(0), first[:20])
    assert not torch.allclose(neural.predict(model, X[:50], seed=1).probabilities, first)
    torch.manual_seed(0)
    many = model.decode(model.eval().encode(X[:3]).sample((40_000,))).probs.mean(0)
    torch.testing.assert_close(
        neural.predict(model, X[:3], n_samples=40_000)[1], many, atol=0.01, rtol=0
    )


def test_a_slice_of_an_mlp_has_those_layers():
    network = neural.MLP(8, 5, 4)
    assert list(network[:3]) == list(network)[:3]
    assert network[:3](X).shape == (400, 5)


def test_wide_unsigned_inputs_train():
    assert len(fit(data=((10 * X.abs()).numpy().astype(np.uint16), Y))) == 4
