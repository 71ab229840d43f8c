"""The results of comparing two channels."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from deficiency._certificates import comparison as bounds
from deficiency._information import average, row_dot, safe_log
from deficiency._labels import has_labels, listed, name_at
from deficiency._results.bracket import ROUNDING, Bracket, agree, is_stochastic
from deficiency._types import Array, Labelled, Labels, Side


class Pair(NamedTuple):
    """Two checked and aligned channels. `prior` is None for the worst case."""

    given: Array
    target: Array
    prior: Array | None
    side: Side
    rows: Labels
    columns: Labels
    # The labels of the axis of `given` that it does not share with `target`.
    codes: Labels

    @property
    def randomizer_shape(self) -> tuple[int, int]:
        if self.side == "input":
            return len(self.target), len(self.given)
        return self.given.shape[1], self.target.shape[1]

    @property
    def randomizer_labels(self) -> tuple[Labels, Labels]:
        return (self.rows, self.codes) if self.side == "input" else (self.codes, self.columns)

    def total(self, by_row: Array) -> float:
        return float(by_row.max()) if self.prior is None else average(by_row, self.prior)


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
        return (
            f"DecisionProblem(target_utility={self.target_utility:.10g}, "
            f"given_utility={self.given_utility:.10g})"
        )


class LogLoss(NamedTuple):
    """The expected log loss of predicting Y by `target` itself, and by its best simulation."""

    target: float
    simulated: float


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Deficiency(Bracket):
    """How far `given` is from simulating `target`.

    Attributes:
        loss: `"kl"` or `"le_cam"`.
        randomizer: The channel R that achieves `upper`.
        approximation: `R @ given` on the input side, `given @ R` on the output side.
        by_row: The loss of each row of `target`, before weighting.
        prior: The prior that was passed or, in the worst case, the least favourable one.
        certificate: The dual point that proves `lower`, shaped like `target`.
        decision_problem: For Le Cam, the task on which `given` falls short by `lower`.
    """

    loss: Literal["kl", "le_cam"]
    randomizer: Labelled
    approximation: Labelled
    by_row: Labelled
    prior: Labelled
    certificate: Labelled
    decision_problem: DecisionProblem | None
    _pair: Pair

    _IN_UNITS: ClassVar[tuple[str, ...]] = (*Bracket._IN_UNITS, "by_row")

    @property
    def side(self) -> Side:
        """`"input"` or `"output"`."""
        return self._pair.side

    @property
    def unreachable(self) -> tuple[Any, ...]:
        """The outputs that `target` needs and that no input of `given` emits."""
        pair = self._pair
        if pair.side == "output":
            return ()
        needed = pair.target if pair.prior is None else pair.target[pair.prior > 0]
        missing = np.flatnonzero(needed.any(axis=0) & ~pair.given.any(axis=0))
        return tuple(name_at(pair.columns, y) for y in missing.tolist())

    @property
    def log_loss(self) -> LogLoss | None:
        """For KL, two log losses under `prior` whose difference is the deficiency."""
        if self.loss != "kl":
            return None
        target, prior = self._pair.target, np.asarray(self.prior)
        scale = 1 / np.log(2) if self.unit == "bits" else 1
        own = abs(float(prior @ row_dot(target, safe_log(target)) * scale))
        return LogLoss(own, own + average(np.asarray(self.by_row), prior))

    def _claims_hold(self) -> bool:
        pair, kl = self._pair, self.loss == "kl"
        given, target, side = pair.given, pair.target, pair.side
        randomizer, prior = np.asarray(self.randomizer), np.asarray(self.prior)
        certificate = np.asarray(self.certificate)
        if not (
            is_stochastic(randomizer, pair.randomizer_shape)
            and all(
                has_labels(self.randomizer, *axis) for axis in enumerate(pair.randomizer_labels)
            )
            and is_stochastic(prior, (len(target),))
            and (pair.prior is None or np.array_equal(prior, pair.prior))
            and certificate.shape == target.shape
            and certificate.min() >= 0
            and (np.isfinite(certificate).all() if kl else certificate.max() <= 1)
        ):
            return False
        approximation = bounds.simulate(given, randomizer, side)
        by_row = bounds.row_losses(target, approximation, kl)
        proved = bounds.lower_bound(given, target, prior, certificate, side, kl)
        return (
            agree(self.approximation, approximation)
            and agree(self.by_row, by_row)
            and agree(self.upper, pair.total(by_row))
            and self.lower <= proved + ROUNDING
            and (kl or self._decision_problem_holds(prior, certificate))
        )

    def _decision_problem_holds(self, prior: Array, utility: Array) -> bool:
        pair, task = self._pair, self.decision_problem
        earned = bounds.utilities(pair.given, pair.target, prior, utility, pair.side)
        return (
            task is not None
            and np.array_equal(task.prior, prior)
            and np.array_equal(task.utility, utility)
            and agree(np.array([task.target_utility, task.given_utility]), np.array(earned))
        )

    def __repr__(self) -> str:
        missing = self.unreachable if self.upper == np.inf else ()
        cause = f", given never emits output {listed(missing)}" if missing else ""
        return f"Deficiency({self.loss}, {self.side}, {self._summary()}{cause})"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Whether `given` can simulate `target`, with the reason.

    Attributes:
        holds: True, False, or None when the bracket straddles `tol`.
        deficiency: The worst-case Le Cam deficiency that decides it.
    """

    holds: bool | None
    deficiency: Deficiency

    @property
    def randomizer(self) -> Labelled:
        """The simulating channel if the order holds, else None."""
        return self.deficiency.randomizer if self.holds else None

    @property
    def decision_problem(self) -> DecisionProblem | None:
        """A task on which `given` does worse, or None if the order holds."""
        return None if self.holds else self.deficiency.decision_problem

    def verify(self) -> bool:
        """Check the bracket from the inputs, and that the verdict follows from it."""
        return self.deficiency.verify() and self.holds is verdict(self.deficiency)

    def __bool__(self) -> bool:
        if self.holds is None:
            found = self.deficiency
            raise ValueError(
                f"the order is undecided: the deficiency lies in [{found.lower:.3g}, "
                f"{found.upper:.3g}], which straddles tol={found.tol:g}. Change tol, or read .holds"
            )
        return self.holds

    def __repr__(self) -> str:
        found = self.deficiency
        return f"Comparison(holds={self.holds}, {found.side}, deficiency={found.value:.3g})"


def verdict(found: Deficiency) -> bool | None:
    return True if found.upper <= found.tol else False if found.lower > found.tol else None
