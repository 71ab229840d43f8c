"""Each way in which the interior-point method eliminates, against cvxpy, and its memory."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest

import deficiency as dfc
from deficiency._numerics.interior import solve
from deficiency._numerics.interior.program import program
from tests.support import assert_proves, overlap, random_channel

# Few inputs with many codes keep the duals, and with few outputs too they are factored along rows.
SHAPES = [(6, 4, 40), (5, 40, 20), (3, 100, 4)]


@pytest.mark.parametrize("prior", ["uniform", "worst"])
@pytest.mark.parametrize(("x", "z", "y"), SHAPES)
def test_the_output_side_closes_on_cvxpys_values(x, z, y, prior):
    given, target = random_channel(x, z, 0, 30), random_channel(x, y, 1)
    ours, theirs = (
        dfc.kl_deficiency(given, target, prior, side="output", solver=solver, tol=tol)
        for solver, tol in (("auto", 1e-8), ("cvxpy", 1e-4))
    )
    assert (ours.verify(), overlap(ours, theirs), ours.value > 0.01) == (True, True, True)
    randomizer = cp.Variable((z, y), nonneg=True)
    rows = cp.sum(cp.abs(given @ randomizer - target), axis=1) / 2
    loss = cp.Minimize(cp.max(rows) if prior == "worst" else cp.sum(rows) / x)
    value = cp.Problem(loss, [cp.sum(randomizer, axis=1) == 1]).solve()
    assert_proves(dfc.le_cam_deficiency(given, target, prior, side="output"), value, digits=6)


def test_a_decoder_with_many_rows_closes_on_cvxpys_value():
    arguments = {"channel": random_channel(7, 3), "decoder": random_channel(40, 3), "beta": 0.1}
    ours = dfc.deficiency_bottleneck(**arguments)
    assert ours.verify()
    assert overlap(ours, dfc.deficiency_bottleneck(**arguments, solver="cvxpy", tol=1e-4))


@pytest.mark.parametrize("prior", ["uniform", "worst"])
def test_a_wide_target_takes_memory_in_proportion_to_its_size(prior):
    given, target = random_channel(200, 4), random_channel(200, 300)
    dfc.le_cam_deficiency(np.eye(2), np.eye(2), side="output")  # So that it is compiled.
    tracemalloc.start()
    found = dfc.le_cam_deficiency(given, target, prior, side="output")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.verify()
    assert peak < 30 * target.nbytes


def test_output_kl_starts_well_down_the_path(monkeypatch):
    """From equal weights it takes 11 steps."""
    monkeypatch.setattr(solve, "_WORK_AT_A_TIME", 1)  # So that each step is reported.
    given, target, steps = random_channel(30, 30, 1), random_channel(30, 30), []
    fit = program(given.T, target.T, smooth=True, across=True, prior=np.full(30, 1 / 30))
    proved, achieved = solve.solve(fit, 2.5e-9, steps.append).bounds
    assert achieved - proved <= 2.5e-9
    assert len(steps) <= 8


@pytest.mark.parametrize("solve_for", [dfc.kl_deficiency, dfc.le_cam_deficiency])
def test_a_result_does_not_depend_on_what_was_solved_before(solve_for):
    """Small programs of one shape reuse their memory."""
    pair, prior = (random_channel(3, 4), random_channel(3, 3)), [0.2, 0.3, 0.5]
    solve_for(np.eye(5), np.eye(5), side="output")
    first = solve_for(*pair, prior, side="output")
    kept = first.randomizer.copy()
    solve_for(random_channel(3, 4, 1), random_channel(3, 3, 1), [0.9, 0.1, 0], side="output")
    np.testing.assert_array_equal(first.randomizer, kept)
    np.testing.assert_array_equal(solve_for(*pair, prior, side="output").randomizer, kept)
