"""The VDB as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.preprocessing import LabelEncoder
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data
from torch import Tensor

from neural._core.checks import check_count, check_number
from neural._core.runtime import in_mode
from neural._data.examples import Examples
from neural._data.resolution import warn_if_unresolved
from neural._data.schema import Schema, has_names
from neural._measures.evaluation import BATCH
from neural._measures.prediction import predict
from neural._models.bottleneck import Bottleneck
from neural._models.stock import stock_model
from neural._training.fit import fit
from neural._training.history import History

# With no `epochs`, training takes about this many steps, within these numbers of epochs.
_STEPS, _LEAST_EPOCHS, _MOST_EPOCHS = 500, 10, 125
# A regressor's trial run holds out this share of the rows, if there are this many.
_TRIAL_SHARE, _LEAST_TRIAL_ROWS = 0.2, 50


def _merged(inputs: Tensor, targets: Tensor, weights: np.ndarray) -> Examples:
    """Sorted, with equal rows as one. So order is immaterial, and a weight of 2 is a repeat."""
    rows = np.hstack([inputs.numpy(), targets.reshape(len(targets), -1).numpy()])
    _, first, group = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    totals = np.bincount(group.ravel(), weights)
    return Examples(inputs[first], targets[first], torch.from_numpy(totals))


class _Estimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    beta: float
    n_samples: int
    epochs: int | None
    objective: str
    widths: tuple[int, ...]
    code: str
    code_size: int
    dropout: float
    noise: float
    batch_size: int
    learning_rate: float
    patience: int | None
    validation_fraction: float
    device: str
    random_state: Any

    def _keep(self, parameters: dict[str, Any]) -> None:
        for name in self._get_param_names():
            setattr(self, name, parameters[name])

    def _targets(self, y: Any) -> tuple[Tensor, list[str] | None]:
        raise NotImplementedError

    def _frame(self, X: Any, *, reset: bool) -> pd.DataFrame:
        """Named columns stay as they are, to be matched by name. Others are matched in order."""
        if not isinstance(X, pd.DataFrame) and hasattr(X, "columns"):
            X = pd.DataFrame({name: np.asarray(X[name]) for name in X.columns})
        if has_names(X) and not reset and hasattr(self, "feature_names_in_"):
            return X
        if not isinstance(X, pd.DataFrame) and (reset or not self.model_.schema.categories):
            if np.ma.is_masked(X):
                raise ValueError("X has masked entries. Drop those rows, or fill them in")
            X = check_array(X, dtype=np.float64, estimator=self, input_name="X")
        validate_data(self, X, reset=reset, skip_check_array=True)
        frame = pd.DataFrame(X)
        if frame.empty:
            raise ValueError(f"X has shape {frame.shape}. It needs a row and a column")
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(frame.shape[1])])
        return frame.set_axis(list(names), axis=1)

    def _split(self, examples: Examples, share: float) -> tuple[Examples, Examples]:
        size = round(share * examples.size)
        if not 0 < size < examples.size:
            raise ValueError(f"patience cannot hold out {size} of {examples.size} distinct samples")
        order = np.random.default_rng(self._seed).permutation(examples.size)
        return examples.rows(order[size:]), examples.rows(order[:size])

    def _default_epochs(self, schema: Schema, examples: Examples) -> int:
        return max(_LEAST_EPOCHS, min(_STEPS * self.batch_size // examples.size, _MOST_EPOCHS))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on an array, or a DataFrame with numeric, boolean, text or categorical columns."""
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        frame = self._frame(X, reset=True)
        targets, classes = self._targets(y)
        check_consistent_length(frame, targets)
        weights = _check_sample_weight(sample_weight, targets.numpy(), dtype=np.float64)
        if weights.min() < 0 or not weights.any():
            raise ValueError("sample_weight must not be negative, nor all zero")
        frame, targets, weights = frame[weights > 0], targets[weights > 0], weights[weights > 0]
        schema = Schema.of(frame, classes=classes)
        self._seed = int(check_random_state(self.random_state).randint(2**31))
        train, held_out = _merged(schema.encode(frame, training=True), targets, weights), None
        if self.patience is not None:
            check_number(self.validation_fraction, "validation_fraction", below=1)
            train, held_out = self._split(train, self.validation_fraction)
        check_count(self.batch_size, "batch_size")
        epochs = self._default_epochs(schema, train) if self.epochs is None else self.epochs
        model, self.history_ = self._trained(schema, train, held_out, epochs, self.patience)
        # In float64 a row's result does not depend, even by rounding, on the batch around it.
        self.model_: Any = model.to("cpu", torch.float64).eval()
        self._n_features_out = self.code_size
        return self

    def _trained(
        self, schema: Schema, train: Any, held_out: Any, epochs: int, patience: int | None
    ) -> tuple[Bottleneck, History]:
        def chosen(*names: str) -> dict[str, Any]:
            return {name: getattr(self, name) for name in names}

        shape = chosen("widths", "code", "code_size", "dropout", "noise")
        inputs, targets, weights = train
        _, model = stock_model(schema, inputs, targets, seed=self._seed, weights=weights, **shape)
        options = chosen("beta", "n_samples", "objective", "batch_size", "learning_rate", "device")
        options |= {"epochs": epochs, "patience": patience, "seed": self._seed}
        return model, fit(model, train, held_out=held_out, progress=False, **options)

    def _inputs(self, X: Any) -> Tensor:
        check_is_fitted(self, "model_")
        return self.model_.schema.encode(self._frame(X, reset=False))

    def _codes(self, X: Any) -> Tensor:
        inputs = self._inputs(X)
        if not inputs.isfinite().all():
            raise ValueError("X holds infinity. Drop that row, or fill it in")
        with in_mode(self.model_, training=False):
            return torch.cat([self.model_.encode(part).mean for part in inputs.split(BATCH)])

    def transform(self, X: Any) -> np.ndarray:
        """The mean of each row's code: for a categorical code, its probabilities."""
        return self._codes(X).numpy()


