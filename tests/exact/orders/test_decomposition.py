import math
import tracemalloc
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest

import deficiency as dfc
from deficiency._orders.decomposition import normal_equations
from tests.support import assert_proves, random_channel

MEASURES = ("broja", "output", "input")
COUNTS = np.array([[[8, 1], [2, 3], [1, 1]], [[2, 2], [1, 6], [0, 5]]])


def gate(function):
    joint = np.zeros((2, 2, 4))
    for y, z in np.ndindex(2, 2):
        joint[y, z, function(y, z)] = 1
    return joint


@pytest.mark.parametrize(
    ("joint", "measure", "values"),
    [
        (gate(lambda y, z: y & z), "broja", (0, 0, 0.2157616, 0.3465736)),
        *((gate(lambda y, z: 2 * y + z), m, (math.log(2), math.log(2), 0, 0)) for m in MEASURES),
        *((gate(lambda y, z: y ^ z), m, (0, 0, 0, math.log(2))) for m in MEASURES),
    ],
)
def test_gates_of_two_fair_bits(joint, measure, values):
    found = dfc.partial_information(joint, measure=measure)
    assert found.verify()
    for part, value in zip(found.parts, values, strict=True):
        assert_proves(part, value, digits=7)


def test_a_table_of_counts_in_bits():
    found = dfc.partial_information(COUNTS).in_bits()
    values = [math.log(2) * part.value for part in found.unique]
    assert values == pytest.approx([0.0022226, 0.0340080], abs=1e-6)
    assert found.verify()
    for axis in (0, 1):
        np.testing.assert_allclose(found.witness.sum(axis), COUNTS.sum(axis) / 32, atol=1e-12)


def test_broja_matches_cvxpy():
    joint = random_channel(1, 24).reshape(4, 3, 2)
    slices = [cp.Variable((4, 3), nonneg=True) for _ in range(2)]
    marginals = [cp.sum(slices[s], axis=a) == joint[..., s].sum(a) for s in (0, 1) for a in (0, 1)]
    loss = sum(cp.sum(cp.rel_entr(each, slices[0] + slices[1])) for each in slices)
    least = cp.Problem(cp.Minimize(loss), marginals).solve()
    noise = dfc.entropy(joint.sum(0).ravel()) - dfc.entropy(joint.sum((0, 2)))
    assert_proves(dfc.partial_information(joint).unique[0], noise + least, digits=6)


@pytest.mark.parametrize("side", ["input", "output"])
def test_the_other_measures_come_from_the_kl_deficiencies(side):
    tables = [COUNTS.sum(axis) for axis in (1, 0)]
    pairs = [dfc.from_joint(table if side == "input" else table.T) for table in tables]
    left = [
        dfc.mutual_information(*own) - dfc.kl_deficiency(other[0], *own, side=side).value
        for own, other in (pairs, pairs[::-1])
    ]
    assert_proves(dfc.partial_information(COUNTS, measure=side).shared, min(left), digits=7)


def test_forged_evidence_fails():
    part = dfc.partial_information(COUNTS).shared
    evidence, proof = part._evidence, part._evidence.proof
    for forged in (proof._replace(u=1.1 * proof.u), proof._replace(joint=proof.joint[::-1])):
        assert not replace(part, _evidence=evidence._replace(proof=forged)).verify()
    assert not replace(part, upper=part.upper - 1e-6, lower=0).verify()
    other = dfc.partial_information(COUNTS + 1, measure="input").shared
    assert not replace(other, _evidence=other._evidence._replace(joint=evidence.joint)).verify()


def test_any_tables_give_a_bound_that_does_not_depend_on_their_level():
    found = dfc.partial_information(COUNTS)
    joint, _, proof = found.shared._evidence
    lifted = proof._replace(u=proof.u + 1).shared(joint)[1]
    assert lifted == pytest.approx(found.shared.upper, abs=1e-12)


def test_huge_tables_that_cancel_prove_nothing_false():
    found = dfc.partial_information(COUNTS)
    joint, _, proof = found.shared._evidence
    for level in np.geomspace(1e6, 1e15, 50):
        shifted = proof._replace(u=proof.u + level, v=proof.v - level)
        assert shifted.shared(joint)[1] >= found.shared.lower


@pytest.mark.parametrize("shape", [(2, 2), (2, 2, 2, 2)])
def test_another_number_of_axes_is_named(shape):
    with pytest.raises(
        ValueError, match="three axes: the first source, the second, and the target"
    ):
        dfc.partial_information(np.ones(shape))


@pytest.mark.parametrize("seed", range(30))
def test_targets_too_rare_to_matter_leave_the_bracket_closed(seed):
    joint = np.random.default_rng(seed).dirichlet(np.full(400, 0.01)).reshape(5, 2, 40)
    found = dfc.partial_information(joint)
    assert found.converged
    assert found.verify()


@pytest.mark.parametrize(
    "counts",
    [
        [[[66, 71], [52, 75]], [[54, 54], [62, 66]]],
        [[[73, 64], [54, 67]], [[63, 53], [67, 59]]],
        [[[54, 66], [69, 62]], [[53, 68], [58, 70]]],
    ],
)
def test_samples_of_independent_variables_leave_the_bracket_closed(counts):
    found = dfc.partial_information(counts)
    assert found.converged
    assert found.verify()


@pytest.mark.parametrize("axis", ["first", "second", "target"])
@pytest.mark.parametrize("concentration", [1, 0.1])
def test_each_way_to_solve_the_normal_equations_finds_the_optimum(axis, concentration, monkeypatch):
    joint = random_channel(1, 60, concentration=concentration).reshape(3, 4, 5)
    usual = dfc.partial_information(joint).shared
    eliminate = getattr(normal_equations, f"_eliminating_{axis}")
    monkeypatch.setattr(normal_equations, "_cheapest", lambda _: eliminate)
    assert_proves(dfc.partial_information(joint).shared, usual.value, digits=7)


@pytest.mark.parametrize("shape", [(2, 2, 1250), (2, 2498, 2), (2498, 2, 2)])
def test_one_long_axis_needs_no_large_matrix(shape):
    joint = random_channel(1, math.prod(shape)).reshape(shape)
    dfc.partial_information(COUNTS)  # Imports SciPy.
    tracemalloc.start()
    try:
        found = dfc.partial_information(joint)
        assert tracemalloc.get_traced_memory()[1] < 10e6
    finally:
        tracemalloc.stop()
    assert found.converged
    assert found.verify()


def test_the_output_measure_names_its_own_limit():
    with pytest.raises(dfc.InputError, match="measure='output': the larger source is 2,498") as e:
        dfc.partial_information(np.ones((2498, 2, 2)), measure="output")
    assert "broja" in e.value.remedy
    assert dfc.partial_information(np.ones((2498, 2, 2)), measure="input").verify()
