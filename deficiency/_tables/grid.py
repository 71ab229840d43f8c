"""A rectangle of text without its title, notes and empty margins, and the look of its columns."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from deficiency._tables.numbers import is_number, is_text, parse

# With fewer lines than this, it is no sign of anything that labels do, or do not, repeat.
FEW_LINES = 6
_ROW_NUMBER_NAMES = ("", "Unnamed: 0", "rownames", "row.names", "...1")
_ID_NAME = re.compile(r"(?i:id|index|.*[_ .]id)|.*[a-z](Id|ID)")
# "0" is what pandas calls the result of groupby(...).size().
COUNT_NAME = re.compile(r"(?P<kind>(?!cum).*[_ .])?(?P<word>freq|frequency|counts?)|n|0", re.I)


class Row(NamedTuple):
    line: int
    cells: list[str]


class Column:
    def __init__(self, name: str, cells: Sequence[str], delimiter: str) -> None:
        self.name, self.cells, seen = name, cells, Counter(cells)
        self.levels, self.unique = len(seen), len(seen) == len(cells)
        self.text = sum(n * (is_text(cell) - is_number(cell)) for cell, n in seen.items()) > 0
        try:
            self.values = parse([(0, "", cell) for cell in cells], delimiter, None, "zero")
        except ValueError:
            self.values = np.full(len(cells), np.nan)
        self.whole = bool((self.values == self.values.round()).all())
        counted = COUNT_NAME.fullmatch(name)
        # Unlike "n", which may number the lines, "count" and "Freq" can mean nothing else.
        self.named_counts = bool(counted and counted["word"])
        self.consecutive = bool((np.diff(self.values) == 1).all()) and not self.named_counts
        self.counts_up = self.consecutive and self.values[0] in (0, 1)
        self.named_id = self.unique and bool(_ID_NAME.fullmatch(name))
        # R and pandas keep the old numbers of the rows that a filter leaves.
        self.row_numbers = name in _ROW_NUMBER_NAMES and all(map(str.isdecimal, seen))

    @property
    def identifies(self) -> bool:
        named = self.name in _ROW_NUMBER_NAMES or self.named_id
        unlike_data = (self.text or self.consecutive) and len(self.cells) >= FEW_LINES
        distinct = self.unique and (named or unlike_data)
        return bool(self.row_numbers or self.name.lower() == "id" or distinct)


class Grid(NamedTuple):
    rows: list[Row]
    delimiter: str
    left_out: list[str]
    # Known to hold numbers alone, as an array does.
    bare: bool = False

    def columns(self, header: bool) -> list[Column]:
        if len(self.rows) == header:
            raise ValueError("it has a header but no data")
        cells = zip(*(row.cells for row in self.rows[header:]), strict=True)
        names = [name if header else str(i) for i, name in enumerate(self.rows[0].cells, 1)]
        return [Column(*named, self.delimiter) for named in zip(names, cells, strict=True)]


def _is_caption(row: Row, width: int) -> bool:
    filled = [cell for cell in row.cells if cell]
    if width == 1 or not is_text(filled[0]) or (width == 2 and not row.cells[0]):
        return False
    commented = filled[0].startswith("#") and len(row.cells) != width
    return commented or len(row.cells) < width - 1 or len(filled) <= max(1, (width - 1) // 2)


def _is_title(rows: list[Row], width: int) -> bool:
    """With a number in it, a caption is a line of data with gaps, unless a header is to come."""
    first, *below = rows[:20]
    labels = (cell for row in below if len(row.cells) >= width - 1 for cell in row.cells[1:])
    header_follows = not below[0].cells[0] or any(map(is_text, labels))
    gappy = len(first.cells) == width and any(map(is_number, first.cells)) and not header_follows
    return _is_caption(first, width) and not gappy


def _is_stacked(rows: list[Row], width: int) -> bool:
    """Whether the first two lines both head a block of numbers, as in a pivot table."""
    upper, lower = rows[0].cells, rows[1].cells
    heading = all(is_text(cell) for cell in lower if cell) or not any(lower[:2])
    gaps = len(lower) == 1 or not all(upper[1:] + lower[1:])
    numbers = 2 * sum(map(is_number, rows[-1].cells)) > width
    return lower[0] == "Row Labels" or (len(rows) > 2 and heading and gaps and numbers)


def _without_empty_columns(rows: list[Row]) -> list[Row]:
    used = sorted({i for row in rows for i, cell in enumerate(row.cells) if cell})
    return [Row(row.line, [row.cells[i] for i in used if i < len(row.cells)]) for row in rows]


def rectangle(lines: list[Row], delimiter: str) -> Grid:
    rows, left_out = _without_empty_columns([row for row in lines if any(row.cells)]), []
    if not rows:
        raise ValueError("it is empty")
    width = max(Counter(len(row.cells) for row in rows).items(), key=lambda item: item[::-1])[0]
    while len(rows) > 1 and ((stacked := _is_stacked(rows, width)) or _is_title(rows, width)):
        upper, lower = rows.pop(0), rows[0].cells
        left_out.append(f"the heading on line {upper.line}")
        if stacked and len(upper.cells) == width:  # It names what the lower line does not.
            start = next(i for i, cell in enumerate(lower) if cell)
            lower[start:] = [a or b or "" for a, b in zip_longest(lower, upper.cells)][start:]
    while len(rows) > 1 and _is_caption(last := rows[-1], width):
        # A row that lost its numbers also looks like a caption, so a note must be marked as one.
        text = " ".join(last.cells).strip()
        if not (re.search(r"^#|[^\d]:", text) or (last.line > rows[-2].line + 1 and " " in text)):
            break
        left_out.append(f"the note on line {rows.pop().line}")
    if len(rows) > 1 and len(rows[0].cells) == width - 1:
        rows[0].cells.insert(0, "")
    for line, cells in rows:
        if len(cells) != width:
            raise ValueError(f"line {line} has {len(cells)} cells, but most lines have {width}")
    return Grid(_without_empty_columns(rows), delimiter, left_out)
