"""A cross-fitted interval for the deficiency, and its paired p-value.

As with an exact bracket, a decision problem gives the low end and a randomizer the high end. Each
is found on one half of the cases and scored on the other, and then the halves change places.
"""

import math
from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from deficiency._core.information import normalised
from deficiency._core.joints import counted
from deficiency._core.types import Array, Indices
from deficiency._orders.le_cam.api import le_cam_deficiency
from deficiency._orders.result import Deficiency, is_sparse
from deficiency._predictions.outputs import Categories, Model

# Far below the sampling error of any test set.
TOL = 1e-6
# Averaging over splits steadies the answer. Two states are solved by sorting, and can afford it.
_SPLITS_OF_TWO_STATES = 5
# Draws that should fall beyond the quantile that is wanted, and the limits on their number.
_DRAWS_IN_TAIL, _LEAST_DRAWS, _MOST_DRAWS = 25, 2000, 50_000


class Fold(NamedTuple):
    known: Indices
    unseen: Indices


def folds_of(states: Indices, random: np.random.Generator) -> list[Fold]:
    """Halves that share each state evenly. Every case is unseen equally often."""
    folds = []
    for _ in range(_SPLITS_OF_TWO_STATES if states.max() == 1 else 1):
        order = np.lexsort((random.random(len(states)), states))
        folds += [Fold(order[::2], order[1::2]), Fold(order[1::2], order[::2])]
    return folds


def _table(states: Indices, outputs: Indices, cases: Indices) -> Array:
    return counted(states[cases], outputs[cases], (states.max() + 1, outputs.max() + 1))


def _solved(states: Indices, given: Indices, target: Indices, cases: Indices) -> Deficiency:
    tables = _table(states, given, cases), _table(states, target, cases)
    prior = normalised(tables[0].sum(axis=1))
    channels = normalised(tables[0]), normalised(tables[1])
    return le_cam_deficiency(*channels, prior, side="output", tol=TOL, progress=False)


def _best_actions(states: Indices, outputs: Indices, cases: Indices, utility: Array) -> Indices:
    """Each case's action, by the rule that does best on these `cases`."""
    table = _table(states, outputs, cases)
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
    gains = np.zeros((2, len(states)))
    for known, unseen in folds:
        outputs = target.outputs(known)
        fitted = _solved(states, given.outputs(known), outputs, known).certificate
        for row, utility in zip(gains, (fitted, np.eye(len(fitted))), strict=True):
            actions = _best_actions(states, outputs, known, utility)
            row[unseen] += utility[states[unseen], actions[unseen]]
            row[unseen] -= _earnings_in_hindsight(states, given, unseen, utility)
    return gains / (len(folds) / 2)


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


def _residuals(
    states: Indices, given: Model, outputs: Indices, fold: Fold
) -> Iterator[tuple[Array, Array]]:
    """For each state, the sum of r and of r rᵀ over its unseen cases.

    A case's r is the target's output, as a unit vector, less the randomizer's row for `given`'s.
    """
    codes = given.outputs(fold.known)
    randomizer = _solved(states, codes, outputs, fold.known).randomizer
    randomizer = randomizer.toarray() if is_sparse(randomizer) else randomizer
    for state in range(states.max() + 1):
        cases = fold.unseen[states[fold.unseen] == state]
        pairs = counted(codes[cases], outputs[cases], randomizer.shape)
        seen, simulated = pairs.sum(axis=0), pairs.sum(axis=1)[:, None] * randomizer
        crossed = pairs.T @ randomizer
        squares = np.diag(seen) - crossed - crossed.T + simulated.T @ randomizer
        yield seen - simulated.sum(axis=0), squares


def high_end(
    states: Indices,
    given: Model,
    target: Model,
    folds: list[Fold],
    level: float,
    random: np.random.Generator,
) -> float:
    """A high quantile of the total variation that the mean randomizer leaves in the population.

    The population's residual is the one that was seen, plus sampling noise. Each state's noise is
    drawn from the normal law with its cases' covariance.
    """
    n_cases, tail = len(states), (1 - level) / 2
    outputs = target.outputs(np.arange(n_cases))
    n_draws = min(max(round(_DRAWS_IN_TAIL / tail), _LEAST_DRAWS), _MOST_DRAWS)
    variations = np.zeros(n_draws)
    for by_fold in zip(*(_residuals(states, given, outputs, fold) for fold in folds), strict=True):
        residual, covariance = (sum(each) / (len(folds) / 2) for each in zip(*by_fold, strict=True))
        draws = random.multivariate_normal(
            residual, covariance, n_draws, check_valid="ignore", method="eigh"
        )
        variations += np.abs(draws).sum(axis=1) / (2 * n_cases)
    # A kind of error that no case showed may still be this common: the "rule of three".
    never_seen = -math.log(tail) / n_cases
    return min(float(np.quantile(variations, 1 - tail)) + never_seen, 1.0)
