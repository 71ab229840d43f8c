"""An estimator's training rows, and the examples that it trains and is tested on."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from deficiency import InputError
from neural._data.examples import Examples
from neural._data.holdout import divided
from neural._data.schema import Schema


class Parts(NamedTuple):
    """`epochs_per_pass` over merged rows take as many steps as one over all the observations."""

    schema: Schema
    train: Examples
    held_out: Examples | None = None
    epochs_per_pass: int = 1


class Rows(NamedTuple):
    """Whole `weights` count repeats. `factors`, from `class_weight`, only multiply them."""

    frame: pd.DataFrame
    targets: Tensor
    weights: np.ndarray
    factors: np.ndarray
    missing: str | None

    def whole(self) -> Parts:
        schema = Schema.of(self.frame, self.missing, slice(None))
        return Parts(schema, self._merged(schema.encode(self.frame, training=True), 1.0))

    def split(self, share: float, seed: int, batch_size: int) -> Parts:
        """With `share` of the observations held out, and the classes in proportion."""
        are_counts, is_real = not (self.weights % 1).any(), self.targets.is_floating_point()
        targets = pd.DataFrame(self.targets.numpy(), self.frame.index)
        held, _, observations = divided(
            pd.concat([self.frame, targets], axis=1, ignore_index=True),
            *(share, seed, self.weights if are_counts else None),
            strata=None if is_real else self.targets.numpy(),
        )
        schema = Schema.of(self.frame, self.missing, held < 1)
        inputs = schema.encode(self.frame, training=True)
        train, held_out = self._merged(inputs, 1 - held), self._merged(inputs, held)
        distinct = self._merged(inputs, 1.0).size
        passes = math.ceil(observations / batch_size) / math.ceil(distinct / batch_size)
        return Parts(schema, train, held_out, max(1, round(passes)))

    @property
    def are_shares_of_categories(self) -> bool:
        """Whether each row is a category with its share, so that no part stands for the others."""
        words = (column for _, column in self.frame.items() if column.dtype.kind not in "biuf")
        return bool((self.weights % 1).any()) and any(column.is_unique for column in words)

    def _merged(self, inputs: Tensor, shares: np.ndarray | float) -> Examples:
        """The distinct rows, sorted. So order is immaterial, and a weight of 2 is a repeat."""
        if not inputs.isfinite().all():
            raise InputError("X holds infinity", "Drop that row, or fill it in")
        table = np.hstack([inputs.numpy(), self.targets.reshape(len(inputs), -1).numpy()])
        _, first, group = np.unique(table, axis=0, return_index=True, return_inverse=True)
        totals = torch.from_numpy(np.bincount(group.ravel(), self.weights * self.factors * shares))
        if not totals.any():
            raise InputError("class_weight is zero for every class")
        return Examples(inputs[first], self.targets[first], totals).rows(totals > 0)
