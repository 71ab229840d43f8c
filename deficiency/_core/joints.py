"""Split a joint table, or paired samples, into a channel and a prior."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from deficiency._core.checks import as_weights, check_size
from deficiency._core.labels import attach, axis_labels
from deficiency._core.types import Labelled

MOST_CELLS = 50_000_000


def from_joint(table: ArrayLike) -> tuple[Labelled, Labelled]:
    """Return `(channel, prior)` for a table of counts or joint probabilities, rows being X.

    A row of zeros keeps its place, with prior 0 and the distribution of Y as its channel row.
    A DataFrame gives a DataFrame and a Series.
    """
    counts = as_weights(table, "table", 2)
    if not counts.any():
        raise ValueError("table holds only zeros. It needs at least one positive entry")
    totals = counts.sum(axis=1)
    prior = totals / totals.sum()
    counts[totals == 0] = counts.sum(axis=0)
    channel = counts / counts.sum(axis=1, keepdims=True)
    rows, columns = axis_labels(table, 0), axis_labels(table, 1)
    return attach(channel, rows, columns).copy(), attach(prior, rows).copy()


def from_samples(x: Any, y: Any) -> tuple[Labelled, Labelled]:
    """Return the empirical `(channel, prior)` of paired observations, labelled by their values.

    Labels are sorted. The two sequences are paired by position.
    """
    import pandas

    (x_codes, rows), (y_codes, columns) = _encode(x, "x"), _encode(y, "y")
    if len(x_codes) != len(y_codes):
        raise ValueError(
            f"x has {len(x_codes)} samples and y has {len(y_codes)}. They must be paired one to one"
        )
    check_size("a table", "distinct x times distinct y", len(rows) * len(columns), MOST_CELLS)
    counts = np.zeros((len(rows), len(columns)))
    np.add.at(counts, (x_codes, y_codes), 1)
    return from_joint(pandas.DataFrame(counts, index=rows, columns=columns))


def _encode(samples: Any, name: str) -> tuple[Any, Any]:
    import pandas

    if np.ndim(samples) != 1 or len(samples) == 0:
        raise ValueError(
            f"{name} must be a non-empty sequence of labels, but its shape is {np.shape(samples)}"
        )
    series = pandas.Series(samples)
    codes, labels = pandas.factorize(series, sort=True)
    if codes.min() < 0:
        raise ValueError(f"{name}[{codes.argmin()}] is missing. Drop that pair, or give it a label")
    return codes, pandas.Index(labels, name=series.name)
