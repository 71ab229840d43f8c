"""From a text file or a worksheet to a rectangle of text, without its title and empty margins."""

import csv
import io
import re
import unicodedata
import zipfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from deficiency._tables.numbers import is_number, is_text

_DELIMITERS = ("\t", ";", ",", "|")


class Row(NamedTuple):
    line: int
    cells: list[str]


class Grid(NamedTuple):
    rows: list[Row]
    # "" for a worksheet.
    delimiter: str


def _clean(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    text = unicodedata.normalize("NFC", "" if cell is None else str(cell)).strip()
    # The apostrophe that keeps a label from running as a formula is not part of the label.
    return text[1:] if re.match(r"'[=+\-@]", text) else text


def _split(text: str, delimiter: str) -> list[Row]:
    if delimiter == " ":
        text = "\n".join(line.strip() for line in text.splitlines())
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        return [Row(reader.line_num, [_clean(cell) for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num} is not delimited text: {error}") from None


def _delimiter(text: str) -> str:
    """The one that gives the most lines the same number of cells."""
    sample = "\n".join([line for line in text.splitlines() if line.strip()][:200])

    def agreeing(delimiter: str) -> int:
        widths = Counter(len(row.cells) for row in _split(sample, delimiter) if len(row.cells) > 1)
        if not widths:
            return 0
        width, count = max(widths.items(), key=lambda item: (item[1], item[0]))
        return count + min(widths[width - 1], 1)  # R writes a header that is one cell short.

    best = max(_DELIMITERS, key=agreeing)
    return best if agreeing(best) > 1 or agreeing(best) >= agreeing(" ") else " "


def _worksheet(path: Path, sheet: str | None) -> list[Row]:
    import openpyxl

    try:
        book = openpyxl.load_workbook(path, data_only=True)
    except (zipfile.BadZipFile, KeyError):
        raise ValueError("it is not an Excel workbook, or it is damaged") from None
    filled = [page.title for page in book.worksheets if any(any(row) for row in page.values)]
    if sheet is None and len(filled) <= 1:
        sheet = (filled or book.sheetnames)[0]
    if sheet not in book.sheetnames:
        raise ValueError(
            f"its sheets with data are {', '.join(map(repr, filled))}. Choose one with `sheet`"
        )
    return [Row(n, [_clean(cell) for cell in row]) for n, row in enumerate(book[sheet].values, 1)]


def _is_caption(row: Row, width: int) -> bool:
    filled = [cell for cell in row.cells if cell]
    if width == 1 or not is_text(filled[0]) or (width == 2 and not row.cells[0]):
        return False
    commented = filled[0].startswith("#") and len(row.cells) != width
    return commented or len(row.cells) < width - 1 or len(filled) <= max(1, (width - 1) // 2)


def _without_empty_columns(rows: list[Row]) -> list[Row]:
    used = sorted({i for row in rows for i, cell in enumerate(row.cells) if cell})
    return [Row(row.line, [row.cells[i] for i in used if i < len(row.cells)]) for row in rows]


def _rectangle(all_rows: list[Row]) -> list[Row]:
    rows = _without_empty_columns([row for row in all_rows if any(row.cells)])
    if not rows:
        raise ValueError("it is empty")
    width = max(Counter(len(row.cells) for row in rows).items(), key=lambda item: item[::-1])[0]
    while len(rows) > 1 and (_is_caption(rows[0], width) or rows[1].cells[:1] == ["Row Labels"]):
        # With a number in it, it is a line of data with gaps, unless a header is still to come.
        labels = (row.cells[1:] for row in rows[1:20] if len(row.cells) >= width - 1)
        header_follows = any(any(map(is_text, cells)) for cells in labels) or not rows[1].cells[0]
        if (
            len(rows[0].cells) == width
            and any(map(is_number, rows[0].cells))
            and not header_follows
        ):
            break
        del rows[0]
    while len(rows) > 1 and _is_caption(last := rows[-1], width):
        # A row that lost its numbers also looks like a caption, so a note must be marked as one.
        text = " ".join(last.cells).strip()
        if not (re.search(r"^#|[^\d]:", text) or (last.line > rows[-2].line + 1 and " " in text)):
            break
        del rows[-1]
    if len(rows) > 1 and len(rows[0].cells) == width - 1:
        rows[0] = Row(rows[0].line, ["", *rows[0].cells])
    for row in rows:
        if len(row.cells) != width:
            raise ValueError(
                f"line {row.line} has {len(row.cells)} cells, but most lines have {width}"
            )
    return _without_empty_columns(rows)


def read_grid(path: Path, sheet: str | None, encoding: str, delimiter: str | None) -> Grid:
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        return Grid(_rectangle(_worksheet(path, sheet)), "")
    if suffix in (".xls", ".ods", ".npz", ".parquet", ".json"):
        raise ValueError(f"{suffix} files are not read. Save it as .csv, .xlsx or .npy")
    try:
        text = path.read_text(encoding)
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"it is not {encoding.removesuffix('-sig')} text ({error}). Save it as CSV UTF-8, "
            "or give its `encoding`, such as cp1252 or utf-16"
        ) from None
    delimiter = "\t" if delimiter in ("tab", r"\t") else delimiter or _delimiter(text)
    if len(delimiter) != 1:
        raise ValueError(f"`delimiter` is {delimiter!r}. It must be one character, or 'tab'")
    return Grid(_rectangle(_split(text, delimiter)), delimiter)
