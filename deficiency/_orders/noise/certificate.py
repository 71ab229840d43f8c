"""The brackets on a contraction coefficient and on a more-capable deficiency, and their checks."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deficiency._core.bracket import ROUNDING, Maximum, agree, is_stochastic
from deficiency._core.information import information, normalised
from deficiency._core.labels import attach
from deficiency._core.types import Array, Labelled
from deficiency._orders.capacity.certificate import radius
from deficiency._orders.noise.cells import (
    CLEAR,
    NOISE,
    distinct_rows,
    is_resolved,
    prove_capability,
    prove_contraction,
)
from deficiency._orders.pair import Pair
from deficiency._orders.verdict import Verdict

# Weights to give every input where a witness lies in the limit at the boundary, mildest first.
_NEAR_BOUNDARY = (1e-9, 1e-12, 1e-15, 1e-30, 1e-100, 1e-300)
# A pair of priors stands for an infinite ratio once its own is this large.
_TELLING_RATIO = 1e3


def _chi_square(change: Array, output: Array) -> np.float64:
    return ((change[output > 0] / np.sqrt(output[output > 0])) ** 2).sum()


def chi_square_ratio(given: Array, target: Array, prior: Array, direction: Array) -> float:
    """χ²(target) / χ²(given) for a move of the prior, less anything that rounding could explain."""
    given_change, target_change = np.abs(direction @ given), np.abs(direction @ target)
    given_rounding = NOISE * (np.abs(direction) @ given)
    least_target_change = np.maximum(target_change - NOISE * (np.abs(direction) @ target), 0)
    given_output, target_output = prior @ given, prior @ target
    given_moves = given_change > given_rounding
    if not least_target_change.any() or given_moves[given_output == 0].any():
        return 0.0
    target_moves = target_change > CLEAR * np.abs(direction).max() * target.max(axis=0)
    if target_moves[target_output == 0].any() or (target_moves.any() and not given_moves.any()):
        return math.inf
    with np.errstate(all="ignore"):
        most_of_given = _chi_square(given_change + given_rounding, given_output)
        ratio = _chi_square(least_target_change, target_output) / most_of_given
    return float(ratio) if np.isfinite(ratio) else 0.0


def erased(channel: Array, kept: float) -> Array:
    """The channel, with its output replaced by a blank with probability 1 − `kept`."""
    return np.hstack([kept * channel, np.full((len(channel), 1), 1 - kept)])


def erased_pair(given: Array, target: Array, claim: float) -> tuple[Array, Array]:
    return erased(given, min(claim, 1)), erased(target, 1 / max(claim, 1))


def is_provable(given: Array, target: Array) -> bool:
    return is_resolved(given) or np.array_equal(given, target)


class Cover(NamedTuple):
    """A proof by this many cells of priors, which the check builds and bounds again."""

    cells: int

    def proves_contraction(self, given: Array, target: Array, claim: float) -> bool:
        return prove_contraction(given, target, claim, self.cells).proved


class Erasures(NamedTuple):
    """Erasing scales every information. So η ≤ a / b if `given` kept with probability a simulates
    `target` kept with probability b, as it does through this randomizer."""

    randomizer: Array

    def proves_contraction(self, given: Array, target: Array, claim: float) -> bool:
        source, goal = erased_pair(given, target, claim)
        return is_stochastic(self.randomizer, (source.shape[1], goal.shape[1])) and bool(
            (np.abs(source @ self.randomizer - goal) <= NOISE * goal).all()
        )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Contraction(Maximum):
    """The least η with I(U; target's output) ≤ η I(U; given's output), for every U – X.

    Attributes:
        prior: With `direction`, the witness: moving the prior that way changes `target`'s output
            `lower` times as much as `given`'s, in χ².
        direction: It sums to 0.
        certificate: What proves `upper`, or None if that is infinite.
    """

    prior: Labelled
    direction: Labelled
    certificate: Cover | Erasures | None
    _pair: Pair

    @property
    def converged(self) -> bool:
        """Whether the gap is within `tol`, which is relative above 1."""
        return self.gap <= self.tol * max(1, self.lower)

    @property
    def priors(self) -> tuple[Labelled, Labelled]:
        """The witness as a pair (p, p′), with the ratio χ²(p′T ‖ pT) / χ²(p′G ‖ pG).

        If no move from `prior` stays a distribution, they lie just inside the boundary.
        """
        prior, direction = np.array(self.prior), np.asarray(self.direction)

        def longest_step(move: Array) -> float:
            return float((prior[move < 0] / -move[move < 0]).min(initial=1))

        if max(longest_step(direction), longest_step(-direction)) < _NEAR_BOUNDARY[0]:
            prior = self._just_inside(prior, direction)
        move = max(direction, -direction, key=longest_step)  # Either way has the same ratio.
        moved = np.maximum(prior + longest_step(move) * move, 0)
        return attach(prior, self._pair.rows), attach(moved, self._pair.rows)

    def _just_inside(self, prior: Array, direction: Array) -> Array:
        """The mildest step from the boundary that keeps the ratio. Tiny entries need a tiny one."""
        wanted = (_TELLING_RATIO if self.lower == math.inf else self.lower) * (1 - self.tol / 2)

        def kept_ratio(inside: Array) -> float:
            found = chi_square_ratio(self._pair.given, self._pair.target, inside, direction)
            return min(found, wanted)

        return max((normalised(prior + weight) for weight in _NEAR_BOUNDARY), key=kept_ratio)

    def _claims_hold(self) -> bool:
        given, target = self._pair.given, self._pair.target
        prior, direction = np.asarray(self.prior), np.asarray(self.direction)
        if not (is_stochastic(prior, (len(given),)) and direction.shape == prior.shape):
            return False
        balanced = abs(direction.sum()) <= NOISE * np.abs(direction).sum()
        if not (balanced and agree(self.lower, chi_square_ratio(given, target, prior, direction))):
            return False
        if self.certificate is None:
            return self.upper == math.inf
        given, target = distinct_rows(given, target)
        return is_provable(given, target) and self.certificate.proves_contraction(
            given, target, self.upper
        )

    def __repr__(self) -> str:
        target, given = ("×".join(map(str, t.shape)) for t in (self._pair.target, self._pair.given))
        order = f"first argument, target {target}, over the second, given {given}"
        return f"Contraction({order}; {self._summary()})"


class Radius(NamedTuple):
    """No prior gains more than `target`'s capacity, which this centre bounds."""

    centre: Array


