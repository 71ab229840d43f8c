"""Two sources and a target, from samples or from a long or spread table, as a joint table."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from deficiency._core.checks import check_size
from deficiency._core.errors import InputError
from deficiency._core.labels import listed
from deficiency._core.types import Array
from deficiency._tables.columns import Column, is_named_as_counts, name_each_line
from deficiency._tables.counting import COLUMNS, count_lines
from deficiency._tables.doubts import FOR_SCORES
from deficiency._tables.files import File, naming, read_grid
from deficiency._tables.headers import check_first_line_is_data, check_named
from deficiency._tables.reading import Fit, Options, as_names
from deficiency._tables.records import records_have_header
from deficiency._tables.spread import accept_as_counts, advised, spread_of
from deficiency._tables.wide import ROUNDING

_MOST_CELLS = 2_000_000
# A long table names each cell once, and at least one cell in this many.
_LEAST_FILL = 20
_IF_RECORDS = "if each line is one observation, `records`=True"


class Triples(NamedTuple):
    joint: Array
    read: dict[str, Any]


def _spread_counts(columns: list[Column], named: list[str], given: Options) -> list[Column]:
    """The columns that the counts are spread across; none if the file is not laid out so."""
    spread = spread_of(columns, given, named)
    if given.layout == "spread":
        if len(spread.counts) < 2:
            raise InputError("a spread table needs at least two columns of counts")
        return spread.counts
    spread, options = advised(spread)
    if len(spread.labels) < 2 or spread.fit == Fit.IMPLAUSIBLE:
        return []
    if spread.fit == Fit.EVIDENT and "layout" in options:
        accept_as_counts(spread.counts)
        return spread.counts
    ((option, value),) = options.items()
    raise InputError(
        f"columns {listed(column.name for column in spread.counts)} may all hold counts",
        f"If so give `{option}`={value!r}. Only if some do not, name the others with `count`",
    )


def _are_shares(column: Column) -> bool:
    return not column.whole and math.isclose(column.values.sum(), 1, abs_tol=ROUNDING)


def _count_column(variables: list[Column], named: list[str], n_unnamed: int) -> list[Column]:
    """The column that is named as counts, if any. One that only may be counts is asked about."""
    free = [column for column in variables if column.name not in named]
    numeric = [column for column in free if not column.text]
    called = [c for c in numeric if is_named_as_counts(c, [o for o in numeric if o is not c])]
    for column in called or numeric:
        others = [other for other in variables if other is not column]
        n_lines, is_key = len(column.cells), name_each_line(others)
        n_cells = math.prod(other.levels for other in others)
        is_table = is_key and n_cells <= _LEAST_FILL * n_lines
        if len(free) > n_unnamed:  # There is a column to spare.
            if called == [column] and is_key:
                return [column]
            if called or is_table:
                raise InputError(
                    f"column {column.name!r} may hold counts",
                    f"If so give `count`={column.name!r}; {_IF_RECORDS}",
                )
        elif called:
            raise InputError(
                f"a decomposition needs three variables beside the counts in {column.name!r}",
                "If that column is a variable, give `records`=True",
            )
        # The labels of a variable would recur, or at least be small whole numbers.
        elif not column.repeats and (column.values.max() > n_lines or _are_shares(column)):
            raise InputError(
                f"column {column.name!r} looks like counts or measurements, and a decomposition "
                "needs three variables of categories",
                f"If it is one, give `records`=True. For scores, {FOR_SCORES}",
            )
    return []


def _roles(
    columns: list[Column], names: list[str | None], given: Options
) -> tuple[list[str], list[Column]]:
    """The names of the two sources and the target, and the columns of counts."""
    named = [name for name in names if name is not None]
    check_named(columns, [*named, *given.counts])
    if len({*named, *given.counts}) < len(named) + len(given.counts):
        raise InputError("one column is named for two roles")
    variables = [column for column in columns if column.name in named or not column.identifies]
    counts = [column for column in columns if column.name in given.counts]
    if not counts and given.layout != "samples":
        if given.layout == "spread" or sum(c.named_counts for c in variables) != 1:
            counts = _spread_counts(columns, named, given)
        counts = counts or _count_column(variables, named, names.count(None))
        if given.layout == "long" and not counts:
            raise InputError("it has no column that is named as counts", "Name it with `count`")
    free = [c.name for c in variables if c.name not in named and c not in counts]
    if len(counts) > 1 and None in names:
        free = [c.name for c in spread_of(columns, given, named).labels if c.name not in named]
        free.append(COLUMNS)
    if None in names and len(free) != names.count(None):
        raise InputError(
            "a decomposition needs three variables",
            "Name them with `first`, `second` and `target`. Its columns are "
            + listed((column.name for column in columns if not column.row_numbers), 20),
        )
    return [free.pop(0) if name is None else name for name in names], counts


def read_triples(
    path: File,
    names: list[str | None],
    *,
    layout: str | None = None,
    count: Any = None,
    totals: bool | None = None,
    missing: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    **file_options: Any,
) -> Triples:
    """`names` are the columns of the two sources and the target. Those left as None go in order.

    In a spread table the names of the count columns are the last variable. The options are
    `read_table`'s.
    """
    given = Options(
        layout, None, None, as_names(count), header, totals=totals, decimal=decimal, missing=missing
    )
    with naming(path):
        grid = read_grid(Path(path), **file_options)
        has_header = records_have_header(grid) if header is None else header
        if header is None and not has_header:
            check_first_line_is_data(grid)
        columns = grid.columns(has_header)
        roles, count_columns = _roles(columns, names, given)
        variables = [column for column in columns if column.name in roles]
        labels, counts, left_out = count_lines(grid, has_header, variables, count_columns, given)
    codes, levels = zip(*(pd.factorize(labels[name]) for name in roles), strict=True)
    shape = [len(each) for each in levels]
    check_size("a decomposition", "|Y|·|Z|·|S|", math.prod(shape), _MOST_CELLS)
    joint = np.zeros(shape)
    np.add.at(joint, codes, counts.to_numpy())
    counted = [column.name for column in count_columns]
    read: dict[str, Any] = dict(zip(("first", "second", "target"), roles, strict=True))
    read |= {
        "layout": "spread" if counted[1:] else "long" if counted else "samples",
        "count": counted if counted[1:] else counted[0] if counted else None,
        "observations": None if (joint % 1).any() else int(joint.sum()),
        "left_out": grid.left_out + left_out,
    }
    return Triples(joint, read)
