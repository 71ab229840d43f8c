"""The result of judging a network against the exact optimum."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

import deficiency as dfc
from neural._measures.information import NEAR_CEILING
from neural._models.bottleneck import Bottleneck


def optimum_name(exact: dfc.BottleneckPoint | dfc.GaussianPoint) -> str:
    count = getattr(exact, "n_samples", 1)
    return exact.method.upper() if count in (1, None) else f"{count}-sample"


class Excess(NamedTuple):
    """The parts that add up to a network's excess over the exact optimum.

    Attributes:
        rate_bound: β times the amount by which the model's rate exceeds the true I(X;Z).
        finite_samples: 0, unless the table is too large for the M-sample proof and `exact` is the
            DB's. It is then the log loss of M samples less that of M = ∞.
        rest: What the model's family and its training leave.
    """

    rate_bound: float
    finite_samples: float
    rest: float


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """A network's objective on the true channel, beside the exact optimum.

    Attributes:
        exact: The proved optimum over all codes, at `n_samples`.
        value: The network's deficiency at `n_samples`, plus β times `rate`.
        standard_error: Of `value`, from integrating a continuous code and from sampling inputs.
        rate: The model's own rate, which bounds `true_rate` from above.
        true_rate: I(X;Z) on the given inputs, which cannot exceed `rate_ceiling`.
        sufficiency: I(X;Y) less the deficiency at `n_samples`.
        parts: The excess, split up.
        reference: What the verdict is against: `exact.value` or, for a Gaussian code on a finite
            task, the best that descent finds for a code of its kind.
        reference_kind: `"proved"`, or `"best known"`.
        tolerance: How far above `reference` a network may end and still pass.
        flags: A sentence for each figure that beats the exact bound by more than sampling error.
        n_samples: M, or None for ∞.
        model: The network.
        encoder: For a categorical code, P(z given each input); else None.
        decoder: For a categorical code, P(y given z); else None.
        rate_ceiling: The entropy of the inputs, if they are only a sample; else infinity.
    """

    exact: dfc.BottleneckPoint | dfc.GaussianPoint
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
    reference_kind: str = "proved"
    rate_ceiling: float = math.inf

    @property
    def true_rate_capped(self) -> bool:
        """Whether `true_rate` is within a nat of its ceiling, so that I(X;Z) may be far above."""
        nat = 1 / math.log(2) if self.exact.unit == "bits" else 1
        return self.true_rate > self.rate_ceiling - NEAR_CEILING * nat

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
        scaled = {
            name: getattr(self, name) / math.log(2)
            for name in (*names, "tolerance", "rate_ceiling")
        }
        parts = Excess(*(part / math.log(2) for part in self.parts))
        return replace(self, exact=self.exact.in_bits(), parts=parts, **scaled)

    def __repr__(self) -> str:
        best = "" if self.reference_kind == "proved" else f"best known={self.reference:.6g}, "
        return (
            f"Validation(passed={self.passed}, value={self.value:.6g}, {best}"
            f"exact {self.exact.method}={self.exact.value:.6g}, excess={self.excess:.2g})"
        )
