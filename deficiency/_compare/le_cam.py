"""Le Cam's deficiency and distance, and the Blackwell order that they measure."""

from typing import Any

from numpy.typing import ArrayLike

from deficiency._checks import as_number
from deficiency._compare.pair import bracket, checked_pair, warned
from deficiency._results.comparison import Comparison, Deficiency, Pair, verdict
from deficiency._solvers import randomizers
from deficiency._types import Side


def _solve(pair: Pair, tol: float, margin: float = 1) -> Deficiency:
    tol = as_number(tol, "tol", positive=True)
    if pair.side == "input":
        fit, prior = (
            randomizers.input_rows(pair.given, pair.target, False, tol / margin),
            pair.prior,
        )
    else:
        fit, prior = randomizers.output(pair.given, pair.target, pair.prior, False, tol / margin)
    return bracket(pair, "le_cam", fit, prior, tol)


def le_cam_deficiency(
    given: ArrayLike, target: ArrayLike, prior: Any = "worst", *, side: Side, tol: float = 1e-8
) -> Deficiency:
    """min over channels R of the total variation between `target` and its approximation.

    It is the most that `target` can earn over `given` on a task with utilities in [0, 1]; the
    result's `decision_problem` is such a task. Arguments and size limits are those of
    `kl_deficiency`, but the default prior is the worst case.
    """
    return warned(_solve(checked_pair(given, target, prior, side), tol))


def le_cam_distance(a: ArrayLike, b: ArrayLike, *, side: Side, tol: float = 1e-8) -> Deficiency:
    """The larger of the two worst-case Le Cam deficiencies between `a` and `b`.

    The result is that direction's, and its bracket holds the distance. The size limits of
    `kl_deficiency` apply to both directions.
    """
    pairs = (
        checked_pair(a, b, "worst", side, ("a", "b")),
        checked_pair(b, a, "worst", side, ("b", "a")),
    )
    return warned(max((_solve(pair, tol) for pair in pairs), key=float))


def blackwell_order(
    given: ArrayLike, target: ArrayLike, *, side: Side, tol: float = 1e-8
) -> Comparison:
    """Whether `given` simulates every row of `target` to within `tol` in total variation.

    The output side is Blackwell's order of experiments, and the input side is input Blackwell
    sufficiency. Size limits are those of `kl_deficiency`.
    """
    pair = checked_pair(given, target, "worst", side)
    found = _solve(pair, tol)
    if verdict(found) is None:
        found = _solve(pair, tol, margin=1000)
    return Comparison(verdict(warned(found)), found)
