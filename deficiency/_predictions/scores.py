"""The chance of an event as a step function of a score, and `from_scores`."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from deficiency._core.errors import InputError
from deficiency._core.joints import counted, encoded, from_joint
from deficiency._core.types import Array, Indices, Labelled
from deficiency._predictions.cases import as_numbers, check_complete, in_one_order

# Turning points are sought among this many bins of equal weight.
_MOST_BINS = 64


@dataclass(frozen=True)
class Steps:
    """`cuts` has the least score of each step but the first, and `chances` each step's height."""

    cuts: Array
    chances: Array

    def step_of(self, scores: Array) -> Indices:
        return np.searchsorted(self.cuts, scores, side="right")

    def __call__(self, scores: Array) -> Array:
        return self.chances[self.step_of(scores)]


def area_under_roc(scores: Array, events: Any, weights: Any = 1.0) -> Any:
    ties = np.unique(scores, return_inverse=True)[1]
    absent, present = np.bincount(ties, weights * ~events), np.bincount(ties, weights * events)
    pairs = absent.sum() * present.sum()
    return float(present @ (absent.cumsum() - absent / 2) / pairs) if pairs else None


def fitted_steps(levels: Array, masses: Array, hits: Array) -> Steps:
    """Isotonic regression between the turning points, of which most scores have none.

    `levels` are the distinct scores in order, `masses` count their cases and `hits` their events.
    """
    from scipy.optimize import isotonic_regression

    starts, chances = [], []
    edges, rises = _monotone_pieces(masses, hits)
    for start, end in pairwise(edges):
        piece = slice(start, end)
        fit = isotonic_regression(
            hits[piece] / masses[piece], weights=masses[piece], increasing=rises
        )
        starts.append(start + fit.blocks[:-1])
        chances.append(fit.x[fit.blocks[:-1]])
        rises = not rises
    return Steps(levels[np.concatenate(starts)[1:]], np.concatenate(chances).clip(0, 1))


def _monotone_pieces(masses: Array, hits: Array) -> tuple[list[int], bool]:
    """The edges of pieces that rise and fall by turns, and whether the first one rises."""
    mass_below, hits_below = np.append(0, masses.cumsum()), np.append(0, hits.cumsum())
    even = np.linspace(0, mass_below[-1], _MOST_BINS + 1)[1:-1]
    edges = np.unique([0, *np.searchsorted(mass_below, even), len(masses)])
    edges = edges[_change_points(mass_below[edges], hits_below[edges])]
    rising = np.diff(np.diff(hits_below[edges]) / np.diff(mass_below[edges])) > 0
    if len(rising) == 0:  # No change is clear, so the sign of the rank correlation decides.
        ranks = (mass_below[:-1] + mass_below[1:] - mass_below[-1]) / 2
        return [0, len(masses)], bool(ranks @ hits >= 0)
    peaks = np.flatnonzero(np.diff(rising)) + 1
    turns = (edges[peaks] + edges[peaks + 1]) // 2
    return [0, *turns.tolist(), len(masses)], bool(rising[0])


def _change_points(cases: Array, events: Array) -> list[int]:
    """The runs of bins with one rate each that are best by the BIC, from running counts."""
    from scipy.special import entr

    sizes, hits = cases[:, None] - cases, events[:, None] - events
    rates = np.divide(hits, sizes, out=np.zeros_like(hits), where=sizes > 0).clip(0, 1)
    # A run has two parameters, its start and its rate, which cost half of log n each.
    costs = sizes * (entr(rates) + entr(1 - rates)) + math.log(cases[-1] + _MOST_BINS)
    least, last_start = np.zeros(len(cases)), np.zeros(len(cases), dtype=np.intp)
    for end in range(1, len(cases)):
        totals = least[:end] + costs[end, :end]
        last_start[end], least[end] = totals.argmin(), totals.min()
    points = [len(cases) - 1]
    while points[-1]:
        points.append(int(last_start[points[-1]]))
    return points[::-1]


def from_scores(states: Any, scores: Any) -> tuple[Labelled, Labelled]:
    """Return the empirical `(channel, prior)` of a score for two states.

    Neighbouring scores are pooled by isotonic regression, so that noise tells little. The score
    may run either way, and may turn where the cases clearly show it. Each column is labelled by
    its range of scores. The channel describes these cases; `compare_predictions` estimates how two
    scores compare on new ones.

    Args:
        states: The true state of each case.
        scores: A number for each. Two pandas Series are matched by index.

    Examples:
        >>> import deficiency as dfc
        >>> channel, prior = dfc.from_scores([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9])
        >>> channel.to_numpy().tolist()
        [[0.5, 0.5, 0.0], [0.0, 0.5, 0.5]]
    """
    import pandas

    states, (scores,) = in_one_order(states, [("scores", scores)])
    numbers, labels = encoded(states, "states", sort=True)
    if len(labels) != 2:
        raise InputError(
            f"a score tells two states apart, but there are {len(labels)}",
            "For more, pass rows of probabilities to compare_predictions",
        )
    check_complete(scores, "scores")
    values = as_numbers(scores, "scores")
    if values.ndim != 1:
        raise InputError(
            f"scores has shape {values.shape}", "Pass one number a case: the later state's column"
        )
    levels, ties, sizes = np.unique(values, return_inverse=True, return_counts=True)
    hits = np.bincount(ties, numbers).astype(np.float64)
    steps = fitted_steps(levels, sizes.astype(np.float64), hits)
    greatest = np.append(levels[np.searchsorted(levels, steps.cuts) - 1], levels[-1])
    ranges = pandas.IntervalIndex.from_arrays(np.append(levels[0], steps.cuts), greatest, "both")
    counts = counted(numbers, steps.step_of(values), (2, len(ranges)))
    return from_joint(pandas.DataFrame(counts, labels, ranges), totals=False)
