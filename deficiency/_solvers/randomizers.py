"""Best randomizers and their dual points, for each loss and side."""

from typing import NamedTuple

import numpy as np

from deficiency._certificates import comparison
from deficiency._information import average, normalised, row_dot
from deficiency._solvers.interior import Program, iterates
from deficiency._solvers.mixture import NEGLIGIBLE, project_rows
from deficiency._solvers.runtime import chunks, in_threads
from deficiency._types import Array

_BATCH_CELLS = 2_000_000
# The worst case on the output side factors a matrix with a row for each input that it considers.
_FIRST_ROWS = 200


class Fit(NamedTuple):
    randomizer: Array
    certificate: Array


def input_kl(given: Array, target: Array, tol: float) -> Fit:
    """Project each row of `target` onto the hull of `given`, ignoring outputs it never emits."""
    peaks = given.max(axis=0)
    if not peaks.all():
        reached = peaks > 0
        part = target[:, reached] + NEGLIGIBLE**2
        fit = input_kl(np.ascontiguousarray(given[:, reached]), normalised(part).copy(), tol)
        ratios = np.ones(target.shape)
        ratios[:, reached] = fit.certificate
        return Fit(fit.randomizer, ratios)
    components = given / peaks
    weights = np.empty((len(target), len(given)))
    ratios, gaps = np.empty(target.shape), np.empty(len(target))

    def project(rows: slice) -> None:
        project_rows(components, target[rows], weights[rows], ratios[rows], gaps[rows], tol / 4)

    list(in_threads(project, chunks(len(target), 100 * given.size)))
    if not gaps.max() <= tol / 2:
        stalled = ~(gaps <= tol / 2)
        weights[stalled], ratios[stalled] = input_rows(components, target[stalled], True, tol)
    ratios /= np.maximum(peaks, 1e-307)
    return Fit(weights, ratios)


def input_rows(given: Array, target: Array, kl: bool, tol: float) -> Fit:
    """Fit each row of `target` by the interior-point method, a batch of rows at a time."""
    size = max(1, min(1000, _BATCH_CELLS // given.size))
    fits = [_input_batch(given, target[i : i + size], kl, tol) for i in range(0, len(target), size)]
    return Fit(*map(np.concatenate, zip(*fits, strict=True)))


def _input_batch(given: Array, target: Array, kl: bool, tol: float) -> Fit:
    best = Fit(np.full((len(target), len(given)), 1 / len(given)), np.ones(target.shape))
    upper, lower = np.full(len(target), np.inf), np.full(len(target), -np.inf)
    for point in iterates(Program(given, target, kl)):
        weights, duals = normalised(point["R"]), point["U"]
        if kl:
            # `given` may have scaled columns, so neither side can be clipped at 0.
            achieved = -comparison.expected_logs(target, weights @ given)
            proved = comparison.expected_logs(target, duals / np.maximum(target, 1e-300))
            proved -= np.log(comparison.best_row_scores(given, duals))
        else:
            duals = np.minimum(duals, 1)
            achieved = comparison.total_variation(target, weights @ given)
            proved = row_dot(target, duals) - comparison.best_row_scores(given, duals)
        best.randomizer[achieved < upper] = weights[achieved < upper]
        best.certificate[proved > lower] = duals[proved > lower]
        upper, lower = np.fmin(upper, achieved), np.fmax(lower, proved)
        if (upper - lower).max() <= tol / 4:
            break
    return best


def output(
    given: Array, target: Array, prior: Array | None, kl: bool, tol: float
) -> tuple[Fit, Array]:
    """The fit and its prior. For the worst case (None), a working set of costly rows is grown."""
    if prior is not None:
        return _output(given, target, prior, kl, tol)
    rows = np.sort(np.argsort(-target.max(axis=1), kind="stable")[:_FIRST_ROWS])
    while True:
        fit, weights = _output(given[rows], target[rows], None, kl, tol)
        losses = comparison.row_losses(target, given @ fit.randomizer, kl)
        worse = np.flatnonzero(losses > losses[rows].max() + tol / 4)
        if len(worse) == 0:
            break
        rows = np.union1d(rows, worse[np.argsort(-losses[worse])[: _FIRST_ROWS // 2]])
    certificate, prior = np.ones(target.shape), np.zeros(len(target))
    certificate[rows], prior[rows] = fit.certificate, weights
    return Fit(fit.randomizer, certificate), prior


def _output(
    given: Array, target: Array, prior: Array | None, kl: bool, tol: float
) -> tuple[Fit, Array]:
    floored = None if prior is None else np.maximum(prior, NEGLIGIBLE / len(prior))
    upper, lower = np.inf, -np.inf
    for point in iterates(Program(given.T, target.T, kl, across=True, prior=floored)):
        scale = point["prior"][0] if floored is None else floored
        weights = normalised(scale) if prior is None else prior
        candidate, duals = normalised(point["R"].T), (point["U"] / scale).T
        if not kl:
            duals = np.minimum(duals, 1)
        losses = comparison.row_losses(target, given @ candidate, kl)
        achieved = losses.max() if prior is None else average(losses, prior)
        proved = comparison.lower_bound(given, target, weights, duals, "output", kl)
        if achieved < upper:
            upper, randomizer = achieved, candidate
        if proved > lower:
            lower, certificate, least_favourable = proved, duals, weights
        if upper - lower <= tol / 4:
            break
    return Fit(randomizer, certificate), least_favourable
