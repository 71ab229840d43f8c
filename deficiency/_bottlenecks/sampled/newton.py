"""One damped Newton step on Φ = loss(e, d) + β I(X;Z), in the logarithms of e and d.

The encoder is e[x, z], the decoder d[z, y], the prior π and the channel κ. `tangent` writes the
loss as a sum over quadrature nodes s, whose step is h:

    loss = Σ πₓ h κ[x, y] Lᴹ + constant,   L = 1 − Σ_z e[x, z] ℓ[y, z],   ℓ = 1 − exp(−s d[z, y]).

Write W and W′ for the first and second derivatives of h κ Lᴹ in L, and ℓ′ and ℓ″ for those of ℓ in
log d. The marginal r of Z is made an unknown of its own, so that rows of e interact only through
the *shared* step v = (Δ log r, Δ log d). Row x's step uₓ = Δ log eₓ and its multiplier λₓ solve

    (Hₓ diag(eₓ) + (β + δ) I) uₓ + λₓ 1 = −gₓ − Cₓ v,      eₓ · uₓ = 0.

Here gₓ is the gradient of Φ / πₓ in eₓ, Hₓ = Σ W′ ℓ ℓᵀ is the loss's Hessian, Cₓ is the derivative
of gₓ in the shared unknowns, and δ is Levenberg and Marquardt's damping. Let Kₓ map a right-hand
side to uₓ. Eliminating every row leaves the Schur complement

    (S + δ D − Σₓ πₓ Cₓᵀ diag(eₓ) Kₓ Cₓ) v = −G + Σₓ πₓ Cₓᵀ diag(eₓ) Kₓ gₓ,

where G and S are the gradient and Hessian of Φ in the shared unknowns, and D is a diagonal scaling.
Φ is not convex, so some diagonals are enlarged, and the caller checks that a step descends.
"""

import numpy as np

from deficiency._bottlenecks.sampled.tangent import LARGEST_EXPONENT, Tangent
from deficiency._core.types import Array

# The weight of a quadratic penalty that keeps each decoder row's sum at 1.
_SUM_PENALTY = 1e5
# However small the curvature, an entry's own gradient moves its logarithm by at most about this.
_LONGEST_LOG_STEP = 3
# Added to the Schur complement once its diagonal is 1.
_RIDGE = 1e-11


def _weighted_products(weights: Array, left: Array, right: Array) -> Array:
    """Σ_k weights[y, x, k] left[y, z, k] right[y, w, k], as (y, x, z, w)."""
    n_outputs, n_codes, n_nodes = left.shape
    products = (left[:, :, None] * right[:, None]).reshape(n_outputs, -1, n_nodes)
    return (weights @ products.mT).reshape(n_outputs, -1, n_codes, n_codes)


def _exponents(tangent: Tangent, decoder: Array) -> Array:
    """s d, as (y, z, node)."""
    return np.minimum(decoder.T[:, :, None] * tangent.nodes, LARGEST_EXPONENT)


def decay_derivatives(tangent: Tangent, decoder: Array) -> Array:
    """ℓ′ = s d exp(−s d), as (y, z, node)."""
    return _exponents(tangent, decoder) * (1 - tangent.decayed)


