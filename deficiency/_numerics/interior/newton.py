"""Newton's direction for the central path: factor once, then solve for any `Equations`."""

from typing import NamedTuple

import numpy as np

from deficiency._core.types import Array
from deficiency._numerics.compilation import bare
from deficiency._numerics.dense import fill, total, weighted_sum
from deficiency._numerics.interior.blocks import (
    Blocks,
    factor_blocks,
    room_for_blocks,
    solve_block,
    solve_for_ones,
)
from deficiency._numerics.interior.program import Equations, Point, Program
from deficiency._numerics.interior.shared import (
    Shared,
    add_responses,
    add_squares,
    clear,
    factor_shared,
    room_for_shared,
    solve_shared,
)


class Terms(NamedTuple):
    """What the blocks' equations are built from.

    Attributes:
        leverage: How g rises with the prior: counts / U, or excess / V.
        unit_weights: With `unit_duals`, each block's response to a multiplier of its own.
        marginal: Σ importance · weights.
        f: With `g`, one block's right-hand side, and then its (dR, dU).
    """

    leverage: Array
    unit_weights: Array
    unit_duals: Array
    marginal: Array
    f: Array
    g: Array


def room_for_newton(problem: Program) -> tuple[Terms, Blocks, Shared]:
    blocks, (width, n_outputs) = room_for_blocks(problem), problem.basis.shape
    own_sums = 0 if problem.across else len(problem.importance)
    units = np.empty((own_sums, width)), np.empty((own_sums, n_outputs))
    vectors = np.empty(width), np.empty(width), np.empty(n_outputs)
    terms = Terms(np.empty(blocks.stiffness.shape), *units, *vectors)
    return terms, blocks, room_for_shared(problem, blocks)


@bare
def _set_diagonals(
    problem: Program, at: Point, terms: Terms, blocks: Blocks, damping: tuple[float, float]
) -> None:
    primal, dual = at.primal, at.dual
    for b in range(len(primal.weights)):
        for z in range(primal.weights.shape[1]):
            curvature = (dual.weights[b, z] + problem.beta) / primal.weights[b, z]
            blocks.freedom[b, z] = 1 / (curvature + damping[0])
    for b in range(len(problem.counts)):
        for j in range(primal.fitted.shape[1]):
            terms.leverage[b, j] = problem.counts[b, j] / dual.fitted[b, j]
            blocks.stiffness[b, j] = 1 / (primal.fitted[b, j] / dual.fitted[b, j] + damping[1])
    for b in range(len(primal.excess)):
        for j in range(primal.fitted.shape[1]):
            terms.leverage[b, j] = primal.excess[b, j] / dual.excess[b, j]
            compliance = primal.fitted[b, j] / dual.fitted[b, j] + damping[1]
            blocks.stiffness[b, j] = 1 / (compliance + terms.leverage[b, j])


@bare
def _add_adversary(at: Point, terms: Terms, blocks: Blocks, shared: Shared, damping: float) -> None:
    """How each column's slack σ and its excess fall as its own prior rises."""
    primal, dual, own = at.primal, at.dual, shared.diagonal[len(terms.f) :]
    for j in range(len(own)):
        own[j] += dual.prior[j] / primal.prior[j]
    for b in range(len(primal.excess)):
        for j in range(len(own)):
            compliance = primal.fitted[b, j] / dual.fitted[b, j] + damping
            own[j] += terms.leverage[b, j] * blocks.stiffness[b, j] * compliance


@bare
def _add_rate(problem: Program, at: Point, terms: Terms, shared: Shared) -> None:
    """The rate pulls every f by β dr / r, and each block's own sum takes back part of that."""
    weighted_sum(problem.importance, at.primal.weights, terms.marginal)
    for z in range(len(terms.marginal)):
        shared.diagonal[z] += terms.marginal[z] / problem.beta
    units, filled = terms.unit_weights, 0
    for b in range(len(units)):
        scale = np.sqrt(problem.importance[b] / abs(total(units[b])))
        for z in range(units.shape[1]):
            shared.rows[filled, z] = scale * units[b, z]
        filled += 1
        if filled == len(shared.rows) or b == len(units) - 1:
            add_squares(shared, shared.rows[:filled], 1.0)
            filled = 0


@bare
def factor(
    problem: Program,
    at: Point,
    terms: Terms,
    blocks: Blocks,
    shared: Shared,
    damping: tuple[float, float],
) -> None:
    _set_diagonals(problem, at, terms, blocks, damping)
    factor_blocks(blocks)
    solve_for_ones(blocks, terms.unit_weights, terms.unit_duals)
    if len(shared.vector) == 0:
        return
    clear(shared)
    sign = 1.0 if problem.across else -1.0
    add_responses(shared, blocks, problem.importance, terms.leverage, sign)
    if problem.across:
        _add_adversary(at, terms, blocks, shared, damping[1])
    else:
        _add_rate(problem, at, terms, shared)
    factor_shared(shared)
    if len(at.primal.prior):
        fill(shared.level_response, 1.0)
        fill(shared.level_response[: len(terms.f)], 0.0)
        solve_shared(shared, shared.level_response)


