"""20,000 problems of 3×3×3 in one call, beside a loop and beside cvxpy with parameters."""

from functools import partial

import cvxpy as cp
import numpy as np
from timing import duration, heading, in_turns, is_quick, row

import deficiency as dfc

SIZE = 3


def with_parameters(loss: str, side: str):
    """One model that cvxpy compiles once, and then solves for each pair."""
    given, target = (cp.Parameter((SIZE, SIZE), nonneg=True) for _ in range(2))
    randomizer, fitted = cp.Variable((SIZE, SIZE), nonneg=True), cp.Variable((SIZE, SIZE))
    simulated = randomizer @ given if side == "input" else given @ randomizer
    if loss == "kl":
        cost = -cp.sum(cp.multiply(target, cp.log(fitted))) / SIZE
    else:
        cost = cp.max(cp.sum(cp.abs(target - fitted), axis=1)) / 2
    problem = cp.Problem(cp.Minimize(cost), [fitted == simulated, cp.sum(randomizer, axis=1) == 1])

    def solve(first: np.ndarray, second: np.ndarray) -> float:
        given.value, target.value = first, second
        constant = (second * np.log(second)).sum() / SIZE if loss == "kl" else 0
        return problem.solve(solver=cp.CLARABEL) + constant

    return solve


def loop(solve, givens: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return np.array([float(solve(*pair)) for pair in zip(givens, targets, strict=True)])


def main(quick: bool) -> None:
    count, looped, modelled = (20, 5, 2) if quick else (20_000, 2000, 200)
    givens, targets = np.random.default_rng(0).dirichlet(np.ones(SIZE), (2, count, SIZE))
    heading("Problem", "The batch", "Times a loop", "Times cvxpy", "Largest gap", "Difference")
    for loss in ("kl", "le_cam"):
        for side in ("input", "output"):
            many, one = (getattr(each, f"{loss}_deficiency") for each in (dfc.batch, dfc))
            (ours, found), (of_loop, _), (theirs, values) = in_turns(
                partial(many, givens, targets, side=side),
                partial(loop, partial(one, side=side), givens[:looped], targets[:looped]),
                partial(loop, with_parameters(loss, side), givens[:modelled], targets[:modelled]),
                seconds=0 if quick else 5,
            )
            row(
                f"{side} {loss}",
                duration(ours),
                f"{of_loop / looped * count / ours:.1f}×",
                f"{theirs / modelled * count / ours:.0f}×",
                f"{found.gap.max():.0e}",
                f"{np.abs(values - found.value[:modelled]).max():.0e}",
            )


if __name__ == "__main__":
    main(is_quick(__doc__))
