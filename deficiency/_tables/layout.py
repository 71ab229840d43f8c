"""Decide what a grid is: wide, long or samples, and which of its cells are labels.

Each rule either has evidence or refuses, naming the option that settles the matter.
"""

import warnings
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from deficiency._tables.cells import Grid, Row
from deficiency._tables.numbers import is_number, is_text, parse

# "0" is what pandas calls the result of groupby(...).size().
_COUNT_NAMES = {"freq", "frequency", "count", "counts", "n", "size", "weight", "0"}
_COUNT_NAMES |= {"p", "prob", "probability", "proportion"}
# Numeric labels that are out of order are seldom larger than this.
_SMALL_LABEL = 12


def mostly_text(cells: Sequence[str]) -> bool:
    return sum(map(is_text, cells)) > sum(map(is_number, cells))


def columns_of(rows: Sequence[Row]) -> list[tuple[str, ...]]:
    return list(zip(*(row.cells for row in rows), strict=True))


def without_row_numbers(grid: Grid) -> Grid:
    """R and pandas put a column of row numbers, with no name, before a list of records."""
    first, *body = grid.rows
    if first.cells[0] in ("", "Unnamed: 0") and all(row.cells[0].isdecimal() for row in body):
        return grid._replace(rows=[Row(row.line, row.cells[1:]) for row in grid.rows])
    return grid


def count_column(names: Sequence[str], columns: Sequence[Sequence[str]]) -> int | None:
    named = [i for i, name in enumerate(names) if name.lower() in _COUNT_NAMES]
    numeric = [i for i, column in enumerate(columns) if not mostly_text(column)]
    if len(candidates := [i for i in named if i in numeric] or numeric) == 1:
        return candidates[0]
    return None


def detect_layout(grid: Grid) -> str:
    rows = without_row_numbers(grid).rows
    if len(rows) == 1 or len(rows[0].cells) < 2:
        return "wide"
    names, columns = [name.lower() for name in rows[0].cells], columns_of(rows[1:])
    width, size = len(columns), len(rows) - 1
    repeats = len(set(columns[0])) < size
    counted = names[-1] in _COUNT_NAMES and is_text(names[1]) and not mostly_text(columns[-1])
    if any(map(mostly_text, columns[1:])):
        return "long" if width > 2 and not all(map(mostly_text, columns)) else "samples"
    if width > 2 and counted and (repeats or set(names[:2]) == {"x", "y"}):
        return "long"
    if width == 2 and repeats and (mostly_text(columns[0]) or set(names) == {"x", "y"}):
        return "samples"
    if width in (2, 3):
        labelled = width == 3 and mostly_text(columns[0]) and not repeats
        values = np.array([_values(column, grid, None) for column in columns[labelled:]]).T
        # The labels may name subjects. Votes on items also repeat, but have equal totals.
        votes = labelled and np.ptp(values.sum(axis=1)) == 0
        if not votes:
            refuse_if_listed(values)
    return "wide"


def refuse_if_titled(grid: Grid) -> None:
    """Above two columns, a title such as `Survey | 2024` is as wide as a header."""
    if len(grid.rows) < 3 or len(grid.rows[0].cells) != 2:
        return
    first, *body = grid.rows
    name, number = first.cells
    if not (is_text(name) and is_number(number)) or any(row.cells[0] == name for row in body):
        return
    second, *rest = body
    set_apart = second.line - first.line > rest[0].line - second.line
    below = zip(second.cells, columns_of(rest), strict=True)
    if set_apart or all(is_text(cell) and cell not in column for cell, column in below):
        raise ValueError(f"line {first.line} may be a title. Remove it, or say if it is a `header`")


def refuse_if_listed(values: np.ndarray) -> None:
    """Two columns of whole numbers may be labels, if their pairs repeat or fill a grid."""
    (size, width), whole = values.shape, (values == values.round()).all(axis=0)
    if width not in (2, 3) or not whole[:2].all() or np.allclose(values.sum(axis=1), 1):
        return
    pairs = len(np.unique(values[:, :2], axis=0))
    xs, ys = (len(np.unique(column)) for column in values.T[:2])
    if size >= 6 and pairs <= 0.7 * size and whole.all():
        raise ValueError("it may be a table of counts or a list of samples. Give its `layout`")
    if width == 3 and pairs == size >= max(3, 0.7 * xs * ys) and min(xs, ys) > 1:
        raise ValueError(
            "it may be a wide table or a long list of (x, y, count). Give its `layout`"
        )


