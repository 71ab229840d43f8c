"""Each solver that can take long moves a bar on a terminal, unless it is told not to."""

import sys

import numpy as np
import pytest

import deficiency as dfc
from deficiency._core import progress
from tests.support import random_channel

pytestmark = pytest.mark.filterwarnings("ignore::deficiency.ConvergenceWarning")

COUNTS = np.array([[5, 2, 1], [1, 4, 3], [2, 2, 4]])
PAIR = random_channel(3, 3), random_channel(3, 3, 1)
SOLVES = {
    "M samples, with too many outputs to search": (
        dfc.deficiency_bottleneck,
        [random_channel(3, 9)],
        {"beta": 0.3, "n_samples": 4},
    ),
    "IB with no search": (
        dfc.information_bottleneck,
        [random_channel(9, 4)],
        {"beta": 0.1, "max_cells": 0},
    ),
    "quantiser": (dfc.information_bottleneck, [random_channel(9, 3)], {"beta": 0, "n_codes": 3}),
    "intervals": (dfc.deterministic_bottleneck, [random_channel(50, 2)], {"n_codes": 5}),
    "exact": (dfc.blackwell_order, [COUNTS, COUNTS], {"side": "output", "exact": True}),
    "more capable": (dfc.more_capable_order, PAIR, {}),
    "less noisy": (dfc.less_noisy_order, PAIR, {}),
    "contraction": (dfc.contraction_coefficient, PAIR, {}),
    "Shannon": (dfc.shannon_order, PAIR, {}),
    "capacity": (dfc.capacity, PAIR[:1], {}),
    "BROJA": (dfc.partial_information, [random_channel(1, 12).reshape(2, 2, 3)], {}),
}


@pytest.fixture
def updates(monkeypatch):
    steps = []
    monkeypatch.setattr(progress.tqdm, "update", lambda _, step: steps.append(step))
    return steps


@pytest.mark.parametrize("name", SOLVES)
def test_a_bar_moves_only_if_it_is_wanted(name, updates, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    solve, arguments, options = SOLVES[name]
    solve(*arguments, **options, progress=False)
    assert not updates
    solve(*arguments, **options)
    assert updates
    assert min(updates) >= 0


@pytest.mark.parametrize("shape", [(200, 2), (12, 3)])
def test_a_partitions_bar_ends_near_its_total(shape, updates, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    dfc.deterministic_bottleneck(random_channel(*shape), n_codes=6)
    assert sum(updates) == pytest.approx(1, abs=0.02)
