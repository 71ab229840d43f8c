"""Decide whether a table holds counts, a joint distribution or a channel."""

from typing import Any

import numpy as np
import pandas as pd

from deficiency._core.checks import SUM_NOISE
from deficiency._core.errors import Give, InputError, warn
from deficiency._core.joints import from_joint
from deficiency._core.labels import listed
from deficiency._core.totals import rounding_slack
from deficiency._tables.roles import FOR_SCORES


def _check_no_figures_among_counts(table: pd.DataFrame) -> None:
    """Rates, such as precision, beside whole counts are not weighted counts."""
    fractional = table % 1 > 0
    for what, lines, flags in (("row", table, fractional), ("column", table.T, fractional.T)):
        odd = flags.any(axis=1)
        if (~odd).sum() >= 2 and flags[odd].to_numpy().mean() >= 0.5 and lines[~odd].any(axis=None):
            raise InputError(
                f"its {what}s are whole numbers but for {listed(lines.index[odd])}",
                f"Remove any {what} that is not counts. Only if all are, give ",
                Give(kind="counts"),
            )


def kind_of(table: pd.DataFrame) -> str:
    """Either "counts", which includes a joint distribution, or "channel", by the sums."""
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
            raise InputError(
                f"its columns sum to {total} and its rows do not",
                *("If each column is a distribution, give ", Give(transpose=True)),
                *("; if these are counts, ", Give(kind="counts")),
            )
    if slack == 0 or sums_to(1, None) or sums_to(100, None):
        return "counts"
    sums = table.sum(axis=1)
    worst: Any = (sums - 1).abs().idxmax()
    # 1.200 beside 350 may be twelve hundred.
    grouped = slack >= 0.0005 and values[values % 1 > 0].min() > 1
    if not grouped or slack > 0.0005:
        _check_no_figures_among_counts(table)
    thousands: Any = ("If a point marks thousands, give ", Give(decimal=","), ". ") * bool(grouped)
    raise InputError(
        f"it is not counts, a joint distribution or a channel: row {worst!r} sums to "
        f"{sums[worst]:.6g}",
        *thousands,
        *("Correct it or, for weighted counts, give ", Give(kind="counts")),
        f". For scores, {FOR_SCORES}",
    )


def channel_of(table: pd.DataFrame, kind: str | None, transpose: bool) -> tuple[Any, Any]:
    read = dict(table.attrs["read"])
    if transpose:
        table, read["x"], read["y"] = table.T, read["y"], read["x"]
    if not table.to_numpy().any():
        raise InputError("it holds only zeros")
    samples, sums = read["layout"] == "samples", table.sum(axis=1)
    guessed, kind = not (kind or samples), kind or ("counts" if samples else kind_of(table))
    if (empty := sums == 0).any():
        read["left_out"] = [*read["left_out"], f"{empty.sum()} row(s) of zeros"]
        warn(f"left out {read['left_out'][-1]}, first {empty.idxmax()!r}")
    channel, prior = from_joint(table[~empty], totals=False)
    if kind == "channel":
        prior[:] = 1 / len(prior)
    counted = kind == "counts" and bool((table == table.round()).all(axis=None))
    # Rows that all sum to 1, or to 100, may be a channel, which has no sample size.
    counted &= not (guessed and set(sums[~empty]) in ({1}, {100}))
    channel.attrs["read"] = read | {"observations": int(sums.sum()) if counted else None}
    return channel, prior
