"""The exact objective of a given encoder and decoder, for any number of samples."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from deficiency._bottlenecks.db.certificate import DbProblem
from deficiency._bottlenecks.source import Source, checked_decoder, checked_source
from deficiency._core.checks import as_channel, as_count, as_number
from deficiency._core.information import row_dot, safe_log
from deficiency._core.labels import axis_labels, reorder
from deficiency._core.types import Array

_STEP = 0.2
_TAIL = 40.0
_BLOCK_CELLS = 2_000_000


def _expected_log_loss(encoder: Array, likelihoods: Array, n_samples: int) -> Array:
    """E[−log mean_j d(z_j)] for each row: ∫ [(Σ_z e exp(−t d / M))^M − exp(−t)] dt / t.

    The trapezoid rule in log t converges geometrically, because the integrand is analytic.
    """
    logs = safe_log(likelihoods)
    end = math.log(_TAIL * n_samples) - logs[likelihoods > 0].min()
    nodes = np.arange(-_TAIL, end + _STEP, _STEP)
    exponents = np.minimum(logs[:, None] + nodes - math.log(n_samples), 700)
    lost = -np.expm1(-np.exp(exponents))
    reference = np.exp(-np.exp(np.minimum(nodes, 700)))
    step, sums = max(1, _BLOCK_CELLS // len(nodes)), []
    for start in range(0, len(encoder), step):
        with np.errstate(divide="ignore"):
            logs = np.log1p(-np.minimum(encoder[start : start + step] @ lost, 1))
        sums.append((np.exp(float(n_samples) * logs) - reference).sum(axis=1))
    return _STEP * np.concatenate(sums)


def _sampled_deficiency(source: Source, encoder: Array, decoder: Array, n_samples: int) -> float:
    total = float(source.prior @ row_dot(source.channel, safe_log(source.channel)))
    for weights, likelihoods in zip(source.channel.T * source.prior, decoder.T, strict=True):
        rows = encoder[weights > 0]
        if rows[:, likelihoods == 0].any():
            return math.inf  # All M samples may fall on a code that rules this output out.
        if len(rows):
            total += float(weights[weights > 0] @ _expected_log_loss(rows, likelihoods, n_samples))
    return max(total, 0.0)


def bottleneck_objective(
    channel: ArrayLike,
    prior: Any,
    encoder: ArrayLike,
    decoder: ArrayLike,
    *,
    beta: float,
    n_samples: int | None = None,
) -> float:
    """E[−log (1/M) Σⱼ d(Y|Zⱼ)] − H(Y|X) + β I(X;Z) in nats, computed without sampling.

    `n_samples` is M. At 1 this is the VIB's objective, and at None (M = ∞) it is the DB's.
    """
    beta, source = as_number(beta, "beta"), checked_source(channel, prior)
    decoder = reorder(decoder, 0, axis_labels(encoder, 1), "decoder", "encoder's columns")
    codes = as_channel(reorder(encoder, 0, source.rows, "encoder", "channel"), "encoder")
    predictions = checked_decoder(decoder, source)
    if codes.shape != (len(source.channel), len(predictions)):
        raise ValueError(
            f"encoder has shape {codes.shape}, but needs "
            f"{(len(source.channel), len(predictions))}: "
            "a row for each row of channel and a column for each row of decoder"
        )
    *_, rate, deficiency = DbProblem(source).code(codes, predictions)
    if n_samples is not None:
        n_samples = as_count(n_samples, "n_samples")
        deficiency = _sampled_deficiency(source, codes, predictions, n_samples)
    return deficiency + beta * rate
