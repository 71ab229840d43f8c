"""Best randomizers by total variation, and their decision problems."""

import numpy as np

from deficiency._core.information import row_dot
from deficiency._core.types import Array
from deficiency._orders.fitting import Fitter
from deficiency._orders.le_cam.certificate import LeCam
from deficiency._orders.loss import best_row_scores
from deficiency._orders.pair import Pair
from deficiency._orders.result import Deficiency, bracket


class LeCamFitter(Fitter):
    loss, smooth = LeCam(), False

    def certificate(self, duals: Array) -> Array:
        return np.minimum(duals, 1)

    def row_brackets(
        self, given: Array, target: Array, weights: Array, duals: Array
    ) -> tuple[Array, Array]:
        proved = row_dot(target, duals) - best_row_scores(given, duals)
        return proved, self.loss.by_row(target, weights @ given)


def solve(pair: Pair, tol: float, margin: float = 1) -> Deficiency:
    """The solver aims `margin` times below `tol`."""
    prior = pair.prior
    if pair.side == "input":
        fit = LeCamFitter().input_side(pair.given, pair.target, tol / margin)
    else:
        fit, prior = LeCamFitter().output_side(pair, tol / margin)
    return bracket(pair, LeCam(), *fit, prior, tol)
