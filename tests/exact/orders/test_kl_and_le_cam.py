import math

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import deficiency as dfc
from deficiency._numerics.interior import solve as interior
from deficiency._orders.kl import solve as kl_solver
from deficiency.channels import bec, bsc
from tests.support import GIVEN, PRIOR, SIDES, TARGET, assert_proves, overlap, random_channel


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("prior", ["uniform", "worst"])
def test_kl_between_symmetric_channels_is_a_binary_divergence(side, prior):
    assert_proves(dfc.kl_deficiency(bsc(0.3), bsc(0.1), prior, side=side), 0.1163217566)


def test_kl_of_erasures_for_flips():
    assert_proves(dfc.kl_deficiency(bec(0.5), bsc(0.1), side="output"), 0.0724603279)


@pytest.mark.parametrize(("p", "q"), [(0, 0.5), (0.1, 0.3), (0.2, 0.2)])
def test_le_cam_between_symmetric_channels_is_the_extra_noise(p, q):
    assert_proves(dfc.le_cam_deficiency(bsc(q), bsc(p), side="output"), q - p)
    assert_proves(dfc.le_cam_distance(bsc(p), bsc(q), side="output"), q - p)


@pytest.mark.parametrize("erasure", [0, 0.1, 0.2, 0.2001, 0.5, 1])
def test_erasures_simulate_flips_up_to_twice_their_rate(erasure):
    order = dfc.blackwell_order(bec(erasure), bsc(0.1), side="output")
    assert_proves(order.deficiency, max(0, erasure / 2 - 0.1))
    assert bool(order) is order.holds is (erasure <= 0.2)
    assert order.verify()
    assert (order.randomizer is None) != (order.decision_problem is None)


def test_flips_do_not_simulate_erasures():
    assert_proves(dfc.le_cam_deficiency(bsc(0.1), bec(0.5), side="output"), 0.05)


def test_rectangular_channels_are_not_transposed():
    found = dfc.kl_deficiency(GIVEN, TARGET, PRIOR, side="input")
    assert_proves(found, 0.1532044045)
    assert found.randomizer.shape == (4, 2)
    np.testing.assert_allclose(found.approximation, found.randomizer @ GIVEN)
    assert_proves(dfc.le_cam_deficiency(GIVEN, TARGET, side="input"), 0.4)


def test_a_tiny_entry_is_not_a_zero():
    found = dfc.kl_deficiency([[1 - 1e-12, 1e-12]], [[0.5, 0.5]], side="input")
    assert_proves(found, 13.1223633774)


@pytest.mark.parametrize("solver", ["auto", "cvxpy"])
def test_an_unreachable_output_is_infinite_and_named(solver):
    found = dfc.kl_deficiency([[1, 0]], [[0.5, 0.5]], side="input", solver=solver)
    assert_proves(found, math.inf)
    assert found.unreachable == (1,)
    assert "never emits output 1" in repr(found)


