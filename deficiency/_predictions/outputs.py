"""Read what a model said of each case as the outputs of a channel."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from deficiency._core.errors import InputError, warn
from deficiency._core.information import SMALLEST, normalised
from deficiency._core.joints import are_measurements, encoded
from deficiency._core.labels import axis_labels, listed, name_at
from deficiency._core.types import Array, Indices, Labels
from deficiency._predictions.cases import States
from deficiency._predictions.cells import calibrated, cells_of, tempered
from deficiency._predictions.scores import Scores, as_numbers, warn_if_unordered

# The share by which a row of rounded percentages may miss 100.
_ROUNDED = 0.25
# Whole numbers with more levels than this for each state are likelier to be a score than labels.
_MOST_LEVELS_PER_STATE = 10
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


def _as_scores(values: Array, states: States, kind: str) -> Scores:
    return Scores(values, states.numbers, f"{kind}, higher for {name_at(states.labels, 1)!r}")


def _from_column(values: Any, name: str, states: States) -> Model:
    import pandas

    column = pandas.Series(values).infer_objects()
    numbers, labels = encoded(column, name, sort=True)
    reading = "1 category" if len(labels) == 1 else f"{len(labels):,} categories"
    categories = Categories(numbers, labels, reading)
    if column.dtype.kind not in "iuf" or labels.isin(states.labels).all():
        return categories
    levels, n_states = labels.to_numpy(dtype=np.float64), len(states.labels)
    is_whole = bool((levels == levels.round()).all())
    is_measured = are_measurements(len(levels), len(column), is_whole)
    are_many = len(levels) > _MOST_LEVELS_PER_STATE * n_states
    if n_states == 2 and (is_measured or are_many or not is_whole):
        scores = _as_scores(as_numbers(column, name), states, "scores")
        if is_whole and not is_measured:
            warn_if_unordered(scores, name)
        return scores
    if is_measured:
        raise InputError(
            f"{name} holds {len(levels):,} different numbers, but a score can tell only two "
            f"states apart, and there are {n_states}",
            "Give predicted labels, or categories as text. compare_predictions also takes rows of "
            "probabilities, and neural.compare_representations any features",
        )
    if are_many:
        warn(f"{name}'s {len(levels):,} numbers are taken as categories. If they are, give text")
    return categories


def _are_probabilities(values: Array) -> bool:
    """Shares or percentages. Rounding, or a sigmoid for each class, may move their sums."""
    are_percentages = np.abs(values.sum(axis=1) / 100 - 1).max() <= _ROUNDED
    return bool(values.min() >= 0 and (values.max() <= 1 or are_percentages))


def _logarithms(probabilities: Array) -> Array:
    """A probability of 0 counts as half the least that occurs, as it would before rounding."""
    least = probabilities[probabilities > 0].min(initial=1)
    return np.log(np.maximum(probabilities, max(least / 2, SMALLEST)))


def _from_rows(table: Any, name: str, states: States) -> Model:
    import pandas

    values = as_numbers(table, name)
    if not np.isfinite(values.max(axis=1)).all():
        raise InputError(f"{name} has an infinite row", "Pass probabilities or finite logits")
    kind = "probabilities" if _are_probabilities(values) else "logits"
    values = values[:, _class_columns(table, name, states.labels)]
    if kind == "probabilities":
        if len(states.labels) == 2:
            return _as_scores(normalised(values + SMALLEST)[:, 1], states, kind)
        logits = _logarithms(values)
    else:
        logits = np.maximum(values, values[np.isfinite(values)].min() - 1)
        if len(states.labels) == 2:
            return _as_scores(logits[:, 1] - logits[:, 0], states, kind)
    probabilities = tempered(logits, states.numbers)
    cells = cells_of(probabilities)
    labels = pandas.RangeIndex(cells.max() + 1, name="cell")
    reading = f"{kind}, in {len(labels)} cells"
    return Categories(cells, labels, reading, calibrated(probabilities, states.numbers))


def _as_text(label: Any) -> str:
    return str(label).removesuffix(".0")


def _class_columns(table: Any, name: str, classes: Labels) -> Indices:
    """Where each state's column stands. A file's header has the classes as text."""
    import pandas

    columns = axis_labels(table, 1)
    if columns is not None:
        if columns.has_duplicates:
            raise InputError(f"{name} repeats a column's name", "Give one column for each state")
        for own, wanted in ((columns, classes), (columns.map(_as_text), classes.map(_as_text))):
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
