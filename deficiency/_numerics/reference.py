"""Pieces of the cvxpy models that serve as independent references, solved by Clarabel.

Their primal and dual solutions are bracketed like any other solver's.
"""

import warnings
from typing import Any

import cvxpy as cp
import numpy as np

from deficiency._core.bracket import SolverError
from deficiency._core.information import normalised
from deficiency._core.types import Array

# Keeps each row's dual variable on a scale that the solver resolves.
LEAST_WEIGHT = 1e-12


def minimise(objective: Any, constraints: list[Any]) -> None:
    problem = cp.Problem(cp.Minimize(objective), constraints)
    for accuracy in (1e-12, 1e-9, 1e-6):
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("ignore")  # The bracket says how inaccurate an answer is.
                problem.solve(
                    solver=cp.CLARABEL,
                    tol_gap_abs=accuracy,
                    tol_gap_rel=accuracy,
                    tol_feas=accuracy,
                )
        except cp.SolverError:
            continue
        if problem.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE, cp.USER_LIMIT):
            return
    raise SolverError(f"Clarabel found no solution (status {problem.status}). Use solver='auto'")


def stochastic(variable: Any) -> Array:
    return normalised(np.maximum(variable.value, 1e-16))


def cross_entropies(target: Array, fitted: Any) -> Any:
    # Outputs of probability 0 get a constant inside their logarithm, so that they may stay at 0.
    return -cp.sum(cp.multiply(target, cp.log(fitted + (target == 0))), axis=1)


def scaled_to_peak(basis: Array, target: Array) -> tuple[Array, Array, Array]:
    """Scale each column of `basis` to peak at 1, and leave out outputs that it never emits."""
    peaks = basis.max(axis=0)
    scale = np.where(peaks > 0, np.maximum(peaks, 1e-300), 1)
    return basis / scale, np.where(peaks > 0, target, 0), scale


def dual_ratios(link: Any, weights: Array, target: Array) -> Array:
    return np.maximum(np.asarray(link.dual_value) / weights[:, None], 1e-12 * target)
