"""What is reported of one model: its usual figures, and its adapter for new outputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from deficiency._core.errors import InputError
from deficiency._core.labels import as_pandas, attach, axis_labels
from deficiency._core.types import Array, Labelled, Labels
from deficiency._predictions.adapters import Adapter, as_issued
from deficiency._predictions.cases import as_table, check_complete
from deficiency._predictions.outputs import Form, Model
from deficiency._predictions.result import Side
from deficiency._predictions.scores import area_under_roc
from deficiency._predictions.states import States, sorted_places

# A model that gives the true state no chance at all is charged as if it gave this.
_LEAST_CHANCE = 1e-15


def side_of(model: Model, states: States, weights: Array) -> Side:
    side = Side(model.name, model.told)
    if states.kind == "two" and model.form.kind != "labels":
        side = side._replace(auc=area_under_roc(model.values[:, 0], states.events[:, 0], weights))
    if (issued := as_issued(model, states)) is None:
        return side
    chances = issued(model.values)
    if states.kind == "classes":
        true = chances[np.arange(len(chances)), states.numbers][:, None]
        right = (chances.argmax(axis=1) == states.numbers)[:, None] & (true > 0)
    else:
        true = np.where(states.events, chances, 1 - chances)
        right = (chances > 1 / 2) == states.events
    side = side._replace(accuracy=float(weights @ right.mean(axis=1)))
    if model.form.kind == "labels":
        return side
    losses = -np.log(np.maximum(true, _LEAST_CHANCE)).mean(axis=1)
    return side._replace(log_loss=float(weights @ losses))


@dataclass(frozen=True)
class Adapted:
    """From new outputs to probabilities. Two states have one event, but get a column each."""

    form: Form
    adapter: Adapter
    columns: Labels
    ndim: int

    def __call__(self, rows: Any) -> Labelled:
        table = as_table(rows, "rows")
        if table.ndim != self.ndim or not len(table):
            entry = "a value" if self.ndim == 1 else "a row"
            raise InputError(f"rows has shape {table.shape}", f"Give {entry} for each case")
        check_complete(table, "rows")
        chances = self.adapter(self.form.numbers(table, "rows")).astype(np.float64)
        if chances.shape[1] < len(self.columns):
            chances = np.hstack([1 - chances, chances])
        if (index := axis_labels(as_pandas(rows), 0)) is not None:
            return attach(chances, index, self.columns).copy()
        return chances[:, np.argsort(sorted_places(self.columns))]
