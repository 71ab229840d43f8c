"""Carry pandas labels through a computation, without importing pandas for plain arrays."""

import re
import sys
import unicodedata
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from deficiency._core.errors import InputError
from deficiency._core.types import Array, Labelled, Labels

_Array = TypeVar("_Array", bound=np.ndarray)
# Spaces, control characters and a terminal's colour codes.
_UNSEEN = re.compile(r"\x1b\[[\d;]*m|[\s\x00-\x1f\u200b-\u200f]")


def as_pandas(table: Any) -> Any:
    """An xarray or polars table as pandas holds it, so that its labels count. Else `table`."""
    library = type(table).__module__.partition(".")[0]
    if library == "xarray" and hasattr(table, "to_pandas") and table.indexes:
        return table.to_pandas() if len(table.dims) <= 2 else table
    if library == "polars" and hasattr(table, "columns"):
        import pandas

        return pandas.DataFrame(table.to_dict(as_series=False))
    return table


def axis_labels(table: Any, axis: int) -> Labels:
    if type(table) is np.ndarray:
        return None
    table, pandas = as_pandas(table), sys.modules.get("pandas")
    if pandas and isinstance(table, pandas.DataFrame | pandas.Series) and axis < table.ndim:
        return table.axes[axis]
    return None


def has_labels(table: Any, axis: int, labels: Labels) -> bool:
    return labels is None or bool(labels.equals(axis_labels(table, axis)))


def name_at(labels: Labels, position: int) -> Any:
    """The label at a position, or the position itself on an unlabelled axis."""
    return int(position) if labels is None else labels[position : position + 1].tolist()[0]


def listed(names: Iterable[Any], most: int = 5) -> str:
    shown = [repr(name) for name in names]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def _is_unlabelled_beside(labels: Labels, other: Labels) -> bool:
    """pandas' default numbering is no labelling, unless the other labels are such numbers too."""
    default = isinstance(labels, sys.modules["pandas"].RangeIndex)
    return default and other.dtype.kind not in "iu" and not set(other) <= set(labels)


def reorder(table: Any, axis: int, wanted: Labels, name: str, other: str) -> Any:
    """Put one axis of `table` in the order of `wanted`, if both have labels."""
    own = axis_labels(table, axis)
    if own is None or wanted is None:
        return table
    if _is_unlabelled_beside(own, wanted) or _is_unlabelled_beside(wanted, own):
        return table
    own, wanted = (labels.to_flat_index().astype(object) for labels in (own, wanted))
    what = ("row", "column")[axis]
    for labels, owner in ((own, name), (wanted, other)):
        if labels.has_duplicates:
            repeated = listed(labels[labels.duplicated()].unique())
            raise InputError(f"{owner} repeats the {what} label {repeated}", "Merge or rename them")
    differences = [
        f"only {owner} has {listed(extra)}"
        for owner, extra in (
            (name, own.difference(wanted, sort=False)),
            (other, wanted.difference(own, sort=False)),
        )
        if len(extra)
    ]
    if differences:
        raise InputError(
            f"the {what} labels of {name} and {other} differ: {'; '.join(differences)}",
            "Make the labels agree, or drop them to match by position",
        )
    return as_pandas(table).take(own.get_indexer(wanted), axis=axis)


def frozen(values: _Array) -> _Array:
    """Make an array read-only, so that a result's claims stay true of it."""
    values.setflags(write=False)
    return values


def attach(values: Array, rows: Labels, columns: Labels = None) -> Labelled:
    """`values`, frozen, as a Series or DataFrame if either axis has labels."""
    values = frozen(values).view()
    if rows is None and columns is None:
        return values
    import pandas

    if values.ndim == 1:
        return pandas.Series(values, index=rows, copy=False)
    return pandas.DataFrame(values, index=rows, columns=columns, copy=False)


def plain_spelling(label: str) -> str:
    """Without case, spacing, unseen characters or a final full stop, as labels that look alike.

    Examples:
        >>> from deficiency import commands
        >>> commands.plain_spelling(" Red Oak.")
        'redoak'
    """
    return _UNSEEN.sub("", unicodedata.normalize("NFKC", label)).casefold().rstrip(".")
