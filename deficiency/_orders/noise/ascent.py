"""Local search for the prior at which a function is greatest."""

from collections.abc import Callable

import numpy as np

from deficiency._core.information import normalised
from deficiency._core.types import Array

# Maps a batch of priors to their values, and the values' gradients.
Objective = Callable[[Array], tuple[Array, Array]]
# A maximum may lie in the limit at the boundary, which priors approach to about exp(−40).
_LEAST_LOG = -40.0
_DRAWS, _STARTS, _MOST_STEPS = 200, 3, 100
# Square roots reach the boundary quickly, and high roots then settle how it is approached.
_POWERS = (2, 16)
# Multiply-adds for judging the random draws.
_WORK = 1e9


def ascend(objective: Objective, start: Array, power: int) -> Array:
    """L-BFGS in the `power`-th root of p."""
    from scipy.optimize import minimize

    def negated(roots: Array) -> tuple[float, Array]:
        prior = normalised(roots**power)
        values, slopes = objective(prior[None])
        return -values[0], -power * prior / roots * (slopes[0] - prior @ slopes[0])

    bounds = [(np.exp(_LEAST_LOG / power), 1)] * len(start)
    options = {"maxfun": _MOST_STEPS, "ftol": 1e-13, "gtol": 1e-10}
    roots = np.maximum(start ** (1 / power), bounds[0][0])
    found = minimize(negated, roots, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return normalised(found.x**power)


def good_priors(objective: Objective, size: int, work: int, start: Array | None = None) -> Array:
    """Local maxima above `start`, or above the best of many random priors."""
    if start is not None:
        starts = start[None]
    else:
        random, count = np.random.default_rng(0), int(np.clip(_WORK // work, 2, _DRAWS))
        depths = random.choice([1, 1, 3, 12], (count, 1)) * random.standard_normal((count, size))
        logs = np.maximum(depths - depths.max(axis=1, keepdims=True), _LEAST_LOG)
        drawn = normalised(np.exp(np.vstack([np.zeros(size), logs])))
        order = np.argsort(-objective(drawn)[0], kind="stable")
        starts = drawn[[0, *order[: _STARTS if count == _DRAWS else 1]]]
    found = list(starts)
    for prior in starts:
        for power in _POWERS:
            found.append(prior := ascend(objective, prior, power))
    return np.array(found)
