"""`read_records`: a file of one record a line, column by column."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from deficiency._core.checks import check_choice
from deficiency._core.errors import InputError
from deficiency._tables.counting import without_blanks
from deficiency._tables.files import File, naming, read_grid
from deficiency._tables.grid import Grid
from deficiency._tables.headers import check_all_lines_are_records, check_named, has_names
from deficiency._tables.numbers import parse
from deficiency._tables.reading import check_column_names


def records_have_header(grid: Grid) -> bool:
    """pandas names unnamed columns 0, 1, 2 and so on."""
    first = [cell for cell in grid.rows[0].cells if cell]
    numbered = len(first) > 2 and first == [str(i) for i in range(len(first))]
    return numbered or has_names(grid)


def read_records(
    path: File,
    *,
    text: Sequence[str] | None = (),
    columns: Sequence[str] | None = None,
    missing: str | None = None,
    keep_row_numbers: bool = False,
    header: bool | None = None,
    sheet: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
) -> pd.DataFrame:
    """Read a file of one record a line, such as features and a class, indexed by line number.

    The frame's `attrs["read"]` lists the columns that hold mostly `text`, the `identifiers`, which
    only name or number the lines, and what was `left_out`.

    Args:
        path: The file.
        text: The columns that stay text, or None for all. The others must be numbers.
        columns: Read only these.
        missing: For a blank, or a mark such as NA among numbers. `"drop"` leaves out its line,
            `"keep"` gives NaN or empty text, and `"refuse"` is an error. By default blank text is
            kept, and a missing number is an error.
        keep_row_numbers: Keep the column of row numbers that pandas or R wrote.
        header: Whether the first line holds names.
        sheet: The worksheet, if several hold data.
        delimiter: The character between cells.
        decimal: `"."` or `","`.
        encoding: Of a text file.

    Examples:
        >>> import deficiency as dfc
        >>> dfc.read_records("examples/data/hair_eye.csv", text=None).shape
        (4, 5)
    """
    check_choice(missing or "keep", "missing", ("drop", "keep", "refuse"))
    with naming(path):
        grid = read_grid(Path(path), sheet, encoding, delimiter)
        has_header = records_have_header(grid) if header is None else header
        everything = grid.columns(has_header)
        found = [column for column in everything if keep_row_numbers or not column.row_numbers]
        if not found:
            raise InputError("it holds only row numbers")
        left_out = grid.left_out + (["the row numbers"] if len(found) < len(everything) else [])
        check_column_names([column.name for column in found])
        check_named(found, [*(columns or ()), *(text or ())])
        if has_header:
            check_all_lines_are_records(grid, header_is_given=header is not None)
        found = [column for column in found if columns is None or column.name in columns]
        lines = grid.lines(has_header)
        numeric = [column for column in found if text is not None and column.name not in text]
        cells = [(line, c.name, c.cells[i]) for i, line in enumerate(lines) for c in numeric]
        values = parse(cells, grid.delimiter, decimal, "keep" if missing else "refuse")
        numbers = dict(
            zip((c.name for c in numeric), values.reshape(len(lines), -1).T, strict=True)
        )
        frame = pd.DataFrame({column.name: column.cells for column in found} | numbers, lines)
        if missing in ("drop", "refuse"):
            frame, dropped = without_blanks(frame, frame.isna() | (frame == ""), missing)
            left_out += dropped
    frame.attrs["read"] = {
        "left_out": left_out,
        "text": [column.name for column in found if column.text],
        "identifiers": [column.name for column in found if column.identifies],
    }
    return frame
