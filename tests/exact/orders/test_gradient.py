"""`Deficiency.gradient`, against finite differences of our values and of cvxpy's."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import deficiency as dfc
from tests.support import SIDES, random_channel

SOLVERS = (dfc.kl_deficiency, dfc.le_cam_deficiency)


def problem(side, seed, zeros=False):
    given = random_channel(*((2, 4) if side == "input" else (3, 2)), seed)
    target = random_channel(3, 4, seed, concentration=0.6)
    if zeros:
        target[0, 1] = given[-1, 0] = 0
    arguments = given, target, random_channel(1, 3, seed, concentration=5)[0]
    return [each / each.sum(axis=-1, keepdims=True) for each in arguments]


def direction(values, seed):
    """It keeps each row's sum, and its zeros."""
    change = values * np.random.default_rng(seed).normal(size=values.shape)
    return change - values * change.sum(axis=-1, keepdims=True)


def by_cvxpy(solve, given, target, prior, side):
    shape = (len(target), len(given)) if side == "input" else (given.shape[1], target.shape[1])
    randomizer = cp.Variable(shape, nonneg=True)
    fitted = randomizer @ given if side == "input" else given @ randomizer
    cells = (
        cp.rel_entr(target, fitted) if solve is dfc.kl_deficiency else cp.abs(target - fitted) / 2
    )
    rows = cp.sum(cells, axis=1)
    objective = cp.max(rows) if isinstance(prior, str) else prior @ rows
    return cp.Problem(cp.Minimize(objective), [cp.sum(randomizer, axis=1) == 1]).solve("CLARABEL")


def ours(solve, *arguments, side):
    return solve(*arguments, side=side, tol=1e-10).value


@pytest.mark.parametrize(
    ("value_of", "step", "error"), [(ours, 1e-4, 2e-5), (by_cvxpy, 2e-3, 3e-4)]
)
@pytest.mark.parametrize("zeros", [False, True])
@pytest.mark.parametrize("worst", [False, True])
@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("solve", SOLVERS)
def test_the_gradient_is_the_slope_of_the_value(solve, side, worst, zeros, value_of, step, error):
    arguments = [*problem(side, 1, zeros)[: 2 if worst else 3], "worst"][:3]
    gradient, slopes = solve(*arguments, side=side, tol=1e-10).gradient, []
    for i in range(2 if worst else 3):
        change = direction(arguments[i], i)
        higher, lower = (
            value_of(
                solve, *arguments[:i], arguments[i] + by * change, *arguments[i + 1 :], side=side
            )
            for by in (step, -step)
        )
        slopes.append(gradient[i][change != 0] @ change[change != 0])
        assert slopes[-1] == pytest.approx((higher - lower) / (2 * step), abs=error)
    assert max(map(abs, slopes)) > 10 * error


def test_at_a_kink_the_gradient_lies_between_the_two_slopes():
    given, target = dfc.channels.bsc(0.3), dfc.channels.bsc(0.1)  # Both rows are the worst.
    change, step = np.array([[1.0, -1], [0, 0]]), 1e-3
    left, here, right = (
        dfc.le_cam_deficiency(given, target + by * change, side="input") for by in (-step, 0, step)
    )
    slopes = (here.value - left.value) / step, (right.value - here.value) / step
    assert slopes == pytest.approx((0, 1), abs=1e-4)
    assert -1e-6 <= (here.gradient.target * change).sum() <= 1 + 1e-6


def test_a_zero_of_the_target_has_an_infinite_kl_slope():
    gradient = dfc.kl_deficiency(dfc.channels.bsc(0.3), np.eye(2), side="input").gradient
    assert (np.isneginf(gradient.target) == (np.eye(2) == 0)).all()
    assert np.isfinite(gradient.given).all()


def test_an_infinite_deficiency_has_no_gradient():
    gradient = dfc.kl_deficiency([[1, 0]], np.eye(2), side="input").gradient
    assert all(np.isnan(part).all() for part in gradient)


def test_the_gradient_keeps_the_labels_of_its_arguments():
    given, target, prior = problem("output", 0)
    frames = [pd.DataFrame(each, index=[*"abc"]).add_prefix("y") for each in (given, target)]
    found = dfc.kl_deficiency(frames[0][::-1], frames[1], prior, side="output").gradient
    expected = dfc.kl_deficiency(given, target, prior, side="output").gradient
    np.testing.assert_allclose(found.given.loc[[*"abc"]], expected.given, atol=1e-6)


def test_a_sparse_randomizer_gives_the_gradient_too():
    given, target = random_channel(2, 3000, 0, 3), random_channel(2, 2000, 0)
    found, change = dfc.le_cam_deficiency(given, target, side="output"), direction(given, 0)
    moved = dfc.le_cam_deficiency(given + 1e-6 * change, target, side="output")
    assert not isinstance(found.randomizer, np.ndarray)
    slope = (moved.value - found.value) / 1e-6
    assert (found.gradient.given * change).sum() == pytest.approx(slope, rel=0.02)
