"""One way to read a grid, and the choice among the ways that fit."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from deficiency._core.labels import listed

# How well a reading suits the file. An evident one, such as the header names, rules out the rest.
IMPLAUSIBLE, PLAUSIBLE, EVIDENT = 0, 1, 2


class Options(NamedTuple):
    """What the user has said. None leaves it to the file."""

    layout: str | None
    x: str | None
    y: str | None
    counts: str | None
    header: bool | None
    row_labels: bool | None
    decimal: str | None
    missing: str | None
    exact: bool


class Reading(NamedTuple):
    meaning: str
    # The options that ask for this reading. `...` is a column that the user must name.
    options: dict[str, Any]
    rank: int
    # Gives the numbers, with an account of the reading in `attrs["read"]`.
    build: Callable[[], pd.DataFrame]


def labels(names: Sequence[str], what: str, name: str | None = None) -> pd.Index:
    index = pd.Index(names, name=name or None)
    if "" in names:
        raise ValueError(f"{what} {names.index('') + 1} has no label. Give it one")
    if index.has_duplicates:
        raise ValueError(
            f"the {what} label {listed(index[index.duplicated()].unique())} is repeated. Merge or "
            f"rename them{' or, for a list of records, give `x` and `y`' * (what == 'row')}"
        )
    return index


def choose(readings: list[Reading], names: list[str], layout_given: bool) -> pd.DataFrame:
    """The only plausible reading. Otherwise refuse, with the options that tell them apart."""
    top = max((reading.rank for reading in readings), default=IMPLAUSIBLE)
    best = [reading for reading in readings if reading.rank == top]
    if len(best) == 1 and (top or layout_given) and ... not in best[0].options.values():
        return best[0].build()
    if best and not top and best[0].options["layout"] == "wide":
        best[0].build()  # It has a fault, which is best named as such.
    ways = ["it can be read in several ways." if len(best) > 1 else "how to read it is not clear."]
    for meaning, options, *_ in best[:8]:
        given = [
            f"`{name}`" + ("" if value is ... else f"={value!r}")
            for name, value in options.items()
            if name != "header" or len({r.options.get(name, value) for r in best}) > 1
        ]
        ways.append(f"For {meaning}, give {' '.join(given).replace('` `', '` and `')}.")
    raise ValueError(f"{' '.join(ways)} Its first line is {listed(names, 20)}")
