"""The result of comparing two models on a shared test set."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from deficiency._core.types import Labelled
from deficiency._orders.loss import DecisionProblem
from deficiency._predictions.words import rounded_up


class Side(NamedTuple):
    """One of the two models, with the usual figures for its outputs as they were issued.

    Attributes:
        name: Its Series' name, or `"given"` or `"target"`.
        reading: What its values were taken for, such as `"scores, higher for 1"`.
        log_loss: In nats, for probabilities, logits or a probe. Otherwise None.
        accuracy: For those, and for labels that name states. Otherwise None.
        auc: For a score of two states. Otherwise None.
    """

    name: str
    reading: str
    log_loss: float | None = None
    accuracy: float | None = None
    auc: float | None = None

    def __str__(self) -> str:
        figures = {"accuracy": self.accuracy, "log loss": self.log_loss, "AUC": self.auc}
        known = [f"{name} {value:.3f}" for name, value in figures.items() if value is not None]
        return f"{self.name} as {self.reading}" + (f" ({', '.join(known)})" if known else "")


class AsIssued(NamedTuple):
    """The same comparison with no adapter, for people who take both models' chances on trust."""

    deficiency: float
    low: float
    high: float
    gains: Any


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PredictionComparison:
    """How much is lost when `given` stands in for `target`. It is an estimate, and not a proof.

    Printing it tells both directions in words.

    Attributes:
        deficiency: The most that `target` earns over `given` for each case, in the decisions that
            `scope` names, when each model is read through its best adapter. Noise tends to raise
            it, so read the interval.
        low: The low end of an interval for its value in the population.
        high: The high end.
        level: The share of test sets on which all the intervals, in both directions, should hold.
        p_value: Of "`given` can stand in for `target`". It is below 1 − `level` just when `low` is
            above 0. A large one does not show that `given` can stand in; a small `high` does.
        scope: The decisions that `high` covers, in words.
        gains: A DataFrame with each `decision`, and its `gain`, `low` and `high`. A decision to act
            on an `event` also has its `cost_ratio`: that of a miss over that of a false alarm.
        as_issued: The `deficiency`, `low`, `high` and `gains` with no adapter, if both models give
            probabilities or logits. Otherwise None.
        decision: In words, the decision in which `given` falls furthest short.
        decision_problem: The table of payoffs on which it falls furthest short, of those that have
            one. It is None for a measured state, or several labels.
        n_cases: The size of the test set.
        given: That model's `name`, `reading`, `accuracy`, `log_loss` and `auc`.
        target: The same for the other.
    """

    deficiency: float
    low: float
    high: float
    level: float
    p_value: float
    scope: str
    gains: Any
    as_issued: AsIssued | None
    decision: str
    decision_problem: DecisionProblem | None
    n_cases: int
    given: Side
    target: Side
    _sample: str
    _adapt: Callable[[Any], Labelled]
    # This direction and the other, neither of which knows of the other in turn.
    _both: tuple[PredictionComparison, ...] = field(default=())

    @property
    def reverse(self) -> PredictionComparison:
        """The same for `target` standing in for `given`."""
        return both_ways(*self._both[::-1])

    @property
    def needs_adapter(self) -> bool:
        """Whether `given` is shown to lose more as it was issued than through its adapter."""
        return self.as_issued is not None and self.as_issued.low > self.deficiency

    def adapt(self, rows: Any) -> Labelled:
        """New outputs of `given` as probabilities, by the adapter that did best out of fold.

        There is a column for each class, or else for each label or quantile. pandas gives pandas.
        """
        return self._adapt(rows)

    def _told(self) -> list[str]:
        given, target = self.given.name, self.target.name
        figures = f"{_interval(self)} at {100 * self.level:g}%, p = {self.p_value:.2g}"
        if self.low > 0:
            lines = [f"{given} cannot stand in for {target}: it loses {figures}.", self.decision]
        else:
            lines = [
                f"No loss is shown when {given} stands in for {target}: {figures}.",
                f"It loses at most {rounded_up(self.high)} {self.scope}.",
            ]
        if self.as_issued and self.needs_adapter:
            lines.append(
                f"{given} needs recalibrating first, by adapt(): as issued it loses "
                f"{_interval(self.as_issued)}."
            )
        elif self.as_issued:
            lines.append(f"With both taken as issued, it loses {_interval(self.as_issued)}.")
        return [lines[0], *(f"  {line}" for line in lines[1:])]

    def __str__(self) -> str:
        lines = [f"An estimate from {self._sample}, not a proof."]
        lines += [f"Read {side}." for side in (self.given, self.target)]
        lines += [line for direction in self._both for line in direction._told()]
        if self.given.reading.startswith("a probe's"):
            lines.append("This is about what the probe can read, and features may hold more.")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return (
            f"PredictionComparison(an estimate: {self.given.name} ({self.given.reading}) for "
            f"{self.target.name} ({self.target.reading}), deficiency={self.deficiency:.3g}, "
            f"low={self.low:.3g}, high={self.high:.3g}, p_value={self.p_value:.2g})"
        )


def _interval(found: PredictionComparison | AsIssued) -> str:
    return f"{found.deficiency:.4f} [{found.low:.4f}, {found.high:.4f}]"


def both_ways(forward: PredictionComparison, reverse: PredictionComparison) -> PredictionComparison:
    return replace(forward, _both=(forward, reverse))
