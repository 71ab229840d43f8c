"""Find the total rows and columns that spreadsheets and pivot tables add."""

import re
import warnings

import numpy as np
import pandas as pd

_TOTAL = re.compile(
    r"((grand|row|column|col|sub)[ _.-]?)?(totals?|sums?|all|overall):?|.* total|σ|∑", re.I
)


def is_total(label: object) -> bool:
    return _TOTAL.fullmatch(str(label)) is not None


def _adds_up(table: pd.DataFrame, position: int, slack: float) -> bool:
    values = table.to_numpy()
    others = np.delete(values, position, axis=0).sum(axis=0)
    return bool(others.any() and np.abs(values[position] - others).max() <= slack * len(values))


def _without_total_row(table: pd.DataFrame, what: str, slack: float, trusted: bool) -> pd.DataFrame:
    for position, label in enumerate(table.index if len(table) > 1 else ()):
        if is_total(label) or (
            label in ("n", "N") and len(table) > 2 and _adds_up(table, position, slack)
        ):
            if not (trusted or _adds_up(table, position, slack)):
                raise ValueError(
                    f"{what} {label!r} is not the sum of the other {what}s. Remove it, or say "
                    "whether there are `totals` to leave out"
                )
            warnings.warn(f"left out the total {what} {label!r}", stacklevel=2)
            table = table.drop(index=label)
            return _without_total_row(table, what, slack, trusted)
    return table


def rounding_slack(values: np.ndarray) -> float:
    """Half a unit in the last place that the table was rounded to; 0 for whole numbers."""
    for digits in range(7):
        if np.abs(values - values.round(digits)).max() < 1e-12:
            return 0.5 * 10.0 ** -max(digits, 2) if digits else 0.0
    return 1e-7


def without_totals(table: pd.DataFrame, totals: bool | None) -> pd.DataFrame:
    """True drops named totals, and a last row or column that adds up; False keeps everything."""
    if totals is False:
        return table
    slack = rounding_slack(table.to_numpy())
    table = _without_total_row(table.T, "column", slack, bool(totals)).T
    table = _without_total_row(table, "row", slack, bool(totals))
    if table.columns[-1] in ("n", "N") and np.allclose(table.iloc[:, :-1].sum(axis=1), 100, atol=1):
        raise ValueError(
            "it holds percentages beside their base, the last column. Remove that column"
        )
    if np.allclose(table.sum(axis=1), 1) or np.allclose(table.sum(axis=0), 1):
        return table
    for what in ("row", "column"):
        if len(table) > 2 and table.shape[1] > 1 and _adds_up(table, -1, slack):
            if totals is None:
                raise ValueError(
                    f"its last {what}, {table.index[-1]!r}, is the sum of the others. "
                    "Say whether there are `totals`"
                )
            table = table.iloc[:-1]
        table = table.T
    return table
