"""The true states of a test set, as the events on which someone might act."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deficiency._core.checks import as_reals
from deficiency._core.errors import InputError
from deficiency._core.joints import are_measurements, encoded
from deficiency._core.labels import axis_labels, listed, name_at
from deficiency._core.types import Array, Indices, Labels
from deficiency._predictions.cases import as_numbers, check_complete, holds_numbers

_QUANTILES = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
# Fewer numbers than this are classes, even beside models that give other numbers.
_LEAST_MEASURED_LEVELS = 5
# A model that names the very state of this share of the cases gives labels, not measurements.
_HITS_OF_LABELS = 0.2
FOR_FEATURES = "For other features, use neural.compare_representations"


class States(NamedTuple):
    """The truth about each case.

    Attributes:
        kind: `"tags"` are several labels for a case.
        events: Whether each event came in each case. The events are the later of two states, each
            of more classes, each tag, or that a measured state is above each of some quantiles.
        event_names: In words.
        numbers: Each case's class, as a position in `labels`. For the other kinds, its number of
            events, which serves to balance the folds.
        labels: The classes, or the tags.
    """

    kind: Literal["two", "classes", "tags", "measured"]
    events: NDArray[np.bool_]
    event_names: list[str]
    numbers: Indices
    labels: Labels

    @property
    def are_classes(self) -> bool:
        return self.kind in ("two", "classes")


def read_states(states: Any, outputs: Mapping[str, Any]) -> States:
    """The models' `outputs` show whether numbers are measured, and name classes that never came."""
    check_complete(states, "states")
    if states.ndim == 2:
        return _tags(states)
    numbers, labels = encoded(states, "states", sort=True)
    if len(labels) < 2:
        raise InputError(
            f"every case has the state {name_at(labels, 0)!r}", "At least two states are needed"
        )
    if _are_measured(states, labels, list(outputs.values())):
        return _measured(as_numbers(states, "states"), labels.name or "the state")
    for name, table in outputs.items():
        if table.ndim == 2:
            classes = _with_absent_classes(labels, numbers, table, name)
            numbers, labels = classes.get_indexer(labels)[numbers], classes
    positions = np.arange(len(labels)) if len(labels) > 2 else np.array([1])
    names = [f"{labels.name or 'the state'} is {name_at(labels, int(i))!r}" for i in positions]
    events = numbers[:, None] == positions
    return States("classes" if len(labels) > 2 else "two", events, names, numbers, labels)


def _tags(states: Any) -> States:
    import pandas

    values = as_numbers(states, "states")
    if not np.isin(values, (0, 1)).all():
        raise InputError(
            f"states has {values.shape[1]} columns, and they hold more than 0 and 1",
            "Give one state for each case or, for several labels, a column of 0 and 1 for each",
        )
    if (values.sum(axis=1) == 1).all():
        raise InputError("states has just one 1 in each row", "Pass each case's class instead")
    labels = axis_labels(states, 1)
    labels = pandas.RangeIndex(values.shape[1]) if labels is None else labels
    names = [f"the label {label!r} applies" for label in labels.tolist()]
    return States("tags", values == 1, names, values.sum(axis=1).astype(np.intp), labels)


def _are_measured(states: Any, levels: Labels, outputs: list[Any]) -> bool:
    if len(levels) < _LEAST_MEASURED_LEVELS or not holds_numbers(states):
        return False
    if any(each.ndim != 1 for each in outputs):
        return False
    truth = np.asarray(states, dtype=np.float64)
    guesses = [np.asarray(each, dtype=np.float64) for each in outputs if holds_numbers(each)]
    if any((each % 1 > 0).any() and not np.isin(each, truth).all() for each in guesses):
        return True
    are_labels = any((each == truth).mean() >= _HITS_OF_LABELS for each in guesses)
    is_whole = not (truth % 1).any()
    return are_measurements(len(levels), len(truth), is_whole) and not (is_whole and are_labels)


def _measured(values: Array, name: str) -> States:
    cuts = np.unique(np.quantile(values, _QUANTILES, method="lower"))
    cuts = np.unique(np.minimum(cuts, values[values < values.max()].max()))
    events = values[:, None] > cuts
    names = [f"{name} is above {cut:.6g}" for cut in cuts]
    return States("measured", events, names, events.sum(axis=1), None)


