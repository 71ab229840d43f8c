"""The exact objective of a given encoder and decoder, for any number of samples."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from deficiency._bottlenecks.db.certificate import DbProblem
from deficiency._bottlenecks.sampled.loss import sampled_deficiency
from deficiency._bottlenecks.source import checked_decoder, checked_source
from deficiency._core.checks import as_channel, as_count, as_number
from deficiency._core.errors import InputError
from deficiency._core.labels import axis_labels, reorder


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

    Examples:
        >>> import deficiency as dfc
        >>> from deficiency.channels import bsc
        >>> same = [[1, 0], [0, 1]]
        >>> round(dfc.bottleneck_objective(bsc(0.1), "uniform", same, bsc(0.1), beta=1), 4)
        0.6931
    """
    beta, source = as_number(beta, "beta"), checked_source(channel, prior)
    decoder = reorder(decoder, 0, axis_labels(encoder, 1), "decoder", "encoder's columns")
    codes = as_channel(reorder(encoder, 0, source.rows, "encoder", "channel"), "encoder")
    predictions = checked_decoder(decoder, source)
    if codes.shape != (len(source.channel), len(predictions)):
        raise InputError(
            f"encoder has shape {codes.shape}, but needs "
            f"{(len(source.channel), len(predictions))}: "
            "a row for each row of channel and a column for each row of decoder"
        )
    *_, rate, deficiency = DbProblem(source).code(codes, predictions)
    if n_samples is not None:
        n_samples = as_count(n_samples, "n_samples")
        deficiency = sampled_deficiency(source, codes, predictions, n_samples)
    return deficiency + beta * rate
