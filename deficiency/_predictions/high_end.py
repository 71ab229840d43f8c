"""The high end of an interval for the deficiency.

As with an exact bracket, any randomizer gives a high end: the total variation that it leaves. With
two states it is enough to bound the gain in Bayes error at each prior, which has far less noise.
"""

import math
from collections.abc import Iterator
from statistics import NormalDist

import numpy as np

from deficiency._core.information import normalised
from deficiency._core.joints import counted
from deficiency._core.types import Array, Indices
from deficiency._orders.le_cam.two_states import tangent_line
from deficiency._predictions.halves import Fold, solved_on, table_of
from deficiency._predictions.outputs import Model

# Draws that should fall beyond the quantile that is wanted, and the limits on their number.
_DRAWS_IN_TAIL, _LEAST_DRAWS, _MOST_DRAWS = 25, 2000, 50_000
_EVEN_PRIORS = 101


def high_end(
    states: Indices,
    given: Model,
    target: Model,
    folds: list[Fold],
    level: float,
    random: np.random.Generator,
) -> float:
    tail = (1 - level) / 2
    outputs = target.outputs(np.arange(len(states)))
    if states.max() == 1:
        high = _by_bayes_errors(states, given, outputs, folds, tail)
    else:
        high = _by_randomizer(states, given, outputs, folds, tail, random)
    # A kind of error that no case showed may still be this common: the "rule of three".
    never_seen = -math.log(tail) / len(states)
    return min(high + never_seen, 1.0)


def _switching_priors(counts: Array) -> Array:
    """For each output, the weight of state 1 above which the best guess is 1."""
    zero, one = normalised(counts)
    return zero / (zero + one)


def _share_below(values: Array, priors: Array) -> Array:
    """At each prior, the share of `values` below it and, in a second row, at or below it."""
    values = np.sort(values)
    below = np.searchsorted(values, priors, "left"), np.searchsorted(values, priors, "right")
    return np.array(below) / len(values)


def _by_bayes_errors(
    states: Indices, given: Model, outputs: Indices, folds: list[Fold], tail: float
) -> float:
    """The deficiency is the concave envelope of Δ(p), `given`'s Bayes error less `target`'s.

    Δ is overstated by scoring `given`'s rules on unseen cases, and `target`'s in hindsight. Paired
    standard errors are added at each prior p. They need not hold at all priors at once, only at
    the two where the population's envelope touches Δ.
    """
    switches = []
    for known, unseen in folds:
        codes = given.outputs(known)
        counts = table_of(states, codes, known)
        # One more case in each output, shared as the states are, keeps a rule from being certain.
        counts += normalised(counts.sum(axis=1))[:, None]
        switches.append(_switching_priors(counts)[codes[unseen]])
    cases = np.concatenate([fold.unseen for fold in folds])
    of_given = np.concatenate(switches)
    of_target = _switching_priors(table_of(states, outputs, cases))[outputs[cases]]
    # Between the priors at which `given` switches, Δ is convex, and so is greatest at an end.
    priors = np.union1d(of_given, np.linspace(0, 1, _EVEN_PRIORS))

    gains, variances = np.zeros((2, 2, len(priors)))
    sizes = np.bincount(states)
    for state, cost_of_guessing_one in enumerate((1 - priors, -priors)):
        pair = np.array([of_given, of_target])[:, states[cases] == state]
        excess = _share_below(pair[0], priors) - _share_below(pair[1], priors)
        disagreeing = _share_below(pair.min(axis=0), priors) - _share_below(
            pair.max(axis=0), priors
        )
        gains += cost_of_guessing_one * excess
        variances += cost_of_guessing_one**2 * np.maximum(disagreeing - excess**2, 0) / sizes[state]

    z, frequency = -NormalDist().inv_cdf(tail), sizes[1] / len(states)
    bounds = np.maximum(gains + z * np.sqrt(variances), 0).max(axis=0)
    at_zero, at_one = tangent_line(priors, bounds, frequency).allowances
    # The states' frequencies are estimates too.
    shift = z * math.sqrt(frequency * (1 - frequency) / len(states))
    return float(at_zero + frequency * (at_one - at_zero) + shift * abs(at_one - at_zero))


def _residuals(
    states: Indices, given: Model, outputs: Indices, fold: Fold
) -> Iterator[tuple[Array, Array]]:
    """For each state, the sum of r and of r rᵀ over its unseen cases.

    A case's r is the target's output, as a unit vector, less the randomizer's row for `given`'s.
    """
    codes = given.outputs(fold.known)
    randomizer = solved_on(states, codes, outputs, fold.known).randomizer
    for state in range(states.max() + 1):
        cases = fold.unseen[states[fold.unseen] == state]
        pairs = counted(codes[cases], outputs[cases], randomizer.shape)
        seen, simulated = pairs.sum(axis=0), pairs.sum(axis=1)[:, None] * randomizer
        crossed = pairs.T @ randomizer
        squares = np.diag(seen) - crossed - crossed.T + simulated.T @ randomizer
        yield seen - simulated.sum(axis=0), squares


def _by_randomizer(
    states: Indices,
    given: Model,
    outputs: Indices,
    folds: list[Fold],
    tail: float,
    random: np.random.Generator,
) -> float:
    """A high quantile of the total variation that the mean randomizer leaves in the population.

    The population's residual is the one that was seen, plus sampling noise. Each state's noise is
    drawn from the normal law with its cases' covariance.
    """
    n_draws = min(max(round(_DRAWS_IN_TAIL / tail), _LEAST_DRAWS), _MOST_DRAWS)
    variations = np.zeros(n_draws)
    for by_fold in zip(*(_residuals(states, given, outputs, fold) for fold in folds), strict=True):
        residual, covariance = (sum(each) for each in zip(*by_fold, strict=True))
        draws = random.multivariate_normal(
            residual, covariance, n_draws, check_valid="ignore", method="eigh"
        )
        variations += np.abs(draws).sum(axis=1) / (2 * len(states))
    return float(np.quantile(variations, 1 - tail))
