"""Several models of one test set, compared pair by pair."""

from itertools import permutations
from typing import Any, Literal, NamedTuple

import numpy as np

from deficiency._core.progress import progress_bar
from deficiency._predictions.api import LEAST_CASES, one_way, read
from deficiency._predictions.cases import checked_states
from deficiency._predictions.result import PredictionComparison, Side

# The default margin, which is lowered for a rare event so that a useless model cannot meet it.
_MARGIN, _SHARE_OF_STAKE = 0.05, 0.2


class Ranking(NamedTuple):
    """Intervals that hold all at once with probability `level`, by Bonferroni's inequality.

    Attributes:
        models: First the one that falls least short of any other.
        pairs: The comparison of each (given, target), by their names.
        margin: The loss that is small enough for a stand-in.
    """

    models: list[Side]
    pairs: dict[tuple[str, str], PredictionComparison]
    level: float
    margin: float

    def verdict(self, given: str, target: str) -> Literal["can", "cannot", "undecided"]:
        found = self.pairs[given, target]
        if found.low > 0:
            return "cannot"
        return "can" if found.high <= self.margin else "undecided"

    def p_value(self, given: str, target: str) -> float:
        return min(self.pairs[given, target].p_value * len(self.pairs), 1.0)


def ranked(states: Any, columns: Any, level: float, margin: float | None, seed: int) -> Ranking:
    """`columns` is a DataFrame, with a column of labels or scores for each model."""
    truth = checked_states(states, LEAST_CASES)
    if margin is None:
        # No model can lose more than the share of the cases that are not of the commonest state.
        at_stake = 1 - np.bincount(truth.numbers).max() / len(truth.numbers)
        margin = min(_MARGIN, _SHARE_OF_STAKE * float(at_stake))
    models = {name: read(columns[name], name, truth) for name in columns}
    n_pairs = len(models) * (len(models) - 1)
    level_of_each, pairs = 1 - (1 - level) / n_pairs, {}
    with progress_bar("Comparing", True, n_pairs, "pairs") as advance:
        for given, target in permutations(models, 2):
            pairs[given, target] = one_way(
                truth, models[given], models[target], level_of_each, seed
            )
            advance(1)

    def shortfall(side: Side) -> float:
        return max(found.deficiency for found in pairs.values() if found.given == side)

    return Ranking(
        sorted((side for _, side in models.values()), key=shortfall), pairs, level, margin
    )
