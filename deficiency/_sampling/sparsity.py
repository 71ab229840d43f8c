"""When a table is too sparse to be resampled.

A resample never fills an empty cell. By Good and Turing's estimate, the population's mass in such
cells is about the share of the observations that are alone in their cell. That hidden mass matters
once it passes the sampling error.
"""

import math

from deficiency._core.errors import warn
from deficiency._core.types import Array
from deficiency._sampling.errors import information_error

_LEAST_OBSERVATIONS = 50


class SparseTableWarning(UserWarning):
    """A table has too few counts to be resampled, so an interval or a p-value rules nothing out."""


def _sampling_error(counts: Array) -> float:
    """The standard error of a share of one half, or that of I(X;Y) if it is less.

    The second is far less for an accurate classifier, where only the few errors vary.
    """
    of_a_share = 0.5 / math.sqrt(counts.sum())
    observed = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(observed.shape) == 1:  # Counts of one variable have no I(X;Y).
        return of_a_share
    return min(of_a_share, information_error(observed, uniform=False))


def is_sparse(counts: Array) -> bool:
    size = counts.sum()
    return bool(size < _LEAST_OBSERVATIONS or (counts == 1).sum() / size > _sampling_error(counts))


def can_resample(tables: dict[str, Array], otherwise: str) -> bool:
    """Whether no table is sparse. If one is, a warning says what is given `otherwise`."""
    for name, counts in tables.items():
        if is_sparse(counts):
            warn(
                f"{name} is sparse, with {counts.sum():,.0f} observations and "
                f"{(counts == 1).sum():,} cells seen once, so {otherwise}. Merge rare rows or "
                "columns, or gather more",
                SparseTableWarning,
            )
            return False
    return True
