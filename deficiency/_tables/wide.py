"""The readings of a grid as a matrix, with a row for each x and a column for each y."""

import warnings
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from deficiency._tables.grid import Column, Grid
from deficiency._tables.numbers import is_number, is_text, parse
from deficiency._tables.reading import Options, Reading, labels

# Numeric labels that are out of order are seldom larger than this.
_SMALL_LABEL = 12
_LEAST_YEAR = 1800
_EITHER = (True, False)
WIDE: dict[str, Any] = {"layout": "wide", "x": None, "y": None, "count": None, "left_out": []}


def _stochastic(columns: list[Column]) -> bool:
    return np.allclose(sum(column.values for column in columns), 1, atol=0.02)


def _ordered_like_labels(column: Column) -> bool:
    steps = np.diff(column.values)
    return bool((steps > 0).all() or (len(set(steps)) == 1 < len(steps) and steps[0] < 0))


def _headers(grid: Grid) -> tuple[bool, ...]:
    """Whether the first line is plausible as names, as data, or as either."""
    corner, *rest = first = grid.rows[0].cells
    if grid.bare or len(grid.rows) == 1:
        return (not grid.bare and (not corner or any(map(is_text, rest))),)
    if not corner or any(map(is_text, rest)):
        mixed = is_number(corner) and sum(map(is_number, first)) > len(rest) / 2
        return _EITHER if mixed else (True,)
    below = grid.columns(header=True)
    line = Column("", first if is_number(corner) else rest or first, grid.delimiter)
    if is_number(corner):
        if not line.counts_up or (len(rest) < 2 and first != ["0", "1"]):
            return (False,)
        return (True,) if len(rest) > 1 and _stochastic(below) else _EITHER
    if not any(map(is_text, below[0].cells)):
        return (is_text(corner),)
    if _stochastic(below[1:]):
        if rest == ["0", "1"]:  # Two labels, or a row of the channel.
            return _EITHER
        return (bool(abs(line.values.sum() - 1) >= 0.02),)
    if line.counts_up and len(rest) > 2:
        return (True,)
    small = line.unique and (line.values <= _SMALL_LABEL).all()
    return _EITHER if small or _ordered_like_labels(line) else (False,)


def _label_columns(columns: list[Column], header: bool, given: Options) -> list[list[Column]]:
    """Each plausible set of columns that are not numbers. The last of a set names the rows."""
    first, *rest = columns
    if given.x is not None:
        return [columns[: i + 1] for i, column in enumerate(columns) if column.name == given.x]
    if given.row_labels is not None or not rest:
        return [[first] if given.row_labels else []]
    second = rest[0]
    names_lines = first.row_numbers or first.named_id or (first.counts_up and second.text)
    if first.text or not first.name or names_lines:
        if len(rest) > 2 and (second.text or not second.name):
            return [[first, second]]
        even = len(second.cells) > 3 or len(set(np.diff(second.values))) == 1 < second.levels - 1
        coded = first.counts_up and is_text(second.name) and len(rest) > 2 and even
        return [[first], [first, second]] if coded and _ordered_like_labels(second) else [[first]]
    if rest[-1].text and len(rest) > 1:
        return [[rest[-1]]]
    if not header or _stochastic(columns):
        return [[]]
    named_apart = is_text(first.name) and not Column("", [c.name for c in rest], "").text
    if _stochastic(rest) or named_apart:
        return [[first]]
    doubtful = not all(map(is_number, first.cells)) or _ordered_like_labels(first)
    return [[first], []] if doubtful and len(first.cells) > 1 else [[]]


def _check_all_counts(block: list[Column]) -> None:
    """An id or a year beside the counts would outweigh them."""
    designed = np.ptp(sum(column.values for column in block)) == 0  # The rows have one total.
    for column in block:
        constant = column.levels == 1 and column.values[0] >= _LEAST_YEAR and not designed
        numbering = column.named_id and _ordered_like_labels(column)
        if is_text(column.name) and (constant or numbering or column.name.lower() == "year"):
            raise ValueError(
                f"column {column.name!r} does not look like counts. Remove it from the file or, "
                "if it is counts, give `layout`='wide'"
            )


def _build(
    grid: Grid, header: bool, block: list[Column], leading: list[Column], given: Options
) -> pd.DataFrame:
    if given.layout is None:
        _check_all_counts(block)
    lines = enumerate(row.line for row in grid.rows[header:])
    cells = [(line, column.name, column.cells[i]) for i, line in lines for column in block]
    values = parse(cells, grid.delimiter, given.decimal, given.missing).reshape(-1, len(block))
    name = leading[-1].name if leading and header else ""
    rows = labels(_row_names(leading), "row", name) if leading else None
    names = labels([column.name for column in block], "column") if header else None
    table = pd.DataFrame(values, rows, names)
    if header and not leading and given.row_labels is None and not _stochastic(block):
        note = f"read column {block[0].name!r} as data; if it is labels, give `row_labels`=True"
        warnings.warn(note, stacklevel=5)
    left_out = [f"column {column.name or 1!r}" for column in leading[:-1]]
    table.attrs["read"] = WIDE | {"x": name or None, "left_out": left_out}
    if given.exact:
        fractions = parse(cells, grid.delimiter, given.decimal, given.missing, Fraction)
        table.attrs["read"]["fractions"] = pd.DataFrame(
            fractions.reshape(values.shape), rows, names
        )
    return table


def _row_names(leading: list[Column]) -> list[str]:
    return [cells[-1] or cells[0] for cells in zip(*(c.cells for c in leading), strict=True)]


def wide_readings(grid: Grid, given: Options) -> Iterator[Reading]:
    for header in _headers(grid) if given.header is None else (given.header,):
        columns = grid.columns(header)
        for leading in [[]] if grid.bare else _label_columns(columns, header, given):
            block, names = [c for c in columns if c not in leading], _row_names(leading)
            if block and (given.layout or not any(column.text for column in block)):
                side = {"x": leading[-1].name} if leading[1:] else {"row_labels": bool(leading)}
                meaning = f"a {len(block[0].cells)} x {len(block)} table"
                meaning += " after row numbers" * (len(leading) > 1)
                options = {"layout": "wide", "header": header, **side}
                build = partial(_build, grid, header, block, leading, given)
                a_list = [c for c in block if c.named_counts] == block[-1:]
                plausible = len(set(names)) == len(names) and not a_list
                yield Reading(meaning, options, plausible, build)
