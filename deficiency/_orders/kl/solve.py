"""Best randomizers by KL, and their dual points."""

import numpy as np

from deficiency._core.information import expected_logs, normalised
from deficiency._core.labels import frozen
from deficiency._core.types import Array
from deficiency._numerics.mixture import NEGLIGIBLE, project_rows
from deficiency._numerics.runtime import chunks, in_threads
from deficiency._orders.fitting import Fit, Fitter
from deficiency._orders.kl.certificate import Kl
from deficiency._orders.loss import best_row_scores


class KlFitter(Fitter):
    loss, smooth = Kl(), True

    def certificate(self, duals: Array) -> Array:
        return duals

    def row_brackets(
        self, given: Array, target: Array, weights: Array, duals: Array
    ) -> tuple[Array, Array]:
        # `given` may have scaled columns, so neither end can be clipped at 0.
        proved = expected_logs(target, duals / np.maximum(target, 1e-300))
        proved -= np.log(best_row_scores(given, duals))
        return proved, -expected_logs(target, weights @ given)


def input_kl(given: Array, target: Array, tol: float) -> Fit:
    """Project each row of `target` onto the hull of `given`, ignoring outputs it never emits."""
    peaks = given.max(axis=0)
    if not peaks.all():
        reached = peaks > 0
        part = target[:, reached] + NEGLIGIBLE**2
        fit = input_kl(np.ascontiguousarray(given[:, reached]), normalised(part), tol)
        ratios = np.ones(target.shape)
        ratios[:, reached] = fit.certificate
        return Fit(fit.randomizer, ratios)
    # One kind of array, so that the kernel is compiled once.
    components, target = given / peaks, frozen(np.ascontiguousarray(target).view())
    weights = np.empty((len(target), len(given)))
    ratios, gaps = np.empty(target.shape), np.empty(len(target))

    def project(rows: slice) -> None:
        project_rows(components, target[rows], weights[rows], ratios[rows], gaps[rows], tol / 4)

    list(in_threads(project, chunks(len(target), 100 * given.size)))
    if not gaps.max() <= tol / 2:
        stalled = ~(gaps <= tol / 2)
        weights[stalled], ratios[stalled] = KlFitter().input_side(components, target[stalled], tol)
    ratios /= np.maximum(peaks, 1e-307)
    return Fit(weights, ratios)
