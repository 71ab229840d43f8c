"""What every exact answer has: two bounds, and the means to check them."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self, TypeVar

import numpy as np

from deficiency._core.errors import warn
from deficiency._core.types import Array

# What float64 arithmetic may lose between two evaluations of one formula.
ROUNDING = 1e-11
REPORT = "This is a bug in deficiency: please report it, with the input"


class ConvergenceWarning(RuntimeWarning):
    """A bracket is valid, but wider than the tolerance that was asked for."""


class SolverError(RuntimeError):
    """No valid bracket could be built: the reference solver failed, or a proof is faulty."""


def warn_open(message: str) -> None:
    warn(message, ConvergenceWarning)


def contradicts(bound: float, upper: float) -> bool:
    """Whether a lower bound exceeds what is achieved by more than rounding can explain."""
    return bound > upper + ROUNDING * max(1.0, abs(upper))


def rounded_down(bound: float, upper: float) -> float:
    """A lower bound less what rounding may have added to it, within [0, upper]."""
    if contradicts(bound, upper):
        raise SolverError(
            f"a lower bound of {bound!r} exceeds {upper!r}, which is achieved. {REPORT}"
        )
    return min(bound * (1 - 1e-14) - 1e-14, upper) if bound > 2e-14 else 0.0


def rounded_up(bound: float, lower: float) -> float:
    """An upper bound plus what rounding may have taken from it, and at least `lower`."""
    if contradicts(lower, bound):
        raise SolverError(
            f"an upper bound of {bound!r} is below {lower!r}, which is achieved. {REPORT}"
        )
    return max(bound * (1 + 1e-14) + 1e-14, lower)


def supports(bound: float, lower: float, upper: float) -> bool:
    """Whether a recomputed bound proves `lower`, without proving too much."""
    return (lower <= 0 or lower <= bound + ROUNDING) and not contradicts(bound, upper)


def agree(stated: Array | float, recomputed: Array | float) -> bool:
    return np.shape(stated) == np.shape(recomputed) and bool(
        np.allclose(stated, recomputed, rtol=ROUNDING, atol=ROUNDING)
    )


def is_stochastic(matrix: Array, shape: tuple[int, ...]) -> bool:
    return (
        matrix.shape == shape
        and bool(matrix.min() >= 0)
        and bool(np.abs(matrix.sum(axis=-1) - 1).max() <= ROUNDING)
    )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Bracket(ABC):
    """An interval that holds the optimum.

    Attributes:
        lower: What the certificate proves.
        upper: What the witness achieves.
        tol: The width that was asked for.
        unit: `"nats"`, `"bits"`, or `""` for total variation.
    """

    lower: float
    upper: float
    tol: float
    unit: str = "nats"

    _IN_UNITS: ClassVar[tuple[str, ...]] = ("lower", "upper", "tol")

    @property
    def value(self) -> float:
        """The same as `upper`."""
        return self.upper

    @property
    def gap(self) -> float:
        """`upper - lower`, and 0 when both are infinite."""
        return 0.0 if self.upper == self.lower else self.upper - self.lower

    @property
    def converged(self) -> bool:
        """Whether the gap is within `tol`."""
        return self.gap <= self.tol

    def __float__(self) -> float:
        return self.value

    def in_bits(self) -> Self:
        """A copy in bits. Total variation has no unit, and stays as it is."""
        return self._rescaled(1 / math.log(2), "bits") if self.unit == "nats" else self

    def verify(self) -> bool:
        """Recompute both bounds from the inputs with plain NumPy; False if any claim fails."""
        in_nats = self._rescaled(math.log(2), "nats") if self.unit == "bits" else self
        with np.errstate(all="ignore"):
            return bool(self.lower <= self.upper and in_nats._claims_hold())

    @abstractmethod
    def _claims_hold(self) -> bool: ...

    def _rescaled(self, factor: float, unit: str) -> Self:
        values = {name: getattr(self, name) for name in self._IN_UNITS}
        scaled = {name: value * factor for name, value in values.items() if value is not None}
        return replace(self, unit=unit, **scaled)

    def _summary(self) -> str:
        unit = f" {self.unit}" if self.unit else ""
        state = "" if self.converged else ", converged=False"
        return f"value={self.value:.10g}{unit}, gap={self.gap:.2g}{state}"


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Maximum(Bracket):
    """A bracket on a maximum: its witness achieves `lower`, and its certificate proves `upper`."""

    @property
    def value(self) -> float:
        """The same as `lower`."""
        return self.lower


_Found = TypeVar("_Found", bound=Bracket)


def warned(found: _Found) -> _Found:
    if not found.converged:
        gap = f"{found.gap:.2g} {found.unit}".strip()
        warn_open(f"the bracket is valid, but its gap of {gap} exceeds tol={found.tol:g}")
    return found
