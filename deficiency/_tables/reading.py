"""Read a file as a labelled table of numbers."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from deficiency._core.checks import as_weights, check_choice, check_size
from deficiency._core.joints import MOST_CELLS
from deficiency._core.labels import listed
from deficiency._tables import layout as rules
from deficiency._tables.cells import Grid, Row, read_grid
from deficiency._tables.numbers import is_number, is_text, parse
from deficiency._tables.totals import is_total, without_totals

File = str | os.PathLike[str]


@contextmanager
def naming(path: File) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _labels(labels: Sequence[str], what: str, name: str | None = None) -> pd.Index:
    index = pd.Index(labels, name=name or None)
    if "" in labels:
        raise ValueError(f"{what} {labels.index('') + 1} has no label. Give it one")
    if index.has_duplicates:
        repeated = listed(index[index.duplicated()].unique())
        raise ValueError(
            f"the {what} label {repeated} is repeated. Merge or rename those {what}s"
            + (" or, for a list of records, give `x` and `y`" if what == "row" else "")
        )
    return index


def _wide(
    grid: Grid, header: bool | None, row_labels: bool | None, decimal: str | None
) -> pd.DataFrame:
    header = rules.has_header(grid, decimal) if header is None else header
    first, body = grid.rows[0].cells, grid.rows[header:]
    if not body:
        raise ValueError("it has a header but no data")
    if header and len(first) > 2 and not any(map(is_number, body[0].cells[1:])):
        raise ValueError(f"line {body[0].line} has no numbers. Keep only one header line")
    skip = rules.has_row_labels(grid, header, decimal) if row_labels is None else row_labels
    names = first[skip:] if header else [str(i + 1) for i in range(skip, len(first))]
    cells = [
        (row.line, *cell) for row in body for cell in zip(names, row.cells[skip:], strict=True)
    ]
    return pd.DataFrame(
        parse(cells, grid.delimiter, decimal).reshape(len(body), -1),
        index=_labels([r.cells[0] for r in body], "row", first[0] if header else None)
        if skip
        else None,
        columns=_labels(names, "column") if header else None,
    )


def _named_columns(grid: Grid, header: bool | None) -> tuple[list[str], list[Row]]:
    """A list's first line is a header unless its cells look like those below them."""
    first, *rest = grid.rows
    if header is None:
        pairs = list(zip(first.cells, rules.columns_of(rest), strict=False))
        numeric = [cell for cell, column in pairs if not rules.mostly_text(column)]
        recurs = any(cell in column for cell, column in pairs)
        header = any(map(is_text, numeric)) or not (recurs or any(map(is_number, numeric)))
        header |= (
            first.cells[-1] == "0"
            and len(numeric) < len(pairs)
            and not any(c in column for c, column in pairs[:-1])
        )
    if header and not rest:
        raise ValueError("it has a header but no data")
    if header:
        return list(_labels(first.cells, "column")), rest
    return [str(i + 1) for i in range(len(first.cells))], grid.rows


def _warn_of_near_twins(labels: pd.Series) -> None:
    """They may be one label typed twice, or two labels, such as the genotypes AA and Aa."""
    distinct = labels.drop_duplicates()
    plain = distinct.str.normalize("NFKC").str.casefold().str.rstrip(".")
    if len(twins := distinct[plain.duplicated(keep=False)]):
        message = f"column {labels.name!r} has labels that look alike, and are kept apart"
        warnings.warn(f"{message}: {listed(twins)}", stacklevel=2)


def _listed_pairs(
    grid: Grid,
    long: bool,
    header: bool | None,
    chosen: tuple[str | None, str | None, str | None],
    decimal: str | None,
) -> pd.DataFrame:
    names, body = _named_columns(rules.without_row_numbers(grid), header)
    columns, (x, y, count) = rules.columns_of(body), chosen
    for name in chosen:
        if name is not None and name not in names:
            raise ValueError(f"it has no column {name!r}. Its columns are {listed(names, 20)}")
    lowered = {name.lower(): name for name in names if name != count}
    if not (x or y) and {"x", "y"} <= set(lowered):
        x, y = lowered["x"], lowered["y"]
    if long and count is None:
        free = [i for i, name in enumerate(names) if name not in (x, y)]
        found = rules.count_column([names[i] for i in free], [columns[i] for i in free])
        if found is None and len(names) != 3:
            raise ValueError(
                "it has text beyond its first column, and no single column of counts. "
                "For a wide table, keep only the labels, first, and the numbers; for a long one, "
                f"name the `count` column, one of {listed(names, 20)}"
            )
        count = names[free[-1 if found is None else found]]
    spare = [name for name in names if name not in (x, y, count)]
    needed = [x, y].count(None)
    if len(spare) < needed or (needed and len(spare) > needed and not long) or (x and x == y):
        raise ValueError(f"name two different columns with `x` and `y`, from {listed(names, 20)}")
    x = x or spare.pop(0)
    y = y or spare.pop(0)
    frame = pd.DataFrame(dict(zip(names, columns, strict=True)), index=[row.line for row in body])
    weights = pd.Series(1.0, index=frame.index)
    if count is not None:
        cells = [
            (int(line), count, text) for line, text in zip(frame.index, frame[count], strict=True)
        ]
        weights[:] = parse(cells, grid.delimiter, decimal)
        if (weights < 0).any():
            raise ValueError(f"line {weights.idxmin()} has a negative count")
        margins = frame[spare].map(is_total).any(axis=1) | (
            frame[x].map(is_total) & (frame[y] == "")
        )
        frame, weights = frame[~margins], weights[~margins]
        if (twice := frame.drop(columns=count).duplicated()).any():
            raise ValueError(
                f"line {twice.idxmax()} repeats the labels of an earlier line. Merge them or, "
                "if each line is one observation, give `layout` as samples, with `x` and `y`"
            )
        if spare and None in chosen[:2]:
            warnings.warn(f"took x={x!r} and y={y!r}, summed over {listed(spare)}", stacklevel=2)
    for name in (x, y):
        if (empty := frame[name] == "").any():
            raise ValueError(f"line {empty.idxmax()}, column {name!r} is empty. Give it a label")
        _warn_of_near_twins(frame[name])
    (rows, row_names), (cols, column_names) = pd.factorize(frame[x]), pd.factorize(frame[y])
    check_size(
        "a table", "distinct x times distinct y", len(row_names) * len(column_names), MOST_CELLS
    )
    table = np.zeros((len(row_names), len(column_names)))
    np.add.at(table, (rows, cols), weights.to_numpy())
    return pd.DataFrame(table, pd.Index(row_names, name=x), pd.Index(column_names, name=y))


