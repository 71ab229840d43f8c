"""Models, loaders and arguments that are legal, but not what a stock example looks like."""

import json
from collections import UserDict

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils import data as loading

import neural
from tests.networks.training.test_fit import DATA, RECIPE, Killed, fit

X, Y = DATA
DATASET = loading.TensorDataset(X, Y)


def around(backbone):
    torch.manual_seed(0)
    return neural.Bottleneck(neural.GaussianEncoder(backbone, 8, 2), neural.SoftmaxDecoder(2, 3))


def test_a_sliced_weight_trains_as_a_dense_one_and_spares_its_neighbours():
    whole = torch.randn(8, 24)
    before, layers = whole.clone(), [nn.Linear(8, 8, bias=False) for _ in range(2)]
    layers[0].weight = nn.Parameter(whole[:, :8])
    layers[1].weight = nn.Parameter(whole[:, :8].clone())
    for layer in layers:
        fit(around(layer), epochs=1)
    assert torch.equal(layers[0].weight, layers[1].weight)
    assert torch.equal(whole[:, 8:], before[:, 8:])


def own_generator():
    return torch.Generator().manual_seed(5)


LOADERS = {
    "sampler": lambda: loading.DataLoader(
        DATASET, 50, sampler=loading.RandomSampler(DATASET, generator=own_generator())
    ),
    "batch sampler": lambda: loading.DataLoader(
        DATASET,
        batch_sampler=loading.BatchSampler(
            loading.WeightedRandomSampler(1.0 + Y, 400, generator=own_generator()), 50, False
        ),
    ),
    "distributed": lambda: loading.DataLoader(
        DATASET, 50, sampler=loading.DistributedSampler(DATASET, 2, 0)
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", LOADERS)
def test_a_samplers_own_randomness_survives_a_run_folder_and_a_stop(name, tmp_path):
    def stop(history, _):
        if len(history) == 3:
            raise Killed

    unbroken, resumed = RECIPE.build(), RECIPE.build()
    fit(unbroken, LOADERS[name]())
    with pytest.raises(Killed):
        fit(data=LOADERS[name](), run=tmp_path, callbacks=[stop])
    fit(resumed, LOADERS[name](), run=tmp_path)
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), atol=0, rtol=0)


