"""The readings of a grid as a matrix, with a row for each x and a column for each y.

Words in the first line or column are labels. Numbers there may be labels or data, and where they
could be either, both readings are given, so that the file is refused.
"""

from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from deficiency._core.errors import InputError, warn
from deficiency._core.totals import is_total
from deficiency._tables.columns import FEW_LINES, Column
from deficiency._tables.doubts import warn_of_measurements
from deficiency._tables.grid import Grid, Row
from deficiency._tables.numbers import is_number, is_text, parse
from deficiency._tables.reading import Fit, Options, Reading, labels

# Numeric labels that are out of order are seldom larger than this.
_SMALL_LABEL = 12
# This many counts may rise by chance.
_SHORT_RUN = 3
_LEAST_YEAR = 1800
# How far from 1 the sum of rounded probabilities may be.
ROUNDING = 0.02
_YES, _NO, _EITHER = (True,), (False,), (True, False)
WIDE: dict[str, Any] = {"layout": "wide", "x": None, "y": None, "count": None, "left_out": []}


def sum_to_one(columns: list[Column]) -> bool:
    """Whether each line is a distribution over these columns."""
    return np.allclose(sum(column.values for column in columns), 1, atol=ROUNDING)


def _ordered_like_labels(column: Column) -> bool:
    """Whether its numbers rise, or fall in equal steps."""
    steps = np.diff(column.values)
    falls_evenly = len(steps) > 1 and len(set(steps)) == 1 and steps[0] < 0
    return bool((steps > 0).all() or falls_evenly)


def _has_header(grid: Grid) -> tuple[bool, ...]:
    """The plausible answers to whether the first line holds the columns' labels."""
    corner, *rest = first = grid.rows[0].cells
    if grid.bare:
        return _NO
    if not corner or any(map(is_text, rest)):
        mostly_numbers = is_number(corner) and sum(map(is_number, first)) > len(rest) / 2
        return _EITHER if mostly_numbers and len(grid.rows) > 1 else _YES
    if len(grid.rows) == 1:
        return _NO
    return _are_column_numbers(grid) if is_number(corner) else _numbers_are_labels(grid)


def _are_column_numbers(grid: Grid) -> tuple[bool, ...]:
    """A first line of numbers alone is a header only if it counts up, as pandas writes 0, 1, 2."""
    first = grid.rows[0].cells
    counts_up = Column("", first, grid.delimiter).counts_up
    if not counts_up or (len(first) <= 2 and first != ["0", "1"]):
        return _NO
    return _YES if len(first) > 2 and sum_to_one(grid.columns(header=True)) else _EITHER


def _numbers_are_labels(grid: Grid) -> tuple[bool, ...]:
    """For a first line such as `dose,1,2,5`, which may be a header or a row with its label."""
    corner, *rest = grid.rows[0].cells
    first_column, *block = grid.columns(header=True)
    if not any(map(is_text, first_column.cells)):  # Then the corner is no row's label.
        return _YES if is_text(corner) else _NO
    line = Column("", rest or [corner], grid.delimiter)
    if sum_to_one(block):  # A channel: the line is one of its rows if it sums to 1 too.
        if rest == ["0", "1"]:
            return _EITHER
        return _YES if abs(line.values.sum() - 1) >= ROUNDING else _NO
    if line.counts_up and len(rest) > 2:
        return _YES
    small = line.unique and (line.values <= _SMALL_LABEL).all()
    return _EITHER if small or _ordered_like_labels(line) else _NO


def _label_columns(columns: list[Column], header: bool, given: Options) -> list[list[Column]]:
    """Each plausible set of columns that are not counts. The last of a set names the rows."""
    first, *rest = columns
    if given.x is not None:
        return [columns[: i + 1] for i, column in enumerate(columns) if column.name == given.x]
    if given.row_labels is not None or not rest:
        return [[first] if given.row_labels else []]
    numbers_the_lines = first.row_numbers or first.named_id or (first.counts_up and rest[0].text)
    if first.text or not first.name or numbers_the_lines:
        return _with_second_labels(first, rest[0]) if len(rest) > 2 else [[first]]
    if rest[-1].text and len(rest) > 1:
        return [[rest[-1]]]
    return [[first] if answer else [] for answer in _first_numbers_are_labels(columns, header)]


def _with_second_labels(first: Column, second: Column) -> list[list[Column]]:
    """The first column is not counts. The second may not be either."""
    if second.text or not second.name:
        return [[first, second]]
    # After row numbers, rising numbers such as ages may be the real labels.
    evenly_spaced = second.levels > 2 and len(set(np.diff(second.values))) == 1
    rising = _ordered_like_labels(second) and (len(second.cells) > _SHORT_RUN or evenly_spaced)
    if first.counts_up and is_text(second.name) and rising:
        return [[first], [first, second]]
    return [[first]]


def _first_numbers_are_labels(columns: list[Column], header: bool) -> tuple[bool, ...]:
    """The plausible answers to whether a first column of numbers holds the rows' labels."""
    first, *rest = columns
    if sum_to_one(columns):
        return _NO
    if not header:
        return _EITHER if first.counts_up and len(first.cells) > _SHORT_RUN else _NO
    only_first_is_named = is_text(first.name) and not Column("", [c.name for c in rest], "").text
    if sum_to_one(rest) or only_first_is_named:
        return _YES
    doubtful = not all(map(is_number, first.cells)) or _ordered_like_labels(first)
    return _EITHER if doubtful and len(first.cells) > 1 else _NO


