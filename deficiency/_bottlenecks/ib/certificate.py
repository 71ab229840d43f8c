"""What a code achieves in the information bottleneck, and the lower bounds on the optimum.

Offsets a are feasible at β if c(q) = Σₓ πₓ exp((aₓ − KL(κₓ‖q)) / β) ≤ 1 for every distribution q.
The IB is then at least Σₓ πₓ aₓ.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from deficiency._bottlenecks.ib.cells import LARGEST_DUAL, Boxes, Simplices
from deficiency._bottlenecks.ib.core import Core, core_of
from deficiency._bottlenecks.problem import Problem
from deficiency._bottlenecks.source import Source
from deficiency._core.cover import Batch, is_covered
from deficiency._core.information import expected_logs, information, normalised, safe_log
from deficiency._core.types import Array, Indices, Method

# The cells' bounds divide by β, and would overflow below this.
_LEAST_BETA = 1e-200


class IbProblem(Problem):
    """Each code's own prediction is scored, so the sufficiency is I(Z;Y) at most."""

    method: ClassVar[Method] = "ib"

    @property
    def n_samples(self) -> int:
        return 1

    @cached_property
    def core(self) -> Core:
        return core_of(self.source)

    def deficiency(self, encoder: Array, decoder: Array) -> float:
        channel, prior = self.source.channel, self.source.prior
        joint = encoder.T @ (channel * prior[:, None])
        gain = expected_logs(joint, decoder).sum() - joint.sum(axis=0) @ safe_log(prior @ channel)
        return max(self.source.information - float(gain), 0.0)


def chain_parts(source: Source, groups: Indices) -> list[tuple[float, Source]]:
    """The problem of predicting Y's group, then that of predicting Y within each, with weights."""

    def part(joint: Array) -> tuple[float, Source]:
        joint = joint[joint.any(axis=1)]
        if len(joint) == 0:
            return 0.0, Source(np.ones((1, 1)), np.ones(1), 0.0)
        channel, prior = np.ascontiguousarray(normalised(joint)), normalised(joint.sum(axis=1))
        return float(joint.sum()), Source(channel, prior, information(channel, prior))

    joint = source.prior[:, None] * source.channel
    within = [joint[:, groups == group] for group in np.unique(groups)]
    return [part(np.stack([block.sum(axis=1) for block in within], axis=1)), *map(part, within)]


def chain_betas(beta: float, inner: float, n_parts: int) -> list[float]:
    return [(beta - inner) / (1 - inner)] + [inner] * (n_parts - 1)


@dataclass(frozen=True, eq=False)
class Chain:
    """With G the group of Y, and V the optimum of each smaller IB, the chain rule gives

    V(β) ≥ b I(X;G) + (1 − b) V_G((β − b) / (1 − b)) + Σ_g P(g) V_g(b),   for b = `inner` ≤ β.
    """

    groups: Indices
    inner: float
    parts: tuple["IbCertificate", ...]

    def bound(self, source: Source) -> float:
        (_, coarse), *within = chain_parts(source, self.groups)
        first, *rest = self.parts
        total = self.inner * coarse.information + (1 - self.inner) * first.bound(IbProblem(coarse))
        for (weight, part), certificate in zip(within, rest, strict=True):
            total += weight * certificate.bound(IbProblem(part))
        return total

    def holds(self, source: Source, beta: float) -> bool:
        groups = np.asarray(self.groups)
        if groups.dtype.kind not in "iu" or groups.shape != source.channel.shape[1:]:
            return False
        parts = [part for _, part in chain_parts(source, groups)]
        return (
            0 <= self.inner <= beta < 1
            and [c.beta for c in self.parts] == chain_betas(beta, self.inner, len(parts))
            and all(c.holds(IbProblem(part)) for c, part in zip(self.parts, parts, strict=True))
        )


class Account(NamedTuple):
    """A search's splits and dual points, which `replay` hands over in batches."""

    shape: type[Boxes] | type[Simplices]
    replay: Callable[[], Iterable[Batch]]
    checked: bool


@dataclass(frozen=True, eq=False)
class IbCertificate:
    """The best of several bounds on the IB at `beta`.

    One needs no search: I(Z;Y) ≤ η I(X;Z), with η the channel's contraction, gives (β / η) I(X;Y).

    Attributes:
        offsets: Feasible offsets for the distinct rows, or None.
        cells: How many cells it took to show them feasible.
        account: How it was shown.
        chain: Certificates for smaller problems on groups of outputs, or None.
    """

    beta: float
    offsets: Array | None = None
    cells: int = 0
    account: Account | None = None
    chain: Chain | None = None

    method: ClassVar[Method] = "ib"

    @property
    def checked(self) -> bool:
        parts = self.chain.parts if self.chain else ()
        return (self.account is None or self.account.checked) and all(p.checked for p in parts)

    def bound(self, problem: IbProblem) -> float:
        source, core = problem.source, problem.core
        bounds = [min(self.beta / (core.share * core.contraction), 1) * source.information]
        if self.chain is not None:
            bounds.append(self.chain.bound(source))
        if self.offsets is not None:
            bounds.append(core.share * float(core.prior @ self.offsets))
        return max(bounds)

    def holds(self, problem: IbProblem) -> bool:
        if self.chain is not None and not self.chain.holds(problem.source, self.beta):
            return False
        if self.offsets is None:
            return self.beta >= 0
        core, beta = problem.core, self.beta / problem.core.share
        if self.account is None or self.offsets.shape != core.prior.shape:
            return False
        if not _LEAST_BETA < beta <= core.contraction:
            return False
        if not np.abs(self.offsets).max() <= LARGEST_DUAL:
            return False
        return is_covered(self.account.shape(core, self.offsets, beta), self.account.replay())
