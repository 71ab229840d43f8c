"""The reading of a grid with labels in some columns, and counts spread across the rest.

    soil,water,grew,failed
    clay,low,12,31

X is the combination of the labels, and Y is the name of the count's column.
"""

from functools import partial
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from deficiency._core.errors import InputError, warn
from deficiency._core.joints import tally
from deficiency._core.labels import listed
from deficiency._core.totals import is_total
from deficiency._tables.columns import (
    COUNT_NAME,
    DENSE_FILL,
    Column,
    combinations,
    fill,
    name_each_line,
)
from deficiency._tables.counting import COLUMNS, count_lines
from deficiency._tables.grid import Grid
from deficiency._tables.reading import Fit, Options, Reading
from deficiency._tables.variables import variables_of
from deficiency._tables.wide import check_all_counts, sum_to_one

# A column that is at least another on over this share of the lines may include it, as trials
# include successes.
_NESTED_SHARE = 0.8


class Spread(NamedTuple):
    """The roles of a grid's columns. Any others, such as remarks, are left out."""

    labels: list[Column]
    counts: list[Column]

    @property
    def is_table(self) -> bool:
        """Whether the labels name each line once, and most of their combinations have a line."""
        return name_each_line(self.labels) and fill(self.labels) >= DENSE_FILL

    def may_be_table(self, columns: list[Column]) -> bool:
        """Whether it could be a sparse table, or one with a few repeated or blank labels."""
        are_counts = all(column.whole and column.may_be_weights for column in self.counts)
        if len(self.labels) < 2 or len(self.counts) < 2 or not are_counts:
            return False
        labels_lead = columns.index(self.labels[1]) < columns.index(self.counts[0])
        return labels_lead and 2 * combinations(self.labels) >= len(self.labels[0].cells)

    @property
    def fit(self) -> Fit:
        """Evident only if words label the lines, and nothing speaks against any of the counts."""
        counts = [column for column in self.counts if not is_total(column.name)]
        if len(counts) < 2 or not self.is_table or not all(c.may_be_weights for c in counts):
            return Fit.IMPLAUSIBLE
        if any(a.restates(b) for a, b in permutations(counts, 2)):
            return Fit.IMPLAUSIBLE
        if not all(column.whole for column in counts):
            return Fit.PLAUSIBLE if sum_to_one(counts) else Fit.IMPLAUSIBLE
        values = np.array([column.values for column in counts])
        nested = any((a >= b).mean() > _NESTED_SHARE for a, b in permutations(values, 2))
        one_is_the_count = any(COUNT_NAME.fullmatch(column.name) for column in counts)
        words_recur = len(self.labels) > 1 and all(c.text and not c.unique for c in self.labels)
        return Fit.EVIDENT if words_recur and not (nested or one_is_the_count) else Fit.PLAUSIBLE


def _leading_labels(variables: list[Column]) -> list[Column]:
    """The first columns: words, and such recurring numbers as it takes to name each line."""
    found: list[Column] = []
    for column in variables:
        # After words, numbers need to recur more clearly: counts may be equal by chance.
        recurs = column.repeats if variables[0].text else not column.unique
        if not column.text and (name_each_line(found) or not recurs):
            break
        found.append(column)
    return found


def spread_of(columns: list[Column], given: Options, named: list[str]) -> Spread:
    """`named` are columns that the user has called labels."""
    first = columns[0]
    if first.counts_up and {*first.cells} <= {column.name for column in columns}:
        named = [*named, first.name]  # They are a confusion matrix's classes, not row numbers.
    variables = variables_of(columns, [*named, *given.counts])
    others = [c for c in variables if c.name not in given.counts]
    others = [c for c in others if c.name in named or c.text or not c.named_id]
    labels = _leading_labels(others)
    if not name_each_line(labels):
        labels = others if given.counts else [column for column in others if column.text]
    labels = [column for column in others if column in labels or column.name in named]
    if given.counts:
        counts = [column for column in variables if column.name in given.counts]
    else:
        counts = [column for column in others if column not in labels and not column.text]
    # An id or a constant adds nothing to labels that name each line without it.
    needed = [c for c in labels if c.name in named or (c.levels > 1 and not c.unique)]
    if not name_each_line(needed):
        needed = [c for c in labels if c.name in named or c.levels > 1]
    return Spread(needed or labels, counts)


def accept_as_counts(columns: list[Column]) -> None:
    """Measurements in a factorial design look the same, so the user is told."""
    check_all_counts(columns, "spread")
    names = listed(column.name for column in columns)
    warn(f"read columns {names} as counts. Only if some are not, name the others with `count`")


def _combined(labels: pd.DataFrame) -> pd.Series:
    """One label for each line, such as "clay, low"."""
    combined = labels.agg(", ".join, axis=1).rename(", ".join(labels.columns))
    if combined.nunique() < len(labels.drop_duplicates()):
        raise InputError("two combinations of labels read alike", "Take the commas out of them")
    return combined


def _build(grid: Grid, header: bool, given: Options, spread: Spread) -> pd.DataFrame:
    names = [column.name for column in spread.counts]
    if given.layout is None and not given.counts:
        accept_as_counts(spread.counts)
    y = given.y or COLUMNS
    x = [given.x] if given.x else [c.name for c in spread.labels if c.name != y] or [COLUMNS]
    variables = [column for column in spread.labels if column.name in (*x, y)]
    labels, counts, left_out = count_lines(grid, header, variables, spread.counts, given)
    table = tally(_combined(labels[x]), labels[y].rename(given.y), counts.to_numpy(), sort=False)
    x_read = x if len(x) > 1 else None if x == [COLUMNS] else x[0]
    roles = {"x": x_read, "y": given.y, "count": names}
    table.attrs["read"] = {"layout": "spread", **roles, "left_out": left_out}
    return table


def advised(spread: Spread) -> tuple[Spread, dict[str, Any]]:
    """The spread to advise, and the options that ask for it: rates beside counts are left out."""
    whole = [column for column in spread.counts if column.whole]
    counts = [c for c in whole if not any(c.restates(other) for other in whole if other is not c)]
    if 2 <= len(counts) < len(spread.counts):
        return spread._replace(counts=counts), {"count": [column.name for column in counts]}
    return spread, {"layout": "spread"}


def spread_reading(grid: Grid, header: bool, given: Options, spread: Spread) -> Reading | None:
    if not spread.labels or len(spread.counts) < 2:
        return None
    options: dict[str, Any] = {"layout": "spread"}
    if given.layout or given.counts:
        fit = Fit.EVIDENT
    else:
        spread, options = advised(spread)
        # A reading that leaves out numbers must be asked for.
        fit = min(spread.fit, Fit.PLAUSIBLE) if "count" in options else spread.fit
    meaning = f"counts across {listed(column.name for column in spread.counts)}"
    return Reading(meaning, options, fit, partial(_build, grid, header, given, spread))