def test_an_unreachable_output_of_a_weightless_row_does_not_count():
    assert_proves(dfc.kl_deficiency([[1, 0]], [[1, 0], [0, 1]], [1, 0], side="input"), 0)


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("measure", [dfc.kl_deficiency, dfc.le_cam_deficiency])
class TestEveryMeasure:
    def test_an_optimum_on_the_boundary_is_zero_and_not_negative(self, measure, side):
        found = measure(np.eye(3), np.eye(3), side=side)
        assert_proves(found, 0)
        assert found.lower == 0

    @pytest.mark.parametrize("prior", ["uniform", "worst"])
    @pytest.mark.parametrize("seed", range(3))
    def test_sparse_rows_close(self, measure, side, prior, seed):
        given, target = (random_channel(30, 30, 2 * seed + i, 0.02) for i in range(2))
        found = measure(given, target, prior, side=side)
        assert found.converged
        assert found.verify()

    @pytest.mark.parametrize("shape", [(450, 3), (3, 80)])
    def test_tall_and_wide_channels_close(self, measure, side, shape):
        found = measure(random_channel(*shape, 1), random_channel(*shape), "worst", side=side)
        assert found.converged
        assert found.verify()

    def test_labels_are_matched_and_kept(self, measure, side):
        given = pd.DataFrame(random_channel(3, 3, 1), list("abc"), list("uvw"))
        target = pd.DataFrame(random_channel(3, 3, 2), list("abc"), list("uvw"))
        prior = pd.Series([0.6, 0.3, 0.1], list("abc"))
        found = measure(given.loc[list("cab"), list("wvu")], target, prior[::-1], side=side)
        assert overlap(
            found, measure(given.to_numpy(), target.to_numpy(), prior.to_numpy(), side=side)
        )
        product = found.randomizer @ given if side == "input" else given @ found.randomizer
        pd.testing.assert_frame_equal(product, found.approximation, check_like=True)
        assert list(found.by_row.index) == list("abc")


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("worst", [True, False])
def test_le_cam_matches_a_linear_program(side, worst):
    given, target = random_channel(5, 5, 1), random_channel(5, 5, 2)
    prior, randomizer = random_channel(1, 5)[0], cp.Variable((5, 5), nonneg=True)
    fitted = randomizer @ given if side == "input" else given @ randomizer
    missed, losses = cp.Variable((5, 5), nonneg=True), cp.Variable(1 if worst else 5)
    constraints = [missed >= target - fitted, cp.sum(missed, axis=1) <= losses]
    objective = cp.Minimize(losses[0] if worst else prior @ losses)
    value = cp.Problem(objective, [*constraints, cp.sum(randomizer, axis=1) == 1]).solve(cp.SCIPY)
    found = dfc.le_cam_deficiency(given, target, "worst" if worst else prior, side=side)
    assert_proves(found, value, digits=8)


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("prior", ["uniform", "worst"])
@pytest.mark.parametrize("concentration", [1, 0.1])
def test_cvxpy_brackets_the_same_kl(side, prior, concentration):
    given, target = (random_channel(6, 6, seed, concentration) for seed in (1, 2))
    reference = dfc.kl_deficiency(given, target, prior, side=side, solver="cvxpy", tol=1e-6)
    assert reference.verify()
    assert overlap(reference, dfc.kl_deficiency(given, target, prior, side=side))


def test_the_log_losses_differ_by_the_kl_deficiency():
    found = dfc.kl_deficiency(bsc(0.3), bsc(0.1), side="output").in_bits()
    assert found.log_loss.target == pytest.approx(-0.1 * math.log2(0.1) - 0.9 * math.log2(0.9))
    assert found.log_loss.simulated == pytest.approx(-0.1 * math.log2(0.3) - 0.9 * math.log2(0.7))
    assert_proves(found, 0.1163217566 / math.log(2), digits=9)


def test_total_variation_has_no_bits():
    found = dfc.le_cam_deficiency(bsc(0.3), bsc(0.1), side="output")
    assert found.in_bits().value == found.value


def test_rows_on_which_newton_stalls_are_closed_by_the_interior_point_method(monkeypatch):
    monkeypatch.setattr(kl_solver, "project_rows", lambda *args: args[4].fill(np.nan))
    assert_proves(dfc.kl_deficiency(GIVEN, TARGET, PRIOR, side="input"), 0.1532044045)


def test_an_open_bracket_warns_and_leaves_the_order_undecided(monkeypatch):
    monkeypatch.setattr(interior, "_ALL_STEPS", 1)
    with pytest.warns(dfc.ConvergenceWarning, match="gap") as caught:
        order = dfc.blackwell_order(
            *(dfc.channels.symmetric(3, p) for p in (0.1, 0.2)), side="output"
        )
    assert caught[0].filename == __file__
    assert order.holds is None
    assert order.verify()
    with pytest.raises(ValueError, match="undecided"):
        bool(order)


def test_a_failure_of_cvxpy_is_not_an_answer(monkeypatch):
    def fail(*_, **__):
        raise cp.SolverError

    monkeypatch.setattr(cp.Problem, "solve", fail)
    with pytest.raises(dfc.SolverError):
        dfc.kl_deficiency(GIVEN, TARGET, side="input", solver="cvxpy")


def test_threads_do_not_change_the_answer(monkeypatch):
    table = random_channel(3000, 10)

    def answers(threads):
        monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", threads)
        found = dfc.kl_deficiency(table[:8], table, side="input")
        return found.upper, dfc.deficiency_bottleneck(table, beta=0.1).upper

    assert answers(1) == answers(3)
