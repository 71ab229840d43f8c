"""The result of comparing two models on a shared test set."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from deficiency._orders.loss import DecisionProblem


class Side(NamedTuple):
    """One of the two models.

    Attributes:
        name: Its Series' name, or `"given"` or `"target"`.
        reading: What its values were taken for, such as `"scores"`.
        log_loss: For features, the probe's held-out log loss, in nats. Otherwise None.
    """

    name: str
    reading: str
    log_loss: float | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PredictionComparison:
    """How much is lost when `given` stands in for `target`. It is an estimate, and not a proof.

    Printing it tells both directions in words.

    Attributes:
        deficiency: On these cases, the most that `target` earns over `given` in any decision with
            payoffs in [0, 1]: Le Cam's output deficiency, weighted by the states' frequencies.
            Noise tends to raise it, so read the interval.
        low: The low end of an interval for the population's deficiency.
        high: The high end.
        level: The share of such intervals that are meant to hold it.
        p_value: Of "`given` can stand in for `target`". It is below 1 − `level` just when `low` is
            above 0. A large one does not show that `given` can stand in; a small `high` does.
        decision_problem: The task on which `given` falls short by `deficiency`, on these cases.
        decision: In words, the simple decision on which it falls furthest short.
        n_cases: The size of the test set.
        given: That model's `name`, its `reading` and, for features, its probe's `log_loss`.
        target: The same for the other.
    """

    deficiency: float
    low: float
    high: float
    level: float
    p_value: float
    decision_problem: DecisionProblem
    decision: str
    n_cases: int
    given: Side
    target: Side
    # This direction and the other, neither of which knows of the other in turn.
    _both: tuple["PredictionComparison", ...] = field(default=())

    @property
    def reverse(self) -> "PredictionComparison":
        """The same for `target` standing in for `given`."""
        return both_ways(*self._both[::-1])

    def _told(self) -> str:
        given, target = self.given.name, self.target.name
        figures = (
            f"deficiency {self.deficiency:.3f}, {100 * self.level:g}% interval "
            f"[{self.low:.3f}, {self.high:.3f}], p = {self.p_value:.2g}"
        )
        if self.low > 0:
            return f"{given} cannot stand in for {target}: {figures}.\n  {self.decision}"
        return (
            f"No loss is shown when {given} stands in for {target}, and it is at most "
            f"{self.high:#.2g}: {figures}."
        )

    def __str__(self) -> str:
        sides = self.given, self.target
        readings = "; ".join(f"{side.name} as {side.reading}" for side in sides)
        lines = [f"An estimate from {self.n_cases:,} cases, not a proof. Read {readings}."]
        lines += [direction._told() for direction in self._both]
        if self.given.log_loss is not None:
            losses = " and ".join(f"{side.log_loss:.3f} nats on {side.name}" for side in sides)
            lines.append(
                f"This is about what the probe can read, and features may hold more. Its held-out "
                f"log loss is {losses}."
            )
        return "\n".join(lines)

    def __repr__(self) -> str:
        return (
            f"PredictionComparison(an estimate: {self.given.name} ({self.given.reading}) for "
            f"{self.target.name} ({self.target.reading}), deficiency={self.deficiency:.3g}, "
            f"low={self.low:.3g}, high={self.high:.3g}, p_value={self.p_value:.2g})"
        )


def both_ways(forward: PredictionComparison, reverse: PredictionComparison) -> PredictionComparison:
    return replace(forward, _both=(forward, reverse))
