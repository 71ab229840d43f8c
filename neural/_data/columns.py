"""What a table's column holds, by the same rules for a DataFrame and for a file."""

import re
import warnings

import pandas as pd
from pandas.api.types import infer_dtype

from deficiency import InputError
from neural._data.names import sorted_names, text_of, warn_of_spellings

# Up to this many distinct texts such as "18-24" or "2024-01" are ordinary categories.
_FEW_CATEGORIES = 20
# With fewer rows than these it is no sign of an identifier that words, or numbers, all differ.
_FEW_WORDS, _FEW_NUMBERS = 6, 30
# Such as "$1,200" or "3.5 kg", but not a code such as "P17".
_NUMBER_IN_TEXT = re.compile(r"(?![A-Za-z][A-Za-z_-]*\d+$)\D{0,4}[\d.,\s]+\D{0,4}")
# A date has a year, or three numbers.
_DATE_DIGITS = re.compile(r"\D*(\d+\D+)*(19|20)\d\d(\D.*)?|\d+\D+\d+\D+\d+.*")
# The last two are what pandas and R call the row numbers of a file that they read back.
_ID_NAME = re.compile(r"(?i:id|index|.*[_ .]id)|.*[a-z](Id|ID)|Unnamed: 0|rownames")
_TIMES = ("datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period")
_AS_NUMBERS = "Turn it into numbers, such as the days since some date, or leave it out"


def is_declared(column: pd.Series) -> bool:
    """Whether the user has said, by its dtype, that a column holds categories."""
    return isinstance(column.dtype, pd.CategoricalDtype)


def holds_text(column: pd.Series) -> bool:
    return column.dtype.kind == "O" and any(isinstance(v, str | bytes) for v in column)


def holds_categories(column: pd.Series) -> bool:
    return bool(column.notna().any()) and (is_declared(column) or holds_text(column))


def check_real(name: str, column: pd.Series) -> None:
    """NumPy would turn a time into a count of nanoseconds, or of days, without a word."""
    values = column.astype(column.cat.categories.dtype) if is_declared(column) else column
    if (kind := infer_dtype(values)) in _TIMES:
        raise InputError(f"column {name!r} holds times ({column.dtype})", _AS_NUMBERS)
    if kind in ("complex", "interval"):
        raise InputError(f"column {name!r} holds {column.dtype}", "Turn it into real numbers")


def are_dates(texts: list[str]) -> bool:
    """Whether these distinct texts are dates, and too many to serve as categories."""
    if len(texts) <= _FEW_CATEGORIES:
        return False
    sample = pd.Series(texts[:: 1 + len(texts) // 100])
    sample = sample.where(sample.str.fullmatch(_DATE_DIGITS) & ~sample.str.isdecimal())
    with warnings.catch_warnings(action="ignore"):  # Of time zones that it does not know.
        parsed = pd.to_datetime(sample, format="mixed", errors="coerce", utc=True)
    return bool(parsed.notna().mean() > 0.5)


def _numbers_in_text(texts: list[str]) -> bool:
    """Whether these distinct texts are mostly quantities, such as "$1,000", and many."""
    numbers = [text for text in texts if _NUMBER_IN_TEXT.fullmatch(text)]
    return len(numbers) > max(_FEW_CATEGORIES, len(texts) / 2)


def categories_of(name: str, column: pd.Series) -> list[str]:
    """Its distinct values. Many dates are refused, and many numbers in text are warned of."""
    known = sorted_names(map(text_of, column.dropna().unique()))
    if is_declared(column):
        return known
    warn_of_spellings(known, f"column {name!r}")
    if are_dates(known):
        raise InputError(
            f"column {name!r} holds dates, such as {known[0]!r}, which would become "
            f"{len(known)} unrelated categories",
            _AS_NUMBERS,
        )
    if _numbers_in_text(known):
        culprit = next((text for text in known if re.search(r"[^-\d.]", text)), known[0])
        warnings.warn(
            f"column {name!r} holds text, such as {culprit!r}, so it became {len(known)} "
            "categories. If it is a quantity, write it as plain numbers",
            stacklevel=2,
        )
    return known


def identifiers(frame: pd.DataFrame) -> list[str]:
    """The columns that only name the rows: all different, and either words or called an id."""

    def are_words(column: pd.Series) -> bool:
        if not holds_text(column):
            return False
        texts = list(map(text_of, column))
        # "P017" names a row, but "$1,200" and "3.5 kg" measure it.
        is_quantity = _numbers_in_text([text for text in texts if not text[:1].isalpha()])
        return not are_dates(texts) and not is_quantity

    return [
        str(name)
        for name, column in frame.items()
        if len(column) >= _FEW_WORDS
        and not is_declared(column)
        and column.is_unique
        and (_ID_NAME.fullmatch(str(name)) or are_words(column))
    ]


def warn_of_merged_codes(text: pd.DataFrame, numbers: pd.DataFrame) -> None:
    """Codes such as 250.0 and 250.00, or 7 and 007, become one when they are read as numbers."""
    for name in text.columns:
        spellings = numbers[name].groupby(text[name]).first().dropna()
        if len(merged := spellings[spellings.duplicated(keep=False)].sort_values(kind="stable")):
            warnings.warn(
                f"column {name!r} holds {merged.index[0]!r} and {merged.index[1]!r}, which were "
                "read as one number. If they are codes, name it with `categorical`; if not, with "
                "`use`",
                stacklevel=3,
            )


def warn_of_serial_numbers(frame: pd.DataFrame, remedy: str) -> None:
    """Whole numbers that all differ may be an id, or a measurement such as an income."""
    for name, column in frame.items():
        is_numeric = len(column) >= _FEW_NUMBERS and column.dtype.kind in "iuf"
        # Every float beyond 2⁵³ is whole.
        if is_numeric and column.is_unique and ((column % 1 == 0) & (column.abs() < 2**53)).all():
            warnings.warn(
                f"column {name!r} has a different whole number in every row, and was taken as a "
                f"feature. If it is an identifier, {remedy}",
                stacklevel=3,
            )
