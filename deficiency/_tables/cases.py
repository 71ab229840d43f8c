"""A test set from a file: a column of true states, and a column for each model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from deficiency._core.checks import check_size
from deficiency._core.errors import InputError
from deficiency._tables.columns import Column, is_named_as_counts
from deficiency._tables.counting import count_lines, without_blanks
from deficiency._tables.files import File, naming, read_grid
from deficiency._tables.headers import check_named
from deficiency._tables.numbers import parse
from deficiency._tables.reading import Options, as_names
from deficiency._tables.records import records_have_header

_MOST_CASES = 10_000_000


def _count_columns(columns: list[Column], free: list[Column], given: Options) -> list[Column]:
    if len(given.counts) > 1:
        raise InputError("a line has one count", "Give `count` once")
    if given.counts or given.layout == "samples":
        return [column for column in columns if column.name in given.counts]
    named = [column for column in free if not column.text and is_named_as_counts(column, [])]
    if len(named) > 1 or (named and not named[0].named_counts):
        raise InputError(
            f"column {named[0].name!r} may hold counts",
            f"If so give `count`={named[0].name!r}; if each line is one case, `layout`='samples'",
        )
    if given.layout == "long" and not named:
        raise InputError("it has no column that is named as counts", "Name it with `count`")
    return named


def _as_numbers(cells: pd.Series, delimiter: str, decimal: str | None) -> pd.Series:
    located = [(line, str(cells.name), cell) for line, cell in zip(cells.index, cells, strict=True)]
    return pd.Series(parse(located, delimiter, decimal, "keep"), cells.index)


def read_cases(
    path: File,
    state: str,
    models: Sequence[str],
    ignored: Sequence[str],
    *,
    layout: str | None = None,
    count: Any = None,
    totals: bool | None = None,
    missing: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    **file_options: Any,
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """A row for each case, with the state first, and an account of what was read.

    With no `models`, every column is one but identifiers, counts and the `ignored`. A line with a
    count stands for that many cases. The options are `read_table`'s.
    """
    given = Options(
        layout, None, None, as_names(count), header, totals=totals, decimal=decimal, missing=missing
    )
    with naming(path):
        grid = read_grid(Path(path), **file_options)
        has_header = records_have_header(grid) if header is None else header
        columns = grid.columns(has_header)
        check_named(columns, [state, *models, *ignored, *given.counts])
        if len({state, *models, *given.counts}) < 1 + len(models) + len(given.counts):
            raise InputError("one column is named for two roles")
        free = [column for column in columns if column.name not in (state, *models, *ignored)]
        counts = _count_columns(columns, free, given)
        models = models or [c.name for c in free if c not in counts and not c.identifies]
        if len(models) < 2:
            raise InputError(
                f"it has {len(models)} column(s) to compare beside {state!r}", "Two are needed"
            )
        by_name = {column.name: column for column in columns}
        variables = [by_name[name] for name in (state, *models)]
        cases, repeats, left_out = count_lines(
            grid, has_header, variables, counts, given, doubts=False
        )
        numeric = [column.name for column in variables if not column.text]
        cases = cases.assign(**{n: _as_numbers(cases[n], grid.delimiter, decimal) for n in numeric})
        cases, dropped = without_blanks(cases, cases.isna(), missing)
        if (repeats % 1).any():
            raise InputError("it holds shares, not counts", "A test needs the number of cases")
        check_size("a test set", "the number of cases", int(repeats.sum()), _MOST_CASES)
    cases = cases.loc[cases.index.repeat(repeats[cases.index].to_numpy(int))]
    # Whole numbers are then printed as the file has them.
    cases[numeric] = cases[numeric].apply(pd.to_numeric, downcast="integer")
    return cases.reset_index(drop=True), {
        "state": state,
        "models": list(models),
        "layout": "long" if counts else "samples",
        "count": counts[0].name if counts else None,
        "observations": len(cases),
        "left_out": grid.left_out + left_out + dropped,
    }
