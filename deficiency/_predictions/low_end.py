"""The low end of an interval for the deficiency, and the paired p-value.

As with an exact bracket, any decision problem gives a low end: what `target` earns over `given`.
The problem and `target`'s rule are found on one half of the cases, and scored on the other.
"""

import math
from statistics import NormalDist

import numpy as np

from deficiency._core.information import normalised
from deficiency._core.types import Array, Indices
from deficiency._predictions.halves import Fold, solved_on, table_of
from deficiency._predictions.outputs import Categories, Model


def _best_actions(states: Indices, outputs: Indices, cases: Indices, utility: Array) -> Indices:
    """Each case's action, by the rule that does best on these `cases`."""
    table = table_of(states, outputs, cases)
    # A trace of the states' frequencies decides ties, and outputs that were never seen.
    table += 1e-6 * normalised(table.sum(axis=1))[:, None]
    return (table.T @ utility).argmax(axis=1)[outputs]


def _earnings_in_hindsight(states: Indices, model: Model, cases: Indices, utility: Array) -> Array:
    """What each case earns under the model's best rule for these very cases.

    A rule that was learnt elsewhere would earn less, and make an equal model look worse.
    """
    rules = [_best_actions(states, model.outputs(cases), cases, utility)[cases]]
    if isinstance(model, Categories) and model.beliefs is not None:
        rules.append((model.beliefs[cases] @ utility).argmax(axis=1))
    return max((utility[states[cases], actions] for actions in rules), key=np.sum)


def _paired_gains(states: Indices, given: Model, target: Model, folds: list[Fold]) -> Array:
    """What `target` earns over `given` on each case, in a row for each of two decision problems.

    The first is the solver's. The second is to guess the state, which needs no fitting, and so
    shows a small gain that the first would lose in noise.
    """
    gains, guessing = np.zeros((2, len(states))), np.eye(states.max() + 1)
    for known, unseen in folds:
        outputs = target.outputs(known)
        fitted = solved_on(states, given.outputs(known), outputs, known).certificate
        for row, utility in zip(gains, (fitted, guessing), strict=True):
            actions = _best_actions(states, outputs, known, utility)
            row[unseen] += utility[states[unseen], actions[unseen]]
        gains[0, unseen] -= _earnings_in_hindsight(states, given, unseen, fitted)
    gains /= len(folds) / 2
    # Guessing is one problem in every fold, so one rule must serve all the cases.
    gains[1] -= _earnings_in_hindsight(states, given, np.arange(len(states)), guessing)
    return gains


def low_end(
    states: Indices, given: Model, target: Model, folds: list[Fold], level: float
) -> tuple[float, float]:
    """The low end, and the p-value: the least 1 − level at which that end is above 0."""
    gains = _paired_gains(states, given, target, folds)
    n_problems, n_cases = gains.shape
    means = gains.mean(axis=1) - 1 / n_cases  # McNemar's correction for continuity.
    errors = np.maximum(gains.std(axis=1, ddof=1) / math.sqrt(n_cases), 1 / n_cases)
    # The interval has two ends, and the problems share this one's chance of error (Bonferroni).
    shares = 2 * n_problems
    low = (means + NormalDist().inv_cdf((1 - level) / shares) * errors).max()
    p_value = shares * math.erfc((means / errors).max() / math.sqrt(2)) / 2
    return max(float(low), 0.0), min(p_value, 1.0)
