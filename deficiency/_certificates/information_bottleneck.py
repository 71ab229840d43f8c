"""The lower bound on the information bottleneck, and its check by branch and bound.

Offsets a are feasible at β if c(q) = Σₓ πₓ exp((aₓ − KL(κₓ‖q)) / β) ≤ 1 for every distribution q.
The IB is then at least Σₓ πₓ aₓ.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deficiency._certificates.bottleneck import DbCertificate, Source
from deficiency._information import normalised, row_dot, safe_log
from deficiency._types import Array, Indices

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
    prior = np.bincount(origin, source.prior)
    varying = np.ptp(rows, axis=0) > 4e-16 * rows.max(axis=0)
    masses = rows[:, varying].sum(axis=1)
    # Rescaling is exact only if every row leaves the same mass, which rounding can hide.
    if masses.min() > 0 and np.ptp(masses) <= 1e-14 * masses.max():
        kept, share = varying, float(masses.mean())
    else:
        kept, share = rows.any(axis=0), 1.0
    return Core(np.ascontiguousarray(normalised(rows[:, kept])), prior, share, origin)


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
        halves[0, each, left] = halves[1, each, right] = (cells[each, left] + cells[each, right]) / 2
        pending.append(halves.reshape(-1, *cells.shape[1:]))
    return True


@dataclass(frozen=True, eq=False)
class IbCertificate:
    """The best of three bounds on the IB at `beta`: β I(X;Y), the DB's, and feasible offsets.

    Attributes:
        offsets: Feasible offsets for the distinct rows, or None.
        cells: How many simplices it took to show them feasible.
        db: A certificate for the DB at the same β, or None.
    """

    beta: float
    offsets: Array | None = None
    cells: int = 0
    db: DbCertificate | None = None

    def bound(self, source: Source, core: Core | None = None) -> float:
        core = core or core_of(source)
        bounds = [min(self.beta / core.share, 1) * source.information]
        if self.db is not None:
            bounds.append(self.db.bound(source))
        if self.offsets is not None:
            bounds.append(core.share * float(core.prior @ self.offsets))
        return max(bounds)

    def holds(self, source: Source) -> bool:
        if self.db is not None and not (self.db.beta == self.beta and self.db.holds(source)):
            return False
        if self.offsets is None:
            return True
        core = core_of(source)
        return (
            self.offsets.shape == core.prior.shape
            and 0 < self.beta <= core.share
            and is_feasible(core, self.offsets, self.beta / core.share, 4 * self.cells + 1000)
        )
