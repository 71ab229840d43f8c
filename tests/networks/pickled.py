"""The estimators and models in `release-2/`, and what each is asked to predict.

Commit d1209fa wrote that folder with `python -m tests.networks.pickled`. Never write it again:
a later release adds a folder of its own.
"""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import distributions as td

import neural

FOLDER = Path(__file__).parent / "release-2"
SMALL = {"widths": (5,), "code_size": 2}


def table(size=60):
    """A column of each kind. Some of the text looks like numbers, and one column is constant."""
    row = np.arange(size)
    return pd.DataFrame(
        {
            "length": 10 + 3 * np.sin(row),
            "colour": np.array(["red", "green", "blue"])[row % 3],
            "count": row % 7,
            "grade": pd.Categorical(row % 4),
            "dose": np.array(["1", "1.0", "2.5", "250.00", "1,000"])[row % 5],
            "ripe": row % 2 == 0,
            "answer": np.array(["TRUE", "false"])[row // 3 % 2],
            "constant": 4.0,
        }
    )


def unseen_table():
    """Other values, in another order of columns, with a category that training lacked."""
    frame = table(12).assign(length=np.linspace(6, 14, 12), constant=[4.0] * 11 + [5.0])
    frame.loc[0, "colour"] = "violet"
    return frame.iloc[:, ::-1]


def array(size=60):
    return np.sin(np.arange(size * 4.0) ** 2).reshape(size, 4)


def trained_estimators():
    frame, values, options = table(), array(), SMALL | {"epochs": 8, "random_state": 0}
    names = np.where(frame["length"] > 10, "long", frame["colour"])
    amounts = frame["length"] + 2 * frame["ripe"]
    return {
        "table_classifier": neural.VDBClassifier(**options).fit(frame, names),
        "table_categorical": neural.VDBClassifier(code="categorical", **options).fit(
            frame, frame["dose"]
        ),
        "table_regressor": neural.VDBRegressor(**options).fit(frame, amounts),
        "array_classifier": neural.VDBClassifier(code="full", patience=2, **options).fit(
            values, 3 * (values[:, 0] > 0)
        ),
        "array_regressor": neural.VDBRegressor(code="deterministic", **options).fit(
            values, 100 * values[:, :2]
        ),
    }


def trained_models():
    torch.manual_seed(0)
    values = torch.tensor(array()).float()
    classes = (values[:, 0] > 0).long()

    def gaussian(marginal, covariance="diagonal"):
        encoder = neural.GaussianEncoder(neural.MLP(4, 5, batch_norm=True), 5, 2, covariance)
        return neural.Bottleneck(encoder, neural.SoftmaxDecoder(2, 2, neural.MLP(2, 2)), marginal)

    finite = neural.CategoricalEncoder(torch.nn.Identity(), 4, 2)
    regression = neural.Architecture((4,), None, n_targets=1, **SMALL)
    images = neural.Architecture((1, 2, 2), 2, "conv", widths=(2,), code_size=2)
    cases = {
        "table_model": (neural.Architecture((16,), 2, **SMALL).build(table()), (table(), classes)),
        "array_mixture": (gaussian(neural.MixtureMarginal(2, 3)), (values, classes)),
        "array_fixed_marginal": (gaussian(td.Normal(0.0, 2.0), "full"), (values, classes)),
        "array_fixed_decoder": (
            neural.Bottleneck(finite, neural.TableDecoder([[0.9, 0.1], [0.2, 0.8]])),
            (values, classes),
        ),
        "array_regression": (
            regression.build(values, targets=5 * values[:, :1]),
            (values, 5 * values[:, :1]),
        ),
        "array_autoencoder": (neural.Architecture((4,), None, **SMALL).build(), values.abs()),
        "array_convolution": (images.build(), (values, classes)),
    }
    for model, data in cases.values():
        neural.fit(model, data, beta=0.01, epochs=4, learning_rate=0.05, batch_size=20)
    return {name: model for name, (model, _) in cases.items()}


def outputs(name, stored):
    inputs = unseen_table() if name.startswith("table") else array(72)[60:]
    if isinstance(stored, neural.Bottleneck):
        return neural.predict(stored, inputs)._asdict()
    methods = ("predict", "predict_proba", "transform")
    found = {each: getattr(stored, each)(inputs) for each in methods if hasattr(stored, each)}
    return found | {"history": [entry.rate for entry in stored.history_.train]}


if __name__ == "__main__":
    FOLDER.mkdir()
    for name, stored in (trained_estimators() | trained_models()).items():
        # Through lists, so that text is not saved as objects.
        found = {k: np.array(np.asarray(v).tolist()) for k, v in outputs(name, stored).items()}
        (FOLDER / f"{name}.pickle").write_bytes(pickle.dumps(stored))
        np.savez(FOLDER / f"{name}.npz", **found)
