"""The data of a program, and the unknowns of its central path.

With S, U, V and σ the duals of weights, fitted, excess and the prior π, the path is

    weights · S = μ               S = λ − U basisᵀ + β log(weights / marginal)
    fitted · U = μ + π counts     fitted = weights @ basis + excess − floor
    excess · V = μ                V = π − U
    π · σ = μ                     σ = level − the column's loss

The products are entry by entry, and μ falls to 0. λ has a multiplier for each sum of weights, and
`marginal` is the mean of the weights over blocks. The last line is there only with an adversary,
whose `level` is the multiplier of Σ π = 1, and ends as the largest loss of a column.
"""

from typing import NamedTuple

import numpy as np

from deficiency._core.types import Array


class Program(NamedTuple):
    """The package's docstring defines the program.

    Attributes:
        block_prior: A weight for each block: the prior on X for the DB, and else 1.
        fixed_prior: π, or an empty array if the adversary chooses it.
    """

    basis: Array
    counts: Array
    floor: Array
    block_prior: Array
    fixed_prior: Array
    sums_across_blocks: bool
    is_total_variation: bool
    has_adversary: bool
    beta: float


def program(
    basis: Array,
    target: Array,
    *,
    smooth: bool,
    across: bool,
    prior: Array | None = None,
    block_prior: Array | None = None,
    beta: float = 0.0,
) -> Program:
    """A fit of `target` by KL if `smooth`. Across blocks, no prior asks for the worst case."""
    # Copies, so that every program has one kind of array and the kernels are compiled once.
    target = np.array(target, order="C")
    counts, floor = (target, target[:0]) if smooth else (target[:0], target)
    has_adversary = across and prior is None
    block_prior = np.ones(len(target)) if block_prior is None else np.array(block_prior)
    if prior is None:
        prior = np.ones(0 if across else basis.shape[1])
    basis = np.array(basis, order="C")
    return Program(
        basis,
        counts,
        floor,
        block_prior,
        np.array(prior),
        across,
        not smooth,
        has_adversary,
        float(beta),
    )


class Parts(NamedTuple):
    """A number for each pair of a variable and its dual. `flat` holds the four parts in a row."""

    flat: Array
    weights: Array
    fitted: Array
    excess: Array
    prior: Array


class Point(NamedTuple):
    """A point or a step.

    Attributes:
        multipliers: λ for each sum of weights, and then the adversary's level.
        prior: `primal.prior` itself or, with no adversary, a constant.
    """

    primal: Parts
    dual: Parts
    multipliers: Array
    prior: Array


class Equations(NamedTuple):
    """What a step must make up.

    Attributes:
        residual: Of the linear equation that defines S, fitted, V or σ.
        change: Of each pair's product.
        sum_residual: Of each sum of weights, and then of the prior's sum.
    """

    residual: Parts
    change: Parts
    sum_residual: Array


def _unknowns(problem: Program) -> tuple[Parts, Parts, Array]:
    n_blocks, (width, n_outputs) = len(problem.block_prior), problem.basis.shape
    first = n_blocks * width
    second = first + n_blocks * n_outputs
    third = second + problem.floor.size

    def parts() -> Parts:
        flat = np.empty(third + n_outputs - len(problem.fixed_prior))
        weights, fitted = flat[:first].reshape(-1, width), flat[first:second].reshape(-1, n_outputs)
        return Parts(flat, weights, fitted, flat[second:third].reshape(-1, n_outputs), flat[third:])

    return parts(), parts(), np.empty(1 + (width if problem.sums_across_blocks else n_blocks))


def new_point(problem: Program, fixed_prior: Array | float) -> Point:
    primal, dual, multipliers = _unknowns(problem)
    prior = (
        primal.prior if problem.has_adversary else np.full(len(problem.fixed_prior), fixed_prior)
    )
    return Point(primal, dual, multipliers, prior)


def new_equations(problem: Program) -> Equations:
    return Equations(*_unknowns(problem))
