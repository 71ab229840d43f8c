"""`VDBRegressor`."""

from typing import Any

import numpy as np
import torch
from sklearn.base import RegressorMixin
from sklearn.utils import check_array
from torch import Tensor

from neural._core.runtime import in_mode
from neural._data.resolution import LARGEST_TARGET, check_resolution
from neural._data.schema import Schema
from neural._estimators.base import Estimator, check_no_times
from neural._estimators.rows import Rows

# A trial run holds out this share of the rows, if there are this many distinct ones.
_TRIAL_SHARE, _LEAST_TRIAL_ROWS = 0.2, 50


class VDBRegressor(RegressorMixin, Estimator):
    """A regressor with a stochastic code and a Gaussian decoder, for one target or several.

    Its arguments and attributes are `VDBClassifier`'s, but for `class_weight` and `test_samples`:
    the decoder's mean is linear in the code, so predictions need no samples. With no `epochs` or
    `patience`, a trial run on four fifths of the rows chooses how long to train.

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
        missing: str | None = None,
        device: str = "auto",
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def _default_epochs(self, schema: Schema, rows: Rows) -> int:
        most = super()._default_epochs(schema, rows)
        if self.patience is not None or rows.examples.size < _LEAST_TRIAL_ROWS:
            return most
        _, trial = self._trained(schema, *rows.split(_TRIAL_SHARE, self._seed), most, most // 4)
        # A falling learning rate needs about twice the epochs to go as far.
        return min(most, 2 * (trial.best_epoch or most))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _targets(self, y: Any) -> tuple[Tensor, None]:
        check_no_times(y, "y")
        values = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        self._target_shape = values.shape[1:]
        targets = torch.tensor(values.reshape(len(values), -1).copy())
        check_resolution(targets, "y", LARGEST_TARGET)
        return targets, None

    def predict(self, X: Any) -> np.ndarray:
        """The mean of the target."""
        codes = self._codes(self._inputs(X))
        with in_mode(self.model_, training=False):
            return self.model_.decode(codes[None]).mean.numpy().reshape(-1, *self._target_shape)
