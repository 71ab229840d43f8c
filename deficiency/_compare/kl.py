"""The Kullback-Leibler deficiency."""

from typing import Any

from numpy.typing import ArrayLike

from deficiency._checks import as_number, check_choice
from deficiency._compare.pair import bracket, checked_pair, warned
from deficiency._results.comparison import Deficiency
from deficiency._solvers import randomizers
from deficiency._types import Side, Solver


def kl_deficiency(
    given: ArrayLike,
    target: ArrayLike,
    prior: Any = "uniform",
    *,
    side: Side,
    tol: float = 1e-8,
    solver: Solver = "auto",
) -> Deficiency:
    """min over channels R of Σₓ prior[x] D(target[x] ‖ approximation[x]), in nats.

    It is 0 when `given` simulates `target`, and it is the extra log loss of predicting with the
    best simulation. On the input side it is infinite if `target` needs an output that `given`
    never emits; the result's `unreachable` names it.

    Size limits, for `target` of |X|×|Y| and |Z| other symbols of `given`: on the input side,
    |X|·(|Z| + 4|Y|) ≤ 1e8 and |Z|·|Y| ≤ 4e6; on the output side, |X|·|Z|·|Y| ≤ 3e7 and |Z| ≤ 2000.

    Args:
        given: The stand-in channel.
        target: The channel to simulate.
        prior: Weights on the rows of `target`, `"uniform"`, or `"worst"` for the costliest row.
        side: `"input"` approximates by `R @ given`, and `"output"` by `given @ R`.
        tol: The widest acceptable bracket.
        solver: `"cvxpy"` solves the same program with Clarabel, as an independent reference.
    """
    tol = as_number(tol, "tol", positive=True)
    check_choice(solver, "solver", ("auto", "cvxpy"))
    pair = checked_pair(given, target, prior, side)
    weights = pair.prior
    if solver == "cvxpy":
        from deficiency._solvers import reference

        fit, weights = reference.kl_fit(pair.given, pair.target, pair.prior, side)
    elif side == "input":
        fit = randomizers.input_kl(pair.given, pair.target, tol)
    else:
        fit, weights = randomizers.output(pair.given, pair.target, pair.prior, True, tol)
    return warned(bracket(pair, "kl", fit, weights, tol))