def from_contraction(found: Contraction) -> float:
    """I(target) − I(given) ≤ (η − 1) I(given)."""
    most = math.log(min(found._pair.given.shape))
    return math.inf if found.upper == math.inf else max(found.upper - 1, 0) * most


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class CapabilityGap(Maximum):
    """The most by which `target` carries more information than `given`, under any one prior.

    Attributes:
        prior: The prior that achieves `lower`.
        certificate: What proves `upper`.
    """

    prior: Labelled
    certificate: Cover | Contraction | Radius
    _pair: Pair

    def _claims_hold(self) -> bool:
        given, target, prior = self._pair.given, self._pair.target, np.asarray(self.prior)
        if not is_stochastic(prior, (len(given),)):
            return False
        if not agree(self.lower, information(target, prior) - information(given, prior)):
            return False
        proof, claim = self.certificate, self.upper + ROUNDING
        if isinstance(proof, Cover):
            return prove_capability(*distinct_rows(given, target), claim, proof.cells).proved
        if isinstance(proof, Radius):
            fits = is_stochastic(proof.centre, target.shape[1:])
            return fits and radius(target, proof.centre) <= claim
        same = all(map(np.array_equal, proof._pair[:2], (given, target)))
        return same and proof.verify() and from_contraction(proof) <= claim

    def __repr__(self) -> str:
        return f"CapabilityGap({self._summary()})"


@dataclass(frozen=True, eq=False, repr=False)
class LessNoisy(Verdict):
    """Whether `given` tells at least as much as `target` about anything that X depends on.

    Attributes:
        contraction: The coefficient that decides it. The order holds if it is at most 1 + tol.
    """

    contraction: Contraction

    @property
    def witness(self) -> tuple[Labelled, Labelled] | None:
        """If the order fails, two priors that `target` tells apart better. Else None."""
        return self.contraction.priors if self.holds is False else None

    @property
    def measure(self) -> Contraction:
        return self.contraction

    @property
    def _threshold(self) -> float:
        return 1 + self.contraction.tol


@dataclass(frozen=True, eq=False, repr=False)
class MoreCapable(Verdict):
    """Whether `given` tells at least as much as `target` about X, under every prior.

    Attributes:
        deficiency: The largest shortfall. The order holds if it is at most tol.
    """

    deficiency: CapabilityGap

    @property
    def witness(self) -> Labelled:
        """If the order fails, a prior under which `target` carries more. Else None."""
        return self.deficiency.prior if self.holds is False else None

    @property
    def measure(self) -> CapabilityGap:
        return self.deficiency
