"""From columns whose roles are known to labelled counts, for every layout but the wide one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from deficiency._core.errors import InputError
from deficiency._core.totals import is_total, total_lines, unnamed_total, without_totals
from deficiency._tables.columns import DENSE_FILL, Column
from deficiency._tables.doubts import warn_of_doubtful_labels
from deficiency._tables.grid import Grid
from deficiency._tables.headers import check_all_lines_are_records, check_first_line_is_data
from deficiency._tables.numbers import parse
from deficiency._tables.reading import Options, check_column_names

# In a spread table, the variable whose labels are the names of the count columns.
COLUMNS = "the columns"


class Counted(NamedTuple):
    """A row of `labels` for each of `counts`. With no column of counts, each line counts 1."""

    labels: pd.DataFrame
    counts: pd.Series
    left_out: list[str]


def _numbers(
    grid: Grid, lines: list[int], columns: Sequence[Column], given: Options
) -> pd.DataFrame:
    cells = [(line, c.name, c.cells[i]) for i, line in enumerate(lines) for c in columns]
    values = parse(cells, grid.delimiter, given.decimal, given.missing).reshape(len(lines), -1)
    numbers = pd.DataFrame(values, lines, [column.name for column in columns])
    if (negative := (numbers < 0).any(axis=1)).any():
        raise InputError(f"line {negative.idxmax()} has a negative count")
    return numbers


def _unnamed_margins(
    labels: pd.DataFrame, numbers: pd.DataFrame, name: str, totals: bool | None
) -> pd.Series:
    """The lines of a label such as "Both", whose counts are the sums of the other labels'."""
    level, levels = pd.factorize(labels[name])
    # A group is a combination of the other labels. The constant makes one group if there are none.
    others = pd.MultiIndex.from_frame(labels.drop(columns=name).assign(_=0))
    group, groups = others.factorize()
    end = None
    if len(labels) >= DENSE_FILL * len(levels) * len(groups):
        table = np.zeros((len(levels), len(groups), numbers.shape[1]))
        np.add.at(table, (level, group), numbers.to_numpy())
        end = unnamed_total(pd.DataFrame(table.reshape(len(levels), -1), levels))
    if end is not None and totals is None:
        raise InputError(
            f"the lines whose {name!r} is {levels[end]!r} are the sums of the others",
            "To leave them out, give `totals`=True; to keep them, `totals`=False",
        )
    return labels[name] == (None if end is None else levels[end])


def _without_total_lines(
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


def without_blanks(
    frame: pd.DataFrame, blank: pd.DataFrame, missing: str | None, *, has_counts: bool = False
) -> tuple[pd.DataFrame, list[str]]:
    """The lines of `frame` in which no cell is marked as `blank`, if others may be dropped."""
    left_out = []
    for name in blank.columns:
        if not (lacking := blank.loc[frame.index, name]).any():
            continue
        if missing != "drop":
            or_drop = "; to leave it out, give `missing`='drop'"
            if has_counts:
                or_drop = ". `missing`='drop' would leave out the line, and lose its counts"
            raise InputError(
                f"line {lacking.idxmax()}, column {name!r} is empty",
                f"If it means 'as above', fill it in{or_drop}",
            )
        frame = frame[~lacking]
        left_out.append(f"{lacking.sum()} line(s) with no {name!r}")
    if not len(frame):
        raise InputError(f"no line is left without the {', '.join(left_out)}")
    return frame, left_out


def count_lines(
    grid: Grid,
    header: bool,
    variables: Sequence[Column],
    counts: Sequence[Column],
    given: Options,
    *,
    keeps_margins: bool = False,
    doubts: bool = True,
) -> Counted:
    """The labels of `variables` and the count on each line. Other columns are summed over.

    With several columns of `counts`, a line gives a row for each, under the variable `COLUMNS`.
    `keeps_margins` leaves the totals of `variables` for the caller to find in the finished table.
    `doubts` warns of labels that may not be what they seem.
    """
    columns, lines = grid.columns(header), grid.lines(header)
    check_column_names([column.name for column in columns])
    names = [column.name for column in variables]
    used = {*names, *(column.name for column in counts)}
    spare = [column for column in columns if column.name not in used]
    left_out = [f"column {column.name or 1!r}" for column in spare]
    summed = [c for c in spare if not c.row_numbers and not c.named_id]
    labels = pd.DataFrame({c.name: c.cells for c in (*variables, *summed)}, lines)
    numbers = _numbers(grid, lines, counts, given) if counts else pd.DataFrame({"": 1.0}, lines)
    if header and not counts:
        check_all_lines_are_records(grid, header_is_given=given.header is not None)
    if counts and not header and given.header is None:
        check_first_line_is_data(grid)
    if counts and given.totals is not False:
        # Numbers that are summed over, such as percentages, do not tell which lines a total covers.
        grouping = [column.name for column in summed if column.text or column.repeats]
        searched = grouping if keeps_margins else [*names, *grouping]
        kept, dropped = _without_total_lines(
            labels[[*names, *grouping]], numbers, searched, given.totals
        )
        labels, left_out = labels.loc[kept.index], left_out + dropped
    blank = labels[names] == ""
    labels, dropped = without_blanks(labels, blank, given.missing, has_counts=bool(counts))
    if counts and not given.counts and (twice := labels.duplicated()).any():
        count = [column.name for column in counts] if counts[1:] else counts[0].name
        raise InputError(
            f"line {twice.idxmax()} repeats the labels of an earlier line",
            f"To add their counts, give `count`={count!r}",
        )
    labels = labels[names]
    numbers, left_out = numbers.loc[labels.index], left_out + dropped
    for name in names if doubts else ():
        warn_of_doubtful_labels(name, labels[name], numbers.sum(axis=1), is_tabulated=bool(counts))
    if not counts[1:]:
        return Counted(labels, numbers.iloc[:, 0], left_out)
    numbers, dropped = without_totals(numbers, given.totals, rows=False)
    labels = labels.merge(pd.Series(numbers.columns, name=COLUMNS), how="cross")
    return Counted(labels, pd.Series(numbers.to_numpy().ravel()), left_out + dropped)
