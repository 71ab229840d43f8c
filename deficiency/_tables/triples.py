"""Three named columns of records or of a long table, as a joint table."""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from deficiency._core.checks import check_size
from deficiency._core.labels import listed
from deficiency._core.totals import is_total, total_lines
from deficiency._core.types import Array
from deficiency._tables.api import File, naming, read_records
from deficiency._tables.lists import COUNT_NAME, label_notes

_MOST_CELLS = 2_000_000
# A long table names each cell once, and at least one cell in this many.
_LEAST_FILL = 20


class Triples(NamedTuple):
    joint: Array
    read: dict[str, Any]


def _count_column(frame: pd.DataFrame, free: list[str], n_missing: int) -> str | None:
    """A column named like counts. A column of numbers that may be counts is asked about."""
    numeric = [name for name in free if name not in frame.attrs["read"]["text"]]
    named = [name for name in numeric if COUNT_NAME.fullmatch(name)]
    if len(named) == 1 and len(free) > n_missing:
        return named[0]
    for name in numeric if len(free) > n_missing else ():
        others = frame.drop(columns=[name, *frame.attrs["read"]["identifiers"]])
        cells = math.prod(others.nunique())
        if not others.duplicated().any() and cells <= _LEAST_FILL * len(frame):
            raise ValueError(
                f"column {name!r} may hold counts. If so give `count`={name!r}; if each line is "
                "one observation, `records`=True"
            )
    return None


def _roles(
    frame: pd.DataFrame, names: list[Any], count: Any, records: bool
) -> tuple[list[str], Any]:
    asked = [name for name in (*names, count) if name is not None]
    if absent := [name for name in asked if name not in frame]:
        raise ValueError(f"it has no column {listed(absent)}, only {listed(frame.columns, 20)}")
    if len(set(asked)) < len(asked):
        raise ValueError("one column is named for two roles")
    free = [
        name for name in frame.columns if name not in (*asked, *frame.attrs["read"]["identifiers"])
    ]
    if count is None and not records:
        count = _count_column(frame, free, names.count(None))
    free = [name for name in free if name != count]
    if None in names and len(free) != names.count(None):
        raise ValueError(
            "a decomposition needs three variables. Name them with `first`, `second` and `target`. "
            f"Its columns are {listed(frame.columns, 20)}"
        )
    return [name or free.pop(0) for name in names], count


def read_triples(
    path: File, names: list[Any], count: Any, records: bool, **options: Any
) -> Triples:
    """`names` are the columns of the two sources and the target. Those left as None go in order."""
    frame = read_records(path, text=None, **options)
    left_out, identifiers = (frame.attrs["read"][key] for key in ("left_out", "identifiers"))
    with naming(path):
        names, count = _roles(frame, names, count, records)
    spare = [name for name in frame.columns if name not in (*names, count)]
    weights = pd.Series(1.0, frame.index)
    if count is not None:
        weights = read_records(path, text=[*names, *spare], **options)[count]
    with naming(path):
        if count is not None:
            labels = frame[[*names, *(name for name in spare if name not in identifiers)]]
            totals = total_lines(labels, weights, labels.map(is_total).any(axis=1))
            frame, weights = frame[~totals], weights[~totals]
            left_out = left_out + ["lines of totals"] * bool(totals.any())
        if (weights < 0).any():
            raise ValueError(f"line {weights.idxmin()} has a negative count")
        for name in names:
            if (blank := frame[name] == "").any():
                raise ValueError(f"line {blank.idxmax()}, column {name!r} is empty. Label it")
            for note in label_notes(name, frame[name]):
                warnings.warn(note, stacklevel=2)
    codes = [pd.factorize(frame[name])[0] for name in names]
    shape = [int(code.max(initial=0)) + 1 for code in codes]
    check_size("a decomposition", "|Y|·|Z|·|S|", shape[0] * shape[1] * shape[2], _MOST_CELLS)
    joint = np.zeros(shape)
    np.add.at(joint, tuple(codes), weights.to_numpy())
    read = dict(zip(("first", "second", "target"), names, strict=True)) | {
        "layout": "samples" if count is None else "long",
        "count": count,
        "observations": None if (joint % 1).any() else int(joint.sum()),
        "left_out": left_out + [f"column {name!r}" for name in spare],
    }
    return Triples(joint, read)
