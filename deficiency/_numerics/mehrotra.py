"""Mehrotra's predictor-corrector method in NumPy, for problems that supply their Newton system.

A problem has variables x ≥ 0 with slacks s ≥ 0, and perhaps free multipliers y. Its central path is

    F(x, y) = s,    x s = μ w    (entry by entry),

where the weights w sum to 1, so that μ = Σ x s. The optimum is the limit as μ falls to 0. A Newton
direction meets the linearised first equation, and changes the products by s dx + x ds = c.

Each step first solves with c = −x s. That *predictor* shows how far μ can fall. The *corrector*
then aims at σ μ, where the centring σ is the square of the share of μ that the predictor left.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from deficiency._core.progress import share_of_digits
from deficiency._core.types import Array

_MOST_STEPS = 100
_LEAST_CENTRING = 0.003
_CENTRING_WITHOUT_PREDICTOR = 0.3
# Costly bounds are computed from this step on, even if μ is still far above the tolerance.
_FIRST_LATE_STEP = 20

_Certificate = TypeVar("_Certificate")


class Prediction(NamedTuple):
    """The predictor's dx, and the length of step that keeps x and s positive."""

    dx: Array
    length: float


# Maps c, and the prediction if there is one, to (dx, dy).
NewtonSolver = Callable[[Array, Prediction | None], tuple[Array, Array]]


class CentralPath(ABC, Generic[_Certificate]):
    """A maximisation. Entries of weight 0 must start at x = 0, and stay there."""

    # A step goes at least this share of the way to the nearest boundary.
    least_step_fraction = 0.99
    has_costly_bounds = False

    def __init__(self, weights: Array, multipliers: Array) -> None:
        self.weights, self.is_used = weights, weights > 0
        self.x, self.s, self.y = weights, np.ones(weights.shape), multipliers
        self.uses_predictor = True

    @abstractmethod
    def linearise(self, inverse_x: Array) -> NewtonSolver:
        """Factor the Newton system at the present point. `inverse_x` is 0 at unused entries."""

    @abstractmethod
    def bounds(self) -> tuple[float, Array, float, _Certificate]:
        """The lower bound at the present point and its witness, then the upper and its proof."""

    @property
    def mu(self) -> float:
        return float(np.vdot(self.x, self.s))

    def step(self) -> None:
        """Move x, s and y by one predictor-corrector step."""
        x, s, mu = self.x, self.s, self.mu
        products, inverse_x = x * s, self.is_used / np.maximum(x, 1e-300)
        solve = self.linearise(inverse_x)

        def direction(change: Array, prediction: Prediction | None) -> tuple[Array, Array, Array]:
            dx, dy = solve(change, prediction)
            return dx, (change - s * dx) * inverse_x, dy

        def step_length(dx: Array, ds: Array, fraction: float) -> float:
            """At most 1, and at most `fraction` of the way to where an entry is 0."""
            return fraction / max(fraction, -(dx * inverse_x).min(), -(ds / s).min())

        centring, change, prediction = _CENTRING_WITHOUT_PREDICTOR, -products, None
        if self.uses_predictor:
            dx, ds, _ = direction(change, None)
            prediction = Prediction(dx, length := step_length(dx, ds, 1.0))
            predicted_mu = float(np.vdot(x + length * dx, s + length * ds))
            centring = min(max((predicted_mu / mu) ** 2, _LEAST_CENTRING), 1)
            change -= length * dx * ds  # The second-order term of the products.
        dx, ds, dy = direction(change + centring * mu * self.weights, prediction)
        length = step_length(dx, ds, max(self.least_step_fraction, 1 - centring))
        self.x, self.s, self.y = x + length * dx, s + length * ds, self.y + length * dy
        # A rise in μ shows that the corrector misleads, and it could then cycle for ever.
        self.uses_predictor = self.uses_predictor and self.mu <= mu

    def solve(self, tol: float, report: Callable[[float], object]) -> tuple[Array, _Certificate]:
        """Step until the best bounds are within `tol`, and return their witness and proof.

        `report` is told of each further share of the way.
        """
        lower, upper, done, best = -math.inf, math.inf, 0.0, None
        for number in range(_MOST_STEPS):
            # The gap is about μ, so bounds cannot close long before μ is small.
            is_early = self.mu > 20 * tol and number < _FIRST_LATE_STEP
            if not (self.has_costly_bounds and is_early):
                achieved, witness, proved, certificate = self.bounds()
                best = best or (witness, certificate)
                if achieved > lower:
                    lower, best = achieved, (witness, best[1])
                if proved < upper:
                    upper, best = proved, (best[0], certificate)
                if upper - lower <= tol:
                    break
            last_finite = self.x, self.s, self.y
            with np.errstate(all="ignore"):
                self.step()
            if not math.isfinite(self.mu + self.y.sum()):
                self.x, self.s, self.y = last_finite
                break
            share = max(share_of_digits(self.mu, tol), done)
            report(share - done)
            done = share
        return best or self.bounds()[1::2]
