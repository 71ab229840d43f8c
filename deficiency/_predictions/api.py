"""`compare_predictions`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from deficiency._core.checks import as_count, as_level
from deficiency._core.errors import InputError, warn
from deficiency._core.joints import counted, from_joint
from deficiency._orders.le_cam.api import le_cam_deficiency
from deficiency._predictions.cases import (
    States,
    check_same_order,
    checked_states,
    for_each_case,
    predictions_of,
)
from deficiency._predictions.halves import TOL, folds_of
from deficiency._predictions.high_end import high_end
from deficiency._predictions.low_end import low_end
from deficiency._predictions.outputs import Categories, Model, read_model
from deficiency._predictions.result import PredictionComparison, Side, both_ways
from deficiency._predictions.scores import Scores, warn_if_reversed
from deficiency._predictions.words import decision_in_words
from deficiency._sampling.sparsity import SparseTableWarning

# Each half of the cases then has every state at least twice.
LEAST_CASES = 5
_MOST_CATEGORIES = 2000
_LEAST_PER_CATEGORY = 5
# A probe that gives the true state no chance at all is charged as if it gave this.
_LEAST_CHANCE = 1e-15

Probe = Callable[[Any, Any, str], Any]


def compare_predictions(
    states: Any,
    given: Any,
    target: Any,
    *,
    level: float = 0.95,
    seed: int = 0,
    probe: Probe | None = None,
) -> PredictionComparison:
    """Whether one model can stand in for another, from their outputs on one test set.

    It estimates the most that `target` earns over `given` in any decision about the state, in both
    directions. Print the result to read it in words. Each model may be:

    - predicted labels, or other categories;
    - for two states, a score that is higher for the later state in sorted order. Whole numbers are
      categories if there are at most 20, and they recur;
    - a row of probabilities or logits for each case, with a column for each state.

    Args:
        states: The true state of each case. Each state needs five cases, and cases must be
            independent, and new to both models.
        given: The stand-in. pandas inputs are matched to `states` by index, and their columns to
            the states by name. An array's columns are the states in sorted order.
        target: The model that it is to replace.
        level: The confidence of the interval.
        seed: For the halves into which the cases are split.
        probe: If the two are features, a function of (features, state numbers, name) that gives
            out-of-fold probabilities. `neural.compare_representations` supplies one.

    Examples:
        >>> import deficiency as dfc
        >>> states = [0, 1] * 200
        >>> found = dfc.compare_predictions(states, given=states[:320] + [0] * 80, target=states)
        >>> round(found.deficiency, 3), found.p_value < 0.001, found.reverse.low
        (0.1, True, 0.0)
    """
    level, seed = as_level(level), as_count(seed, "seed", least=0)
    truth = checked_states(states, LEAST_CASES)
    check_same_order(given, target, truth)
    names = _names(given, target)
    # Both are checked before a probe spends time on either.
    check = predictions_of if probe is None else for_each_case
    values = [check(each, name, truth) for each, name in zip((given, target), names, strict=True)]
    first, second = (
        read(each, name, truth, probe) for each, name in zip(values, names, strict=True)
    )
    return both_ways(
        one_way(truth, first, second, level, seed), one_way(truth, second, first, level, seed)
    )


def _names(given: Any, target: Any) -> tuple[str, str]:
    first, second = (getattr(each, "name", None) for each in (given, target))
    are_named = isinstance(first, str) and isinstance(second, str) and first and second
    return (str(first), str(second)) if are_named and first != second else ("given", "target")


def read(values: Any, name: str, states: States, probe: Probe | None = None) -> tuple[Model, Side]:
    if probe is not None:
        chances = predictions_of(np.asarray(probe(values, states.numbers, name)), name, states)
        model = read_model(chances, name, states)
        true = np.maximum(chances[np.arange(len(chances)), states.numbers], _LEAST_CHANCE)
        return model, Side(name, f"a probe's {model.reading}", float(-np.log(true).mean()))
    model = read_model(values, name, states)
    if isinstance(model, Scores):
        warn_if_reversed(model, name, states)
    else:
        _check_categories(model, name)
    return model, Side(name, model.reading)


def _check_categories(model: Categories, name: str) -> None:
    n_categories, n_cases = len(model.labels), len(model.numbers)
    cause = f"{name} has {n_categories:,} categories in {n_cases:,} cases"
    remedy = "Merge rare ones or, if they are scores, pass them as numbers"
    if n_categories > _MOST_CATEGORIES:
        raise InputError(f"{cause}, and the limit is {_MOST_CATEGORIES:,}", remedy)
    if model.beliefs is None and n_cases < _LEAST_PER_CATEGORY * n_categories:
        warn(f"{cause}, so the deficiency is mostly noise. {remedy}", SparseTableWarning)


def _counts(states: States, model: Model) -> Any:
    import pandas

    outputs, labels = model.outputs(np.arange(len(states.numbers))), model.labels
    counts = counted(states.numbers, outputs, (len(states.labels), len(labels)))
    return pandas.DataFrame(counts, states.labels, labels)


def one_way(
    states: States, first: tuple[Model, Side], second: tuple[Model, Side], level: float, seed: int
) -> PredictionComparison:
    """Whether the first can stand in for the second."""
    (given, given_side), (target, target_side) = first, second
    tables = _counts(states, given), _counts(states, target)
    (stand_in, prior), (goal, _) = (from_joint(table, totals=False) for table in tables)
    found = le_cam_deficiency(stand_in, goal, prior, side="output", tol=TOL)
    assert found.decision_problem is not None

    random = np.random.default_rng(seed)
    folds = folds_of(states.numbers, random)
    low, p_value = low_end(states.numbers, given, target, folds, level)
    high = high_end(states.numbers, given, target, folds, level, random)
    return PredictionComparison(
        deficiency=found.value,
        low=min(low, found.value),
        high=max(high, found.value),
        level=level,
        p_value=p_value,
        decision_problem=found.decision_problem,
        decision=decision_in_words(*tables, (given_side.name, target_side.name)),
        n_cases=len(states.numbers),
        given=given_side,
        target=target_side,
    )
