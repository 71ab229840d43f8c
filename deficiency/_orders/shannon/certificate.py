"""The bracket on Shannon's deficiency. Its dual is a game of encoding and decoding."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deficiency._core.bracket import Bracket, agree, is_stochastic, supports
from deficiency._core.types import Array, Indices, Labelled
from deficiency._orders.loss import DecisionProblem
from deficiency._orders.verdict import Verdict


class Strategies(NamedTuple):
    """Ways to use `given`, a row for each. Symbols are numbered by position.

    Attributes:
        encoders: For each of `target`'s inputs, the input of `given` to send.
        decoders: For each of `given`'s outputs, the output of `target` to report.
    """

    encoders: Indices
    decoders: Indices

    def channels(self, given: Array, n_outputs: int) -> Array:
        """The channel that each of them makes of `given`."""
        return given[self.encoders] @ np.eye(n_outputs)[self.decoders]


def _over_decoders(given: Array, stakes: Array, count: int) -> tuple[Array, Strategies]:
    """List every decoder. The best encoder for each then chooses input by input."""
    n_outputs, scores = stakes.shape[1], np.zeros((len(stakes), len(given), 1))
    for column in given.T:
        gains = stakes[:, None, :] * column[None, :, None]
        scores = (gains[:, :, :, None] + scores[:, :, None, :]).reshape(*scores.shape[:2], -1)
    earned = scores.max(axis=1).sum(axis=0)
    best = np.argpartition(-earned, min(count, len(earned)) - 1)[:count]
    decoders = best[:, None] // n_outputs ** np.arange(given.shape[1]) % n_outputs
    return earned[best], Strategies(scores[:, :, best].argmax(axis=1).T, decoders)


def listing_sizes(given: tuple[int, ...], target: tuple[int, ...]) -> tuple[int, int]:
    """The numbers that listing the decoders takes, and those that listing the encoders takes."""
    (a, b), (x, y) = given, target
    return y ** min(b, 64) * x * a, a ** min(x, 64) * y * b


def best_strategies(given: Array, stakes: Array, count: int) -> tuple[Array, Strategies]:
    """Up to `count` good ones with their earnings, among them the best of all."""
    by_decoders, by_encoders = listing_sizes(given.shape, stakes.shape)
    if by_decoders <= by_encoders:
        return _over_decoders(given, stakes, count)
    # The earnings are symmetric in the two tables, with encoders and decoders changing places.
    earned, (decoders, encoders) = _over_decoders(stakes.T, given.T, count)
    return earned, Strategies(encoders, decoders)


def earnings(given: Array, target: Array, prior: Array, utility: Array) -> tuple[float, float]:
    stakes = prior[:, None] * utility
    return float((stakes * target).sum()), float(best_strategies(given, stakes, 1)[0].max())


def worst_row(target: Array, approximation: Array) -> float:
    return float(np.abs(target - approximation).sum(axis=1).max() / 2)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ShannonDeficiency(Bracket):
    """The worst row's total variation between `target` and the nearest use of `given`.

    Attributes:
        strategies: Pairs of an encoder and a decoder.
        weights: How often sender and receiver, by a shared coin, use each pair.
        approximation: The channel that results, which achieves `upper`.
        game: The player sees x and encodes it; the decoder's y earns `utility[x, y]`. With `given`
            the best pair earns `lower` less than `target` does as it stands.
    """

    strategies: Strategies
    weights: Array
    approximation: Labelled
    game: DecisionProblem
    _given: Array
    _target: Array

    def _claims_hold(self) -> bool:
        given, target, (encoders, decoders) = self._given, self._target, self.strategies
        prior, utility = np.asarray(self.game.prior), np.asarray(self.game.utility)
        if not (
            is_stochastic(self.weights, (len(encoders),))
            and encoders.shape[1:] == target.shape[:1]
            and decoders.shape == (len(encoders), given.shape[1])
            and is_stochastic(prior, target.shape[:1])
            and utility.shape == target.shape
            and 0 <= utility.min() <= utility.max() <= 1
        ):
            return False
        mixed = np.tensordot(self.weights, self.strategies.channels(given, target.shape[1]), 1)
        own, rival = earnings(given, target, prior, utility)
        return (
            agree(self.approximation, mixed)
            and agree(self.upper, worst_row(target, mixed))
            and agree(self.game.target_utility, own)
            and agree(self.game.given_utility, rival)
            and supports(own - rival, self.lower, self.upper)
        )

    def __repr__(self) -> str:
        return f"ShannonDeficiency({self._summary()})"


@dataclass(frozen=True, eq=False, repr=False)
class ShannonInclusion(Verdict):
    """Whether `given`, with an encoder, a decoder and a shared coin, simulates `target`.

    Attributes:
        deficiency: It decides the order, and holds the strategies that simulate.
    """

    deficiency: ShannonDeficiency

    @property
    def witness(self) -> DecisionProblem | None:
        """If the order fails, a game in which `given` earns less. Else None."""
        return self.deficiency.game if self.holds is False else None

    @property
    def measure(self) -> ShannonDeficiency:
        return self.deficiency
