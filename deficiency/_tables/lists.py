"""The readings of a grid as a list, in which each variable has a column.

A list is a long table, with a column of counts, or samples, with a line for each observation.
`long.py` and `samples.py` judge how well each fits.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from deficiency._core.errors import warn
from deficiency._core.joints import tally
from deficiency._core.labels import listed
from deficiency._tables.columns import COUNT_NAME, Column
from deficiency._tables.counting import count_lines
from deficiency._tables.grid import Grid
from deficiency._tables.long import LongTable
from deficiency._tables.reading import Fit, Options, Reading
from deficiency._tables.samples import samples_fit
from deficiency._tables.variables import are_called_x_and_y, variables_of, x_and_y

_NEAR_AN_END = 10


def _build(
    grid: Grid, header: bool, given: Options, pair: list[Column], count: Column | None
) -> pd.DataFrame:
    """The table of X by Y. Each role that the user did not give is said in a warning."""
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


def _worth_judging(candidates: list[Column]) -> list[Column]:
    """Judging one takes a pass over all columns. Among many, counts are named or near an end."""
    middle = candidates[_NEAR_AN_END:-_NEAR_AN_END]
    passed_over = {id(column) for column in middle if not COUNT_NAME.fullmatch(column.name)}
    return [column for column in candidates if id(column) not in passed_over]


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
    for count in _worth_judging(candidates):
        pair = x_and_y([column for column in variables if column is not count], given)
        if len(pair) == 2:
            table = LongTable(count, pair, variables)
            fit = Fit.EVIDENT if given.counts else table.fit(labels_were_named=bool(given.named))
            meaning, options = f"counts in {count.name!r}", {"layout": "long", "count": count.name}
            yield Reading(meaning, options, fit, partial(build, pair, count), table.drops_counts)

    if len(pair := x_and_y(variables, given)) == 2:
        options = {"layout": "samples"}
        pair_is_clear = are_called_x_and_y(pair) or len(given.named) == 2 or len(variables) == 2
        named_as_counts = [c for c in variables if c.named_counts and c.name not in given.named]
        counts_as_labels = given.layout is None and any(c in pair for c in named_as_counts)
        if counts_as_labels or not pair_is_clear:
            options |= {"x": ..., "y": ...}
        fit = Fit.PLAUSIBLE if given.named else samples_fit(columns, variables, pair)
        drops_counts = given.layout is None and bool(named_as_counts)
        meaning = "one observation a line"
        yield Reading(meaning, options, fit, partial(build, pair, None), drops_counts)