class NewtonSystem:
    """The derivatives of Φ at a code. With `fixed`, the decoder is not among the unknowns.

    Attributes:
        row_gradient: g, as (x, z).
        row_hessian: H, as (x, z, z).
        coupling: C, as (x, z, shared unknown).
        shared_gradient: G.
        shared_hessian: S.
        shared_scaling: The diagonal of D.
    """

    def __init__(
        self,
        tangent: Tangent,
        prior: Array,
        beta: float,
        n_samples: int,
        code: tuple[Array, Array],
        fixed: bool,
    ) -> None:
        self.encoder, self.decoder = encoder, decoder = code
        self.prior, self.beta, marginal = prior, beta, prior @ encoder
        second_weights = tangent.weights * (n_samples - 1) / tangent.transform  # W′
        gradient = tangent.slopes(decoder) + beta * np.log(encoder / marginal)
        self.row_gradient = gradient - (encoder * gradient).sum(axis=1, keepdims=True)
        by_output = _weighted_products(second_weights, tangent.decayed, tangent.decayed)
        self.row_hessian = by_output.sum(axis=0)
        self.coupling = np.tile(-beta * np.eye(len(decoder)), (len(encoder), 1, 1))
        self.shared_gradient, self.shared_scaling = np.zeros((2, len(decoder)))  # r = π e is best.
        # The second term keeps a dying code's log weight from falling by more than 1.
        mean_gradient = prior @ (encoder * self.row_gradient)
        self.shared_hessian = np.diag(beta * marginal + np.abs(mean_gradient))
        if not fixed:
            self._add_decoder(tangent, second_weights)

    def _add_decoder(self, tangent: Tangent, second_weights: Array) -> None:
        """Append log d to the shared unknowns, row by row."""
        encoder, decoder, joint = self.encoder, self.decoder, self.prior[:, None] * self.encoder
        (n_codes, n_outputs), codes = decoder.shape, np.arange(len(decoder))
        first = decay_derivatives(tangent, decoder)  # ℓ′
        second = first * (1 - _exponents(tangent, decoder))  # ℓ″
        weighted_first = tangent.weights @ first.mT  # Σ_s W ℓ′, as (y, x, z)

        # The derivative of gₓ[z] in log d[w, y] is e[x, w] Σ_s W′ ℓ_z ℓ′_w, less Σ_s W ℓ′ at z = w.
        coupling = _weighted_products(second_weights, tangent.decayed, first) * encoder[:, None]
        coupling[:, :, codes, codes] -= weighted_first
        coupling = coupling.transpose(1, 2, 3, 0).reshape(len(encoder), n_codes, -1)
        self.coupling = np.concatenate([self.coupling, coupling], axis=2)

        # The loss's gradient in log d is minus EM's expected counts. The constraint on each row's
        # sum adds the counts that d itself predicts.
        counts = np.einsum("yxz,xz->zy", weighted_first, joint)
        predicted = counts.sum(axis=1, keepdims=True) * decoder
        self.shared_gradient = np.append(self.shared_gradient, predicted - counts)
        self.shared_scaling = np.append(self.shared_scaling, predicted + counts + 1e-200)

        # Entries of d interact through the loss if they share y, and the penalty if they share z.
        products = _weighted_products(second_weights, first, first)
        same_output = np.einsum("yxzw,xz,xw->yzw", products, joint, encoder)
        hessian = np.einsum("yzw,yv->zywv", same_output, np.eye(n_outputs))
        hessian[codes, :, codes] += _SUM_PENALTY * predicted[:, :, None] * decoder[:, None]
        weighted_second = np.einsum("yxz,xz->zy", tangent.weights @ second.mT, joint)
        diagonal = np.maximum(predicted, counts) - weighted_second
        self.shared_hessian = np.pad(self.shared_hessian, (0, decoder.size))
        self.shared_hessian[n_codes:, n_codes:] = hessian.reshape(decoder.size, -1)
        self.shared_hessian[n_codes:, n_codes:] += np.diag(diagonal.ravel())

    def _solve_rows(self, damping: float) -> Array:
        """Kₓ [gₓ, Cₓ] for each row x."""
        (n_rows, n_codes), codes = self.encoder.shape, np.arange(len(self.decoder))
        systems = np.zeros((n_rows, n_codes + 1, n_codes + 1))
        systems[:, :-1, :-1] = self.row_hessian * self.encoder[:, None]
        safeguard = np.abs(self.row_gradient) / _LONGEST_LOG_STEP
        systems[:, codes, codes] += self.beta + damping + safeguard
        systems[:, :-1, -1], systems[:, -1, :-1] = 1, self.encoder
        right_sides = np.concatenate([self.row_gradient[:, :, None], self.coupling], axis=2)
        return np.linalg.inv(systems)[:, :-1, :-1] @ right_sides

    def step(self, damping: float) -> tuple[Array, Array]:
        """Δ log e and Δ log d. Raises LinAlgError if the damped system is not positive definite."""
        encoder, solved = self.encoder, self._solve_rows(damping)
        weighted = (self.prior[:, None] * encoder)[:, :, None] * self.coupling
        eliminated = weighted.reshape(encoder.size, -1).T @ solved.reshape(encoder.size, -1)
        schur = self.shared_hessian + np.diag(damping * self.shared_scaling) - eliminated[:, 1:]
        right_side = eliminated[:, 0] - self.shared_gradient

        scale = 1 / np.sqrt(np.abs(schur.diagonal()) + 1e-300)
        scaled = schur * scale * scale[:, None] + _RIDGE * np.eye(len(scale))
        np.linalg.cholesky(scaled)
        shared_step = scale * np.linalg.solve(scaled, scale * right_side)

        encoder_step = -solved[:, :, 0] - solved[:, :, 1:] @ shared_step
        decoder_step = shared_step[len(self.decoder) :].reshape(len(self.decoder), -1)
        return encoder_step, decoder_step if decoder_step.size else np.zeros(self.decoder.shape)
