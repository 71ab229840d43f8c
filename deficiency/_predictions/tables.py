"""Where a model's outputs form a table with the states, the exact solver can use them."""

from __future__ import annotations

from statistics import NormalDist
from typing import Any

import numpy as np

from deficiency._core.joints import from_joint
from deficiency._core.types import Array, Indices
from deficiency._orders.le_cam.api import le_cam_deficiency
from deficiency._orders.result import Deficiency
from deficiency._predictions.adapters import guesser, methods_for
from deficiency._predictions.outputs import Model
from deficiency._predictions.sample import Sample
from deficiency._predictions.states import States

# Far below the sampling error of any test set.
_TOL = 1e-6
# The solver takes seconds on tables with this many cells, of labels and of guesses from rows.
_MOST_CELLS = {"labels": 10_000, "rows": 1024}
# The Bayes error of two states has a kink at each output. This many of the heaviest are decisions.
_MOST_KINKS = 40
_DRAWS = 2000


def cells_of(model: Model, states: States, sample: Sample) -> Indices | None:
    """Each case's column: its label, its score's step or its row's guess. None if it has none."""
    if states.kind == "two" and model.form.kind != "labels":
        fit = methods_for(model, states, sample.weights)[0].fit
        chances = fit(np.arange(len(model.values)))(model.values)[:, 0]
        return np.searchsorted(np.unique(chances), chances)
    if not states.are_classes:
        return None
    cells = model.values
    if model.form.kind == "rows":
        cells = guesser(cells)(cells)
    is_small = len(states.labels) * (cells.max() + 1) <= _MOST_CELLS[model.form.kind]
    return cells if is_small or states.kind == "two" else None


def table_of(rows: Indices, columns: Indices, weights: Array, n_rows: int) -> Array:
    width = columns.max() + 1
    sums: Any = np.bincount(rows * width + columns, weights, n_rows * width)
    return sums.reshape(n_rows, width)


def kinks(cells: Indices, states: States, sample: Sample) -> Array:
    """The costs at which a model of two states changes its mind. The largest gain is at one."""
    table = table_of(states.numbers, cells, sample.weights, 2)
    table = table[:, table.all(axis=0)]
    heaviest = table[:, np.argsort(-table.sum(axis=0))[:_MOST_KINKS]]
    return heaviest[1] / heaviest.sum(axis=0)


def solved(
    states: States, given: Indices, target: Indices, weights: Array, labels: Any = None
) -> Deficiency:
    """Le Cam's deficiency on the weighted cases. `labels` name the target's cells."""
    import pandas

    tables = (
        table_of(states.numbers, cells, weights, len(states.labels)) for cells in (given, target)
    )
    (stand_in, prior), (goal, _) = map(from_joint, tables)
    goal = pandas.DataFrame(goal, states.labels, labels)
    return le_cam_deficiency(stand_in, goal, prior, side="output", tol=_TOL, progress=False)


def solved_by_halves(
    states: States, given: Indices, target: Indices, sample: Sample
) -> list[Deficiency]:
    """For each half of the cases, the solution on the other half."""
    others = (sample.weights * (sample.halves != half) for half in (0, 1))
    return [solved(states, given, target, weights) for weights in others]


def bound_on_every_decision(
    states: States,
    given: Indices,
    target: Indices,
    solutions: list[Deficiency],
    sample: Sample,
    tail: float,
) -> float:
    """A high end for two models that give labels, which is too low with probability `tail`.

    As with an exact bracket, any randomizer gives one: the total variation that it leaves. Two are
    found on each half and scored on the other. One is the solver's. The other is how often the
    target gives each label when the stand-in gives its own, which is exact for a relabelled copy.
    """
    observed = []
    for half in (0, 1):
        pairs = table_of(given, target, sample.weights * (sample.halves != half), given.max() + 1)
        observed.append(from_joint(pairs)[0])
    candidates = observed, [np.asarray(each.randomizer) for each in solutions]
    return min(_variation(states, given, target, each, sample, tail) for each in candidates)


def _variation(
    states: States,
    given: Indices,
    target: Indices,
    randomizers: list[Array],
    sample: Sample,
    tail: float,
) -> float:
    """The population's residual is the one that was seen, plus noise that the multipliers draw."""
    chances, halves = np.array(randomizers), sample.halves
    n_units = len(sample.unit_shares)
    multipliers = np.random.default_rng(0).standard_normal((n_units, _DRAWS), dtype=np.float32)
    variations = np.zeros(_DRAWS)
    for label in range(target.max() + 1):
        unexplained = (target == label) - chances[halves, given, label]
        sums = sample.sums(unexplained, states.numbers, len(states.labels))
        means, residuals = sample.means_and_residuals(sums)
        noise = residuals.astype(np.float32) @ multipliers
        variations += np.abs(means[:, None] + sample.widening(tail) * noise).sum(axis=0) / 2
    # The draws do not reach a far tail, where the normal law stands in for them.
    by_normal_law = variations.mean() - NormalDist().inv_cdf(tail) * variations.std()
    return float(max(np.quantile(variations, 1 - tail), by_normal_law))
