"""The verdict of the Blackwell order."""

from dataclasses import dataclass

from deficiency._core.types import Labelled
from deficiency._orders.loss import DecisionProblem
from deficiency._orders.result import Deficiency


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
        found = self.deficiency
        # A mean over rows, or a KL deficiency, can vanish where the order fails.
        worst_row = found.loss == "le_cam" and found._pair.prior is None
        return worst_row and found.verify() and self.holds is verdict(found)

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
