"""The smallest problem that has the same IB."""

from typing import NamedTuple

import numpy as np

from deficiency._bottlenecks.source import Source
from deficiency._core.information import normalised, row_dot, safe_log
from deficiency._core.labels import frozen
from deficiency._core.types import Array, Indices

_MOST_OVERLAP_WORK = 20_000_000
_ULP = 1e-15


class Core(NamedTuple):
    """An IB problem without repeated rows, rows of weight 0, or outputs that X does not affect.

    The original optimum at β is `share` times this one's at β / `share`.
    """

    rows: Array
    prior: Array
    share: float
    # For each original row, its row here; arbitrary for a row of weight 0.
    origin: Indices
    # At least the largest D(wκ ‖ ŵκ) / D(w ‖ ŵ).
    contraction: float
    entropies: Array

    def scores(self, offsets: Array, beta: float) -> Array:
        """s, for which c(q) = Σₓ exp((sₓ + Σ_y κₓ(y) log q_y) / β)."""
        return beta * np.log(self.prior) + offsets + self.entropies


def contraction_bound(rows: Array) -> float:
    """1 − B², where B = Σ_y √(κₓ κₓ′) is the overlap of the two rows that overlap least."""
    if len(rows) * rows.size > _MOST_OVERLAP_WORK:
        return 1.0
    roots = np.sqrt(rows)
    return min(1 - float((roots @ roots.T).min()) ** 2 + _ULP * (rows.shape[1] + 10), 1.0)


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
    rows = np.ascontiguousarray(normalised(rows[:, kept]))
    entropies = frozen(-row_dot(rows, safe_log(rows)))
    return Core(frozen(rows), frozen(prior), share, origin, contraction_bound(rows), entropies)
