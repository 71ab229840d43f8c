"""An estimator's training rows: equal ones merged, and a share of them held out."""

import warnings
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from deficiency import InputError
from neural._data.examples import Examples

# A column with more distinct values than the second holds measurements. So does one with more than
# the first, if each is seen fewer than `_LEAST_PER_LEVEL` times on average.
_FEW_LEVELS, _MOST_LEVELS = 20, 100
_LEAST_PER_LEVEL = 10


class Rows(NamedTuple):
    """The distinct rows, sorted. So their order is immaterial, and a weight of 2 is a repeat.

    Attributes:
        inputs: Encoded.
        targets: Class indices, or real targets.
        weights: Each row's total weight.
        copies: The number of independent observations that each row stands for.
    """

    inputs: Tensor
    targets: Tensor
    weights: np.ndarray
    copies: np.ndarray

    @classmethod
    def merged(
        cls, inputs: Tensor, targets: Tensor, weights: np.ndarray, target_weights: np.ndarray
    ) -> "Rows":
        """Whole `weights` count repeats. `target_weights` only multiply them."""
        table = np.hstack([inputs.numpy(), targets.reshape(len(targets), -1).numpy()])
        distinct, first, group = np.unique(table, axis=0, return_index=True, return_inverse=True)
        copies = np.bincount(group.ravel(), None if (weights % 1).any() else weights)
        numbers = distinct if targets.is_floating_point() else distinct[:, :-1]
        if _has_measurements(numbers, copies.sum()):
            # Measurements do not agree by chance, so equal rows are copies of one observation.
            # But to hold out all of a category's only row would lose the category.
            copies = np.where(_has_own_category(inputs[first]), copies, 1)
        totals = np.bincount(group.ravel(), weights * target_weights)
        return cls(inputs[first], targets[first], totals, copies)

    @property
    def examples(self) -> Examples:
        return self._part(np.ones(len(self.weights)))

    def epochs_per_pass(self, batch_size: int) -> int:
        """How many epochs over these rows take as many steps as one over all their copies."""
        merged, whole = np.ceil(np.array([len(self.copies), self.copies.sum()]) / batch_size)
        return round(whole / merged)

    def _part(self, shares: np.ndarray) -> Examples:
        weights = torch.from_numpy(self.weights * shares)
        return Examples(self.inputs, self.targets, weights).rows(weights > 0)

    def split(self, share: float, seed: int) -> tuple[Examples, Examples]:
        """(the rest, a random `share` of the observations), with the classes in proportion.

        The sampling is systematic: each row gives its share of its copies, rounded up or down. So
        a category that recurs stays in training.
        """
        order = np.random.default_rng(seed).permutation(len(self.copies))
        if not self.targets.is_floating_point():
            order = order[np.argsort(self.targets.numpy()[order], kind="stable")]
        held = np.empty(len(order))
        held[order] = np.diff(np.round(share * self.copies[order].cumsum()), prepend=0)
        rest, part = self._part(1 - held / self.copies), self._part(held / self.copies)
        if not (rest.size and part.size):
            raise InputError(
                f"patience cannot hold out {held.sum():.0f} of {self.copies.sum():.0f} samples",
                "Change validation_fraction, or leave patience at None",
            )
        return rest, part

    def warn_if_categories_are_lost(self, share: float) -> None:
        """In a table of shares, with a row for each category, no part stands for the others."""
        at_risk = _has_own_category(self.inputs) & (self.copies == 1)
        if self.weights[at_risk].sum() > self.weights.sum() / 2:
            warnings.warn(
                f"most rows have a category that no other row has, so patience keeps {share:.0%} "
                "of those categories out of training. Give whole counts as sample_weight, or "
                "leave patience at None",
                stacklevel=3,
            )


def _has_own_category(inputs: Tensor) -> np.ndarray:
    """For each row, whether some column is constant but for that row, as an indicator may be."""
    differs = (inputs != inputs.median(0).values).numpy()
    return np.asarray(differs[:, differs.sum(axis=0) == 1].any(axis=1))


def _has_measurements(table: np.ndarray, observations: float) -> bool:
    levels = 1 + (np.diff(np.sort(table, axis=0), axis=0) != 0).sum(axis=0).max()
    return bool(levels > np.clip(observations / _LEAST_PER_LEVEL, _FEW_LEVELS, _MOST_LEVELS))