def _as_text(label: Any) -> str:
    return str(label).removesuffix(".0")


def _places_by_name(names: Labels, classes: Labels) -> Indices:
    """Where each class stands among `names`, or −1. A file's header has the classes as text."""
    places = names.astype(object).get_indexer(classes.astype(object))
    as_text = {_as_text(name): place for place, name in enumerate(names)}
    return np.where(places >= 0, places, [as_text.get(_as_text(each), -1) for each in classes])


def _own_names(table: Any, axis: int, name: str) -> Labels:
    """The labels of an axis, unless they are only pandas' numbering."""
    import pandas

    names = axis_labels(table, axis)
    if names is not None and names.has_duplicates:
        raise InputError(f"{name} repeats a state's name", "Give each once")
    return None if names is None or names.equals(pandas.RangeIndex(len(names))) else names


def _with_absent_classes(seen: Labels, numbers: Indices, table: Any, name: str) -> Labels:
    """The classes that occur, and any others for which `table` has a column."""
    import pandas

    names, width = _own_names(table, 1, name), table.shape[1]
    if width <= len(seen):
        return seen
    if names is None:
        # Whole numbers may count from 0 or from 1, and the model's guesses show which.
        ranges = [pandas.RangeIndex(start, start + width, name=seen.name) for start in (0, 1)]
        ranges = [each for each in ranges if seen.astype(object).isin(each).all()]
        if len(seen) == 2 or not ranges:
            return seen
        guesses, truth = as_numbers(table, name).argmax(axis=1), np.asarray(seen)[numbers]
        return max(ranges, key=lambda each: (guesses + each.start == truth).sum())
    places = _places_by_name(names, seen)
    if (places < 0).any() or np.allclose(as_numbers(table.iloc[:, places], name).sum(axis=1), 1):
        return seen
    classes = pandas.Index([*seen, *names.delete(places)], name=seen.name)
    return classes if classes.inferred_type.startswith("mixed") else classes.sort_values()


def class_places(table: Any, axis: int, name: str, classes: Labels) -> Indices:
    """Where each class stands along an axis: by its name, or else in sorted order."""
    what, size = ("row", "column")[axis], np.shape(table)[axis]
    if (names := _own_names(table, axis, name)) is not None:
        if ((places := _places_by_name(names, classes)) < 0).any():
            raise InputError(
                f"{name} has no {what} for the state {listed(classes[places < 0].tolist())}: its "
                f"{what}s are {listed(names.tolist())}",
                "Name them by class, or pass an array with the classes in sorted order",
            )
        return places
    if size != len(classes):
        raise InputError(
            f"{name} has {size} {what}s, but {len(classes)} states occur",
            f"Give one for each, or name them by class. {FOR_FEATURES * axis}".rstrip(". "),
        )
    return sorted_places(classes)


def sorted_places(classes: Labels) -> Indices:
    """A Categorical has an order of its own, which scikit-learn's columns do not follow."""
    if hasattr(classes, "categories"):
        return np.argsort(np.argsort(classes.tolist()))
    return np.arange(len(classes))


def for_each_state(table: Any, name: str, states: States, ndim: int) -> Array:
    """A prior, or a table of payoffs, with its rows in the order of the states' labels."""
    import pandas

    if not states.are_classes:
        raise InputError(f"{name} needs one class for each case", "Put the states in bins")
    if isinstance(table, Mapping):
        table = pandas.Series(table) if ndim == 1 else pandas.DataFrame(dict(table)).T
    values = as_reals(table, name)[0]
    if values.ndim != ndim or not values.size or not np.isfinite(values).all():
        entry = "a finite number" if ndim == 1 else "a row of finite numbers"
        raise InputError(f"{name} must hold {entry} for each state")
    places = class_places(table, 0, name, states.labels)
    if _own_names(table, 0, name) is None and (np.diff(places) < 0).any():
        raise InputError(
            f"the states' categories are not in sorted order, so the order of {name} is unclear",
            "Name its rows by state, in a dict or in pandas",
        )
    return values[places]
