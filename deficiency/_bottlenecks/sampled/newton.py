"""One damped Newton step on the M-sample objective, in the logarithms of encoder and decoder.

Each row of the encoder has its own small system. These are eliminated, which leaves one system in
the shared unknowns: the marginal of Z, and then the decoder.
"""

import numpy as np

from deficiency._bottlenecks.sampled.tangent import Tangent
from deficiency._core.types import Array

# A stiff spring that keeps each decoder row's sum at 1.
_SPRING = 1e5


def _pairs(weights: Array, left: Array, right: Array) -> Array:
    """Σ_k weights[y, x, k] left[y, z, k] right[y, w, k], as (y, x, z, w)."""
    n_outputs, n_codes, n_nodes = left.shape
    products = (left[:, :, None] * right[:, None]).reshape(n_outputs, -1, n_nodes)
    return (weights @ products.mT).reshape(n_outputs, -1, n_codes, n_codes)


def decay_rates(tangent: Tangent, decoder: Array) -> Array:
    """The derivative of `tangent.lost` in the logarithm of each entry of the decoder."""
    return np.minimum(decoder.T[:, :, None] * tangent.nodes, 50) * (1 - tangent.lost)


class Model:
    """The gradient and Hessian at a code. With `fixed`, the decoder is not among the unknowns."""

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
        bends = tangent.weights * (n_samples - 1) / tangent.kept
        costs = tangent.slopes(decoder) + beta * np.log(encoder / marginal)
        self.row_gradient = costs - (encoder * costs).sum(axis=1, keepdims=True)
        self.row_hessian = _pairs(bends, tangent.lost, tangent.lost).sum(axis=0)
        self.coupling = np.tile(-beta * np.eye(len(decoder)), (len(encoder), 1, 1))
        self.gradient = np.zeros(len(decoder))
        # The second term keeps a dying code's weight from falling by more than a factor of e.
        self.hessian = np.diag(beta * marginal + np.abs(prior @ (encoder * self.row_gradient)))
        self.metric = np.zeros(len(decoder))
        if not fixed:
            self._add_decoder(tangent, bends)

    def _add_decoder(self, tangent: Tangent, bends: Array) -> None:
        encoder, decoder, joint = self.encoder, self.decoder, self.prior[:, None] * self.encoder
        (n_codes, n_outputs), codes = decoder.shape, np.arange(len(decoder))
        rates = decay_rates(tangent, decoder)
        pulls = tangent.weights @ rates.mT
        cross = _pairs(bends, tangent.lost, rates) * encoder[:, None]
        cross[:, :, codes, codes] -= pulls
        cross = cross.transpose(1, 2, 3, 0).reshape(len(encoder), n_codes, -1)
        self.coupling = np.concatenate([self.coupling, cross], axis=2)

        demand = np.einsum("yxz,xz->zy", pulls, joint)
        supply = demand.sum(axis=1, keepdims=True) * decoder
        turning = rates * (1 - np.minimum(decoder.T[:, :, None] * tangent.nodes, 50))
        own = np.einsum("yxz,xz->zy", tangent.weights @ turning.mT, joint)
        between = np.einsum("yxzw,xz,xw->yzw", _pairs(bends, rates, rates), joint, encoder)
        block = np.einsum("yzw,yv->zywv", between, np.eye(n_outputs))
        block[codes, :, codes] += _SPRING * supply[:, :, None] * decoder[:, None]
        block = block.reshape(decoder.size, -1) + np.diag(
            (np.maximum(supply, demand) - own).ravel()
        )

        self.hessian = np.pad(self.hessian, (0, decoder.size))
        self.hessian[n_codes:, n_codes:] = block
        self.gradient = np.append(self.gradient, supply - demand)
        self.metric = np.append(self.metric, supply + demand + 1e-200)

    def step(self, damping: float) -> tuple[Array, Array]:
        """The changes in log encoder and log decoder. Raises LinAlgError if damping is too weak."""
        encoder, (n_rows, n_codes) = self.encoder, self.encoder.shape
        codes = np.arange(n_codes)
        systems = np.zeros((n_rows, n_codes + 1, n_codes + 1))
        systems[:, :-1, :-1] = self.row_hessian * encoder[:, None]
        systems[:, codes, codes] += self.beta + damping + np.abs(self.row_gradient) / 3
        systems[:, :-1, -1], systems[:, -1, :-1] = 1, encoder
        sides = np.concatenate([self.row_gradient[:, :, None], self.coupling], axis=2)
        responses = np.linalg.inv(systems)[:, :-1, :-1] @ sides
        weighted = (self.prior[:, None] * encoder)[:, :, None] * self.coupling
        reduced = weighted.reshape(encoder.size, -1).T @ responses.reshape(encoder.size, -1)
        hessian = self.hessian + np.diag(damping * self.metric) - reduced[:, 1:]
        scale = 1 / np.sqrt(np.abs(hessian.diagonal()) + 1e-300)
        scaled = hessian * scale * scale[:, None] + 1e-11 * np.eye(len(scale))
        np.linalg.cholesky(scaled)
        shared = scale * np.linalg.solve(scaled, scale * (reduced[:, 0] - self.gradient))
        moved = shared[n_codes:].reshape(n_codes, -1)
        return -responses[:, :, 0] - responses[
            :, :, 1:
        ] @ shared, moved if moved.size else 0 * self.decoder