@bare
def _load_block(at: Point, wanted: Equations, terms: Terms, b: int) -> None:
    """Eliminate dS, d fitted, dV and d excess, which leaves this block's f and g."""
    primal, dual, residual, change = at.primal, at.dual, wanted.residual, wanted.change
    for z in range(len(terms.f)):
        terms.f[z] = change.weights[b, z] / primal.weights[b, z] - residual.weights[b, z]
    for j in range(len(terms.g)):
        terms.g[j] = change.fitted[b, j] / dual.fitted[b, j] - residual.fitted[b, j]
    if len(primal.excess):
        for j in range(len(terms.g)):
            drift = change.excess[b, j] / dual.excess[b, j]
            terms.g[j] -= drift - terms.leverage[b, j] * residual.excess[b, j]


@bare
def _keep_own_sum(terms: Terms, b: int, shortfall: float) -> float:
    """Correct a block's (dR, dU) so that Σ dR is its shortfall, and return its multiplier."""
    multiplier = (total(terms.f) - shortfall) / total(terms.unit_weights[b])
    for z in range(len(terms.f)):
        terms.f[z] -= multiplier * terms.unit_weights[b, z]
    for j in range(len(terms.g)):
        terms.g[j] -= multiplier * terms.unit_duals[b, j]
    return multiplier


@bare
def _add_loss_rise(at: Point, wanted: Equations, terms: Terms, b: int, rise: Array) -> None:
    """Add how much a solved block raises each column's loss, while the prior stands still."""
    primal, dual, residual, change = at.primal, at.dual, wanted.residual, wanted.change
    if len(primal.excess):
        for j in range(len(rise)):
            drift = change.excess[b, j] / dual.excess[b, j]
            rise[j] += drift + terms.leverage[b, j] * (terms.g[j] - residual.excess[b, j])
    else:
        for j in range(len(rise)):
            moved = change.fitted[b, j] / primal.fitted[b, j] - terms.g[j]
            rise[j] -= terms.leverage[b, j] * moved


@bare
def _solve_shared_part(
    problem: Program, at: Point, wanted: Equations, terms: Terms, blocks: Blocks, shared: Shared
) -> float:
    """Leave the pull and dπ in `shared.vector`, and return the change of the level."""
    width = len(terms.f)
    pull, rise = shared.vector[:width], shared.vector[width:]
    for z in range(width):
        pull[z] = wanted.shortfall[z] if problem.across else 0.0
    for j in range(len(rise)):
        rise[j] = wanted.change.prior[j] / at.primal.prior[j] - wanted.residual.prior[j]
    for b in range(len(problem.importance)):
        _load_block(at, wanted, terms, b)
        solve_block(blocks, b, terms.f, terms.g)
        if not problem.across:
            _keep_own_sum(terms, b, wanted.shortfall[b])
        weight = -1.0 if problem.across else problem.importance[b]
        for z in range(width):
            pull[z] += weight * terms.f[z]
        _add_loss_rise(at, wanted, terms, b, rise)
    solve_shared(shared, shared.vector)
    if len(rise) == 0:
        return 0.0
    level = (total(rise) - wanted.shortfall[-1]) / total(shared.level_response[width:])
    for i in range(len(shared.vector)):
        shared.vector[i] -= level * shared.level_response[i]
    return level


@bare
def _add_block_step(
    at: Point, wanted: Equations, terms: Terms, b: int, shift: Array, step: Point
) -> None:
    """From a block's (dR, dU) and the prior's `shift`, recover what `_load_block` eliminated."""
    primal, dual, change, d_weights, d_duals = at.primal, at.dual, wanted.change, terms.f, terms.g
    for z in range(len(d_weights)):
        step.primal.weights[b, z] += d_weights[z]
        left = change.weights[b, z] - dual.weights[b, z] * d_weights[z]
        step.dual.weights[b, z] += left / primal.weights[b, z]
    for j in range(len(d_duals)):
        step.dual.fitted[b, j] += d_duals[j]
        left = change.fitted[b, j] - primal.fitted[b, j] * d_duals[j]
        step.primal.fitted[b, j] += left / dual.fitted[b, j]
    if len(primal.excess) == 0:
        for j in range(len(shift)):
            step.primal.fitted[b, j] += terms.leverage[b, j] * shift[j]
        return
    for j in range(len(d_duals)):
        spare = (shift[j] if len(shift) else 0.0) - d_duals[j] + wanted.residual.excess[b, j]
        step.dual.excess[b, j] += spare
        left = change.excess[b, j] - primal.excess[b, j] * spare
        step.primal.excess[b, j] += left / dual.excess[b, j]


@bare
def add_direction(
    problem: Program,
    at: Point,
    wanted: Equations,
    terms: Terms,
    blocks: Blocks,
    shared: Shared,
    step: Point,
) -> None:
    """Add to `step` the solution of the linearised equations."""
    width = len(terms.f)
    pull, shift = shared.vector[:width], shared.vector[width:]
    if len(pull):
        step.multipliers[-1] += _solve_shared_part(problem, at, wanted, terms, blocks, shared)
    for z in range(width if problem.across else 0):
        step.multipliers[z] -= pull[z]
    for j in range(len(shift)):
        step.primal.prior[j] += shift[j]
        left = wanted.change.prior[j] - at.dual.prior[j] * shift[j]
        step.dual.prior[j] += left / at.primal.prior[j]
    for b in range(len(problem.importance)):
        _load_block(at, wanted, terms, b)
        for z in range(len(pull)):
            terms.f[z] += pull[z]
        for j in range(len(shift)):
            terms.g[j] += terms.leverage[b, j] * shift[j]
        solve_block(blocks, b, terms.f, terms.g)
        if not problem.across:
            step.multipliers[b] += _keep_own_sum(terms, b, wanted.shortfall[b])
        _add_block_step(at, wanted, terms, b, shift, step)
