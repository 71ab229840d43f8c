"""The tangent of the M-sample loss at a code. docs/mathematics.md derives it.

With L = 1 − Σ_z e(z|x) (1 − exp(−s d(y|z))), the loss is ∫ Σ π κ (L^M − exp(−M s)) ds / s, less
H(Y|X). Cutting the integral short only lowers it, and the trapezoid rule errs by at most ALIASING.
"""

import math

import numpy as np

from deficiency._bottlenecks.source import Source
from deficiency._core.information import row_dot, safe_log
from deficiency._core.types import Array

STEP = 0.45
# The rule's error in −log m is a Fourier series in log m, whose coefficients are values of Γ on
# the imaginary axis. It is at most 4 Σₙ |Γ(i n ω)|, and the first term is nearly all of that.
_OMEGA = 2 * math.pi / STEP
ALIASING = 5 * math.sqrt(math.pi / (_OMEGA * math.sinh(math.pi * _OMEGA)))
# The nodes run from M s = _HEAD to s d = _TAIL, for the least entry d of the decoder.
_HEAD, _TAIL = 1e-9, 25.0


class Tangent:
    """loss(any code) ≥ `constant` + Σ πₓ e(z|x) ρₓ(d_z), where ρ is `slopes`.

    Arrays over nodes have the axes (y, x or z, node).
    """

    def __init__(self, source: Source, n_samples: int, encoder: Array, decoder: Array) -> None:
        first, last = math.log(_HEAD / n_samples), math.log(_TAIL / max(decoder.min(), 1e-280))
        self.nodes = np.exp(np.arange(first, last + STEP, STEP))
        self.lost = self._lost(decoder)
        mean_lost = np.minimum(encoder @ self.lost, 1 - 1e-16)
        self.kept, count = 1 - mean_lost, float(n_samples)
        shares = STEP * source.channel.T[:, :, None]
        others = shares * np.exp((count - 1) * np.log1p(-mean_lost))
        self.weights = count * others
        noise = -row_dot(source.channel, safe_log(source.channel))
        losses = (others * self.kept).sum(axis=(0, 2)) - STEP * np.exp(-count * self.nodes).sum()
        # The loss of this code itself.
        self.loss = float(source.prior @ (losses - noise))
        rises = (self.weights * mean_lost).sum(axis=(0, 2))
        self.constant = self.loss + float(source.prior @ rises) - ALIASING

    def _lost(self, rows: Array) -> Array:
        return -np.expm1(-np.minimum(rows.T[:, :, None] * self.nodes, 50))

    def slopes(self, rows: Array) -> Array:
        """ρₓ(q), as (x, q). It is convex in q, and a sum over q's entries."""
        return -(self.weights @ self._lost(rows).mT).sum(axis=0)

    def expansion(self, rows: Array) -> tuple[Array, Array, Array]:
        """ρ as (x, q); its gradient as (y, x, q); and exp(−s q) as (y, q, node)."""
        lost = self._lost(rows)
        decay = 1 - lost
        return -(self.weights @ lost.mT).sum(axis=0), -(self.weights * self.nodes) @ decay.mT, decay
