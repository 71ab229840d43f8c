"""How the blocks of an interior-point step are tied together.

Each coupling solves the block equations with the multiplier dλ of its sum-to-one constraints
subtracted from f, and returns (dR, dU, dλ).
"""

import numpy as np

from deficiency._core.types import Array
from deficiency._numerics.blocks import Blocks
from deficiency._numerics.dense import inverse_factors

Step = tuple[Array, Array, Array]


def _solve_one(blocks: Blocks, f: Array, g: Array) -> tuple[Array, Array]:
    weights, duals = blocks.solve(f[:, :, None], g[:, :, None])
    return weights[:, :, 0], duals[:, :, 0]


class Inverse:
    """Applies the inverse of a positive semi-definite matrix, however badly scaled."""

    def __init__(self, matrix: Array) -> None:
        self.factor = inverse_factors(matrix[None].copy())[0]

    def __call__(self, vector: Array) -> Array:
        return self.factor.T @ (self.factor @ vector)


class WithinBlocks:
    """The weights of each block sum to 1: the input side."""

    def __init__(self, blocks: Blocks) -> None:
        self.blocks = blocks
        shapes = blocks.freedom.shape[:2], blocks.stiffness.shape[:2]
        self.weights, self.duals = _solve_one(blocks, np.ones(shapes[0]), np.zeros(shapes[1]))
        self.total = self.weights.sum(axis=1, keepdims=True)

    def solve(self, f: Array, g: Array, shortfall: Array) -> Step:
        weights, duals = _solve_one(self.blocks, f, g)
        multiplier = (weights.sum(axis=1, keepdims=True) - shortfall) / self.total
        return weights - multiplier * self.weights, duals - multiplier * self.duals, multiplier


class ThroughMarginal:
    """The input side with a rate term, which adds β dr / r to every f, where r = π R."""

    def __init__(self, blocks: Blocks, prior: Array, marginal: Array, beta: float) -> None:
        self.rows, self.prior = WithinBlocks(blocks), prior
        units = self.rows.weights
        response = blocks.summed_response(prior) - (units.T * prior) @ (units / self.rows.total)
        self.inverse = Inverse(np.diag(marginal / beta) - response)

    def solve(self, f: Array, g: Array, shortfall: Array) -> Step:
        pull = self.inverse(self.prior @ self.rows.solve(f, g, shortfall)[0])
        return self.rows.solve(f + pull, g, shortfall)


class AcrossBlocks:
    """Each weight sums to 1 over the blocks: the output side."""

    def __init__(self, blocks: Blocks) -> None:
        self.blocks = blocks
        self.inverse = Inverse(blocks.summed_response(np.ones(len(blocks.freedom))))

    def solve(self, f: Array, g: Array, shortfall: Array) -> Step:
        multiplier = self.inverse(_solve_one(self.blocks, f, g)[0].sum(axis=0) - shortfall[0])
        return *_solve_one(self.blocks, f - multiplier, g), multiplier[None]


class PriorResponse:
    """The output side when the prior moves too, which adds `leverage` dπ to g.

    The losses of the rows then fall by Σ_b leverage W (Aᵀ dR), plus `diagonal` dπ.
    """

    def __init__(self, across: AcrossBlocks, leverage: Array, diagonal: Array) -> None:
        blocks = across.blocks
        self.basis, self.slope = blocks.basis, leverage * blocks.stiffness[:, :, 0]
        pushes = leverage[:, :, None] * np.eye(leverage.shape[1])
        weights, _ = blocks.solve(np.zeros(blocks.freedom.shape), pushes)
        direct = np.einsum("bi,bij->ij", self.slope, self.basis.T @ weights)
        spill = across.inverse.factor @ weights.sum(axis=0)
        self.inverse = Inverse((direct + direct.T) / 2 - spill.T @ spill + np.diag(diagonal))
        self.unit = self.inverse(np.ones(len(diagonal)))

    def solve(self, weights: Array, excess: Array, shortfall: float) -> tuple[Array, float]:
        """(dπ, d level) that remove each row's `excess`, given the step `weights` at dπ = 0."""
        prior = self.inverse(excess - (self.slope * (weights @ self.basis)).sum(axis=0))
        level = (prior.sum() - shortfall) / self.unit.sum()
        return prior - level * self.unit, level
