"""Tables of counts, and new samples like them."""

from typing import Any

import numpy as np

from deficiency._core.checks import as_weights
from deficiency._core.errors import InputError
from deficiency._core.information import SMALLEST, normalised
from deficiency._core.labels import axis_labels, name_at
from deficiency._core.types import Array


def as_counts(table: Any, name: str) -> Array:
    values = as_weights(table, name, 2)
    fractions = np.abs(values - values.round()) > 1e-6
    if fractions.any() or (values.sum(axis=1) == 1).all():
        raise InputError(
            f"{name} holds probabilities, not counts",
            "Sampling error needs the sample size: pass the whole numbers that were observed",
        )
    if not values.any():
        raise InputError(f"{name} holds only zeros", "It needs at least one observation")
    return values.round()


def check_rows_observed(counts: Array, table: Any, name: str) -> None:
    if not (sizes := counts.sum(axis=1)).all():
        row = name_at(axis_labels(table, 0), int(sizes.argmin()))
        raise InputError(f"{name} row {row!r} has no observations", "Drop it")


def drawn_by_row(channel: Array, sizes: Array, random: np.random.Generator) -> Array:
    return random.multinomial(sizes.astype(np.int64), channel).astype(np.float64)


def resampled(counts: Array, by_row: bool, random: np.random.Generator) -> Array:
    table = counts if by_row else counts.reshape(1, -1)
    sizes = table.sum(axis=1)
    shares = normalised(table + (sizes == 0)[:, None])
    return drawn_by_row(shares, sizes, random).reshape(counts.shape)


def from_posterior(counts: Array, by_row: bool, random: np.random.Generator) -> Array:
    """A population that may lie behind the counts, as a table with their totals.

    The posterior is Dirichlet's, with 1/√cells added to each cell. A statistic may need whole
    counts, so the running totals are rounded with one random offset, which adds no bias.
    """
    table = counts if by_row else counts.reshape(1, -1)
    sizes = table.sum(axis=1, keepdims=True)
    shares = normalised(random.standard_gamma(table + table.shape[1] ** -0.5) + SMALLEST)
    running = np.floor(sizes * shares.cumsum(axis=1) + random.random(sizes.shape))
    running[:, -1:] = sizes
    return np.diff(np.minimum(running, sizes), axis=1, prepend=0).reshape(counts.shape)
