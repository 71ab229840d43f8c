"""One of Mehrotra's predictor-corrector steps along the central path."""

import math
from typing import NamedTuple

from deficiency._core.types import Array
from deficiency._numerics.dense import fill
from deficiency._numerics.elementary import fast_log
from deficiency._numerics.interior.blocks import Blocks
from deficiency._numerics.interior.equations import deduct_step, set_residuals
from deficiency._numerics.interior.newton import Terms, add_direction, factor, room_for_newton
from deficiency._numerics.interior.program import (
    Equations,
    Parts,
    Point,
    Program,
    new_equations,
    new_point,
)
from deficiency._numerics.interior.shared import Shared
from deficiency._numerics.runtime import bare, inlined

_SMALLEST_MU = 1e-18
# A step aims at no less than this share of μ, and goes this far towards the nearest boundary.
_LEAST_CENTRING, _REACH = 0.01, 0.995
# Once μ is this small, rounding spoils a direction enough to be worth solving for what it left.
_REFINED_BELOW = 1e-9


class Room(NamedTuple):
    """The memory that steps work in."""

    step: Point
    wanted: Equations
    terms: Terms
    blocks: Blocks
    shared: Shared


def room_for(problem: Program) -> Room:
    return Room(new_point(problem, 0.0), new_equations(problem), *room_for_newton(problem))


@bare
def _summed_products(a: Array, da: Array, b: Array, db: Array, length: float) -> float:
    result = 0.0
    for i in range(len(a)):
        result += (a[i] + length * da[i]) * (b[i] + length * db[i])
    return result


@inlined
def _fenchel_gap(product: float, goal: float) -> float:
    """`product` where the goal is 0, and second order in their difference where it is large."""
    return abs(product - goal * (1 + fast_log(product / max(goal, 1e-300))))


@bare
def _mean_gap(problem: Program, at: Point, step: Point, length: float) -> float:
    """μ after a step of this length."""
    x, dx, y, dy = at.primal, step.primal, at.dual, step.dual
    if len(problem.counts) == 0:
        return _summed_products(x.flat, dx.flat, y.flat, dy.flat, length) / len(x.flat)
    prior, result = at.prior, 0.0
    for b in range(len(problem.counts)):
        gap = _summed_products(x.weights[b], dx.weights[b], y.weights[b], dy.weights[b], length)
        for j in range(len(prior)):
            fitted = x.fitted[b, j] + length * dx.fitted[b, j]
            weight = prior[j] + length * step.prior[j]
            product = fitted * (y.fitted[b, j] + length * dy.fitted[b, j])
            gap += _fenchel_gap(product, weight * problem.counts[b, j])
        # With a rate, light blocks follow the marginal that heavy ones set, and must not hold μ up.
        result += gap * problem.importance[b] * (len(problem.counts) if problem.beta else 1)
    return (result + _summed_products(x.prior, dx.prior, y.prior, dy.prior, length)) / len(x.flat)


@bare
def _length(at: Point, step: Point, reach: float) -> float:
    """At most 1, and `reach` of the way to where a variable is 0. NaN if the step is not finite."""
    x, dx, y, dy = at.primal.flat, step.primal.flat, at.dual.flat, step.dual.flat
    steepest, check = reach, 0.0
    for i in range(len(x)):
        # Few entries are the steepest so far, so few need a division.
        if dx[i] < -steepest * x[i] or dy[i] < -steepest * y[i]:
            steepest = max(steepest, -dx[i] / x[i], -dy[i] / y[i])
        check += dx[i] + dy[i]
    return reach / steepest if math.isfinite(check) else math.nan


@bare
def _aim(
    problem: Program, at: Point, step: Point, goal: float, trust: float, change: Parts
) -> None:
    """Ask each product to reach `goal`, allowing for the second-order term of `step`. Clear it."""
    x, dx, y, dy = at.primal.flat, step.primal.flat, at.dual.flat, step.dual.flat
    for i in range(len(x)):
        change.flat[i] = goal - x[i] * y[i] - trust * dx[i] * dy[i]
    prior = at.prior
    for b in range(len(problem.counts)):
        for j in range(len(prior)):
            change.fitted[b, j] += prior[j] * problem.counts[b, j]
    _clear(step)


@bare
def _clear(step: Point) -> None:
    fill(step.primal.flat, 0.0)
    fill(step.dual.flat, 0.0)
    fill(step.multipliers, 0.0)


@bare
def _move(values: Array, step: Array, length: float) -> None:
    for i in range(len(values)):
        values[i] += length * step[i]


@bare
def advance(problem: Program, at: Point, room: Room, damping: tuple[float, float]) -> bool:
    """Move `at` in place. False, with `at` unchanged, if no finite step was found."""
    step, wanted, terms, blocks, shared = room
    factor(problem, at, terms, blocks, shared, damping)
    set_residuals(problem, at, wanted, terms.f, terms.g)
    _clear(step)
    mu = _mean_gap(problem, at, step, 0.0)

    # The predictor aims at μ = 0, and shows how far μ can fall.
    _aim(problem, at, step, 0.0, 0.0, wanted.change)
    add_direction(problem, at, wanted, terms, blocks, shared, step)
    trust = _length(at, step, 1.0)
    centring = min(max((_mean_gap(problem, at, step, trust) / mu) ** 2, _LEAST_CENTRING), 1.0)

    _aim(problem, at, step, max(centring * mu, _SMALLEST_MU), trust, wanted.change)
    add_direction(problem, at, wanted, terms, blocks, shared, step)
    if mu < _REFINED_BELOW:
        deduct_step(problem, at, step, wanted, terms.marginal, terms.f, terms.g)
        add_direction(problem, at, wanted, terms, blocks, shared, step)
    length = _length(at, step, _REACH)
    if not length > 0:
        return False
    _move(at.primal.flat, step.primal.flat, length)
    _move(at.dual.flat, step.dual.flat, length)
    _move(at.multipliers, step.multipliers, length)
    return True
