"""The lower bound on the information bottleneck, and its check by branch and bound.

Offsets a are feasible at β if c(q) = Σₓ πₓ exp((aₓ − KL(κₓ‖q)) / β) ≤ 1 for every distribution q.
The IB is then at least Σₓ πₓ aₓ.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from deficiency._bottlenecks.problem import Problem
from deficiency._bottlenecks.source import Source
from deficiency._core.information import expected_logs, information, normalised, row_dot, safe_log
from deficiency._core.types import Array, Indices, Method

# Scales each edge's length a little differently, so that symmetric cells split the same way
# here as in the compiled search.
TIE_BREAK = 1e-6
_BATCH_CELLS = 200_000


class Core(NamedTuple):
    """An IB problem without repeated rows, rows of weight 0, or outputs that X does not affect.

    The original optimum at β is `share` times this one's at β / `share`.
    """

    rows: Array
    prior: Array
    share: float
    # For each original row, its row here; arbitrary for a row of weight 0.
    origin: Indices

    @property
    def n_corners(self) -> int:
        return min(self.rows.shape)

    @property
    def corners(self) -> Array:
        """A simplex that holds the hull of the rows, where c peaks."""
        n_rows, n_outputs = self.rows.shape
        return self.rows.copy() if n_rows <= n_outputs else np.eye(n_outputs)


def core_of(source: Source) -> Core:
    used = source.prior > 0
    rows, inverse = np.unique(source.channel[used], axis=0, return_inverse=True)
    origin = np.zeros(len(used), dtype=np.intp)
    origin[used] = inverse.ravel()
    prior = np.bincount(origin, source.prior).astype(np.float64)
    varying = np.ptp(rows, axis=0) > 4e-16 * rows.max(axis=0)
    masses = rows[:, varying].sum(axis=1)
    # Rescaling is exact only if every row leaves the same mass, which rounding can hide.
    if masses.min() > 0 and np.ptp(masses) <= 1e-14 * masses.max():
        kept, share = varying, float(masses.mean())
    else:
        kept, share = rows.any(axis=0), 1.0
    return Core(np.ascontiguousarray(normalised(rows[:, kept])), prior, share, origin)


class IbProblem(Problem):
    """Each code's own prediction is scored, so the sufficiency is I(Z;Y) at most."""

    method = "ib"
    steepest = 1.0  # I(Z;Y) ≤ I(X;Z).

    def deficiency(self, encoder: Array, decoder: Array) -> float:
        channel, prior = self.source.channel, self.source.prior
        joint = encoder.T @ (channel * prior[:, None])
        gain = expected_logs(joint, decoder).sum() - joint.sum(axis=0) @ safe_log(prior @ channel)
        return max(self.source.information - float(gain), 0.0)


def log_coefficients(core: Core, offsets: Array, beta: float) -> Array:
    """log of the coefficient of Π_y q_y^(κₓ(y) / β) in c(q)."""
    return np.log(core.prior) + (offsets - row_dot(core.rows, safe_log(core.rows))) / beta


def is_feasible(core: Core, offsets: Array, beta: float, most_cells: int) -> bool:
    """Show c ≤ 1 by splitting simplices until a convex over-estimate is ≤ 1 at every vertex."""
    rows, ceiling = core.rows, math.exp(min(1e-12 / beta, 1))
    coefficients = log_coefficients(core, offsets, beta)
    size = core.n_corners
    first, second = np.triu_indices(size, 1)
    batch = max(1, _BATCH_CELLS // (size * (len(rows) + size * rows.shape[1])))
    pending = [core.corners[None]]
    while pending:
        cells = pending.pop()
        if len(cells) > batch:
            pending.append(cells[batch:].copy())
            cells = cells[:batch]
        most_cells -= len(cells)
        centres = np.maximum(cells.mean(axis=1), 1e-300)
        at_centre = coefficients + np.log(centres) @ rows.T / beta
        if most_cells < 0 or not np.exp(at_centre).sum(axis=1).max() <= ceiling:
            return False
        relative = cells / centres[:, None]
        tangents = (relative.reshape(-1, rows.shape[1]) @ rows.T).reshape(len(cells), size, -1)
        exponents = at_centre[:, None] + np.log(np.maximum(tangents, 1e-300)) / beta
        terms = np.exp(np.clip(exponents, -300, 300))
        peaks = terms.sum(axis=2)
        unsettled = np.flatnonzero(~(peaks.max(axis=1) <= ceiling))
        if len(unsettled) == 0:
            continue
        if size == 1:
            return False
        emphasis = terms[unsettled, peaks[unsettled].argmax(axis=1)] @ rows
        relative, cells = relative[unsettled], cells[unsettled]
        lengths = row_dot((relative[:, first] - relative[:, second]) ** 2, emphasis[:, None])
        longest = (lengths * (1 + TIE_BREAK * np.arange(len(first)))).argmax(axis=1)
        each, left, right = np.arange(len(cells)), first[longest], second[longest]
        halves = np.stack([cells, cells])
        halves[0, each, left] = halves[1, each, right] = (
            cells[each, left] + cells[each, right]
        ) / 2
        pending.append(halves.reshape(-1, *cells.shape[1:]))
    return True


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
        return total + sum(
            w * c.bound(IbProblem(part)) for (w, part), c in zip(within, rest, strict=True)
        )

    def holds(self, source: Source, beta: float) -> bool:
        parts = [part for _, part in chain_parts(source, self.groups)]
        return (
            0 <= self.inner <= beta < 1
            and [c.beta for c in self.parts] == chain_betas(beta, self.inner, len(parts))
            and all(c.holds(IbProblem(part)) for c, part in zip(self.parts, parts, strict=True))
        )


@dataclass(frozen=True, eq=False)
class IbCertificate:
    """The best of several bounds on the IB at `beta`, of which β I(X;Y) is always one.

    Attributes:
        offsets: Feasible offsets for the distinct rows, or None.
        cells: How many simplices it took to show them feasible.
        chain: Certificates for smaller problems on groups of outputs, or None.
    """

    beta: float
    offsets: Array | None = None
    cells: int = 0
    chain: Chain | None = None

    method: ClassVar[Method] = "ib"

    def bound(self, problem: Problem, core: Core | None = None) -> float:
        source = problem.source
        core = core or core_of(source)
        bounds = [min(self.beta / core.share, 1) * source.information]
        if self.chain is not None:
            bounds.append(self.chain.bound(source))
        if self.offsets is not None:
            bounds.append(core.share * float(core.prior @ self.offsets))
        return max(bounds)

    def holds(self, problem: Problem) -> bool:
        source = problem.source
        if self.chain is not None and not self.chain.holds(source, self.beta):
            return False
        if self.offsets is None:
            return True
        core = core_of(source)
        return (
            self.offsets.shape == core.prior.shape
            and 0 < self.beta <= core.share
            and is_feasible(core, self.offsets, self.beta / core.share, 4 * self.cells + 1000)
        )