def check_all_counts(block: list[Column], layout: str) -> None:
    """An id or a year beside the counts would outweigh them."""
    equal_totals = np.ptp(sum(column.values for column in block)) == 0
    for column in block:
        constant = column.levels == 1 and column.values[0] >= _LEAST_YEAR and not equal_totals
        numbering = column.named_id and _ordered_like_labels(column)
        if is_text(column.name) and (constant or numbering or column.name.lower() == "year"):
            raise InputError(
                f"column {column.name!r} does not look like counts",
                f"Remove it from the file or, if it is counts, give `layout`={layout!r}",
            )


def _set_apart(rows: list[Row]) -> list[Row]:
    """The lines after an empty one, if there is just one such gap in the table."""
    gaps = [i for i in range(1, len(rows)) if rows[i].line > rows[i - 1].line + 1]
    return rows[gaps[0] :] if len(gaps) == 1 and gaps[0] > 1 else []


def _check_gaps_are_in_the_table(rows: list[Row], block: list[Column]) -> None:
    """A figure such as `Accuracy,0.93,` has gaps too, and to fill them would make it a row."""
    cells = np.array([column.cells for column in block]).T
    values = np.array([column.values for column in block]).T
    has_gaps, fractional = (cells == "").any(axis=1), (values % 1).sum(axis=1) > 0
    if has_gaps.all() or fractional[~has_gaps].any():
        fractional[:] = False  # The table is not one of whole numbers.
    apart = {row.line for row in _set_apart(rows)}
    for row, has_gap, is_fractional in zip(rows, has_gaps, fractional, strict=True):
        if has_gap and (is_fractional or row.line in apart):
            raise InputError(
                f"line {row.line}, {row.cells[0]!r}, has gaps and is not like the rows above",
                "Remove it or, if it is a row of the table, write a number in each cell",
            )


def _warn_of_other_readings(
    grid: Grid, header: bool, block: list[Column], leading: list[Column], given: Options
) -> None:
    """They are too unlikely to refuse the file for. `block` is the counts, `leading` the labels."""
    if header and not leading and given.row_labels is None and not sum_to_one(block):
        warn(f"read column {block[0].name!r} as data; if it is labels, give `row_labels`=True")
    numbered = len(leading) == 1 and leading[0].row_numbers and len(block[0].cells) >= FEW_LINES
    if numbered and given.layout is None and is_text(block[0].name) and not sum_to_one(block):
        warn("read each numbered line as a row of counts; if that is right, give `layout`='wide'")
    if apart := [row for row in _set_apart(grid.rows[header:]) if not is_total(row.cells[0])]:
        warn(f"read line {apart[0].line} as a row of the table, though an empty line sets it apart")


def _build(
    grid: Grid, header: bool, block: list[Column], leading: list[Column], given: Options
) -> pd.DataFrame:
    if given.layout is None:
        check_all_counts(block, "wide")
    if given.missing != "zero":
        _check_gaps_are_in_the_table(grid.rows[header:], block)
    lines = enumerate(grid.lines(header))
    cells = [(line, column.name, column.cells[i]) for i, line in lines for column in block]
    values = parse(cells, grid.delimiter, given.decimal, given.missing).reshape(-1, len(block))
    name = leading[-1].name if leading and header else ""
    rows = labels(_row_names(leading), "row", name) if leading else None
    names = labels([column.name for column in block], "column") if header else None
    table = pd.DataFrame(values, rows, names)
    _warn_of_other_readings(grid, header, block, leading, given)
    for what, axis in (("the first column", rows), ("the header", names)):
        # Whole numbers here are as likely to number items, each with a few votes.
        if axis is not None and not all(map(str.isdecimal, axis)) and not (values % 1).any():
            warn_of_measurements(what, axis, values.sum(), is_tabulated=True)
    left_out = [f"column {column.name or 1!r}" for column in leading[:-1]]
    table.attrs["read"] = WIDE | {"x": name or None, "left_out": left_out}
    if given.exact:
        fractions = parse(cells, grid.delimiter, given.decimal, given.missing, Fraction)
        table.attrs["read"]["fractions"] = pd.DataFrame(
            fractions.reshape(values.shape), rows, names
        )
    return table


def _row_names(leading: list[Column]) -> list[str]:
    """From the last of the label columns. SPSS puts "Total" in the first."""
    return [cells[-1] or cells[0] for cells in zip(*(c.cells for c in leading), strict=True)]


def wide_readings(grid: Grid, given: Options) -> Iterator[Reading]:
    for header in _has_header(grid) if given.header is None else (given.header,):
        columns = grid.columns(header)
        for leading in [[]] if grid.bare else _label_columns(columns, header, given):
            block, names = [c for c in columns if c not in leading], _row_names(leading)
            if not block or (given.layout is None and any(column.text for column in block)):
                continue
            side = {"x": leading[-1].name} if leading[1:] else {"row_labels": bool(leading)}
            meaning = f"a {len(block[0].cells)} x {len(block)} table"
            meaning += " after row numbers" if leading[1:] else ""
            # If just one column is called `count`, the others are not counts.
            is_list = sum(column.named_counts for column in block) == 1
            fit = Fit.IMPLAUSIBLE if is_list or len(set(names)) < len(names) else Fit.PLAUSIBLE
            build = partial(_build, grid, header, block, leading, given)
            yield Reading(meaning, {"layout": "wide", "header": header, **side}, fit, build)
