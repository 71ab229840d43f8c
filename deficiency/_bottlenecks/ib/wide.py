"""`codes.climb` for wide tables, where matrix products repay moving many codes at once."""

import numpy as np

from deficiency._core.information import normalised, row_dot
from deficiency._core.types import Array

# Far above underflow even when multiplied, since subnormal numbers are slow.
_LEAST_ENTRY, _LEAST_LOG = 1e-200, -100.0
_BATCH_CELLS = 50_000


def _pull(columns: Array, coefficients: Array, beta: float, codes: Array) -> tuple[Array, Array]:
    """log c at each code, and the mean of the rows weighted by their terms in c."""
    terms = np.log(codes) @ columns
    terms *= 1 / beta
    terms += coefficients
    top = terms.max(axis=1, keepdims=True)
    terms -= top
    np.exp(np.maximum(terms, _LEAST_LOG, out=terms), out=terms)
    totals = terms.sum(axis=1, keepdims=True)
    pulled = terms @ columns.T
    pulled /= totals
    return (top + np.log(totals))[:, 0], np.maximum(pulled, _LEAST_ENTRY, out=pulled)


def _leap(codes: Array, once: Array, twice: Array) -> Array:
    """Varadhan and Roland's squared extrapolation."""
    change, turn, scale = once - codes, twice - 2 * once + codes, codes + once + twice
    ratios = row_dot(change / scale, change) / (row_dot(turn / scale, turn) + 1e-300)
    stride = np.clip(np.sqrt(ratios), 1, 1e3)[:, None]
    return normalised(np.maximum(codes + stride * (2 * change + stride * turn), twice / 100))


def _climb_batch(
    columns: Array, coefficients: Array, beta: float, codes: Array, rounds: int, tol: float
) -> Array:
    heights, once = _pull(columns, coefficients, beta, codes)
    moving = np.arange(len(codes))
    for _ in range(rounds):
        after_one, twice = _pull(columns, coefficients, beta, once)
        leap = _leap(codes[moving], once, twice)
        after_leap, landed = _pull(columns, coefficients, beta, leap)
        plain = after_leap < after_one
        leap[plain], landed[plain], after_leap[plain] = once[plain], twice[plain], after_one[plain]
        gaining = beta * (after_leap - heights[moving]) >= tol
        codes[moving], heights[moving] = leap, after_leap
        moving, once = moving[gaining], landed[gaining]
        if len(moving) == 0:
            break
    return beta * heights


def climb_together(
    columns: Array, coefficients: Array, beta: float, codes: Array, rounds: int, tol: float
) -> Array:
    size = max(32, _BATCH_CELLS // max(columns.shape))
    batches = (codes[i : i + size] for i in range(0, len(codes), size))
    return np.concatenate(
        [_climb_batch(columns, coefficients, beta, b, rounds, tol) for b in batches]
    )
