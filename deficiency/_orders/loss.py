"""What a deficiency needs to know of its loss, and the decision problems that bound every loss."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np

from deficiency._core.columns import distinct_columns
from deficiency._core.types import Array, Labelled, Side
from deficiency._orders.pair import Pair

_BLOCK_CELLS = 1_000_000


@dataclass(frozen=True, eq=False, repr=False)
class DecisionProblem:
    """A task on which `target` earns more than any use of `given`.

    A state x is drawn from `prior`. On the output side you see the channel's output, choose a
    column y and earn `utility[x, y]`. On the input side you see x, choose the channel's input,
    and earn `utility[x, y]` for the output y that it emits.

    Attributes:
        prior: The distribution of the state.
        utility: Shaped like `target`, with entries in [0, 1].
        target_utility: What `target` earns when y is its own output for x.
        given_utility: What the best use of `given` earns.
    """

    prior: Labelled
    utility: Labelled
    target_utility: float
    given_utility: float

    def __repr__(self) -> str:
        earned = self.target_utility, self.given_utility
        own, rival = (f"{each:.10g}" if isinstance(each, float) else each for each in earned)
        return f"DecisionProblem(target_utility={own}, given_utility={rival})"


class LogLoss(NamedTuple):
    """The expected log loss of predicting Y by `target` itself, and by its best simulation."""

    target: float
    simulated: float


class Loss(Protocol):
    """A loss between rows, with the rule by which a dual point bounds its deficiency."""

    @property
    def name(self) -> Literal["kl", "le_cam"]: ...

    @property
    def unit(self) -> str: ...

    @property
    def smooth(self) -> bool:
        """Whether it is KL, and not total variation."""

    def by_row(self, target: Array, approximation: Array) -> Array: ...

    def admits(self, certificate: Array) -> bool:
        """Whether `bound` is valid for this dual point."""

    def bound(self, pair: Pair, prior: Array, certificate: Array) -> float: ...

    def decision_problem(
        self, pair: Pair, prior: Array, certificate: Array
    ) -> DecisionProblem | None: ...

    def of_target(self, pair: Pair, prior: Array) -> float | None:
        """The log loss of predicting with `target` itself, if this loss is an excess over it."""


def best_row_scores(given: Array, scores: Array) -> Array:
    """max_z Σ_y given[z, y] scores[x, y] for each x."""
    step = max(1, _BLOCK_CELLS // len(given))
    if step >= len(scores):
        return (given @ scores.T).max(axis=0)
    blocks = [(given @ scores[i : i + step].T).max(axis=0) for i in range(0, len(scores), step)]
    return np.concatenate(blocks)


def best_utility(channel: Array, prior: Array, utility: Array, side: Side) -> float:
    """The expected utility of the best use of a channel.

    Output side: see the channel's output, then act. Input side: see the state, then pick an input.
    """
    if side == "input":
        return float(prior @ best_row_scores(channel, utility))
    if channel.shape[1] * utility.shape[1] <= _BLOCK_CELLS:
        return float(((channel.T * prior) @ utility).max(axis=1).sum())
    # However many outputs there are, a task for two states has at most four different actions.
    actions = distinct_columns(utility).T * prior
    return float(best_row_scores(actions, channel.T).sum())
