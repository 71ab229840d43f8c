"""The readings of a grid as a list, in which each variable has a column.

A *long* table has a line for each combination of labels, with its count:

    Hair,Eye,Freq
    Black,Brown,68

*Samples* have a line for each observation, and no counts. What tells them apart is that a long
table's labels are a key: no two lines have the same ones, and most combinations have a line.
A list of numbers alone may also be a matrix, so it needs more evidence than one with words.
"""

import math
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from deficiency._core.errors import warn
from deficiency._core.joints import tally
from deficiency._core.labels import listed
from deficiency._tables.columns import (
    COUNT_NAME,
    FEW_LINES,
    Column,
    combinations,
    fill,
    is_named_as_counts,
    name_each_line,
)
from deficiency._tables.counting import count_lines
from deficiency._tables.grid import Grid
from deficiency._tables.numbers import is_text
from deficiency._tables.reading import Fit, Options, Reading

# These may be counts, or may be something that was measured.
_WEIGHT_NAME = re.compile(r"size|w(eigh)?ts?|p|prob|probability|proportion", re.I)
# The fill of a key above which a list may be a long table, and above which it is no sample.
_SPARSE_FILL, DENSE_FILL = 0.1, 0.5
# The fill that numbers need to pass for labels in a file without words.
_NUMERIC_FILL = 0.7
# pandas numbers the rows of a matrix too, but a matrix seldom has this many.
_MANY_LINES = 50
# A column that never exceeds this is more likely a coded answer than counts.
_LARGEST_CODE = 3


def variables_of(columns: list[Column], named: list[str]) -> list[Column]:
    """The columns that do not just number the lines. In a small table, 0, 1, 2 may be labels."""
    small = len(columns[0].cells) < FEW_LINES and len(columns) <= 3
    return [
        column
        for column in columns
        if column.name in named or not (column.row_numbers or (column.counts_up and not small))
    ]


def _x_and_y(variables: list[Column], given: Options) -> list[Column]:
    """As given, or else the columns called x and y, or else the first two. Fewer if it lacks them.

    A column that is the same on every line, or differs on every line, is the last resort.
    """
    by_name = {column.name: column for column in variables}
    free = [column for column in variables if column.name not in (given.x, given.y)]
    called = [column for name in "xy" for column in free if column.name.lower() == name]
    telling = [column for column in free if column.levels > 1 and not column.unique]
    if len(called) == 2:
        free = called
    elif len(telling) >= (given.x, given.y).count(None):
        free = telling
    defaults = iter(free)
    pair = (next(defaults, None) if n is None else by_name.get(n) for n in (given.x, given.y))
    return [column for column in pair if column is not None]


def _key(pair: list[Column], others: list[Column]) -> list[Column]:
    """X, Y and as many other categories as it takes to name each line once; empty if none do."""
    key = list(pair)
    spare = sorted((column for column in others if column.repeats), key=lambda c: -c.levels)
    while not name_each_line(key):
        if not spare:
            return []
        key.append(spare.pop())
    return key


def _key_fill(key: list[Column]) -> float:
    """Numbers must fill their grid to pass for labels; two columns with words need not."""
    if len(key) == 2 and any(column.text and not column.unique for column in key):
        return 1.0
    return fill(key) if key else 0.0


def _fit_among_numbers(
    count: Column, pair: list[Column], key: list[Column], variables: list[Column], named: bool
) -> Fit:
    """How well a long table fits a file that has no words after its first column."""
    if pair[0].unique or any(variables.index(c) > variables.index(count) for c in pair):
        return Fit.IMPLAUSIBLE
    is_last, is_dense = count is variables[-1], _key_fill(key) >= DENSE_FILL
    if named and not variables[0].unique and (is_last or (count.named_counts and is_dense)):
        return Fit.EVIDENT
    if not all(column.whole and column.levels > 1 for column in pair):
        return Fit.IMPLAUSIBLE
    if is_last and (named or len(variables) == 3):
        return Fit.PLAUSIBLE if _key_fill(key) >= _NUMERIC_FILL else Fit.IMPLAUSIBLE
    # Columns of counts do not by chance hold each combination of their values exactly once.
    is_full = count not in key and _key_fill(key) == 1 and is_text(count.name)
    return Fit.PLAUSIBLE if is_full else Fit.IMPLAUSIBLE


def _long_fit(count: Column, pair: list[Column], variables: list[Column], asked: bool) -> Fit:
    """How well a long table with these counts fits. `asked` is whether X or Y was named."""
    others = [column for column in variables if column not in (count, *pair)]
    key, named = _key(pair, others), is_named_as_counts(count, others)
    if not asked and not any(column.text for column in variables[1:]):
        return _fit_among_numbers(count, pair, key, variables, named)
    pair_is_clear = asked or len(variables) == 3
    if named:
        return Fit.EVIDENT if pair_is_clear or key else Fit.PLAUSIBLE
    has_id = any(column.unique for column in pair) and len(count.cells) > 2
    if has_id or _key_fill(key) < _SPARSE_FILL:  # These are records, which may have weights.
        weighs = count.whole or count.name[:1] in "wW" or math.isclose(count.values.sum(), 1)
        return Fit.PLAUSIBLE if weighs and _WEIGHT_NAME.fullmatch(count.name) else Fit.IMPLAUSIBLE
    return Fit.EVIDENT if pair_is_clear and _key_fill(key) >= DENSE_FILL else Fit.PLAUSIBLE


