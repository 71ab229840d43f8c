"""Decide whether a table holds counts, a joint distribution or a channel."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from deficiency._core.checks import SUM_NOISE, check_choice
from deficiency._core.joints import from_joint
from deficiency._tables.reading import File, naming, read_table
from deficiency._tables.totals import rounding_slack


def _kind(table: pd.DataFrame) -> str:
    values = table.to_numpy()
    slack = rounding_slack(values)

    def sums_to(total: float, axis: int | None) -> bool:
        sums = np.atleast_1d(values.sum(axis=axis))
        allowed = min(slack * values.size / sums.size, 0.02 * total) + SUM_NOISE
        return bool(np.abs(sums[sums > 0] - total).max() <= allowed)

    for total in (1, 100):
        if sums_to(total, 1):
            return "counts" if slack == 0 else "channel"
        if sums_to(total, 0) and values.shape[1] > 1:
            raise ValueError(
                f"its columns sum to {total} and its rows do not. If each column is a "
                "distribution, `transpose` it; if these are counts, give `kind` as counts"
            )
    if slack == 0 or sums_to(1, None) or sums_to(100, None):
        return "counts"
    sums = table.sum(axis=1)
    worst: Any = (sums - 1).abs().idxmax()
    raise ValueError(
        f"it is not counts, a joint distribution or a channel: row {worst!r} sums to "
        f"{sums[worst]:.6g}. Correct it or, for weighted counts, give `kind` as counts"
    )


def read_channel(
    path: File, *, kind: str | None = None, transpose: bool = False, **options: Any
) -> tuple[pd.DataFrame, pd.Series]:
    """Read a file as `(channel, prior)`, leaving out any row of zeros.

    Args:
        path: The file.
        kind: `"counts"`, also for a joint distribution, takes the prior from the row totals.
            `"channel"` makes it uniform. By default the sums decide.
        transpose: The file's columns are X.
        options: Those of `read_table`.
    """
    check_choice(kind or "counts", "kind", ("counts", "channel"))
    table = read_table(path, **options)
    table = table.T if transpose else table
    with naming(path):
        if not table.to_numpy().any():
            raise ValueError("it holds only zeros")
        kind = kind or _kind(table)
    if (empty := table.sum(axis=1) == 0).any():
        warnings.warn(
            f"left out {empty.sum()} row(s) of zeros, first {empty.idxmax()!r}", stacklevel=2
        )
    channel, prior = from_joint(table[~empty])
    if kind == "channel":
        prior[:] = 1 / len(prior)
    return channel, prior
