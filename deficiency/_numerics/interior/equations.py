"""The equations of the central path: a point from which to start, and what a point leaves unmet."""

import numpy as np

from deficiency._core.types import Array
from deficiency._numerics.compilation import bare
from deficiency._numerics.dense import dots, fill, product, total, weighted_sum
from deficiency._numerics.elementary import fast_log
from deficiency._numerics.interior.program import Equations, Point, Program


@bare
def column_losses(problem: Program, fitted: Array, excess: Array, losses: Array) -> None:
    """Σ_b excess + counts log(counts / fitted), for the first len(losses) columns."""
    fill(losses, 0.0)
    for b in range(len(problem.counts)):
        for j in range(len(losses)):
            count = problem.counts[b, j]
            losses[j] += count * fast_log(count / max(fitted[b, j], 1e-300))
    for b in range(len(excess)):
        for j in range(len(losses)):
            losses[j] += excess[b, j]


@bare
def _start_fit(problem: Program, at: Point) -> None:
    primal, dual, prior = at.primal, at.dual, at.prior
    n_blocks, width = primal.weights.shape
    fill(primal.flat, 1 / (n_blocks if problem.across else width))
    fill(primal.prior, 1 / len(prior))
    product(primal.weights, problem.basis, primal.fitted)
    typical = total(primal.fitted[0]) / len(prior)
    cushion = typical * total(prior) / len(prior)
    for b in range(len(problem.counts)):
        for j in range(len(prior)):
            dual.fitted[b, j] = (prior[j] * problem.counts[b, j] + cushion) / primal.fitted[b, j]
    for b in range(len(problem.floor)):
        for j in range(len(prior)):
            primal.excess[b, j] = max(problem.floor[b, j] - primal.fitted[b, j], 0.0) + typical
            primal.fitted[b, j] += primal.excess[b, j] - problem.floor[b, j]
            dual.fitted[b, j] = dual.excess[b, j] = prior[j] / 2


@bare
def start(problem: Program, at: Point) -> None:
    """Equal weights, and duals that meet their equations with room to spare."""
    _start_fit(problem, at)
    dual, sums = at.dual, at.multipliers[:-1]
    n_blocks, width = dual.weights.shape
    product(dual.fitted, problem.basis.T, dual.weights)
    fill(at.multipliers, 0.0)
    for b in range(n_blocks):
        for z in range(width):
            group = z if problem.across else b
            sums[group] = max(sums[group], dual.weights[b, z])
    margin = 0.1 * total(sums) / len(sums) + problem.beta
    for group in range(len(sums)):
        sums[group] = 1.5 * sums[group] + margin
    for b in range(n_blocks):
        for z in range(width):
            dual.weights[b, z] = sums[z if problem.across else b] - dual.weights[b, z]
    column_losses(problem, at.primal.fitted, at.primal.excess, dual.prior)
    for j in range(len(dual.prior)):
        at.multipliers[-1] = max(at.multipliers[-1], 1.5 * dual.prior[j] + 1)
    for j in range(len(dual.prior)):
        dual.prior[j] = at.multipliers[-1] - dual.prior[j]


@bare
def _add_linear_terms(problem: Program, at: Point, left: Equations, f: Array, g: Array) -> None:
    """The terms that are linear in a point, and so the same for a step. `f` and `g` are scratch."""
    primal, dual, residual, basis = at.primal, at.dual, left.residual, problem.basis
    for b in range(len(primal.weights)):
        weighted_sum(primal.weights[b], basis, g)
        dots(basis, dual.fitted[b], f)
        for z in range(len(f)):
            group = z if problem.across else b
            residual.weights[b, z] += at.multipliers[group] - f[z] - dual.weights[b, z]
            left.shortfall[group] -= primal.weights[b, z]
        for j in range(len(g)):
            residual.fitted[b, j] += g[j] - primal.fitted[b, j]
    for b in range(len(primal.excess)):
        for j in range(len(g)):
            residual.fitted[b, j] += primal.excess[b, j]
            residual.excess[b, j] -= dual.fitted[b, j] + dual.excess[b, j]
        for j in range(len(primal.prior)):
            residual.excess[b, j] += primal.prior[j]
            residual.prior[j] -= primal.excess[b, j]
    for j in range(len(primal.prior)):
        residual.prior[j] += at.multipliers[-1] - dual.prior[j]
        left.shortfall[-1] -= primal.prior[j]


@bare
def set_residuals(problem: Program, at: Point, left: Equations, f: Array, g: Array) -> None:
    residual, weights = left.residual, at.primal.weights
    fill(residual.flat, 0.0)
    fill(left.shortfall, 1.0)
    column_losses(problem, at.primal.fitted, at.primal.excess[:0], residual.prior)
    for j in range(len(residual.prior)):
        residual.prior[j] *= -1
    for b in range(len(problem.floor)):
        for j in range(len(g)):
            residual.fitted[b, j] = -problem.floor[b, j]
        for j in range(len(problem.fixed_prior)):
            residual.excess[b, j] = problem.fixed_prior[j]
    if problem.beta:
        weighted_sum(problem.importance, weights, f)
        for b in range(len(weights)):
            for z in range(len(f)):
                residual.weights[b, z] = problem.beta * np.log(weights[b, z] / f[z])
    _add_linear_terms(problem, at, left, f, g)


@bare
def deduct_step(
    problem: Program, at: Point, step: Point, left: Equations, marginal: Array, f: Array, g: Array
) -> None:
    """Leave in `left` what the linearised equations still lack after `step`, through rounding."""
    residual, primal, moved = left.residual, at.primal, step.primal
    fill(left.change.flat, 0.0)
    for b in range(len(problem.counts)):
        for j in range(len(residual.prior)):
            residual.prior[j] += problem.counts[b, j] / primal.fitted[b, j] * moved.fitted[b, j]
    if problem.beta:
        weighted_sum(problem.importance, moved.weights, f)
        for b in range(len(moved.weights)):
            for z in range(len(f)):
                growth = moved.weights[b, z] / primal.weights[b, z] - f[z] / marginal[z]
                residual.weights[b, z] += problem.beta * growth
    _add_linear_terms(problem, step, left, f, g)
