"""Match what is known of each case, such as a model's output or a weight, to the cases."""

from typing import Any

import numpy as np

from deficiency._core.checks import as_array
from deficiency._core.errors import InputError
from deficiency._core.labels import as_pandas, axis_labels, name_at, reorder
from deficiency._core.types import Array


def in_one_order(states: Any, others: list[tuple[str, Any]]) -> tuple[Any, list[Any]]:
    """Each as an array or in pandas, with an entry or a row for each case, in the states' order."""
    index = _own_index(states)
    states = as_table(states, "states")
    if states.ndim == 0 or len(states) == 0:
        raise InputError("states holds no cases", "Give an entry for each")
    matched, first = [], None
    for name, values in others:
        own, values = _own_index(values), as_table(values, name)
        if values.ndim == 0 or len(values) != len(states):
            raise InputError(
                f"{name} has {len(values) if values.ndim else 'no'} cases, but states has "
                f"{len(states)}",
                "Give an entry or a row for each",
            )
        if own is not None and index is not None and not own.equals(index):
            _check_index_was_chosen(own, index, name)
            values = reorder(values, 0, index, name, "states")
        elif own is not None and index is None:
            first = first or (name, own)
            if not own.equals(first[1]) and own.isin(first[1]).all():
                raise InputError(
                    f"{first[0]} and {name} list the same cases in different orders, and states "
                    "has no index",
                    "Put them in one order, or give all three the same index",
                )
        matched.append(values)
    return states, matched


def _own_index(values: Any) -> Any:
    """polars has no index, though it gets one on its way to pandas."""
    return None if type(values).__module__.startswith("polars") else axis_labels(values, 0)


def _check_index_was_chosen(own: Any, index: Any, name: str) -> None:
    """0, 1, 2, ... may name the cases, or be what pandas gave to a bare array."""
    import pandas

    default = pandas.RangeIndex(len(index))
    if (own.equals(default) or index.equals(default)) and own.isin(index).all():
        numbered, shuffled = (name, "states") if own.equals(default) else ("states", name)
        raise InputError(
            f"{numbered} has pandas' default index and {shuffled} a shuffled one, so their cases "
            "may match by position or by index",
            f"For position, pass {shuffled}.to_numpy(); for index, {shuffled}.sort_index()",
        )


def as_table(values: Any, name: str) -> Any:
    """In pandas or as an array. A table of one column is that column."""
    values = as_pandas(values)
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked entries", "Drop those cases from every argument")
    if hasattr(values, "categories"):  # A bare Categorical, whose order an array would lose.
        import pandas

        values = pandas.Series(values)
    if not hasattr(values, "iloc"):
        try:
            array = as_array(values)
        except ValueError:
            raise InputError(f"the rows of {name} differ in length") from None
        # NumPy would turn a NaN among words into the word "nan".
        values = np.array(values, dtype=object) if array.dtype.kind in "US" else array
    if values.shape[1:] == (1,):
        return values.iloc[:, 0] if hasattr(values, "iloc") else values[:, 0]
    return values


def check_complete(values: Any, name: str) -> None:
    import pandas

    missing = np.asarray(pandas.isna(values)).reshape(len(values), -1).any(axis=1)
    if missing.any():
        case = name_at(axis_labels(values, 0), int(missing.argmax()))
        raise InputError(
            f"{name}[{case!r}] is NaN or missing ({missing.sum():,} in all)",
            "Drop such cases from every argument",
        )


def holds_numbers(column: Any) -> bool:
    import pandas

    return pandas.Series(column).infer_objects().dtype.kind in "iuf"


def as_numbers(values: Any, name: str) -> Array:
    try:
        if np.iscomplexobj(values):
            raise TypeError("it has complex entries")
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold real numbers, and does not: {error}") from None
