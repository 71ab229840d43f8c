"""What an encoder and decoder achieve, and the dual bound on the deficiency bottleneck."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deficiency._certificates.comparison import expected_logs
from deficiency._information import average, information, row_divergence, safe_log
from deficiency._types import Array, Labels, Method

_ULPS = 1e-15


class Source(NamedTuple):
    """A checked channel and prior, with I(X;Y)."""

    channel: Array
    prior: Array
    information: float
    rows: Labels = None
    columns: Labels = None


def achieved(source: Source, encoder: Array, decoder: Array, method: Method) -> tuple[float, float]:
    """(rate, deficiency). The DB scores the mean prediction over Z, and the IB each code's own."""
    channel, prior = source.channel, source.prior
    if method == "db":
        deficiency = average(row_divergence(channel, encoder @ decoder), prior)
    else:
        joint = encoder.T @ (channel * prior[:, None])
        gain = expected_logs(joint, decoder).sum() - joint.sum(axis=0) @ safe_log(prior @ channel)
        deficiency = max(source.information - float(gain), 0.0)
    if abs(deficiency - source.information) < 1e-14:
        deficiency = source.information  # So that a useless code has sufficiency 0, not −1e-16.
    return information(encoder, prior), deficiency


def soft_maximum(scores: Array, prior: Array, beta: float) -> Array:
    """β log Σₓ πₓ exp(scores[x] / β) for each column, with its limits at β = 0 and β = ∞."""
    if not prior.all():
        scores, prior = scores[prior > 0], prior[prior > 0]
    if beta == math.inf:
        return prior @ scores
    top = scores.max(axis=0)
    if beta < 1e-100:
        return top
    scaled = (scores - top) / beta
    logs = np.log(prior @ np.exp(scaled))
    if beta <= 1:
        return top + beta * logs
    # A large β would magnify the rounding of a sum that is close to 1.
    near = logs > -0.5
    logs[near] = np.log1p(prior @ np.expm1(scaled[:, near]))
    values = top + beta * logs
    # A rare row's huge score cancels there, so measure again from the first answer.
    tame = logs > -700
    values[tame] += beta * np.log1p(prior @ np.expm1((scores[:, tame] - values[tame]) / beta))
    return values


@dataclass(frozen=True, eq=False)
class DbCertificate:
    """Any ratios U ≥ 0 and offsets λ bound the DB at `beta`, for a decoder d, from below by

    1 + Σₓ πₓ (Σ_y κ log U − λₓ) − β log max_z Σₓ πₓ exp(((U dᵀ)[x, z] − λₓ) / β).

    With the identity for d, the bound holds for every decoder.
    """

    beta: float
    ratios: Array
    offsets: Array

    def bound(self, source: Source, decoder: Array | None = None) -> float:
        channel, prior = source.channel, source.prior
        if decoder is not None and channel[prior > 0][:, ~decoder.any(axis=0)].any():
            return math.inf
        scores = self.ratios if decoder is None else self.ratios @ decoder.T
        # Both terms are rounded against the bound, or huge offsets could cancel into a false one.
        margins = _ULPS * np.abs(self.offsets)
        scores = (1 + _ULPS) * scores - (self.offsets - margins)[:, None]
        gains = expected_logs(channel, self.ratios) - self.offsets - margins
        return 1 + average(gains, prior) - float(soft_maximum(scores, prior, self.beta).max())

    def holds(self, source: Source) -> bool:
        return (
            self.beta >= 0
            and self.ratios.shape == source.channel.shape
            and self.offsets.shape == source.prior.shape
            and bool(self.ratios.min() >= 0)
        )