def test_a_run_that_could_not_compare_its_stream_still_resumes(tmp_path):
    fit(data=LOADERS["sampler"](), run=tmp_path, epochs=1)
    config = json.loads((tmp_path / "config.json").read_text()) | {"data_stream": {}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert len(fit(data=LOADERS["sampler"](), run=tmp_path, epochs=2)) == 2


def test_randomness_that_cannot_be_seeded_is_warned_of(tmp_path):
    class Shuffles(loading.Sampler):
        generator = np.random.default_rng(0)

        def __iter__(self):
            return iter(self.generator.permutation(400).tolist())

    with pytest.warns(UserWarning, match="a resumed run will not end with"):
        fit(data=loading.DataLoader(DATASET, 50, sampler=Shuffles()), run=tmp_path, epochs=1)


def test_a_distributed_sampler_gives_each_epoch_its_own_order():
    seen = []
    fit(data=LOADERS["distributed"](), augment=lambda x: seen.append(x[0, 0].item()) or x)
    assert len(set(seen[::4])) == 4


class Once(loading.IterableDataset):
    def __init__(self):
        self.examples = zip(X, Y, strict=True)

    def __iter__(self):
        yield from self.examples


@pytest.mark.parametrize("stream", [Once, lambda: loading.DataLoader(Once(), 30)])
def test_data_that_can_be_read_once_is_measured_whole_and_refused_for_training(stream):
    model = RECIPE.build()
    expected = neural.predict(model, X).probabilities
    torch.testing.assert_close(neural.predict(model, stream()).probabilities, expected)
    assert neural.evaluate(model, stream(), n_samples=1).size == 400
    with pytest.raises(ValueError, match="can be read only once"):
        fit(data=stream(), epochs=1)


def test_numpy_numbers_and_a_single_width_are_taken(tmp_path):
    n = np.int64
    recipe = neural.Architecture(n(8), n(3), widths=n(16), code_size=n(2), dropout=np.float64(0.1))
    assert recipe == RECIPE
    counts = {"batch_size": n(20), "epochs": n(4), "seed": n(0), "n_samples": n(1)}
    model = recipe.build(seed=n(0))
    assert fit(model, run=tmp_path, metadata={"architecture": recipe}, **counts) == fit()
    found = neural.predict(neural.load_run(tmp_path).model, X, n_samples=n(3), seed=n(1))
    assert torch.equal(found.labels, neural.predict(model, X, n_samples=3, seed=1).labels)
    assert len(fit(data=loading.Subset(DATASET, range(400)), **counts)) == 4
    assert neural.ConvNet(1, 4).out_features == 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit(eval_samples=0), "eval_samples is 0"),
        (lambda: neural.predict(RECIPE.build(), X, n_samples=0), "n_samples is 0"),
        (lambda: neural.Architecture((8,), 3, widths="wide"), "widths is 'wide'"),
        (lambda: fit(RECIPE.build().bfloat16()), r"torch.bfloat16.*model.float\(\)"),
        (lambda: neural.predict(RECIPE.build().half(), X), r"torch.float16.*model.float\(\)"),
        (lambda: fit(data=(X.double() * 1e60, Y)), r"inputs holds .*e\+60.*Rescale"),
        (lambda: RECIPE.build(X.double() * 1e60), r"inputs holds .*e\+60.*Rescale"),
        (lambda: neural.predict(RECIPE.build(), {"ids": [[1], [1, 2]]}), "differ in length"),
    ],
)
def test_what_cannot_work_is_refused_by_name(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_tokenizers_mapping_is_taken_as_a_dict():
    class Encoding(UserDict):
        """As in transformers, a key that is not text is the number of a row."""

        def __getitem__(self, key):
            return self.data[key] if isinstance(key, str) else [][key]

        def get(self, key, default=None):
            return self[key]

    class Bag(nn.EmbeddingBag):
        def forward(self, inputs):
            return super().forward(inputs["input_ids"])

    model, ids = around(Bag(5, 8)), {"input_ids": torch.tensor([[1, 2], [3, 4]])}
    torch.testing.assert_close(neural.predict(model, Encoding(ids)), neural.predict(model, ids))


def test_extra_state_trains_and_only_a_run_folder_refuses_it(tmp_path):
    class Versioned(nn.Linear):
        def get_extra_state(self):
            return {"version": 2}

        def set_extra_state(self, state):
            pass

    options = {"averaging": 0.9, "held_out": DATA, "patience": 2}
    assert fit(around(Versioned(8, 8)), **options).train[-1].error < 0.05
    with pytest.raises(ValueError, match="_extra_state is a dict"):
        fit(around(Versioned(8, 8)), run=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def reachable_soft_labels():
    """Each row of labels is a mixture of the decoder's rows, so the deficiency is 0."""
    encoder = neural.CategoricalEncoder(nn.Identity(), 2, 2)
    model = neural.Bottleneck(encoder, neural.TableDecoder([[0.9, 0.1], [0.1, 0.9]]))
    data = torch.eye(2).repeat(50, 1), torch.tensor([[0.8, 0.2], [0.3, 0.7]]).repeat(50, 1)
    return model, data, data


@pytest.mark.filterwarnings("error")
def test_the_entropy_of_soft_labels_is_not_counted_as_deficiency():
    found = neural.estimate_deficiency(*reachable_soft_labels(), epochs=200, learning_rate=0.2)
    assert found.value == pytest.approx(0, abs=1e-3)


def test_a_negative_deficiency_from_an_entropy_in_bits_is_refused():
    options = {"epochs": 30, "learning_rate": 0.2, "conditional_entropy": 0.8016}
    with pytest.raises(ValueError, match=r"cannot be negative.*in nats"):
        neural.estimate_deficiency(*reachable_soft_labels(), **options)