class VDBClassifier(ClassifierMixin, _Estimator):
    """A classifier with a stochastic code. It scales numbers and encodes categories itself.

    Args:
        beta: The price of rate.
        n_samples: M, the samples of the code in training.
        epochs: By default enough for about 500 steps, and at least 10.
        objective: `"vdb"` or `"vib"`.
        widths: The encoder's hidden layers.
        code: `"gaussian"`, `"full"`, `"categorical"` or `"deterministic"`.
        code_size: The width of `transform`'s output.
        dropout: The share of features dropped in training.
        noise: The standard deviation of noise on the scaled features in training.
        batch_size: Examples a step.
        learning_rate: Adam's first step size.
        patience: Stop after this many epochs with no gain on held-out rows.
        validation_fraction: The share of rows that `patience` holds out.
        test_samples: Samples of the code for each prediction.
        device: For training. The fitted model is on the CPU.
        random_state: An integer makes the result repeatable.

    Attributes:
        model_: The trained `Bottleneck`.
        history_: Its `History`.
        classes_: The labels, in the order of `predict_proba`'s columns.

    Examples:
        >>> import neural
        >>> model = neural.VDBClassifier(random_state=0).fit([[0], [1], [5], [6]], list("aabb"))
        >>> model.predict([[0.5], [5.5]]).tolist()
        ['a', 'b']
    """

    test_samples: int

    def __init__(
        self,
        *,
        beta: float = 1e-2,
        n_samples: int = 8,
        epochs: int | None = None,
        objective: str = "vdb",
        widths: tuple[int, ...] = (128,),
        code: str = "gaussian",
        code_size: int = 16,
        dropout: float = 0.0,
        noise: float = 0.3,
        batch_size: int = 100,
        learning_rate: float = 1e-2,
        patience: int | None = None,
        validation_fraction: float = 0.1,
        test_samples: int = 64,
        device: str = "auto",
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def _targets(self, y: Any) -> tuple[Tensor, list[str]]:
        labels = column_or_1d(y, warn=True)
        if pd.isna(labels).any():
            raise ValueError("y has a missing label (NaN). Label that row, or drop it")
        if labels.dtype.kind == "O" and not isinstance(labels[0], str):
            labels = np.array(labels.tolist())  # Such as pandas's nullable integers.
        if labels.dtype.kind in "fc":
            check_classification_targets(check_array(labels, ensure_2d=False, input_name="y"))
        encoder = LabelEncoder()
        indices = torch.from_numpy(encoder.fit_transform(labels))
        self.classes_ = encoder.classes_
        return indices, [str(label) for label in self.classes_]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability, averaged over `test_samples` samples of the code."""
        inputs = self._inputs(X)
        found = predict(self.model_, inputs, n_samples=self.test_samples, seed=self._seed)
        return found.probabilities.numpy()

    def predict(self, X: Any) -> np.ndarray:
        """The most probable label."""
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(1)]


class VDBRegressor(RegressorMixin, _Estimator):
    """A regressor with a stochastic code and a Gaussian decoder, for one target or several.

    Its arguments and attributes are `VDBClassifier`'s. The decoder's mean is linear in the code,
    so predictions need no samples. With no `epochs` or `patience`, a trial run on four fifths of
    the rows chooses how long to train.

    Examples:
        >>> import neural
        >>> inputs = [[i] for i in range(21)]
        >>> model = neural.VDBRegressor(random_state=0).fit(inputs, range(0, 42, 2))
        >>> model.score(inputs, range(0, 42, 2)) > 0.95
        True
    """

    def __init__(
        self,
        *,
        beta: float = 1e-2,
        n_samples: int = 1,
        epochs: int | None = None,
        objective: str = "vdb",
        widths: tuple[int, ...] = (128,),
        code: str = "gaussian",
        code_size: int = 16,
        dropout: float = 0.0,
        noise: float = 0.2,
        batch_size: int = 100,
        learning_rate: float = 5e-3,
        patience: int | None = None,
        validation_fraction: float = 0.1,
        device: str = "auto",
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def _default_epochs(self, schema: Schema, examples: Examples) -> int:
        most = super()._default_epochs(schema, examples)
        if self.patience is not None or examples.size < _LEAST_TRIAL_ROWS:
            return most
        _, trial = self._trained(schema, *self._split(examples, _TRIAL_SHARE), most, most // 4)
        # A falling learning rate needs about twice the epochs to go as far.
        return min(most, 2 * (trial.best_epoch or most))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _targets(self, y: Any) -> tuple[Tensor, None]:
        values = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        self._target_shape = values.shape[1:]
        targets = torch.tensor(values.reshape(len(values), -1).copy())
        warn_if_unresolved(targets, "y")
        return targets, None

    def predict(self, X: Any) -> np.ndarray:
        """The mean of the target."""
        codes = self._codes(X)
        with in_mode(self.model_, training=False):
            return self.model_.decode(codes[None]).mean.numpy().reshape(-1, *self._target_shape)
