"""The cases of a test set: their true states, and what a model said of each."""

from typing import Any, NamedTuple

import numpy as np

from deficiency._core.checks import as_array
from deficiency._core.errors import InputError
from deficiency._core.joints import encoded
from deficiency._core.labels import as_pandas, axis_labels, listed, name_at, reorder
from deficiency._core.types import Indices, Labels


class States(NamedTuple):
    """Each case's state, as a position in the sorted `labels`. `index` names the cases."""

    numbers: Indices
    labels: Labels
    index: Labels


def checked_states(states: Any, least_cases: int) -> States:
    states = _unwrapped(states)
    numbers, labels = encoded(states, "states", sort=True)
    if len(labels) < 2:
        raise InputError(
            f"every case has the state {name_at(labels, 0)!r}", "At least two states are needed"
        )
    sizes = np.bincount(numbers)
    if sizes.min() < least_cases:
        rare = labels[sizes < least_cases].tolist()
        raise InputError(
            f"too few cases of the state {listed(rare)}: as few as {sizes.min()}, and each needs "
            f"{least_cases}",
            "Drop or merge rare states, and put a measured quantity in bins",
        )
    return States(numbers, labels, axis_labels(states, 0))


def _unwrapped(values: Any) -> Any:
    """A table of one column as that column."""
    values = as_pandas(values)
    if hasattr(values, "detach") or hasattr(values, "toarray"):
        values = as_array(values)
    if getattr(values, "shape", ())[1:] == (1,):
        return values.iloc[:, 0] if hasattr(values, "iloc") else values[:, 0]
    return values


def for_each_case(values: Any, name: str, states: States) -> Any:
    """`values` as an array or in pandas, with an entry or a row for each case, in their order."""
    values = as_pandas(values)
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked entries", "Drop those cases from every argument")
    if not hasattr(values, "iloc"):
        values = _as_array(values, name)
    if values.ndim == 0 or len(values) != len(states.numbers):
        size = len(values) if values.ndim else "no"
        raise InputError(
            f"{name} has {size} cases, but states has {len(states.numbers)}",
            "Give an entry or a row for each",
        )
    index = axis_labels(values, 0)
    if index is None or states.index is None or index.equals(states.index):
        return values
    return reorder(values, 0, states.index, name, "states")


def check_same_order(given: Any, target: Any, states: States) -> None:
    """Without an index of their own, the states cannot say which of two orders is theirs."""
    first, second = (axis_labels(as_pandas(each), 0) for each in (given, target))
    if states.index is not None or first is None or second is None or first.equals(second):
        return
    if first.isin(second).all():
        raise InputError(
            "given and target list the same cases in different orders, and states has no index",
            "Pass states as a Series with that index",
        )


def _as_array(values: Any, name: str) -> Any:
    try:
        array = as_array(values)
    except ValueError:
        raise InputError(f"the rows of {name} differ in length") from None
    # NumPy would turn a NaN among words into the word "nan".
    return np.array(values, dtype=object) if array.dtype.kind in "US" else array


def check_complete(values: Any, name: str) -> None:
    import pandas

    missing = np.asarray(pandas.isna(values)).reshape(len(values), -1).any(axis=1)
    if missing.any():
        case = name_at(axis_labels(values, 0), int(missing.argmax()))
        raise InputError(
            f"{name}[{case!r}] is NaN or missing ({missing.sum():,} in all)",
            "Drop such cases from every argument",
        )


def predictions_of(values: Any, name: str, states: States) -> Any:
    values = _unwrapped(for_each_case(values, name, states))
    check_complete(values, name)
    return values
