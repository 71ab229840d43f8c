"""The brackets of many deficiencies, by the bounds of `kl` and `le_cam` along a first axis."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from deficiency._core.bracket import agree
from deficiency._core.information import expected_logs, row_dot
from deficiency._core.types import Array, Side
from deficiency._orders.gradient import Gradient, gradient_of
from deficiency._orders.loss import Loss
from deficiency._orders.pair import Pair
from deficiency._orders.result import Deficiency, bracket


class Pairs(NamedTuple):
    """Checked channels and priors, with an entry for each member. No `prior` is the worst case."""

    given: Array
    target: Array
    prior: Array | None
    side: Side

    def at(self, index: Any) -> Any:
        """Some of the members, or one as a `Pair`."""
        given, prior = self.given[index], None if self.prior is None else self.prior[index]
        return (Pair if given.ndim == 2 else Pairs)(given, self.target[index], prior, self.side)


class Solved(NamedTuple):
    """As the fields of a `Deficiency`, for each member."""

    lower: Array
    upper: Array
    randomizer: Array
    approximation: Array
    by_row: Array
    prior: Array
    certificate: Array


def _mean(values: Array, prior: Array) -> Array:
    return row_dot(prior, np.where(prior > 0, values, 0))


def _bounds(pairs: Pairs, loss: Loss, prior: Array, duals: Array) -> Array:
    given, target = pairs.given, pairs.target
    earned = expected_logs(target, duals) if loss.smooth else row_dot(target, duals)
    if pairs.side == "input":
        best = (given @ duals.mT).max(axis=1)
    else:
        best = (given.mT @ (prior[..., None] * duals)).max(axis=2).sum(axis=1, keepdims=True)
    if loss.smooth:
        best = np.log(np.maximum(best, 1e-300))
        if pairs.side == "input" and not given.all():
            earned[((target > 0) & ~given.any(axis=1, keepdims=True)).any(axis=2)] = np.inf
    by_row = earned - best
    return _mean(np.maximum(by_row, 0) if loss.smooth and pairs.side == "input" else by_row, prior)


def brackets(
    pairs: Pairs, loss: Loss, randomizer: Array, duals: Array, prior: Array | None
) -> Solved:
    """`prior` is None for the worst case of the input side, which is its costliest row."""
    approximation = randomizer @ pairs.given if pairs.side == "input" else pairs.given @ randomizer
    by_row = loss.by_row(pairs.target, approximation)
    if prior is None:
        prior = (np.arange(by_row.shape[1]) == by_row.argmax(axis=1)[:, None]).astype(float)
    upper = by_row.max(axis=1) if pairs.prior is None else _mean(by_row, prior)
    lower = np.maximum(_bounds(pairs, loss, prior, duals) * (1 - 1e-14) - 1e-14, 0)
    return Solved(lower, upper, randomizer, approximation, by_row, prior, duals)


@dataclass(frozen=True, eq=False, repr=False)
class Deficiencies:
    """Many deficiencies. Each array has the arguments' leading dimensions, and then a member's.

    The arrays are those of `Deficiency`, and `[i]` is member i as one. Iterating gives every
    member, whatever the leading dimensions are.
    """

    lower: Array
    upper: Array
    randomizer: Array
    approximation: Array
    by_row: Array
    prior: Array
    certificate: Array
    tol: float
    _pairs: Pairs
    _loss: Loss

    @property
    def loss(self) -> str:
        """`"kl"` or `"le_cam"`."""
        return self._loss.name

    @property
    def side(self) -> Side:
        """`"input"` or `"output"`."""
        return self._pairs.side

    @property
    def value(self) -> Array:
        """The same as `upper`."""
        return self.upper

    @property
    def gap(self) -> Array:
        """`upper - lower`, and 0 where both are infinite."""
        is_open = self.upper != self.lower
        return np.subtract(self.upper, self.lower, out=np.zeros(self.upper.shape), where=is_open)

    @property
    def converged(self) -> np.ndarray:
        """Whether each gap is within `tol`."""
        return self.gap <= self.tol

    @property
    def gradient(self) -> Gradient:
        """Each member's."""
        return gradient_of(self, self._pairs.target.reshape(self.certificate.shape))

    def __len__(self) -> int:
        return self.upper.size

    def __iter__(self) -> Iterator[Deficiency]:
        return (self[index] for index in np.ndindex(self.upper.shape))

    def __getitem__(self, index: int | tuple[int, ...]) -> Deficiency:
        if np.ndim(self.upper[index]):
            raise IndexError(f"give one integer for each of the dimensions {self.upper.shape}")
        position = np.ravel_multi_index(tuple(np.mod(index, self.upper.shape)), self.upper.shape)
        fit = self.randomizer[index], self.certificate[index]
        return bracket(self._pairs.at(position), self._loss, *fit, self.prior[index], self.tol)

    def verify(self) -> bool:
        """Whether each member passes its own check, one by one, and has these bounds."""
        return all(
            (member := self[index]).verify()
            and agree(
                np.array([self.lower[index], self.upper[index]]),
                np.array([member.lower, member.upper]),
            )
            for index in np.ndindex(self.upper.shape)
        )

    def __repr__(self) -> str:
        shape, closed = "×".join(map(str, self.upper.shape)) or 1, self.converged.sum()
        return f"Deficiencies({self.loss}, {self.side}, {shape} members, {closed} converged)"
