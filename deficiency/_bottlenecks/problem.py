"""All that points and curves know of a bottleneck: how it scores a code, and what bounds it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from deficiency._bottlenecks.source import Source
from deficiency._core.bracket import ROUNDING
from deficiency._core.information import information
from deficiency._core.types import Array, Method


class Code(NamedTuple):
    """An encoder and decoder, with what they achieve."""

    encoder: Array
    decoder: Array
    rate: float
    deficiency: float

    def value(self, beta: float) -> float:
        return self.deficiency + beta * self.rate


@dataclass(frozen=True, eq=False)
class Problem(ABC):
    """The least deficiency + β · rate over codes for `source`, for every β."""

    source: Source
    fixed_decoder: Array | None = None

    method: ClassVar[Method]
    # By how much rounding may carry a rate past the one that was asked for.
    rate_slack: ClassVar[float] = ROUNDING

    @property
    def n_samples(self) -> int | None:
        """M, or None for ∞. No code's sufficiency exceeds M times its rate."""
        return None

    @property
    def name(self) -> str:
        """As tables and legends show it."""
        return self.method.upper() if self.n_samples in (1, None) else f"M = {self.n_samples}"

    @abstractmethod
    def deficiency(self, encoder: Array, decoder: Array) -> float: ...

    def rate(self, encoder: Array) -> float:
        return information(encoder, self.source.prior)

    def admits(self, encoder: Array, decoder: Array) -> bool:
        return self.fixed_decoder is None or np.array_equal(decoder, self.fixed_decoder)

    def code(self, encoder: Array, decoder: Array) -> Code:
        deficiency, most = self.deficiency(encoder, decoder), self.source.information
        if abs(deficiency - most) < 1e-14:
            deficiency = most  # So that a useless code has sufficiency 0, not −1e-16.
        return Code(encoder, decoder, self.rate(encoder), deficiency)


class Certificate(Protocol):
    """A lower bound on the problems of one `method`, at one β. It is given no other kind."""

    method: ClassVar[Method]

    @property
    def beta(self) -> float: ...

    @property
    def checked(self) -> bool:
        """Whether NumPy has already confirmed all that `bound` relies on."""

    def bound(self, problem: Any) -> float:
        """The bound that is claimed. It is cheap, and is true if the certificate `holds`."""

    def holds(self, problem: Any) -> bool: ...
