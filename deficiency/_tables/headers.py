"""Whether a list's first line holds names, and whether a later line does too."""

from collections import Counter
from collections.abc import Iterable, Sequence

from deficiency._core.errors import InputError, warn
from deficiency._core.labels import listed
from deficiency._core.totals import is_total
from deficiency._tables.columns import FEW_LINES, Column
from deficiency._tables.grid import Grid
from deficiency._tables.numbers import is_number, is_text

# Survey tools put up to two lines between the names and the answers.
_MOST_EXTRA_HEADERS = 2
# The share of lines whose label is seen once estimates the chance that a record brings a new one
# (Good and Turing). Up to this share, a new label is a surprise.
_RARELY_NEW = 0.05


def has_names(grid: Grid) -> bool:
    """A list's first line is names unless its cells look like those below them."""
    if grid.bare or len(grid.rows) == 1:
        return not grid.bare
    columns = grid.columns(header=True)
    above_numbers = [column.name for column in columns if not column.text]
    recurs = [column.name in column.cells for column in columns]
    if any(map(is_text, above_numbers)):
        return True
    # pandas calls the sizes of groups "0".
    if columns[-1].name == "0" and len(above_numbers) < len(columns) and not any(recurs[:-1]):
        return True
    return not (any(recurs) or any(map(is_number, above_numbers)))


def check_named(columns: list[Column], wanted: Iterable[str]) -> None:
    names = [column.name for column in columns]
    if absent := [name for name in wanted if name not in names]:
        raise InputError(f"it has no column {listed(absent)}, only {listed(names, 20)}")


def _seldom_has_new_labels(cells: Sequence[str]) -> bool:
    return sum(n == 1 for n in Counter(cells).values()) <= _RARELY_NEW * len(cells)


def check_first_line_is_data(grid: Grid) -> None:
    """In `region,sex,2019,2020` the names of the counts are numbers, and would be counted."""
    if grid.bare or len(grid.rows) == 1:
        return
    labels = [column for column in grid.columns(header=True) if column.text]
    if labels and all(c.name not in c.cells and _seldom_has_new_labels(c.cells) for c in labels):
        names = listed(column.name for column in labels)
        raise InputError(
            f"line {grid.rows[0].line} may be a header: no other line has {names}",
            "If so, give `header`=True; only if it is data, `header`=False",
        )


def _is_unlike(line: list[str], others: list[list[str]]) -> bool:
    """Whether no cell of a line is like those of its column, and at least two are clearly not.

    A cell is like them if it is one of them, or a number among numbers. It is clearly not if it
    is no number among numbers, or a new label where labels are seldom new.
    """
    misfits = 0
    for cell, column in zip(line, zip(*others, strict=True), strict=True):
        seen = Counter(column)
        numeric = not any(map(is_text, seen))
        if cell and (cell in seen or (numeric and is_number(cell))):
            return False
        if numeric:
            misfits += is_text(cell) or all(map(is_number, seen))
        elif cell:
            misfits += len(column) >= FEW_LINES - 1 and _seldom_has_new_labels(column)
    return misfits >= 2


def check_all_lines_are_records(grid: Grid, header_is_given: bool) -> None:
    """Refuse a second header, a repeated one, or a line of totals: each would be counted."""
    names, *records = grid.rows
    if len(records) <= _MOST_EXTRA_HEADERS + 1:
        return
    for row in records:
        if row.cells == names.cells and any(map(is_text, row.cells)):
            raise InputError(f"line {row.line} repeats the header", "Remove it")
    first, last = records[0], records[-1]
    body = [row.cells for row in records[_MOST_EXTRA_HEADERS:-1]]
    if is_total(last.cells[0]) and _is_unlike(last.cells, [row.cells for row in records[:-1]]):
        raise InputError(f"line {last.line} holds totals, and is not a record", "Remove it")
    second_is_header = _is_unlike(records[1].cells, body)
    others = [row.cells for row in records[1 + second_is_header :]]
    if any(map(is_text, first.cells)) and _is_unlike(first.cells, others):
        cause = f"line {first.line} may be a second header: no other line has {listed(first.cells)}"
        if not header_is_given:
            raise InputError(cause, "Remove it or, if it is a record, give `header`=True")
        warn(f"{cause}. It was taken as a record")
