"""Best randomizers by total variation, and their decision problems."""

from deficiency._orders.fitting import input_side, output_side
from deficiency._orders.le_cam.certificate import LeCam
from deficiency._orders.pair import Pair
from deficiency._orders.result import Deficiency, bracket


def solve(pair: Pair, tol: float, progress: bool = False, margin: float = 1) -> Deficiency:
    """The solver aims `margin` times below `tol`."""
    prior = pair.prior
    if pair.side == "input":
        fit = input_side(pair.given, pair.target, LeCam(), tol / margin, progress)
    else:
        fit, prior = output_side(pair, LeCam(), tol / margin, progress)
    return bracket(pair, LeCam(), *fit, prior, tol)
