"""The Newton system of each block, on its own.

With A the basis, a block solves   dR / θ − A dU = f,   Aᵀ dR + dU / W = g.
The longer of dR and dU is eliminated, and the matrix that is left for the shorter is factored.
"""

from typing import NamedTuple

import numpy as np

from deficiency._core.types import Array
from deficiency._numerics.compilation import bare
from deficiency._numerics.dense import dots, fill, invert_factor, product, weighted_sum
from deficiency._numerics.interior.program import Program

# Keeping dR is the more accurate on degenerate problems, so it is kept wherever that is cheap.
_CHEAP_WIDTH, _CHEAP_CELLS = 32, 1_000_000


class Blocks(NamedTuple):
    """`kept` is A or Aᵀ, with a row for each unknown that is kept.

    Attributes:
        turned: `kept.T` as a copy, which BLAS multiplies faster than a view.
        freedom: θ, for each block.
        stiffness: W, for each block.
        factors: L⁻¹ for each block's matrix L Lᵀ.
        oblong: Scratch, shaped like `kept`.
        short: Scratch, for two vectors of kept unknowns.
    """

    keeps_weights: bool
    kept: Array
    turned: Array
    freedom: Array
    stiffness: Array
    factors: Array
    oblong: Array
    short: Array


def room_for_blocks(problem: Program) -> Blocks:
    n_blocks, (width, n_outputs) = len(problem.importance), problem.basis.shape
    cheap = width <= _CHEAP_WIDTH and n_blocks * width**2 <= _CHEAP_CELLS
    keeps_weights = width <= n_outputs or cheap
    kept, turned = problem.basis, np.array(problem.basis.T, order="C")
    if not keeps_weights:
        kept, turned = turned, kept
    size = len(kept)
    diagonals = np.empty((n_blocks, width)), np.empty((n_blocks, n_outputs))
    scratch = np.empty(kept.shape), np.empty((2, size))
    return Blocks(
        keeps_weights, kept, turned, *diagonals, np.empty((n_blocks, size, size)), *scratch
    )


@bare
def factor_blocks(blocks: Blocks) -> None:
    """Factor diag(1/θ) + A diag(W) Aᵀ or, if dU is kept, diag(1/W) + Aᵀ diag(θ) A."""
    kept, scaled = blocks.kept, blocks.oblong
    own = blocks.freedom if blocks.keeps_weights else blocks.stiffness
    other = blocks.stiffness if blocks.keeps_weights else blocks.freedom
    for b in range(len(own)):
        for i in range(kept.shape[0]):
            for j in range(kept.shape[1]):
                scaled[i, j] = kept[i, j] * other[b, j]
        matrix = blocks.factors[b]
        product(scaled, blocks.turned, matrix)
        for i in range(len(kept)):
            matrix[i, i] += 1 / own[b, i]
        invert_factor(matrix, blocks.short[0], blocks.short[1])


@bare
def solve_block(blocks: Blocks, b: int, f: Array, g: Array) -> None:
    """Overwrite f with dR, and g with dU."""
    kept, short = blocks.kept, blocks.short[0]
    own, other = (f, g) if blocks.keeps_weights else (g, f)
    scale = blocks.stiffness[b] if blocks.keeps_weights else blocks.freedom[b]
    sign = 1.0 if blocks.keeps_weights else -1.0
    for j in range(len(other)):
        other[j] *= scale[j]
    dots(kept, other, short)
    for i in range(len(own)):
        own[i] += sign * short[i]
    dots(blocks.factors[b], own, short)
    weighted_sum(short, blocks.factors[b], own)
    through = blocks.oblong[0]
    weighted_sum(own, kept, through)
    for j in range(len(other)):
        other[j] -= sign * scale[j] * through[j]


@bare
def solve_for_ones(blocks: Blocks, weights: Array, duals: Array) -> None:
    """Each block's (dR, dU) at f = 1 and g = 0, which is its response to its own multiplier."""
    for b in range(len(weights)):
        fill(weights[b], 1.0)
        fill(duals[b], 0.0)
        solve_block(blocks, b, weights[b], duals[b])
