"""Distributions in exact fractions."""

from fractions import Fraction
from numbers import Rational
from typing import Any

import numpy as np

from deficiency._core.labels import as_pandas
from deficiency._core.types import Array, Indices

# Denominators to round to, the simplest first.
DENOMINATORS = (*range(1, 13), 16, 20, 50, *(10**power for power in range(2, 10)))


def rounded_counts(rows: Array, denominator: int) -> Indices:
    """Whole numbers near `denominator` times each distribution, which sum to `denominator`."""
    counts, remainders = np.divmod(rows * denominator, 1)
    ranks = (-remainders).argsort(axis=-1, kind="stable").argsort(axis=-1)
    lacking = denominator - counts.sum(axis=-1, keepdims=True)
    return (counts + (ranks < lacking)).astype(np.intp)


def as_fractions(weights: Any) -> np.ndarray:
    """Whole numbers or Fractions, with each row divided by its sum."""
    cells = np.array(as_pandas(weights), dtype=object)
    cells = np.frompyfunc(lambda each: Fraction(int(each.numerator), int(each.denominator)), 1, 1)(
        cells
    )
    return cells / cells.sum(axis=-1, keepdims=True)


def are_fractions(*tables: Any) -> bool:
    """Whether every entry is a Fraction or a whole number, and some are Fractions."""
    arrays = [np.asarray(as_pandas(each)) if _is_plain(each) else np.zeros(1) for each in tables]
    return any(each.dtype == object for each in arrays) and all(
        isinstance(entry, Rational) for each in arrays for entry in each.flat
    )


def _is_plain(table: Any) -> bool:
    return isinstance(table, list | tuple | np.ndarray) or hasattr(table, "columns")