def layout_given_pair(grid: Grid, x: str | None, y: str | None) -> str:
    """With X or Y named, a numeric column holds counts if the other columns identify each line."""
    first, *body = without_row_numbers(grid).rows
    columns = dict(zip(first.cells, columns_of(body), strict=False))
    spare = [name for name in columns if name not in (x, y)]
    found = count_column(spare, [columns[name] for name in spare])
    if found is None or len(columns) < 3:
        return "samples"
    keys = [column for name, column in columns.items() if name != spare[found]]
    identifiers = any(
        len(set(columns[name])) == len(body) for name in spare if name != spare[found]
    )
    distinct = len(set(zip(*keys, strict=True))) == len(body) and not identifiers
    return "long" if distinct or spare[found].lower() in _COUNT_NAMES else "samples"


def _values(cells: Sequence[str], grid: Grid, decimal: str | None) -> np.ndarray:
    try:
        return parse([(0, "", cell) for cell in cells], grid.delimiter, decimal)
    except ValueError:
        return np.full(len(cells), np.nan)


def _stochastic(rows: Sequence[Row], skip: int, grid: Grid, decimal: str | None) -> bool:
    sums = [_values(row.cells[skip:], grid, decimal).sum() for row in rows[:50]]
    return bool(sums) and all(abs(total - 1) < 0.02 for total in sums)


def _counts_up(cells: Sequence[str]) -> bool:
    return any(list(cells) == [str(start + i) for i in range(len(cells))] for start in (0, 1))


def _ordered_like_labels(values: np.ndarray) -> bool:
    steps = [b - a for a, b in pairwise(values)]
    return all(step > 0 for step in steps) or (len(set(steps)) == 1 < len(steps) and steps[0] < 0)


def has_header(grid: Grid, decimal: str | None) -> bool:
    """For a wide table."""
    first, *body = grid.rows
    corner, *rest = first.cells
    if not corner or any(map(is_text, rest)):
        if body and sum(map(is_number, first.cells)) > len(rest) / 2 and is_number(corner):
            raise ValueError(f"line {first.line} mixes numbers and text. Say if it is a `header`")
        return True
    if not body:
        return False
    if is_number(corner):
        if not _counts_up(first.cells) or (len(rest) < 2 and first.cells != ["0", "1"]):
            return False
        if len(rest) > 1 and _stochastic(body, 0, grid, decimal):
            return True
    elif not any(is_text(row.cells[0]) for row in body):
        return is_text(corner)
    elif _stochastic(body, 1, grid, decimal):
        return not _stochastic([first], 1, grid, decimal)
    elif _counts_up(rest) and len(rest) > 2:
        return True
    else:
        values = _values([cell for cell in rest if is_number(cell)], grid, decimal)
        small = len(set(values)) == len(values) and all(values <= _SMALL_LABEL)
        if not (small or _ordered_like_labels(values)):
            return False
    raise ValueError(f"line {first.line} may be column labels or data. Say if it is a `header`")


def has_row_labels(grid: Grid, header: bool, decimal: str | None) -> bool:
    """For a wide table."""
    body = grid.rows[header:]
    corner, *names = grid.rows[0].cells
    column = [row.cells[0] for row in body]
    if not names:
        return False
    second = [row.cells[1] for row in body]
    if not corner and len(body) > 2 and _counts_up(column) and _counts_up(second):
        raise ValueError(
            f"its first two columns both count up. Remove the row numbers or, if {names[0]!r} is "
            "data, say that there are `row_labels`"
        )
    if mostly_text(column) or (header and corner in ("", "Unnamed: 0")):
        return True
    if not header or _stochastic(body, 0, grid, decimal):
        return False
    if _stochastic(body, 1, grid, decimal) or (is_text(corner) and not mostly_text(names)):
        return True
    numbers = _values([cell for cell in column if is_number(cell)], grid, decimal)
    if len(numbers) < len(column) or (len(column) > 1 and _ordered_like_labels(numbers)):
        raise ValueError(f"column {corner!r} may be labels or data. Say if there are `row_labels`")
    warnings.warn(
        f"read column {corner!r} as data; if it is labels, give `row_labels`", stacklevel=2
    )
    return False
