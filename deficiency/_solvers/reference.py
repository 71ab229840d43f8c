"""The same convex programs in cvxpy, solved by Clarabel: an independent reference.

Its primal and dual solutions are bracketed like any other solver's.
"""

import warnings
from typing import Any

import cvxpy as cp
import numpy as np

from deficiency._certificates.bottleneck import DbCertificate, Source
from deficiency._information import normalised, row_dot, safe_log
from deficiency._results.bracket import SolverError
from deficiency._solvers.randomizers import Fit
from deficiency._types import Array, Side

# Keeps each row's dual variable on a scale that the solver resolves.
_LEAST_WEIGHT = 1e-12


def _minimise(objective: Any, constraints: list[Any]) -> None:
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


def _stochastic(variable: Any) -> Array:
    return normalised(np.maximum(variable.value, 1e-16))


def _cross_entropies(target: Array, fitted: Any) -> Any:
    # Outputs of probability 0 get a constant inside their logarithm, so that they may stay at 0.
    return -cp.sum(cp.multiply(target, cp.log(fitted + (target == 0))), axis=1)


def _scaled_to_peak(basis: Array, target: Array) -> tuple[Array, Array, Array]:
    """Scale each column of `basis` to peak at 1, and leave out outputs that it never emits."""
    peaks = basis.max(axis=0)
    scale = np.where(peaks > 0, np.maximum(peaks, 1e-300), 1)
    return basis / scale, np.where(peaks > 0, target, 0), scale


def _ratios(link: Any, weights: Array, target: Array) -> Array:
    return np.maximum(np.asarray(link.dual_value) / weights[:, None], 1e-12 * target)


def kl_fit(
    given: Array, target: Array, prior: Array | None, side: Side
) -> tuple[Fit, Array | None]:
    fitted, scale = cp.Variable(target.shape), np.ones(target.shape[1])
    if side == "input":
        given, target, scale = _scaled_to_peak(given, target)
        randomizer = cp.Variable((len(target), len(given)), nonneg=True)
        link, weights = fitted == randomizer @ given, np.ones(len(target))
    else:
        randomizer = cp.Variable((given.shape[1], target.shape[1]), nonneg=True)
        link = fitted == given @ randomizer
    constraints = [link, cp.sum(randomizer, axis=1) == 1]
    losses = _cross_entropies(target, fitted) + row_dot(target, safe_log(target))
    if side == "output" and prior is None:
        level = cp.Variable()
        below = losses <= level
        _minimise(level, [*constraints, below])
        prior = weights = normalised(np.maximum(below.dual_value, _LEAST_WEIGHT))
    else:
        if side == "output" and prior is not None:
            weights = np.maximum(prior, _LEAST_WEIGHT)
        _minimise(weights @ losses, constraints)
    return Fit(_stochastic(randomizer), _ratios(link, weights, target) / scale), prior


def db_fit(source: Source, decoder: Array | None, beta: float) -> tuple[Array, DbCertificate]:
    basis = np.eye(source.channel.shape[1]) if decoder is None else decoder
    basis, channel, scale = _scaled_to_peak(basis, source.channel)
    prior = normalised(np.maximum(source.prior, _LEAST_WEIGHT))
    encoder = cp.Variable((len(channel), len(basis)), nonneg=True)
    fitted, marginal = cp.Variable(channel.shape), cp.Variable((1, len(basis)))
    link, total = fitted == encoder @ basis, cp.sum(encoder, axis=1) == 1
    rates = cp.sum(cp.rel_entr(encoder, np.ones((len(channel), 1)) @ marginal), axis=1)
    objective = prior @ (_cross_entropies(channel, fitted) + beta * rates)
    _minimise(objective, [link, total, marginal == prior[None] @ encoder])
    offsets = np.asarray(total.dual_value) / prior
    return _stochastic(encoder), DbCertificate(beta, _ratios(link, prior, channel) / scale, offsets)
