"""One way to read a grid, and the choice among the ways that fit."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import pandas as pd

from deficiency._core.errors import InputError
from deficiency._core.labels import listed

_MOST_ADVISED = 8
_MOST_NAMES_SHOWN = 20


class Fit(IntEnum):
    """How well a reading suits a file. An evident one, such as its header names, beats the rest."""

    IMPLAUSIBLE = 0
    PLAUSIBLE = 1
    EVIDENT = 2


class Options(NamedTuple):
    """What the user has said, as `read_table` describes it. None leaves it to the file."""

    layout: str | None = None
    x: str | None = None
    y: str | None = None
    counts: tuple[str, ...] = ()
    header: bool | None = None
    row_labels: bool | None = None
    totals: bool | None = None
    decimal: str | None = None
    missing: str | None = None
    exact: bool = False

    @property
    def named(self) -> list[str]:
        """The columns that have been given a role."""
        return [name for name in (self.x, self.y, *self.counts) if name is not None]


class Reading(NamedTuple):
    """A way to read a grid.

    Attributes:
        meaning: What it makes of the file, in words.
        options: Those that ask for it. `...` stands for a column that the user must name.
        fit: How well it suits the file.
        build: Gives the numbers, with an account of the reading in `attrs["read"]`.
        drops_counts: It leaves out a column that may hold counts, and so is never advised.
    """

    meaning: str
    options: dict[str, Any]
    fit: Fit
    build: Callable[[], pd.DataFrame]
    drops_counts: bool = False


def as_names(count: str | Sequence[str] | None) -> tuple[str, ...]:
    """`read_table`'s `count`, which is none, one or several names."""
    return (count,) if isinstance(count, str) else tuple(dict.fromkeys(count or ()))


def labels(names: Sequence[str], what: str, name: str | None = None) -> pd.Index:
    """The labels of the rows or columns, as `what` says. None may be blank or repeated."""
    index = pd.Index(names, name=name or None)
    if "" in names:
        raise InputError(f"{what} {names.index('') + 1} has no label", "Give it one")
    if index.has_duplicates:
        repeated = listed(index[index.duplicated()].unique())
        for_records = " or, for a list of records, give `x` and `y`" if what == "row" else ""
        raise InputError(
            f"the {what} label {repeated} is repeated", f"Merge or rename them{for_records}"
        )
    return index


def check_column_names(names: Sequence[str]) -> None:
    """pandas and R leave the first column, which names the lines, without a name of its own."""
    labels([names[0] or "the unnamed first column", *names[1:]], "column")


def best_fitting(readings: list[Reading]) -> list[Reading]:
    top = max((reading.fit for reading in readings), default=Fit.IMPLAUSIBLE)
    return [reading for reading in readings if reading.fit == top]


def only_reading(readings: list[Reading], layout_is_given: bool) -> Reading | None:
    """The reading that fits better than all others, if it lacks no option."""
    best = best_fitting(readings)
    if len(best) != 1 or ... in best[0].options.values():
        return None
    return best[0] if layout_is_given or best[0].fit >= Fit.PLAUSIBLE else None


def _advice(reading: Reading, headers_differ: bool) -> str:
    settings = [
        f"`{name}`={value!r}"
        for name, value in reading.options.items()
        if value is not ... and (name != "header" or headers_differ)
    ]
    to_name = " and ".join(f"`{name}`" for name, value in reading.options.items() if value is ...)
    return f"For {reading.meaning}, give {' '.join([*settings, to_name]).strip()}"


def refusal(readings: list[Reading], first_line: list[str], hints: list[str]) -> InputError:
    """The error that lists these readings, with the options that ask for each."""
    advised = [reading for reading in readings if not reading.drops_counts][:_MOST_ADVISED]
    headers = {reading.options["header"] for reading in advised if "header" in reading.options}
    sentences = [_advice(reading, len(headers) > 1) for reading in advised]
    if any(reading.drops_counts for reading in readings):
        sentences.append("Only if some numbers are not counts, name `x`, `y` and any `count`")
    sentences += [*hints, f"Its first line is {listed(first_line, _MOST_NAMES_SHOWN)}"]
    cause = "it can be read in several ways" if len(advised) > 1 else "how to read it is not clear"
    return InputError(cause, ". ".join(sentences))
