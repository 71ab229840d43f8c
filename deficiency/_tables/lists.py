"""The readings of a grid as a list: of (x, y, count), or of one observation a line."""

import math
import re
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from deficiency._core.joints import tally
from deficiency._core.labels import listed
from deficiency._core.totals import is_total, total_lines
from deficiency._tables.grid import COUNT_NAME, FEW_LINES, Column, Grid
from deficiency._tables.numbers import is_number, is_text, parse
from deficiency._tables.reading import EVIDENT, PLAUSIBLE, Options, Reading, labels

# These may be counts, or may be something that was measured.
_WEIGHT = re.compile(r"size|w(eigh)?ts?|p|prob|probability|proportion", re.I)


def has_names(grid: Grid) -> bool:
    """A list's first line is names unless its cells look like those below them."""
    if grid.bare or len(grid.rows) == 1:
        return not grid.bare
    columns = grid.columns(header=True)
    numeric = [column.name for column in columns if not column.text]
    recurs = [column.name in column.cells for column in columns]
    sizes = columns[-1].name == "0" and len(numeric) < len(columns) and not any(recurs[:-1])
    return any(map(is_text, numeric)) or sizes or not (any(recurs) or any(map(is_number, numeric)))


def _distinct(columns: list[Column]) -> int:
    return len(set(zip(*(column.cells for column in columns), strict=True)))


def _fill(pair: list[Column], others: list[Column]) -> float:
    """The share of their grid that labels fill if they name each line once, or else 0."""
    keys, n_lines = list(pair), len(pair[0].cells)
    spare = sorted((c for c in others if 2 * c.levels <= n_lines), key=lambda c: -c.levels)
    while _distinct(keys) < n_lines:
        if not spare:
            return 0.0
        keys.append(spare.pop())
    fill = n_lines / math.prod(column.levels for column in keys)
    # Numbers must fill their grid to pass for labels; two columns of text need not.
    return 1.0 if len(keys) == 2 and any(key.text and not key.unique for key in keys) else fill


def label_notes(name: str, cells: pd.Series) -> Iterator[str]:
    """Warnings about labels that may not be what they seem."""
    # They may be one label typed twice, or two labels, such as the genotypes AA and Aa.
    seen = cells.drop_duplicates()
    plain = seen.str.normalize("NFKC").str.casefold().str.rstrip(".")
    if alike := listed(seen[plain.duplicated(keep=False)]):
        yield f"{name!r} has labels that look alike, and are kept apart: {alike}"
    words = seen[~seen.map(is_number)]
    if (seen == "NA").any():
        yield f"kept 'NA' as a label of {name!r}; if it means missing, leave it blank"
    elif len(words) == 1 and len(seen) > 2:
        yield f"kept {listed(words)} as a label of {name!r}, whose other labels are numbers"


def _build(grid: Grid, header: bool, columns: list[Column], given: Options, *roles: Column) -> Any:
    """`roles` are the columns of X, Y and, in a long table, the counts."""
    labels([column.name for column in columns][not columns[0].name :], "column")
    lines = [row.line for row in grid.rows[header:]]
    frame = pd.DataFrame({column.name: column.cells for column in columns}, lines)
    x, y, count = [*(column.name for column in roles), None][:3]
    spare = [column for column in columns if column not in roles]
    left_out, notes = [f"column {column.name or 1!r}" for column in spare], []
    weights = pd.Series(1.0, lines)
    if count is not None:
        cells = [(line, count, text) for line, text in zip(lines, roles[2].cells, strict=True)]
        weights[:] = parse(cells, grid.delimiter, given.decimal, given.missing)
        if (weights < 0).any():
            raise ValueError(f"line {weights.idxmin()} has a negative count")
        summed = [column.name for column in spare if not column.row_numbers]
        totals = frame[summed].map(is_total).any(axis=1) | frame[x].map(is_total) & (frame[y] == "")
        totals = total_lines(frame[[x, y, *summed]], weights, totals)
        frame, left_out = frame[~totals], left_out + ["lines of totals"] * bool(totals.any())
        if given.counts is None and (twice := frame[[x, y, *summed]].duplicated()).any():
            raise ValueError(
                f"line {twice.idxmax()} repeats the labels of an earlier line. To add them, give "
                f"`count`={count!r}; if each line is one observation, `layout`='samples'"
            )
        if summed and None in (given.x, given.y):
            notes.append(f"took x={x!r} and y={y!r}, summed over {listed(summed)}")
        if given.counts is None and header and not COUNT_NAME.fullmatch(count):
            notes.append(f"took column {count!r} as the counts")
    for name in (column.name for column in roles[:2]):
        if (blank := frame[name] == "").any():
            if given.missing != "drop":
                remedy = (
                    "If it means 'as above', fill it in; to leave it out, give `missing`='drop'"
                )
                raise ValueError(f"line {blank.idxmax()}, column {name!r} is empty. {remedy}")
            frame, left_out = frame[~blank], [*left_out, f"{blank.sum()} line(s) with no {name!r}"]
        notes += label_notes(name, frame[name])
    for note in notes:
        warnings.warn(note, stacklevel=5)
    table = tally(frame[x], frame[y], weights[frame.index].to_numpy(), sort=False)
    layout = "samples" if count is None else "long"
    table.attrs["read"] = {"layout": layout, "x": x, "y": y, "count": count, "left_out": left_out}
    return table


