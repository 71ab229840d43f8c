"""What the verdicts of all orders share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from deficiency._core.bracket import Bracket
from deficiency._core.errors import InputError


def decided(found: Bracket, threshold: float) -> bool | None:
    return True if found.upper <= threshold else False if found.lower > threshold else None


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(ABC):
    """Whether an order holds, from a bracket on how far it is from holding.

    Every verdict has `holds`, `tol`, `measure`, `witness` and `verify()`.

    Attributes:
        holds: True, False, or None when the bracket straddles the tolerance.
    """

    holds: bool | None

    @property
    @abstractmethod
    def measure(self) -> Bracket:
        """The bracket that decides the order."""

    @property
    @abstractmethod
    def witness(self) -> Any:
        """If the order fails, what shows it. Else None."""

    @property
    def tol(self) -> float:
        """How far `measure` may be from a true order's, in a verdict that it holds."""
        return self.measure.tol

    @property
    def _stated(self) -> str:
        return f"holds={self.holds}{' within ' if self.holds else ', tol='}{self.tol:g}"

    @property
    def _threshold(self) -> float:
        return self.tol

    def verify(self) -> bool:
        """Check the bracket from the inputs, and that the verdict follows from it."""
        return self.measure.verify() and self.holds is decided(self.measure, self._threshold)

    def __bool__(self) -> bool:
        if self.holds is None:
            found = self.measure
            raise InputError(
                f"the order is undecided: its measure lies in [{found.lower:.9g}, "
                f"{found.upper:.9g}], which straddles {self._threshold:.9g}",
                "Change tol, or read .holds",
            )
        return self.holds

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._stated}, {self.measure!r})"
