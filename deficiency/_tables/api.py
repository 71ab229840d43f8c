"""`read_table`, `read_channel` and `read_records`."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deficiency._core.checks import as_weights, check_choice
from deficiency._core.labels import listed
from deficiency._core.totals import without_totals
from deficiency._tables.files import read_grid
from deficiency._tables.grid import Grid, Row
from deficiency._tables.lists import has_names, list_readings
from deficiency._tables.meaning import channel_of
from deficiency._tables.numbers import is_number, is_text, parse
from deficiency._tables.reading import Options, choose, labels
from deficiency._tables.wide import WIDE, wide_readings

File = str | os.PathLike[str]


@contextmanager
def naming(path: File) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _table(grid: Grid, given: Options) -> pd.DataFrame:
    (line, first), *below = grid.rows
    if given.header is None and len(first) == 2 < len(grid.rows) and is_number(first[1]):
        # Above two columns, a title such as `Survey | 2024` is as wide as a header.
        columns = grid.columns(header=True)
        heads = all(is_text(c.cells[0]) and c.cells.count(c.cells[0]) == 1 for c in columns)
        set_apart = below[0].line - line > below[1].line - below[0].line
        if is_text(first[0]) and first[0] not in columns[0].cells and (heads or set_apart):
            raise ValueError(f"line {line} may be a title. Remove it, or give `header`=True")
    named = given.x or given.y or given.counts
    layout = given.layout or (None if named or given.row_labels is None else "wide")
    readings = list(wide_readings(grid, given)) if layout == "wide" or not (layout or named) else []
    if layout != "wide" and (below or layout):
        readings += (r for r in list_readings(grid, given) if layout in (None, r.options["layout"]))
    table = choose(readings, first, layout is not None)
    table.attrs["read"]["left_out"][:0] = grid.left_out
    return table


def _array(path: Path, given: Options) -> pd.DataFrame:
    with path.open("rb") as file:
        values = as_weights(np.lib.format.read_array(file, allow_pickle=False), "it", 2)
    # A list of more than three columns is read as one only when that is asked for.
    if given.layout == "wide" or (given.layout is None and values.shape[1] > 3):
        (table := pd.DataFrame(values)).attrs["read"] = WIDE
        return table
    rows = [Row(n, [f"{value:.17g}" for value in row]) for n, row in enumerate(values.tolist(), 1)]
    return _table(Grid(rows, ",", [], bare=True), given)


def read_table(
    path: File,
    *,
    layout: str | None = None,
    x: str | None = None,
    y: str | None = None,
    count: str | None = None,
    header: bool | None = None,
    row_labels: bool | None = None,
    totals: bool | None = None,
    missing: str | None = None,
    exact: bool = False,
    sheet: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
) -> pd.DataFrame:
    """Read CSV, TSV, .xlsx or .npy as a DataFrame of numbers, with X as rows and Y as columns.

    Labels stay text, and numbers are not normalised. An option left at None is worked out from
    the file; if the file can be read in two ways, a `ValueError` gives the options for each.
    The frame's `attrs["read"]` says what was read, and what was left out.

    Args:
        path: The file.
        layout: `"wide"` (a matrix), `"long"` (x, y, count) or `"samples"` (one x, y a line).
        x: The column that holds X.
        y: The column that holds Y. Any further columns are summed over.
        count: The column of a long table that holds counts or probabilities.
        header: Whether the first line holds names.
        row_labels: Whether the first column of a wide table holds labels.
        totals: Whether there is a total row or column to leave out.
        missing: `"zero"` reads a blank number as 0; `"drop"` leaves out lines with a blank label.
        exact: Give the numbers as Fractions, just as they are written.
        sheet: The worksheet, if several hold data.
        delimiter: The character between cells.
        decimal: `"."` or `","`.
        encoding: Of a text file.

    Examples:
        >>> import deficiency as dfc
        >>> dfc.read_table("examples/data/hair_eye.csv").iloc[0].tolist()
        [68.0, 20.0, 15.0, 5.0]
    """
    check_choice(layout or "wide", "layout", ("wide", "long", "samples"))
    check_choice(decimal or ".", "decimal", (".", ","))
    check_choice(missing or "zero", "missing", ("zero", "drop"))
    given = Options(layout, x, y, count, header, row_labels, decimal, missing, exact)
    with naming(path):
        if Path(path).suffix.lower() == ".npy":
            table, totals = _array(Path(path), given), bool(totals)
        else:
            table = _table(read_grid(Path(path), sheet, encoding, delimiter), given)
        as_weights(table, "cell", 2)
        read = table.attrs.pop("read")
        table, dropped = without_totals(table, read["layout"] != "samples" and totals)
        if (fractions := read.pop("fractions", None)) is not None:
            table = fractions.loc[table.index, table.columns]
        elif exact and (table % 1).any(axis=None):
            raise ValueError("`exact` needs whole counts, or a wide table of text")
        elif exact:
            table = table.map(Fraction)
    if dropped:
        warnings.warn(f"left out {' and '.join(dropped)}", stacklevel=2)
    table.attrs["read"] = read | {"left_out": read["left_out"] + dropped}
    return table


def read_channel(
    path: File, *, kind: str | None = None, transpose: bool = False, **options: Any
) -> tuple[pd.DataFrame, pd.Series]:
    """Read a file as `(channel, prior)`, leaving out any row of zeros.

    The channel's `attrs["read"]` is `read_table`'s, with the number of `observations`, or None.

    Args:
        path: The file.
        kind: `"counts"`, also for a joint distribution, takes the prior from the row totals.
            `"channel"` makes it uniform. By default the sums decide.
        transpose: The file's columns are X.
        options: Those of `read_table`.

    Examples:
        >>> import deficiency as dfc
        >>> channel, prior = dfc.read_channel("examples/data/hair_eye.csv")
        >>> channel.attrs["read"]["observations"]
        592
    """
    check_choice(kind or "counts", "kind", ("counts", "channel"))
    table = read_table(path, **options)
    with naming(path):
        return channel_of(table, kind, transpose)


def read_records(
    path: File,
    *,
    text: Sequence[str] | None = (),
    keep_row_numbers: bool = False,
    header: bool | None = None,
    sheet: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
) -> pd.DataFrame:
    """Read a file of one record a line, such as features and a class, indexed by line number.

    The columns named in `text`, or all for None, stay text; the others must be numbers. Other
    options are those of `read_table`. The frame's `attrs["read"]` lists the columns that hold
    mostly `text`, and the `identifiers`, which only name or number the lines.

    Examples:
        >>> import deficiency as dfc
        >>> dfc.read_records("examples/data/hair_eye.csv", text=None).shape
        (4, 5)
    """
    with naming(path):
        grid = read_grid(Path(path), sheet, encoding, delimiter)
        first = [cell for cell in grid.rows[0].cells if cell]
        if header is None:  # pandas names unnamed columns 0, 1, 2 and so on.
            numbered = len(first) > 2 and first == [str(i) for i in range(len(first))]
            header = numbered or has_names(grid)
        found = [c for c in grid.columns(header) if keep_row_numbers or not c.row_numbers]
        if not found:
            raise ValueError("it holds only row numbers")
        columns = {column.name: column.cells for column in found}
        # pandas and R leave the first column, which names the lines, without a name of its own.
        labels([column.name for column in found][not found[0].name :], "column")
        kept = list(columns if text is None else text)
        if absent := [name for name in kept if name not in columns]:
            raise ValueError(f"it has no column {listed(absent)}, only {listed(columns, 20)}")
        lines = [row.line for row in grid.rows[header:]]
        numeric = [name for name in columns if name not in kept]
        cells = [(n, name, columns[name][i]) for i, n in enumerate(lines) for name in numeric]
        values = parse(cells, grid.delimiter, decimal, "refuse").reshape(len(lines), -1)
        frame = pd.DataFrame(columns | dict(zip(numeric, values.T, strict=True)), lines)
        numbers = ["the row numbers"] * (len(columns) < len(grid.rows[0].cells))
        frame.attrs["read"] = {
            "left_out": grid.left_out + numbers,
            "text": [column.name for column in found if column.text],
            "identifiers": [column.name for column in found if column.identifies],
        }
        return frame
