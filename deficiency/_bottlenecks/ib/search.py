"""Branch and bound on c(q) = Σₓ exp(coefficient[x] + Σ_y κₓ(y) log q_y / β) over a simplex.

Π q_y^κ(y) is concave, so its tangent at a cell's centre, raised to 1/β, is a convex over-estimate,
which peaks at a vertex. The search is depth first against a fixed ceiling, so its memory does not
grow with its budget. `_certificates.information_bottleneck` repeats it in NumPy.
"""

import numpy as np

from deficiency._bottlenecks.ib.certificate import TIE_BREAK
from deficiency._core.types import Array
from deficiency._numerics.dense import combine, multiply
from deficiency._numerics.elementary import fast_exp, fast_log
from deficiency._numerics.runtime import kernel

PROVED, REFUTED, EXHAUSTED = 0, 1, 2
_STACK_CELLS = 10_000_000


@kernel
def _expectations(rows: Array, columns: Array, vector: Array, out: Array) -> None:
    """out = rows @ vector, along whichever axis is long enough to vectorise."""
    if rows.shape[0] >= rows.shape[1]:
        combine(vector, columns, out)
    else:
        multiply(rows, vector, out)


@kernel
def _longest_edge(relative: Array, emphasis: Array) -> tuple[int, int]:
    """The edge along which the tangent errs most: the longest in Fisher's metric."""
    longest, ends, edge = -1.0, (0, 0), 0
    for i in range(len(relative)):
        for j in range(i + 1, len(relative)):
            length = 0.0
            for y in range(len(emphasis)):
                length += emphasis[y] * (relative[i, y] - relative[j, y]) ** 2
            length *= 1 + TIE_BREAK * edge
            edge += 1
            if length > longest:
                longest, ends = length, (i, j)
    return ends


@kernel
def search(
    rows: Array, coefficients: Array, beta: float, corners: Array, most_cells: int, centre: Array
) -> tuple[int, int]:
    """Try to prove c ≤ 1. Return the outcome and the cells used; if REFUTED, c(centre) > 1."""
    n_rows, width = rows.shape
    size, power = len(corners), 1 / beta
    columns = np.ascontiguousarray(rows.T)
    stack = np.empty((max(2, min(2000, _STACK_CELLS // corners.size)), size, width))
    relative, logs, emphasis = np.empty((size, width)), np.empty(width), np.empty(width)
    at_centre, worst_terms = np.empty(n_rows), np.empty(n_rows)
    terms, exponents = np.empty(size * n_rows), np.empty(size * n_rows)
    by_vertex = terms.reshape(size, n_rows)
    centre_by_vertex = exponents.reshape(size, n_rows)
    for v in range(size):
        for y in range(width):
            stack[0, v, y] = corners[v, y]
    top = 0
    for used in range(1, most_cells + 1):
        for y in range(width):
            centre[y] = 0.0
        for v in range(size):
            for y in range(width):
                centre[y] += stack[top, v, y]
        for y in range(width):
            centre[y] = max(centre[y] / size, 1e-300)
            logs[y] = power * fast_log(centre[y])
        _expectations(rows, columns, logs, at_centre)
        for v in range(size):
            for y in range(width):
                relative[v, y] = stack[top, v, y] / centre[y]
            _expectations(rows, columns, relative[v], by_vertex[v])
            for x in range(n_rows):
                centre_by_vertex[v, x] = coefficients[x] + at_centre[x]
        for i in range(len(terms)):
            exponents[i] += power * fast_log(terms[i])
        for i in range(len(terms)):
            terms[i] = fast_exp(exponents[i])
        peak, worst = 0.0, 0
        for v in range(size):
            total = 0.0
            for x in range(n_rows):
                total += by_vertex[v, x]
            if not total <= peak:
                peak, worst = total, v
        if peak <= 1:
            top -= 1
            if top < 0:
                return PROVED, used
            continue
        value = 0.0
        for x in range(n_rows):
            value += fast_exp(coefficients[x] + at_centre[x])
            worst_terms[x] = by_vertex[worst, x]
        if value > 1:
            return REFUTED, used
        if top + 1 == len(stack):
            return EXHAUSTED, used
        _expectations(columns, rows, worst_terms, emphasis)
        left, right = _longest_edge(relative, emphasis)
        for v in range(size):
            for y in range(width):
                stack[top + 1, v, y] = stack[top, v, y]
        for y in range(width):
            middle = (stack[top, left, y] + stack[top, right, y]) / 2
            stack[top, left, y] = stack[top + 1, right, y] = middle
        top += 1
    return EXHAUSTED, most_cells
