"""One column of a file, and what its name and its cells suggest that it holds."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from deficiency._tables.numbers import is_number, is_text, parse

# With fewer lines than this, it is no sign of anything that labels do, or do not, repeat.
FEW_LINES = 6
# From this `fill` on, a list's lines are the cells of a table, and no sample.
DENSE_FILL = 0.5
# What pandas and R call the column of row numbers that they write.
_ROW_NUMBER_NAMES = ("", "Unnamed: 0", "rownames", "row.names", "...1")
_ID_NAME = re.compile(r"(?i:id|index|.*[_ .]id)|.*[a-z](Id|ID)")
# `Freq`, `count` or `n`, perhaps after a prefix, as in `cell_count`. "0" is what pandas calls the
# result of groupby(...).size().
COUNT_NAME = re.compile(r"(?P<prefix>(?!cum).*[_ .])?(?P<word>freq|frequency|counts?)|n|0", re.I)
_PERCENT_NAME = re.compile(r".*%.*|(.*[_ .])?(percent(age)?|pct)([_ .].*)?", re.I)


class Column:
    """A column's cells, as text.

    Attributes:
        levels: The number of distinct cells.
        unique: No cell occurs twice.
        repeats: On average each distinct cell occurs at least twice, as categories do.
        text: More of its cells are words than numbers.
        values: Its numbers, with 0 for a blank. They are all NaN if any cell is a word.
        whole: It holds only whole numbers.
        named_counts: It is called `count` or `Freq`. Unlike `n`, those can mean nothing else.
        consecutive: Each number is one more than the one above.
        counts_up: It is consecutive, from 0 or 1.
        named_id: It is unique, and has a name such as `id` or `patient_id`.
        row_numbers: It is the index that pandas or R writes, which a filter may have thinned.
    """

    def __init__(self, name: str, cells: Sequence[str], delimiter: str) -> None:
        seen = Counter(cells)
        self.name, self.cells = name, cells
        self.levels = len(seen)
        self.unique = self.levels == len(cells)
        self.repeats = 2 * self.levels <= len(cells)
        self.text = sum(n * (is_text(cell) - is_number(cell)) for cell, n in seen.items()) > 0
        try:
            self.values = parse([(0, "", cell) for cell in cells], delimiter, None, "zero")
        except ValueError:
            self.values = np.full(len(cells), np.nan)
        self.whole = bool((self.values == self.values.round()).all())
        count_name = COUNT_NAME.fullmatch(name)
        self.named_counts = bool(count_name and count_name["word"])
        self.consecutive = bool((np.diff(self.values) == 1).all()) and not self.named_counts
        self.counts_up = self.consecutive and self.values[0] in (0, 1)
        self.named_id = self.unique and bool(_ID_NAME.fullmatch(name))
        self.row_numbers = name in _ROW_NUMBER_NAMES and all(map(str.isdecimal, seen))

    @property
    def identifies(self) -> bool:
        """Whether it only names or numbers the lines."""
        named = self.name in _ROW_NUMBER_NAMES or self.named_id
        unlike_data = (self.text or self.consecutive) and len(self.cells) >= FEW_LINES
        distinct = self.unique and (named or unlike_data)
        return bool(self.row_numbers or self.name.lower() == "id" or distinct)

    @property
    def may_be_weights(self) -> bool:
        """Whether it could hold counts or probabilities."""
        return not (self.text or self.named_id or (self.values < 0).any())

    def restates(self, counts: "Column") -> bool:
        """Whether it is the running sum of `counts`, or their shares."""
        if _PERCENT_NAME.fullmatch(self.name) and not _PERCENT_NAME.fullmatch(counts.name):
            return True
        total = counts.values.sum()
        if np.array_equal(self.values, counts.values) or not total > 0:
            return False
        shares = counts.values / total
        restated = (counts.values.cumsum(), shares, 100 * shares)
        return any(np.allclose(self.values, each, rtol=0.01) for each in restated)


def combinations(columns: Sequence[Column]) -> int:
    """The number of distinct lines that these columns have together."""
    return len(set(zip(*(column.cells for column in columns), strict=True)))


def name_each_line(columns: Sequence[Column]) -> bool:
    """Whether no two lines have the same cells in these columns: a key, in a database's terms."""
    return bool(columns) and combinations(columns) == len(columns[0].cells)


def fill(key: Sequence[Column]) -> float:
    """The share of all combinations of a key's labels that have a line. A full table has 1."""
    return len(key[0].cells) / math.prod(column.levels for column in key)


def is_named_as_counts(count: Column, others: Sequence[Column]) -> bool:
    """Whether its name settles that a column holds the counts.

    Beside another column that could hold them, `sibling_count` may be something that was
    measured, and so may a `freq` of 0.2.
    """
    name = COUNT_NAME.fullmatch(count.name)
    if name is None:
        return False
    has_rival = any(c.whole and not c.repeats and not c.identifies for c in others)
    return not (has_rival and (name["prefix"] or not count.whole))
