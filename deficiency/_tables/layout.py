"""Find the one way to read a grid as a table, or refuse and list the ways."""

from itertools import repeat

import pandas as pd

from deficiency._core.errors import InputError
from deficiency._tables.columns import Column
from deficiency._tables.doubts import FOR_SCORES, hold_measurements
from deficiency._tables.grid import Grid
from deficiency._tables.headers import check_named, has_names
from deficiency._tables.lists import list_readings
from deficiency._tables.numbers import is_number, is_text, parse
from deficiency._tables.reading import (
    Fit,
    Options,
    Reading,
    best_fitting,
    check_column_names,
    only_reading,
    refusal,
)
from deficiency._tables.spread import Spread, advised, spread_of, spread_reading
from deficiency._tables.wide import wide_readings


def _check_first_line_is_no_title(grid: Grid) -> None:
    """Above two columns, a title such as `Survey | 2024` is as wide as a header."""
    (line, first), *below = grid.rows
    if len(first) != 2 or len(below) < 2 or not (is_text(first[0]) and is_number(first[1])):
        return
    columns = grid.columns(header=True)
    header_follows = all(is_text(c.cells[0]) and c.cells.count(c.cells[0]) == 1 for c in columns)
    set_apart = below[0].line - line > below[1].line - below[0].line
    if first[0] not in columns[0].cells and (header_follows or set_apart):
        raise InputError(f"line {line} may be a title", "Remove it, or give `header`=True")


def _holds_counts(spread: Spread, columns: list[Column]) -> bool:
    """Whether to take each line as one observation would throw counts away."""
    if spread.may_be_table(columns):
        return True
    if not (spread.is_table and any(column.whole for column in spread.counts)):
        return False
    if len(spread.labels) > 1:
        return True
    # One column names the lines. They may be records, if there are two categories to pair.
    is_square = set(spread.labels[0].cells) <= {column.name for column in spread.counts}
    categories = [column for column in columns if column.repeats and column.levels > 1]
    return len(spread.counts) > 1 and (is_square or len(categories) < 2)


def _hints(columns: list[Column]) -> list[str]:
    for column in columns:
        if not column.whole and hold_measurements(column.cells, len(column.cells), False):
            return [f"If columns such as {column.name!r} hold scores, {FOR_SCORES}"]
    return []


def _readings(grid: Grid, header: bool, layout: str | None, given: Options) -> list[Reading]:
    """Those that the options allow, but for the spread one."""
    readings: list[Reading] = []
    if layout == "wide" or (layout is None and not given.named):
        readings += wide_readings(grid, given)
    if layout in ("long", "samples") or (layout is None and len(grid.rows) > 1):
        found = list_readings(grid, header, given)
        readings += (each for each in found if layout in (None, each.options["layout"]))
    return readings


def _layout_asked_for(given: Options) -> str | None:
    if len(given.counts) > 1:
        if given.layout not in (None, "spread"):
            raise InputError(f"several columns of counts are not `layout`={given.layout!r}")
        return "spread"
    if given.layout is None and given.row_labels is not None and not given.named:
        return "wide"
    return given.layout


def _flagged_if_lossy(reading: Reading, spread: Spread, columns: list[Column]) -> Reading:
    """The reading, with `drops_counts` set if it would lose counts that are spread out."""
    layout = reading.options["layout"]
    if layout == "long" and advised(spread)[0].fit > Fit.IMPLAUSIBLE:
        return reading._replace(drops_counts=True)
    if layout == "samples" and _holds_counts(spread, columns):
        return reading._replace(drops_counts=True)
    return reading


def table_of(grid: Grid, given: Options) -> pd.DataFrame:
    """The numbers, with an account of the reading in `attrs["read"]`.

    A wide or list reading is taken at once if it alone fits, and was asked for, is evident or is
    wide. Otherwise the spread reading competes with it. If no one reading wins, the error lists
    the best, without those that would lose counts.
    """
    if given.header is None:
        _check_first_line_is_no_title(grid)
    layout = _layout_asked_for(given)
    header = has_names(grid) if given.header is None else given.header
    if layout != "wide" and given.named:
        check_named(grid.columns(header), given.named)
    readings = _readings(grid, header, layout, given)
    only = only_reading(readings, layout is not None)
    if only and (layout or only.fit == Fit.EVIDENT or only.options["layout"] == "wide"):
        return only.build()

    columns = grid.columns(header)
    if header:
        check_column_names([column.name for column in columns])
    spread = spread_of(columns, given, [name for name in (given.x, given.y) if name])
    across = spread_reading(grid, header, given, spread) if layout in (None, "spread") else None
    if across and across.fit == Fit.EVIDENT:
        return across.build()
    if layout == "spread":
        raise InputError(
            "a spread table needs a column of labels and at least two of counts",
            "If its labels are numbers, name each column of counts with `count`",
        )
    if across and not only and spread.is_table:
        for column in spread.counts:  # A stray word among the counts is best named as such.
            cells = zip(grid.lines(header), repeat(column.name), column.cells)
            parse(list(cells), grid.delimiter, given.decimal, "zero")
    best = best_fitting(readings)
    if layout is None:
        best = [_flagged_if_lossy(reading, spread, columns) for reading in best]
    if across and across.fit == Fit.PLAUSIBLE:
        best = [across, *(reading for reading in best if reading.fit > Fit.IMPLAUSIBLE)]
    elif only:
        return only.build()
    elif across and spread.may_be_table(columns):
        best = [across, *best]
    elif best and best[0].fit == Fit.IMPLAUSIBLE and best[0].options["layout"] == "wide":
        best[0].build()  # It is a matrix with a fault, which is best named as such.
    raise refusal(best, grid.rows[0].cells, _hints(columns))
