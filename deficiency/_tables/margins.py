"""The lines of totals in a long or spread table."""

import numpy as np
import pandas as pd

from deficiency._core.errors import InputError
from deficiency._core.totals import ASK, is_total, total_lines, unnamed_total


def _unnamed_margins(
    labels: pd.DataFrame, numbers: pd.DataFrame, name: str, totals: bool | None
) -> pd.Series:
    """The lines of a label such as "Both", whose counts are the sums of the other labels'."""
    level, levels = pd.factorize(labels[name])
    # A group is a combination of the other labels. The constant makes one group if there are none.
    others = pd.MultiIndex.from_frame(labels.drop(columns=name).assign(_=0))
    group, groups = others.factorize()
    end = None
    if len(labels) >= len(levels) * len(groups) / 2:
        table = np.zeros((len(levels), len(groups), numbers.shape[1]))
        np.add.at(table, (level, group), numbers.to_numpy())
        end = unnamed_total(pd.DataFrame(table.reshape(len(levels), -1), levels))
    if end is not None and totals is None:
        raise InputError(
            f"the lines whose {name!r} is {levels[end]!r} are the sums of the others",
            *ASK,
        )
    return labels[name] == (None if end is None else levels[end])


def without_total_lines(
    labels: pd.DataFrame, numbers: pd.DataFrame, searched: list[str], totals: bool | None
) -> tuple[pd.DataFrame, list[str]]:
    """The labels of the lines that are not totals over one of the `searched` variables."""
    totalled = labels.map(is_total)
    # A total over one variable may leave the others blank.
    named = totalled[searched].any(axis=1) | (totalled.any(axis=1) & (labels == "").any(axis=1))
    is_sum = total_lines(labels, numbers.sum(axis=1), named)
    labels, left_out = labels[~is_sum], ["lines of totals"] if is_sum.any() else []
    for name in searched:
        if (is_sum := _unnamed_margins(labels, numbers.loc[labels.index], name, totals)).any():
            left_out.append(f"the lines whose {name!r} is {labels[name][is_sum].iloc[0]!r}")
            labels = labels[~is_sum]
    return labels, left_out
