"""What the verdicts of all orders share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from deficiency._core.bracket import Bracket
from deficiency._core.errors import InputError


def decided(found: Bracket, threshold: float) -> bool | None:
    return True if found.upper <= threshold else False if found.lower > threshold else None


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(ABC):
    """Whether an order holds, from a bracket on how far it is from holding.

    Attributes:
        holds: True, False, or None when the bracket straddles the tolerance.
    """

    holds: bool | None

    @property
    @abstractmethod
    def _measure(self) -> Bracket: ...

    @property
    def _threshold(self) -> float:
        return self._measure.tol

    def verify(self) -> bool:
        """Check the bracket from the inputs, and that the verdict follows from it."""
        return self._measure.verify() and self.holds is decided(self._measure, self._threshold)

    def __bool__(self) -> bool:
        if self.holds is None:
            found = self._measure
            raise InputError(
                f"the order is undecided: its measure lies in [{found.lower:.9g}, "
                f"{found.upper:.9g}], which straddles {self._threshold:.9g}",
                "Change tol, or read .holds",
            )
        return self.holds

    def __repr__(self) -> str:
        return f"{type(self).__name__}(holds={self.holds}, {self._measure!r})"
