"""Three named columns of records or of a long table, as a joint table."""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from deficiency._core.checks import check_size
from deficiency._core.labels import listed
from deficiency._core.totals import is_total, total_lines, unnamed_total
from deficiency._core.types import Array
from deficiency._tables.api import File, naming, read_records
from deficiency._tables.grid import Column
from deficiency._tables.lists import is_named_as_counts, label_notes

_MOST_CELLS = 2_000_000
# A long table names each cell once, and at least one cell in this many.
_LEAST_FILL = 20


class Triples(NamedTuple):
    joint: Array
    read: dict[str, Any]


def _count_column(frame: pd.DataFrame, free: list[str], n_missing: int) -> str | None:
    """A column named like counts. A column of numbers that may be counts is asked about."""
    read = frame.attrs["read"]
    numeric = [Column(name, list(frame[name]), ",") for name in free if name not in read["text"]]
    named = [c for c in numeric if is_named_as_counts(c, [o for o in numeric if o is not c])]
    for column in named or numeric:
        name, others = column.name, frame.drop(columns=[column.name, *read["identifiers"]])
        spare, keyed = len(free) > n_missing, not others.duplicated().any()
        if named == [column] and keyed:
            if not spare:
                raise ValueError(
                    f"a decomposition needs three variables beside the counts in {name!r}. "
                    "If that column is a variable, give `records`=True"
                )
            return name
        if spare and (named or (keyed and math.prod(others.nunique()) <= _LEAST_FILL * len(frame))):
            rest = [c.name for c in numeric if c is not column and c.levels > len(frame) / 2]
            raise ValueError(
                f"column {name!r} may hold counts{f', as may {listed(rest)}' * bool(rest)}. "
                f"If so give `count`={name!r}; if each line is one observation, `records`=True"
            )
    return None


def _without_margins(
    joint: Array, labels: dict[str, pd.Index], totals: bool | None
) -> tuple[Array, list[str]]:
    """Margins under a name that is not known as a total's."""
    dropped = []
    for axis, (name, index) in enumerate(labels.items()):
        end = unnamed_total(
            pd.DataFrame(np.moveaxis(joint, axis, 0).reshape(len(index), -1), index)
        )
        if end is not None:
            dropped.append(f"the lines whose {name!r} is {index[end]!r}")
            if totals is None:
                raise ValueError(
                    f"{dropped[0]} are the sums of the others. To leave them out, give "
                    "`totals`=True; to keep them, `totals`=False"
                )
            joint = np.delete(joint, end, axis)
    return joint, dropped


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
    path: File, names: list[Any], count: Any, records: bool, totals: bool | None, **options: Any
) -> Triples:
    """`names` are the columns of the two sources and the target. Those left as None go in order."""
    frame = read_records(path, text=None, **options)
    left_out, identifiers = (frame.attrs["read"][key] for key in ("left_out", "identifiers"))
    with naming(path):
        names, count = _roles(frame, names, count, records)
    spare = [name for name in frame.columns if name not in (*names, count)]
    weights = pd.Series(1.0, frame.index)
    may_have_totals = count is not None and totals is not False
    if count is not None:
        weights = read_records(path, text=[*names, *spare], **options)[count]
    with naming(path):
        if may_have_totals:
            labels = frame[[*names, *(name for name in spare if name not in identifiers)]]
            sums = total_lines(labels, weights, labels.map(is_total).any(axis=1))
            frame, weights = frame[~sums], weights[~sums]
            left_out = left_out + ["lines of totals"] * bool(sums.any())
        if (weights < 0).any():
            raise ValueError(f"line {weights.idxmin()} has a negative count")
        for name in names:
            if (blank := frame[name] == "").any():
                raise ValueError(f"line {blank.idxmax()}, column {name!r} is empty. Label it")
            for note in label_notes(name, frame[name]):
                warnings.warn(note, stacklevel=2)
    codes, levels = zip(*(pd.factorize(frame[name]) for name in names), strict=True)
    shape = [len(each) for each in levels]
    check_size("a decomposition", "|Y|·|Z|·|S|", shape[0] * shape[1] * shape[2], _MOST_CELLS)
    joint = np.zeros(shape)
    np.add.at(joint, codes, weights.to_numpy())
    if may_have_totals:
        with naming(path):
            joint, dropped = _without_margins(joint, dict(zip(names, levels, strict=True)), totals)
        left_out = left_out + dropped
    read = dict(zip(("first", "second", "target"), names, strict=True)) | {
        "layout": "samples" if count is None else "long",
        "count": count,
        "observations": None if (joint % 1).any() else int(joint.sum()),
        "left_out": left_out + [f"column {name!r}" for name in spare],
    }
    return Triples(joint, read)