def _pair(variables: list[Column], given: Options) -> list[Column]:
    """X and Y: as given, or else the columns called x and y, or else the first two.

    A column that is the same on every line, or differs on every line, is the last resort.
    """
    free = [column for column in variables if column.name not in (given.x, given.y)]
    telling = [column for column in free if column.levels > 1 and not column.unique]
    called = sorted((c for c in free if c.name.lower() in ("x", "y")), key=lambda c: c.name.lower())
    unnamed = telling if len(telling) >= (given.x, given.y).count(None) else free
    named, rest = {c.name: c for c in variables}, iter(called if len(called) == 2 else unnamed)
    return [c for name in (given.x, given.y) if (c := named.get(name or "") or next(rest, None))]


def is_named_as_counts(count: Column, others: list[Column]) -> bool:
    """Beside other whole numbers, a `sibling_count` or a `freq` of 0.2 may be something else."""
    name = COUNT_NAME.fullmatch(count.name)
    rivals = [c for c in others if c.whole and 2 * c.levels > len(c.cells) and not c.identifies]
    return name is not None and not (rivals and (name["kind"] or not count.whole))


def _long_rank(count: Column, pair: list[Column], variables: list[Column], asked: bool) -> int:
    others = [column for column in variables if column not in (count, *pair)]
    fill = _fill(pair, others)
    settled, named = asked or len(variables) == 3, is_named_as_counts(count, others)
    if not asked and not any(column.text for column in variables[1:]):  # It may be a matrix.
        keyed = count is variables[-1] and not pair[0].unique
        if keyed and named and not variables[0].unique:
            return EVIDENT
        filled = fill >= 0.7 and all(c.whole and c.levels > 1 for c in pair)
        return keyed and filled and (settled or named)
    if named:
        return EVIDENT if settled or fill > 0 else PLAUSIBLE
    if fill < 0.1 or (any(column.unique for column in pair) and len(count.cells) > 2):
        weighs = count.whole or count.name[:1] in "wW" or math.isclose(count.values.sum(), 1)
        return weighs and bool(_WEIGHT.fullmatch(count.name))
    # Labels that fill half of their grid, and never repeat, are not a sample.
    return EVIDENT if settled and fill >= 0.5 else PLAUSIBLE


def _look_like_records(columns: list[Column], serial: list[Column]) -> bool:
    """Whether columns that could be a matrix of counts could as well be variables."""
    numeric, n_lines = [column for column in columns if not column.text], len(columns[0].cells)
    values = np.array([column.values for column in numeric])
    totals, least, most = values.sum(axis=0), values.min(axis=1), values.max(axis=1)
    # Votes on items also repeat, but each item has about as many, and any column may have none.
    votes = totals.std() <= 0.05 * totals.mean() and least.max() < 1
    if n_lines < FEW_LINES or (votes and (len(columns) > 2 or totals[0] == 1)):
        return False
    if len(columns) <= 3 and _distinct(numeric[:2]) <= 0.7 * n_lines:
        return all(column.whole for column in numeric)
    # R numbers a data frame's rows from 1. pandas numbers those of a matrix too, from 0.
    frame = serial and (serial[0].values[0] == 1 or n_lines >= 50 or least.max() > most.min())
    coded = most.min() <= 3 and n_lines >= 3 * len(numeric)
    return is_text(numeric[0].name) and n_lines != len(numeric) and bool(frame or coded)


def list_readings(grid: Grid, given: Options) -> Iterator[Reading]:
    header = has_names(grid) if given.header is None else given.header
    columns, asked = grid.columns(header), {given.x, given.y, given.counts} - {None}
    names, many = [column.name for column in columns], len(grid.rows) - header >= FEW_LINES
    if absent := asked - set(names):
        raise ValueError(f"it has no column {listed(absent)}, only {listed(names, 20)}")
    serial = [c for c in columns if c.row_numbers or (c.counts_up and (many or len(names) > 3))]
    variables = [column for column in columns if column.name in asked or column not in serial]
    build = partial(_build, grid, header, columns, given)
    for count in variables:
        pair = _pair([column for column in variables if column is not count], given)
        free = not (count.text or count.named_id or count.name in asked or (count.values < 0).any())
        if len(pair) == 2 and (free if given.counts is None else count.name == given.counts):
            rank = EVIDENT if given.counts else _long_rank(count, pair, variables, bool(asked))
            options: dict[str, Any] = {"layout": "long", "count": count.name}
            yield Reading(f"counts in {count.name!r}", options, rank, partial(build, *pair, count))
    if len(pair := _pair(variables, given)) == 2:
        called = [column.name.lower() for column in pair] == ["x", "y"]
        settled = called or len(asked) == 2 or len(variables) == 2
        repeating = [
            c for c in variables if 2 * c.levels <= len(c.cells) or (c.text and not c.unique)
        ]
        categorical = (settled and not many) or len(repeating) > 1
        if asked or any(c.text and (c in repeating or c is not variables[0]) for c in variables):
            rank = bool(asked) or categorical
        elif called and categorical and len(variables) == 2 and not pair[0].unique:
            rank = EVIDENT
        else:
            rank = _look_like_records(variables, [c for c in serial if c.counts_up])
        options = {"layout": "samples"} | ({} if settled else {"x": ..., "y": ...})
        yield Reading("one observation a line", options, rank, partial(build, *pair))
