"""Read what a model said of each case as the outputs of a channel."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from deficiency._core.errors import InputError
from deficiency._core.information import normalised
from deficiency._core.joints import are_measurements, encoded
from deficiency._core.labels import axis_labels, listed
from deficiency._core.types import Array, Indices, Labels
from deficiency._predictions.cases import States
from deficiency._predictions.cells import calibrated, cells_of
from deficiency._predictions.scores import Scores, as_numbers

# How far a row of probabilities may be from summing to 1 once rounded, as in a file.
_ROUNDED = 0.03
_FOR_FEATURES = "For other features, use neural.compare_representations"


@dataclass(frozen=True)
class Categories:
    """An output for each case, which was found without looking at the states.

    If the outputs are cells of probabilities, `beliefs` keeps what the cells lose.
    """

    numbers: Indices
    labels: Labels
    reading: str
    beliefs: Array | None = None

    def outputs(self, known: Indices) -> Indices:
        return self.numbers


Model: TypeAlias = Categories | Scores


def read_model(values: Any, name: str, states: States) -> Model:
    if values.ndim == 1:
        return _from_column(values, name, states)
    if values.ndim != 2:
        raise InputError(f"{name} has shape {values.shape}, and is no prediction", _FOR_FEATURES)
    return _from_rows(values, name, states)


def _from_column(values: Any, name: str, states: States) -> Model:
    import pandas

    column = pandas.Series(values).infer_objects()
    numbers, labels = encoded(column, name, sort=True)
    if column.dtype.kind in "iuf" and not labels.isin(states.labels).all():
        levels = labels.to_numpy(dtype=np.float64)
        is_whole = bool((levels == levels.round()).all())
        is_measured = are_measurements(len(levels), len(column), is_whole)
        if len(states.labels) == 2 and (is_measured or not is_whole):
            return Scores(as_numbers(column, name), states.numbers)
        if is_measured:
            raise InputError(
                f"{name} holds {len(levels):,} different numbers, but a score can tell only two "
                f"states apart, and there are {len(states.labels)}",
                "Pass labels or rows of probabilities, or categories as text. " + _FOR_FEATURES,
            )
    return Categories(numbers, labels, f"{len(labels):,} categories")


def _from_rows(table: Any, name: str, states: States) -> Model:
    import pandas
    from scipy.special import softmax

    values = as_numbers(table, name)
    if not np.isfinite(values.max(axis=1)).all():
        raise InputError(f"{name} has an infinite row", "Pass probabilities or finite logits")
    are_probabilities = values.min() >= 0 and np.abs(values.sum(axis=1) - 1).max() <= _ROUNDED
    reading = "probabilities" if are_probabilities else "logits"
    values = values[:, _class_columns(table, name, states.labels)]
    with np.errstate(divide="ignore", invalid="ignore"):
        logits = np.log(values) if are_probabilities else values
        # Only a row that put all its weight on classes that never occur can be left with none.
        logits = np.where(np.isfinite(logits.max(axis=1, keepdims=True)), logits, 0)
    if len(states.labels) == 2:
        scores = normalised(np.exp(logits))[:, 1] if are_probabilities else np.diff(logits)[:, 0]
        return Scores(scores, states.numbers, reading)
    probabilities = softmax(logits, axis=1)
    cells = cells_of(probabilities)
    labels = pandas.RangeIndex(cells.max() + 1, name="cell")
    reading = f"{reading}, in {len(labels)} cells"
    return Categories(cells, labels, reading, calibrated(probabilities, states.numbers))


def _class_columns(table: Any, name: str, classes: Labels) -> Indices:
    """Where each state's column stands. A file's header has the classes as text."""
    import pandas

    columns = axis_labels(table, 1)
    if columns is not None:
        if columns.has_duplicates:
            raise InputError(f"{name} repeats a column's name", "Give one column for each state")
        for own, wanted in ((columns, classes), (columns.map(str), classes.map(str))):
            if ((places := own.astype(object).get_indexer(wanted.astype(object))) >= 0).all():
                return places
        if not isinstance(columns, pandas.RangeIndex):
            raise InputError(
                f"{name} has no column for the state {listed(classes[places < 0].tolist())}: its "
                f"columns are {listed(columns.tolist())}",
                "Name them by class, or pass an array with the classes in sorted order",
            )
    if table.shape[1] != len(classes):
        raise InputError(
            f"{name} has {table.shape[1]} columns, but {len(classes)} states occur",
            "Give a column for each, or name the columns by class. " + _FOR_FEATURES,
        )
    return np.arange(len(classes))
