"""Small dense linear algebra, where a BLAS call would cost more than the arithmetic.

Cholesky factors are lower triangular and hold the reciprocal of each diagonal entry.
"""

import math

import numpy as np

from deficiency._core.types import Array
from deficiency._numerics.runtime import inlined, kernel

# A pivot below this share of its diagonal entry is rounding noise. Raising it keeps the factor
# finite, and the next Newton step absorbs the error.
_PIVOT_FLOOR = 1e-15


@inlined
def multiply(matrix: Array, vector: Array, out: Array) -> None:
    """out = matrix @ vector."""
    for i in range(matrix.shape[0]):
        total = 0.0
        for j in range(matrix.shape[1]):
            total += matrix[i, j] * vector[j]
        out[i] = total


@inlined
def combine(vector: Array, matrix: Array, out: Array) -> None:
    """out = vector @ matrix."""
    for j in range(matrix.shape[1]):
        out[j] = 0.0
    for i in range(matrix.shape[0]):
        weight = vector[i]
        for j in range(matrix.shape[1]):
            out[j] += weight * matrix[i, j]


@inlined
def factor_row(factor: Array, row: int) -> None:
    """Turn one row of a symmetric matrix into its Cholesky row, the rows above being done."""
    diagonal = factor[row, row]
    pivot = diagonal
    for j in range(row):
        total = factor[row, j]
        for k in range(j):
            total -= factor[row, k] * factor[j, k]
        total *= factor[j, j]
        factor[row, j] = total
        pivot -= total * total
    factor[row, row] = 1 / math.sqrt(max(abs(pivot), _PIVOT_FLOOR * diagonal, 1e-280))


@inlined
def remove_row(factor: Array, size: int, row: int) -> None:
    """Update a factor for the loss of one row and column, by Givens rotations."""
    for i in range(row, size - 1):
        for j in range(i + 1):
            factor[i, j] = factor[i + 1, j]
        factor[i, i + 1] = 1 / factor[i + 1, i + 1]
    for j in range(row, size - 1):
        scale = 1 / math.sqrt(factor[j, j] ** 2 + factor[j, j + 1] ** 2)
        cosine, sine = factor[j, j] * scale, factor[j, j + 1] * scale
        factor[j, j] = scale
        for i in range(j + 1, size - 1):
            left, right = factor[i, j], factor[i, j + 1]
            factor[i, j] = cosine * left + sine * right
            factor[i, j + 1] = cosine * right - sine * left


@inlined
def solve_factored(factor: Array, size: int, vector: Array) -> None:
    """Overwrite `vector` with (L Lᵀ)⁻¹ vector."""
    for i in range(size):
        total = vector[i]
        for j in range(i):
            total -= factor[i, j] * vector[j]
        vector[i] = total * factor[i, i]
    for i in range(size - 1, -1, -1):
        value = vector[i] * factor[i, i]
        vector[i] = value
        for j in range(i):
            vector[j] -= value * factor[i, j]


@kernel
def inverse_factors(matrices: Array) -> Array:
    """L⁻¹ for each matrix L Lᵀ of a stack, which is overwritten."""
    inverses = np.zeros(matrices.shape)
    for block in range(matrices.shape[0]):
        factor, inverse = matrices[block], inverses[block]
        for i in range(len(factor)):
            factor_row(factor, i)
            for k in range(i):
                weight = factor[i, k] * factor[i, i]
                for j in range(k + 1):
                    inverse[i, j] -= weight * inverse[k, j]
            inverse[i, i] = factor[i, i]
    return inverses
