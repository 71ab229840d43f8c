"""Loops that are written once, and are vectorised by both Numba and NumPy.

    for i in each(len(x)):
        out[i] = larger(x[i], 0.0) * y[i]

Compiled, this is an ordinary loop. In Python `each` yields one slice, so the body runs once, on
whole arrays. The body must therefore not branch, and no pass may depend on another. In Python
`x[i]` is a view, so it must not be read again after `x[i]` has been assigned.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from deficiency._numerics.compilation import in_numpy, inlined


@in_numpy(lambda count: (slice(count),))
@inlined
def each(count: int) -> Iterable[Any]:
    return range(count)


@in_numpy(np.maximum)
@inlined
def larger(first: Any, second: Any) -> Any:
    return first if first > second else second


@in_numpy(np.minimum)
@inlined
def smaller(first: Any, second: Any) -> Any:
    return first if first < second else second


@in_numpy(np.where)
@inlined
def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    return if_true if condition else if_false
