"""Cross-fitting: find a rule on one half of the cases, and score it on the other."""

from typing import NamedTuple

import numpy as np

from deficiency._core.information import normalised
from deficiency._core.joints import counted
from deficiency._core.types import Array, Indices
from deficiency._orders.le_cam.api import le_cam_deficiency
from deficiency._orders.result import Deficiency

# Far below the sampling error of any test set.
TOL = 1e-6
# Averaging over splits steadies the answer. Two states are solved by sorting, and can afford it.
_SPLITS_OF_TWO_STATES = 5


class Fold(NamedTuple):
    known: Indices
    unseen: Indices


def folds_of(states: Indices, random: np.random.Generator) -> list[Fold]:
    """Halves that share each state evenly. Every case is unseen equally often."""
    folds = []
    for _ in range(_SPLITS_OF_TWO_STATES if states.max() == 1 else 1):
        order = np.lexsort((random.random(len(states)), states))
        folds += [Fold(order[::2], order[1::2]), Fold(order[1::2], order[::2])]
    return folds


def table_of(states: Indices, outputs: Indices, cases: Indices) -> Array:
    return counted(states[cases], outputs[cases], (states.max() + 1, outputs.max() + 1))


def solved_on(states: Indices, given: Indices, target: Indices, cases: Indices) -> Deficiency:
    tables = table_of(states, given, cases), table_of(states, target, cases)
    prior = normalised(tables[0].sum(axis=1))
    channels = normalised(tables[0]), normalised(tables[1])
    return le_cam_deficiency(*channels, prior, side="output", tol=TOL, progress=False)
