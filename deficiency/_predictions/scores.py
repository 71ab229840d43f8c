"""Scores for two states, pooled so that only thresholds are rules."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from deficiency._core.errors import InputError, warn
from deficiency._core.information import information, normalised
from deficiency._core.joints import counted, from_joint
from deficiency._core.labels import name_at
from deficiency._core.types import Array, Indices, Labelled, Labels
from deficiency._predictions.cases import States, checked_states, predictions_of

# A score runs the wrong way if its AUC is this many standard errors below a half, or this low.
_CLEARLY_BELOW, _LOW_AUC = 2.0, 0.25
# Whole numbers look like labels if an order fits them so badly as to have this p-value.
_UNORDERED_LEVEL = 0.001


@dataclass(frozen=True)
class Scores:
    """A number for each case, higher for the later of two states.

    Its outputs are the blocks of isotonic regression, which are the sides of its ROC curve's hull.
    """

    values: Array
    states: Indices
    reading: str = "scores"

    def cuts(self, known: Indices) -> Array:
        """The least score of each block but the first, judging by the `known` cases."""
        from scipy.optimize import isotonic_regression

        levels, ties, sizes = np.unique(self.values[known], return_inverse=True, return_counts=True)
        rates = np.bincount(ties, self.states[known]) / sizes
        return levels[isotonic_regression(rates, weights=sizes).blocks[1:-1]]

    def outputs(self, known: Indices) -> Indices:
        return np.searchsorted(self.cuts(known), self.values, side="right")

    @property
    def labels(self) -> Labels:
        """The range of the scores in each block."""
        import pandas

        levels, cuts = np.unique(self.values), self.cuts(np.arange(len(self.values)))
        greatest = np.append(levels[np.searchsorted(levels, cuts) - 1], levels[-1])
        return pandas.IntervalIndex.from_arrays(np.append(levels[0], cuts), greatest, closed="both")

    @property
    def auc(self) -> float:
        _, ties = np.unique(self.values, return_inverse=True)
        earlier, later = counted(self.states, ties, (2, ties.max() + 1))
        return float(later @ (earlier.cumsum() - earlier / 2) / (earlier.sum() * later.sum()))


def as_numbers(values: Any, name: str) -> Array:
    try:
        if np.iscomplexobj(values):
            raise TypeError("it has complex entries")
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold real numbers, and does not: {error}") from None


def warn_if_reversed(scores: Scores, name: str, states: States) -> None:
    auc, (earlier, later) = scores.auc, np.bincount(states.numbers).tolist()
    noise = math.sqrt((earlier + later + 1) / (12 * earlier * later))
    if auc < max(0.5 - _CLEARLY_BELOW * noise, _LOW_AUC):
        warn(
            f"{name} runs the wrong way: its AUC is {auc:.2f}, so it will seem to tell little. A "
            f"score must be higher for the state {name_at(states.labels, 1)!r}. Negate it, "
            "or name the state that it predicts: last in an ordered Categorical, or by --event"
        )


def warn_if_unordered(scores: Scores, name: str) -> None:
    """A G-test of the pooled blocks against a rate of its own for each distinct number."""
    from scipy.special import chdtrc

    _, levels = np.unique(scores.values, return_inverse=True)
    blocks, n_cases = scores.outputs(np.arange(len(levels))), len(levels)

    def told_by(outputs: Indices) -> float:
        counts = counted(scores.states, outputs, (2, outputs.max() + 1))
        return information(normalised(counts), normalised(counts.sum(axis=1)))

    statistic = 2 * n_cases * (told_by(levels) - told_by(blocks))
    if chdtrc(max(levels.max() - blocks.max(), 1), statistic) < _UNORDERED_LEVEL:
        warn(
            f"{name}'s whole numbers are taken as a score, but tell more than any threshold can "
            "use. If they are labels, give them as text"
        )


def from_scores(states: Any, scores: Any) -> tuple[Labelled, Labelled]:
    """Return the empirical `(channel, prior)` of a score for two states.

    Neighbouring scores are pooled by isotonic regression, so that a threshold is the only way to
    use them, and noise tells little. Each column is labelled by its range of scores. The channel
    describes these cases; `compare_predictions` estimates how two scores compare on new ones.

    Args:
        states: The true state of each case.
        scores: Higher for the later state in sorted order; there is a warning if they are not.
            Two pandas Series are matched by index.

    Examples:
        >>> import deficiency as dfc
        >>> channel, prior = dfc.from_scores([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9])
        >>> channel.to_numpy().tolist()
        [[0.5, 0.5, 0.0], [0.0, 0.5, 0.5]]
    """
    import pandas

    truth = checked_states(states, least_cases=1)
    if len(truth.labels) != 2:
        raise InputError(
            f"a score tells two states apart, but there are {len(truth.labels)}",
            "For more, pass rows of probabilities to compare_predictions",
        )
    values = as_numbers(predictions_of(scores, "scores", truth), "scores")
    if values.ndim != 1:
        raise InputError(
            f"scores has shape {values.shape}", "Pass one number a case: the later state's column"
        )
    found = Scores(values, truth.numbers)
    warn_if_reversed(found, "scores", truth)
    blocks, labels = found.outputs(np.arange(len(values))), found.labels
    counts = counted(truth.numbers, blocks, (2, len(labels)))
    return from_joint(pandas.DataFrame(counts, truth.labels, labels), totals=False)
