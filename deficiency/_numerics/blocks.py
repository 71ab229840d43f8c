"""The linear algebra of one interior-point step, for a stack of independent blocks.

Block b solves   dR / θ − A dU = f,   Aᵀ dR + dU / W = g,   with A of shape (weights, outputs).
The larger of dR and dU is eliminated, and the system for the smaller is factored.
"""

import numpy as np

from deficiency._core.types import Array
from deficiency._numerics.dense import inverse_factors

# Keeping dR is the more accurate on degenerate problems, and this cheap.
_ALWAYS_KEPT = 32


class Blocks:
    def __init__(self, basis: Array, freedom: Array, stiffness: Array) -> None:
        """`freedom` is θ and `stiffness` is W, one row per block."""
        self.basis = basis
        self.freedom, self.stiffness = freedom[:, :, None], stiffness[:, :, None]
        self.keeps_weights = basis.shape[0] <= max(basis.shape[1], _ALWAYS_KEPT)
        kept, inner, outer = (
            (basis, stiffness, freedom) if self.keeps_weights else (basis.T, freedom, stiffness)
        )
        matrices = (kept * inner[:, None, :]) @ kept.T
        diagonal = np.arange(len(kept))
        matrices[:, diagonal, diagonal] += 1 / outer
        self.inverse_factor = inverse_factors(matrices)

    def _divide(self, columns: Array) -> Array:
        return self.inverse_factor.mT @ (self.inverse_factor @ columns)

    def solve(self, f: Array, g: Array) -> tuple[Array, Array]:
        """(dR, dU) for right-hand sides with a trailing axis of columns."""
        if self.keeps_weights:
            weights = self._divide(f + self.basis @ (self.stiffness * g))
            return weights, self.stiffness * (g - self.basis.T @ weights)
        duals = self._divide(g - self.basis.T @ (self.freedom * f))
        return self.freedom * (f + self.basis @ duals), duals

    def summed_response(self, prior: Array) -> Array:
        """Σ_b prior[b] ∂dR/∂f."""
        root = np.sqrt(prior)[:, None, None]
        if self.keeps_weights:
            stacked = (root * self.inverse_factor).reshape(-1, len(self.basis))
            return stacked.T @ stacked
        stacked = self.inverse_factor @ (root * self.basis.T * self.freedom.mT)
        stacked = stacked.reshape(-1, len(self.basis))
        return np.diag(prior @ self.freedom[:, :, 0]) - stacked.T @ stacked
