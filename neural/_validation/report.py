"""The result of judging a network against the exact optimum."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

import deficiency as dfc
from neural._models.bottleneck import Bottleneck


class Excess(NamedTuple):
    """The parts that add up to a network's excess over the exact optimum.

    Attributes:
        rate_bound: β times the amount by which the model's rate exceeds the true I(X;Z).
        finite_samples: The log loss of M samples less that of M = ∞; 0 against the IB.
        rest: What the model's family and its training leave.
    """

    rate_bound: float
    finite_samples: float
    rest: float


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """A network's objective on the true channel, beside the exact optimum.

    Attributes:
        exact: The IB's optimum for the VIB or M = 1, and the DB's otherwise.
        value: The network's deficiency at `n_samples`, plus β times `rate`.
        standard_error: Of `value`; 0 for a categorical code, which is summed exactly.
        rate: The model's own rate, which bounds `true_rate` from above.
        true_rate: I(X;Z).
        sufficiency: I(X;Y) less the deficiency at `n_samples`.
        parts: The excess, split up.
        reference: The best value known to be attainable with `n_samples` samples.
        tolerance: How far above `reference` a network may end and still pass.
        flags: A sentence for each figure that beats the exact bound by more than sampling error.
        n_samples: M, or None for ∞.
        model: The network.
        encoder: For a categorical code, P(z given each input); else None.
        decoder: For a categorical code, P(y given z); else None.
    """

    exact: dfc.BottleneckPoint
    value: float
    standard_error: float
    rate: float
    true_rate: float
    sufficiency: float
    parts: Excess
    reference: float
    tolerance: float
    flags: tuple[str, ...]
    n_samples: int | None
    model: Bottleneck
    encoder: np.ndarray | None
    decoder: np.ndarray | None

    @property
    def excess(self) -> float:
        """`value - exact.value`."""
        return self.value - self.exact.value

    @property
    def passed(self) -> bool:
        """Whether nothing is flagged, and `value` is within `tolerance` of `reference`."""
        return not self.flags and self.value <= self.reference + self.tolerance < math.inf

    def in_bits(self) -> "Validation":
        """A copy in bits."""
        if self.exact.unit == "bits":
            return self
        names = ("value", "standard_error", "rate", "true_rate", "sufficiency", "reference")
        scaled = {name: getattr(self, name) / math.log(2) for name in (*names, "tolerance")}
        parts = Excess(*(part / math.log(2) for part in self.parts))
        return replace(self, exact=self.exact.in_bits(), parts=parts, **scaled)

    def __repr__(self) -> str:
        return (
            f"Validation(passed={self.passed}, value={self.value:.6g}, "
            f"exact {self.exact.method}={self.exact.value:.6g}, excess={self.excess:.2g})"
        )
