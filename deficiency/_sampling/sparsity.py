"""When a table is too sparse to be resampled.

A resample never fills an empty cell. By Good and Turing's estimate, the population's mass in such
cells is about the share of the observations that are alone in their cell. That hidden mass matters
once it passes the sampling error.
"""

import math
import warnings

from deficiency._core.types import Array
from deficiency._sampling.errors import information_error

_LEAST_OBSERVATIONS = 50


class SparseTableWarning(UserWarning):
    """A table has too few counts for an interval or a p-value to be reliable."""


def _sampling_error(counts: Array) -> float:
    """The standard error of a share of one half, or that of I(X;Y) if it is less.

    The second is far less for an accurate classifier, where only the few errors vary.
    """
    of_a_share = 0.5 / math.sqrt(counts.sum())
    observed = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(observed.shape) == 1:  # Counts of one variable have no I(X;Y).
        return of_a_share
    return min(of_a_share, information_error(observed, uniform=False))


def warn_if_sparse(counts: Array, name: str) -> None:
    size, lone = int(counts.sum()), int((counts == 1).sum())
    if size < _LEAST_OBSERVATIONS or lone / size > _sampling_error(counts):
        warnings.warn(
            f"{name} is sparse, with {size:,} observations and {lone:,} cells seen once, so its "
            "sampling error is unreliable. Merge rare rows or columns, or gather more",
            SparseTableWarning,
            stacklevel=3,
        )