def _array(path: Path) -> pd.DataFrame:
    with path.open("rb") as file:
        return pd.DataFrame(as_weights(np.lib.format.read_array(file, allow_pickle=False), "it", 2))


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
    sheet: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
) -> pd.DataFrame:
    """Read CSV, TSV, .xlsx or .npy as a DataFrame of numbers, with X as rows and Y as columns.

    Labels stay text, and numbers are not normalised. An option left at None is worked out from
    the file; if the file can be read in two ways, a `ValueError` names the option to give.

    Args:
        path: The file.
        layout: `"wide"` (a matrix), `"long"` (x, y, count) or `"samples"` (one x, y a line).
        x: The column of a long table or of samples that holds X.
        y: The column that holds Y. Any further columns are summed over.
        count: The column of a long table that holds counts or probabilities.
        header: Whether the first line holds names.
        row_labels: Whether the first column of a wide table holds labels.
        totals: Whether there is a total row or column to leave out.
        sheet: The worksheet, if several hold data.
        delimiter: The character between cells.
        decimal: `"."` or `","`.
        encoding: Of a text file.
    """
    check_choice(layout or "wide", "layout", ("wide", "long", "samples"))
    check_choice(decimal or ".", "decimal", (".", ","))
    with naming(path):
        if Path(path).suffix.lower() != ".npy":
            grid = read_grid(Path(path), sheet, encoding, delimiter)
        elif layout in (None, "wide"):
            table = _array(Path(path))
            if layout is None:
                rules.refuse_if_listed(table.to_numpy())
            return without_totals(table, bool(totals))
        else:
            lines = enumerate(_array(Path(path)).to_numpy().tolist(), 1)
            grid = Grid([Row(n, [f"{value:.17g}" for value in row]) for n, row in lines], "")
        if header is None:
            rules.refuse_if_titled(grid)
        if layout is None and (x or y or count):
            layout = "long" if count else rules.layout_given_pair(grid, x, y)
        layout = layout or ("wide" if row_labels is not None else rules.detect_layout(grid))
        if layout == "wide":
            table = _wide(grid, header, row_labels, decimal)
        else:
            table = _listed_pairs(grid, layout == "long", header, (x, y, count), decimal)
        as_weights(table, "cell", 2)
        return table if layout == "samples" else without_totals(table, totals)


def read_records(
    path: File,
    *,
    text: Sequence[str] | None = (),
    header: bool | None = None,
    sheet: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
) -> pd.DataFrame:
    """Read a file of one record a line, such as features and a class, indexed by line number.

    The columns named in `text`, or all for None, stay text; the others must be numbers. Other
    options are those of `read_table`.
    """
    with naming(path):
        grid = rules.without_row_numbers(read_grid(Path(path), sheet, encoding, delimiter))
        numbered = [str(i) for i in range(len(grid.rows[0].cells))]
        if header is None and len(numbered) > 2 and grid.rows[0].cells == numbered:
            header = True  # pandas names unnamed columns so.
        names, body = _named_columns(grid, header)
        kept = names if text is None else list(text)
        if missing := [name for name in kept if name not in names]:
            raise ValueError(
                f"it has no column {listed(missing)}. Its columns are {listed(names, 20)}"
            )
        frame = pd.DataFrame([row.cells for row in body], [row.line for row in body], names)
        numeric = [i for i, name in enumerate(names) if name not in kept]
        cells = [(row.line, names[i], row.cells[i]) for row in body for i in numeric]
        values = parse(cells, grid.delimiter, decimal).reshape(len(body), -1)
        numbers = pd.DataFrame(values, frame.index, [names[i] for i in numeric])
        return pd.concat([numbers, frame[kept]], axis=1)[names]