def _drops_counts(count: Column, pair: list[Column], variables: list[Column]) -> bool:
    """Whether a long table with these counts would leave out a column that may be counts too."""
    others = [column for column in variables if column not in (count, *pair)]
    key = _key(pair, others)
    rivals = [c for c in others if c not in key and c.whole and c.may_be_weights and c.levels > 1]
    return any(not column.restates(count) for column in rivals)


def _look_like_records(variables: list[Column], numbering: Column | None) -> bool:
    """Whether columns that could be a matrix of counts could as well be variables."""
    numeric, n_lines = [column for column in variables if not column.text], len(variables[0].cells)
    if n_lines < FEW_LINES:
        return False
    values = np.array([column.values for column in numeric])
    line_totals, least, greatest = values.sum(axis=0), values.min(axis=1), values.max(axis=1)
    # Votes on items also repeat, but each item has about as many, and any column may have none.
    like_votes = line_totals.std() <= 0.05 * line_totals.mean() and least.max() < 1
    if like_votes and (len(variables) > 2 or line_totals[0] == 1):
        return False
    if len(variables) <= 3 and combinations(numeric[:2]) <= _NUMERIC_FILL * n_lines:
        return all(column.whole for column in numeric)
    if not is_text(numeric[0].name) or n_lines == len(numeric):
        return False
    # R numbers a data frame's rows from 1. Columns whose ranges lie apart measure different things.
    is_data_frame = numbering is not None and (
        numbering.values[0] == 1 or n_lines >= _MANY_LINES or least.max() > greatest.min()
    )
    has_codes = greatest.min() <= _LARGEST_CODE and n_lines >= 3 * len(numeric)
    return bool(is_data_frame or has_codes)


def _samples_fit(
    columns: list[Column], variables: list[Column], pair: list[Column], given: Options
) -> Fit:
    if given.named:
        return Fit.PLAUSIBLE
    first = variables[0]
    repeating = [c for c in variables if c.repeats or (c.text and not c.unique)]
    few_pairs = len(first.cells) < FEW_LINES and (_are_called_x_and_y(pair) or len(variables) == 2)
    categorical = few_pairs or len(repeating) > 1
    # Words in the first column alone may be a matrix's row labels, even if one is repeated.
    first_is_variable = first.text and (first.repeats or (len(variables) == 2 and not first.unique))
    if first_is_variable or any(column.text for column in variables[1:]):
        return Fit.PLAUSIBLE if categorical else Fit.IMPLAUSIBLE
    if _are_called_x_and_y(pair) and categorical and len(variables) == 2 and not pair[0].unique:
        return Fit.EVIDENT
    numbering = next((c for c in columns if c not in variables and c.counts_up), None)
    return Fit.PLAUSIBLE if _look_like_records(variables, numbering) else Fit.IMPLAUSIBLE


def _are_called_x_and_y(pair: list[Column]) -> bool:
    return [column.name.lower() for column in pair] == ["x", "y"]


def _build(
    grid: Grid, header: bool, given: Options, pair: list[Column], count: Column | None
) -> pd.DataFrame:
    x, y = (column.name for column in pair)
    labels, counts, left_out = count_lines(
        grid, header, pair, [count] if count else [], given, keeps_margins=True
    )
    if count is not None:
        others = [c.name for c in grid.columns(header) if not c.row_numbers]
        summed = [name for name in others if name not in (x, y, count.name)]
        if summed and None in (given.x, given.y):
            warn(f"took x={x!r} and y={y!r}, summed over {listed(summed)}")
        if header and not given.counts and not COUNT_NAME.fullmatch(count.name):
            warn(f"took column {count.name!r} as the counts")
    table = tally(labels[x], labels[y], counts.to_numpy(), sort=False)
    layout, name = ("samples", None) if count is None else ("long", count.name)
    table.attrs["read"] = {"layout": layout, "x": x, "y": y, "count": name, "left_out": left_out}
    return table


def list_readings(grid: Grid, header: bool, given: Options) -> Iterator[Reading]:
    """A long table for each column that could hold the counts, and then samples."""
    columns = grid.columns(header)
    variables = variables_of(columns, given.named)
    build = partial(_build, grid, header, given)
    options: dict[str, Any]
    if given.counts:
        candidates = [column for column in variables if (column.name,) == given.counts]
    else:
        candidates = [c for c in variables if c.may_be_weights and c.name not in given.named]
    for count in candidates:
        pair = _x_and_y([column for column in variables if column is not count], given)
        if len(pair) < 2:
            continue
        fit = Fit.EVIDENT if given.counts else _long_fit(count, pair, variables, bool(given.named))
        options = {"layout": "long", "count": count.name}
        drops = fit > Fit.IMPLAUSIBLE and _drops_counts(count, pair, variables)
        yield Reading(f"counts in {count.name!r}", options, fit, partial(build, pair, count), drops)
    if len(pair := _x_and_y(variables, given)) == 2:
        options = {"layout": "samples"}
        is_clear = _are_called_x_and_y(pair) or len(given.named) == 2 or len(variables) == 2
        has_counts = any(c.named_counts and c.name not in given.named for c in pair)
        if not is_clear or (has_counts and given.layout is None):
            options |= {"x": ..., "y": ...}
        fit = _samples_fit(columns, variables, pair, given)
        yield Reading("one observation a line", options, fit, partial(build, pair, None))
