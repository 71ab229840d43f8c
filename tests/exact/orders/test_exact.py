from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import deficiency as dfc
from tests.support import SIDES

FLIPS = [["9/10", "1/10"], ["0.1", "0.9"]]
HALF = Fraction(1, 2)


def erasures(chance):
    return [[1 - chance, 0, chance], [0, 1 - chance, chance]]


def rational(rows, columns, seed, top=30):
    counts = np.random.default_rng(seed).integers(1, top, (rows, columns)).astype(object)
    return counts * Fraction(1) / counts.sum(axis=1, keepdims=True)


def test_the_boundary_holds_with_erasures_split_evenly():
    order = dfc.blackwell_order(erasures(Fraction(1, 5)), FLIPS, side="output", exact=True)
    assert order.randomizer.tolist() == [[1, 0], [0, 1], [HALF, HALF]]
    assert (bool(order), order.verify()) == (True, True)
    assert not replace(order, randomizer=order.randomizer[::-1]).verify()
    assert not replace(order, randomizer=order.randomizer.astype(float)).verify()


def test_a_hair_beyond_it_fails_on_a_plain_task():
    given = erasures(Fraction(1, 5) + Fraction(1, 10**30))
    order = dfc.blackwell_order(given, FLIPS, side="output", exact=True)
    task = order.decision_problem
    assert (order.holds, order.verify()) == (False, True)
    assert (task.prior.tolist(), task.utility.tolist()) == ([HALF, HALF], [[1, 0], [0, 1]])
    assert task.target_utility - task.given_utility == Fraction(1, 2 * 10**30)
    useless = replace(task, utility=0 * task.utility, target_utility=0, given_utility=0)
    assert not replace(order, decision_problem=useless).verify()


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("shape", [(10, 10), (4, 8), (8, 4)])
def test_a_garbling_holds_and_the_verdict_agrees_with_floats(side, shape):
    given = rational(*shape, 0)
    garbled = (
        given @ rational(shape[1], 6, 1) if side == "output" else rational(6, shape[0], 1) @ given
    )
    for pair in ((given, garbled), (garbled, given)):
        order = dfc.blackwell_order(*pair, side=side, exact=True)
        assert order.verify()
        assert order.holds is dfc.blackwell_order(*pair, side=side).holds is (pair[0] is given)


def test_a_small_common_denominator_is_found_where_vertices_have_large_ones():
    given = rational(2, 4, 3)
    thirds = np.array([[1, 2], [2, 1], [1, 2], [2, 1]], dtype=object) * Fraction(1, 3)
    order = dfc.blackwell_order(given, given @ thirds, side="output", exact=True)
    assert max(entry.denominator for entry in order.randomizer.flat) <= 3


def test_counts_are_normalised_and_labels_aligned():
    given = pd.DataFrame([[9, 1], [0, 10]], ["a", "b"], ["u", "v"])
    order = dfc.blackwell_order(given.iloc[::-1], 3 * given, side="output", exact=True)
    assert order.randomizer.loc["u"].to_dict() == {"u": 1, "v": 0}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([[0.8, 0.2], [0.2, 0.8]], "give Fractions, counts, or text such as '1/5'"),
        ([["0.333", "0.666"], [0, 1]], "sums to 999/1000"),
        ([["a", "b"], [0, 1]], "not a fraction"),
        ([[2, -1], [0, 1]], "negative"),
        ([[0, 0], [0, 1]], "sums to 0"),
    ],
)
def test_inexact_input_is_refused(given, message):
    with pytest.raises(ValueError, match=message):
        dfc.blackwell_order(given, FLIPS, side="output", exact=True)
