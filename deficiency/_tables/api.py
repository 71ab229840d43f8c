"""`read_table` and `read_channel`."""

from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import pandas as pd

from deficiency._core.checks import as_weights, check_choice
from deficiency._core.errors import InputError, warn
from deficiency._core.totals import without_totals
from deficiency._tables.files import File, array_grid, naming, read_array, read_grid
from deficiency._tables.layout import table_of
from deficiency._tables.meaning import channel_of
from deficiency._tables.reading import Options, as_names
from deficiency._tables.wide import WIDE


def _array(path: Path, given: Options) -> pd.DataFrame:
    values = read_array(path)
    # A list of more than three columns is read as one only when that is asked for.
    if given.layout == "wide" or (given.layout is None and values.shape[1] > 3):
        (table := pd.DataFrame(values)).attrs["read"] = WIDE
        return table
    return table_of(array_grid(values), given)


def read_table(
    path: File,
    *,
    layout: str | None = None,
    x: str | None = None,
    y: str | None = None,
    count: str | Sequence[str] | None = None,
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
        layout: `"wide"` (a matrix), `"long"` (x, y, count), `"samples"` (one x, y a line) or
            `"spread"` (labels in some columns, and counts across the rest).
        x: The column that holds X.
        y: The column that holds Y. Any further columns are summed over.
        count: The column that holds counts or probabilities; for a spread table, a list of them.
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
    check_choice(layout or "wide", "layout", ("wide", "long", "samples", "spread"))
    check_choice(decimal or ".", "decimal", (".", ","))
    check_choice(missing or "zero", "missing", ("zero", "drop"))
    given = Options(
        layout, x, y, as_names(count), header, row_labels, totals, decimal, missing, exact
    )
    if len(set(given.named)) < len(given.named):
        raise InputError("one column is named for two roles")
    with naming(path):
        if Path(path).suffix.lower() == ".npy":
            table, left_out, totals = _array(Path(path), given), [], bool(totals)
        else:
            grid = read_grid(Path(path), sheet, encoding, delimiter)
            table, left_out = table_of(grid, given), grid.left_out
        as_weights(table, "cell", 2)
        read = table.attrs.pop("read")
        may_have_margins = read["layout"] in ("wide", "long")
        table, dropped = without_totals(table, totals if may_have_margins else False)
        if (fractions := read.pop("fractions", None)) is not None:
            table = fractions.loc[table.index, table.columns]
        elif exact and (table % 1).any(axis=None):
            raise InputError("`exact` needs whole counts, or a wide table of text")
        elif exact:
            table = table.map(Fraction)
    if dropped:
        warn(f"left out {' and '.join(dropped)}")
    table.attrs["read"] = read | {"left_out": left_out + read["left_out"] + dropped}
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
