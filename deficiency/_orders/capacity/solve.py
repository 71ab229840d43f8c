"""The best prior, by a primal-dual interior-point method.

Scaled to sum to exp(capacity), it solves   p ≥ 0,   s = −D(channel[x] ‖ p channel) ≥ 0,   p s = 0,
with no constraint on its sum.
"""

from collections.abc import Callable

import numpy as np

from deficiency._core.information import normalised, row_dot, safe_log
from deficiency._core.types import Array

_MOST_STEPS = 100
_REACH, _LEAST_CENTRING = 0.99, 0.01
# Bounds the condition number where rows repeat.
_DAMPING = 1e-11


def _solver(scaled: Array, curvature: Array) -> Callable[[Array], Array]:
    """The inverse of diag(curvature) + scaled scaledᵀ, through its shorter side."""
    from scipy.linalg import lu_factor, lu_solve

    if len(scaled) <= max(scaled.shape[1], 64):
        whole = lu_factor(scaled @ scaled.T + np.diag(curvature))
        return lambda right: lu_solve(whole, right)
    spread = scaled / curvature[:, None]
    short = lu_factor(scaled.T @ spread + np.eye(scaled.shape[1]))
    return lambda right: right / curvature - spread @ lu_solve(short, right @ spread)


def _length(values: Array, step: Array, reach: float) -> float:
    return reach / max(reach, float((-step / values).max()))


def best_prior(channel: Array, tol: float) -> tuple[Array, Array]:
    """The prior with the most information that was met, and the one with the best centre."""
    negative_entropies = row_dot(channel, safe_log(channel))
    weights, slack = np.full(len(channel), 1 / len(channel)), np.ones(len(channel))
    lower, upper, best, central = -np.inf, np.inf, weights, weights
    for _ in range(_MOST_STEPS):
        output = np.maximum(weights @ channel, 1e-300)
        divergences, prior = negative_entropies - channel @ np.log(output), normalised(weights)
        shift = np.log(weights.sum())
        if prior @ divergences + shift > lower:
            lower, best = prior @ divergences + shift, prior
        if divergences.max() + shift < upper:
            upper, central = divergences.max() + shift, prior
        if upper - lower <= tol / 4:
            break
        solve = _solver(channel / np.sqrt(output), slack / weights + _DAMPING)
        point, mu = np.stack([weights, slack]), weights @ slack / len(weights)

        # Mehrotra's predictor aims at p s = 0, and the corrector at what that shows to be in reach.
        move = solve(divergences)
        step = np.stack([move, -slack - slack * move / weights])
        trust = _length(point, step, 1.0)
        centring = max(((point + trust * step).prod(axis=0).mean() / mu) ** 2, _LEAST_CENTRING)
        goal = min(centring, 1) * mu - trust * step.prod(axis=0)
        move = solve(divergences + goal / weights)
        step = np.stack([move, (goal - slack * move) / weights - slack])
        weights, slack = point + _length(point, step, _REACH) * step
    return best, central
