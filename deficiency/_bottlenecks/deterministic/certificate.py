"""What a partition achieves, and the two lower bounds on the best one."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from deficiency._bottlenecks.deterministic.partitions import best_partition, is_solvable
from deficiency._bottlenecks.ib.certificate import IbCertificate, IbProblem
from deficiency._bottlenecks.problem import Code
from deficiency._bottlenecks.source import posterior_decoder
from deficiency._core.bracket import ROUNDING
from deficiency._core.types import Array, Indices, Method


@dataclass(frozen=True, eq=False)
class PartitionProblem(IbProblem):
    """A partition's rate is H(Z). Nothing is gained by parting equal rows, so they are merged."""

    most_codes: int | None = None

    method: ClassVar[Method] = "dib"

    @cached_property
    def merged(self) -> tuple[Array, Indices]:
        """P(distinct row, y), and each input's distinct row. Inputs of no weight join the first."""
        channel, prior = self.source.channel, self.source.prior
        rows, groups = np.unique(channel[prior > 0], axis=0, return_inverse=True)
        origin = np.zeros(len(channel), np.intp)
        origin[prior > 0] = groups.ravel()
        return np.bincount(origin, prior)[:, None] * rows[:, rows.any(axis=0)], origin

    def admits(self, encoder: Array, decoder: Array) -> bool:
        few = len(decoder) <= (self.most_codes or len(decoder))
        return few and bool(np.isin(encoder, (0, 1)).all())

    def code_of(self, labels: Indices) -> Code:
        """From each distinct row's block. Codes are numbered by their first input."""
        labels = labels[self.merged[1]]
        firsts = np.sort(np.unique(labels, return_index=True)[1])
        encoder = (labels[:, None] == labels[firsts]).astype(float)
        return self.code(encoder, posterior_decoder(self.source, encoder))


@dataclass(frozen=True)
class Exhaustion:
    """No partition does better than `least`. The check runs the dynamic programme again."""

    beta: float
    least: float

    method: ClassVar[Method] = "dib"
    checked: ClassVar[bool] = True

    def bound(self, problem: PartitionProblem) -> float:
        return self.least

    def holds(self, problem: IbProblem) -> bool:
        if not (isinstance(problem, PartitionProblem) and is_solvable(problem.merged[0])):
            return False
        if self.beta >= 1:
            return self.least <= problem.source.information + ROUNDING
        best = best_partition(problem.merged[0], self.beta, problem.most_codes)
        return self.least <= problem.code_of(best).value(self.beta) + ROUNDING


@dataclass(frozen=True, eq=False)
class Relaxation:
    """A partition is one of the IB's encoders, so the IB's bound holds for it."""

    of_ib: IbCertificate

    method: ClassVar[Method] = "dib"

    @property
    def beta(self) -> float:
        return self.of_ib.beta

    @property
    def checked(self) -> bool:
        return self.of_ib.checked

    def bound(self, problem: PartitionProblem) -> float:
        return self.of_ib.bound(problem)

    def holds(self, problem: PartitionProblem) -> bool:
        return self.of_ib.holds(problem)


class QuantiserProblem(PartitionProblem):
    """The IB with few codes at β = 0. I(Z;Y) is convex in the encoder, so a partition is best."""

    method: ClassVar[Method] = "ib"


class QuantiserExhaustion(Exhaustion):
    method: ClassVar[Method] = "ib"

    def holds(self, problem: IbProblem) -> bool:
        return self.beta == 0 and super().holds(problem)
