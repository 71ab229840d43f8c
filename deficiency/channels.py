"""Named channels, and ways to build others. `channel[x, y] = P(y given x)`."""

from __future__ import annotations

import numpy as np

from deficiency._core.binning import binned
from deficiency._core.checks import as_count, as_number
from deficiency._core.compound import merged, power, product
from deficiency._core.types import Array

__all__ = ["bec", "binned", "bsc", "merged", "power", "product", "symmetric", "z_channel"]


def bsc(p: float) -> Array:
    """The binary symmetric channel, which flips a bit with probability `p`.

    Examples:
        >>> import deficiency as dfc
        >>> dfc.channels.bsc(0.25).tolist()
        [[0.75, 0.25], [0.25, 0.75]]
    """
    return symmetric(2, p)


def bec(e: float) -> Array:
    """The binary erasure channel, which erases with probability `e`. Outputs: 0, erased, 1.

    Examples:
        >>> import deficiency as dfc
        >>> dfc.channels.bec(0.25).tolist()
        [[0.75, 0.25, 0.0], [0.0, 0.25, 0.75]]
    """
    e = as_number(e, "e", most=1)
    return np.array([[1 - e, e, 0], [0, e, 1 - e]])


def z_channel(p: float) -> Array:
    """The Z-channel: 0 arrives intact, and 1 turns into 0 with probability `p`.

    Examples:
        >>> import deficiency as dfc
        >>> dfc.channels.z_channel(0.25).tolist()
        [[1.0, 0.0], [0.25, 0.75]]
    """
    p = as_number(p, "p", most=1)
    return np.array([[1, 0], [p, 1 - p]])


def symmetric(n: int, p: float) -> Array:
    """The channel on `n` symbols that errs with probability `p`, evenly over the other symbols.

    Examples:
        >>> import deficiency as dfc
        >>> dfc.channels.symmetric(3, 0.5)[0].tolist()
        [0.5, 0.25, 0.25]
    """
    n, p = as_count(n, "n", least=2), as_number(p, "p", most=1)
    return np.where(np.eye(n, dtype=bool), 1 - p, p / (n - 1))
