"""A decomposition, whose parts all follow from one bracket on the shared information."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from deficiency._core.bracket import ROUNDING, Bracket, agree, contradicts
from deficiency._core.information import information, normalised, safe_log
from deficiency._core.types import Array
from deficiency._orders.result import Deficiency


def table_information(table: Array) -> float:
    """I(row; column) of a joint distribution."""
    table = table[table.any(axis=1)]
    return information(normalised(table), table.sum(axis=1))


def informations(joint: Array) -> tuple[float, float, float]:
    """What the first source, the second, and both together tell about the target."""
    tables = joint.sum(axis=1), joint.sum(axis=0), joint.reshape(-1, joint.shape[2])
    first, second, both = map(table_information, tables)
    return first, second, both


def log_totals(u: Array, v: Array) -> Array:
    """logsumexp over s of u[y, s] + v[z, s]."""
    scores = u[:, None] + v
    top = scores.max(axis=2)
    return top + np.log(np.exp(scores - top[..., None]).sum(axis=2))


class Coupling(NamedTuple):
    """For BROJA: a joint with the same two marginals, and tables that bound every such joint."""

    joint: Array
    u: Array
    v: Array

    def shared(self, joint: Array) -> tuple[float, float]:
        """It is I(S;Y) + I(S;Z) less the least I(S;Y,Z) of any such joint."""
        with_first, with_second, target = (
            joint.sum(axis=1),
            joint.sum(axis=0),
            joint.sum(axis=(0, 1)),
        )
        least = (with_first * self.u).sum() + (with_second * self.v).sum()
        least -= target @ safe_log(target) + log_totals(self.u, self.v).max()
        # u may rise by what v falls, and large ones cancel inexactly.
        least -= 2e-15 * (np.abs(self.u).max() + np.abs(self.v).max())
        apart = table_information(with_first) + table_information(with_second)
        together = table_information(self.joint.reshape(-1, len(target)))
        return apart - together, apart - float(least)

    def holds(self, joint: Array, measure: str) -> bool:
        return (
            measure == "broja"
            and self.joint.shape == joint.shape
            and self.joint.min() >= 0
            and all(agree(self.joint.sum(axis=axis), joint.sum(axis=axis)) for axis in (0, 1))
            and (self.u.shape, self.v.shape) == (joint[:, 0].shape, joint[0].shape)
        )


def comparison(joint: Array, measure: str) -> tuple[Array, Array, Array]:
    """(given, target, prior) for the deficiency of the second source for the first."""
    with_first, with_second = joint.sum(axis=1), joint.sum(axis=0)
    if measure == "output":
        with_first, with_second = with_first.T, with_second.T
    with_first, with_second = (table[table.any(axis=1)] for table in (with_first, with_second))
    return normalised(with_second), normalised(with_first), with_first.sum(axis=1)


class Deficiencies(NamedTuple):
    """For the other measures: the KL deficiency of the other source for each source."""

    first: Deficiency
    second: Deficiency

    def shared(self, joint: Array) -> tuple[float, float]:
        first, second, _ = informations(joint)
        return (
            min(first - self.first.upper, second - self.second.upper),
            min(first - self.first.lower, second - self.second.lower),
        )

    def holds(self, joint: Array, measure: str) -> bool:
        return all(
            (found.loss, found.side) == ("kl", measure)
            and all(map(agree, found._pair[:3], comparison(oriented, measure)))  # type: ignore[arg-type]
            and found.verify()
            for found, oriented in zip(self, (joint, joint.swapaxes(0, 1)), strict=True)
        )


class Evidence(NamedTuple):
    joint: Array
    measure: str
    proof: Coupling | Deficiencies

    def brackets(self) -> dict[str, tuple[float, float]] | None:
        """None if the proof claims more than its own witness allows."""
        (low, high), (first, second, both) = self.proof.shared(self.joint), informations(self.joint)
        if contradicts(low, high) or math.isnan(high):
            return None
        # No part is negative.
        most = min(first, second)
        low = min(max(low, first + second - both, 0.0), most)
        high = min(max(high + 1e-14, low), most)
        rest = both - first - second
        return {
            "first": (first - high, first - low),
            "second": (second - high, second - low),
            "shared": (low, high),
            "synergy": (max(rest + low, 0.0), max(rest + high, 0.0)),
        }


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Part(Bracket):
    """One part of a decomposition. The `value`s of the four parts add up to I(S;Y,Z).

    Attributes:
        name: `"first"` or `"second"` for a unique part, `"shared"` or `"synergy"`.
    """

    name: str
    _evidence: Evidence

    @property
    def value(self) -> float:
        """What the witness gives: `upper` for a unique part, and else `lower`."""
        return self.upper if self.name in ("first", "second") else self.lower

    def _claims_hold(self) -> bool:
        joint, measure, proof = self._evidence
        if not proof.holds(joint, measure) or (found := self._evidence.brackets()) is None:
            return False
        lower, upper = found[self.name]
        return self.lower <= lower + ROUNDING and upper <= self.upper + ROUNDING

    def __repr__(self) -> str:
        return f"Part({self.name}, {self._summary()})"


@dataclass(frozen=True, eq=False, repr=False)
class Decomposition:
    """I(S;Y,Z) in four parts, each a bracket.

    Attributes:
        unique: What only the first source tells about the target, and what only the second does.
        shared: What each tells.
        synergy: What they tell only together.
    """

    unique: tuple[Part, Part]
    shared: Part
    synergy: Part

    @property
    def parts(self) -> tuple[Part, ...]:
        """The two unique parts, the shared one and the synergy."""
        return *self.unique, self.shared, self.synergy

    @property
    def information(self) -> float:
        """I(S;Y,Z)."""
        return sum(part.value for part in self.parts)

    @property
    def measure(self) -> str:
        """`"broja"`, `"output"` or `"input"`."""
        return self.shared._evidence.measure

    @property
    def unit(self) -> str:
        """`"nats"` or `"bits"`."""
        return self.shared.unit

    @property
    def witness(self) -> Array | tuple[Deficiency, Deficiency]:
        """For BROJA the minimising joint. Otherwise the two KL deficiencies, with their own."""
        proof = self.shared._evidence.proof
        return proof.joint if isinstance(proof, Coupling) else proof

    @property
    def gap(self) -> float:
        """The widest part's."""
        return max(part.gap for part in self.parts)

    @property
    def converged(self) -> bool:
        """Whether every part is closed."""
        return all(part.converged for part in self.parts)

    def in_bits(self) -> Decomposition:
        """A copy in bits."""
        first, second, shared, synergy = (part.in_bits() for part in self.parts)
        return replace(self, unique=(first, second), shared=shared, synergy=synergy)

    def verify(self) -> bool:
        """Recompute every part's bounds from the joint, with plain NumPy."""
        names = [part.name for part in self.parts]
        return names == ["first", "second", "shared", "synergy"] and all(
            part._evidence is self.shared._evidence and part.verify() for part in self.parts
        )

    def __repr__(self) -> str:
        first, second, shared, synergy = (f"{part.value:.7g}" for part in self.parts)
        state = "" if self.converged else ", converged=False"
        return (
            f"Decomposition({self.measure}, unique=({first}, {second}), shared={shared}, "
            f"synergy={synergy} {self.unit}, gap={self.gap:.2g}{state})"
        )
