"""A user's claim, as a function that is counted and whose rounding is not believed."""

import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from deficiency._core.bracket import Bracket
from deficiency._core.errors import InputError
from deficiency._core.information import normalised
from deficiency._core.types import Array

Case = tuple[Array, ...]

# A violation is tried again with each entry moved by this share, which changes only the rounding.
_JITTER, _RETRIALS = 1e-12, 3
# It counts if it is this many times the spread of those trials.
_MARGIN = 1000


class OutOfCalls(Exception):
    pass


class Claim:
    """It raises `OutOfCalls` once it has been called `most_calls` times."""

    def __init__(
        self, violation: Callable[..., Any], tol: float, advance: Callable[[float], object]
    ) -> None:
        self.violation, self.tol, self.advance = violation, tol, advance
        self.calls = self.tested = self.most_calls = 0
        self.largest = -math.inf

    def __call__(self, case: Case) -> float:
        """The violation, which is −∞ where the premise fails or the value is NaN."""
        if self.calls >= self.most_calls:
            raise OutOfCalls
        self.calls += 1
        self.advance(1)
        try:
            value = self.violation(*(each.copy() for each in case))
        except Exception as error:
            error.add_note(f"The claim was called with {[each.tolist() for each in case]}")
            raise
        if isinstance(value, Bracket):
            value = value.lower
        if isinstance(value, bool | np.bool_) or not isinstance(value, numbers.Real | None):
            raise InputError(
                f"the claim returned a {type(value).__name__}",
                "Return a number or a bracket that is above 0 where it fails, or None",
            )
        if value is None or math.isnan(value):
            return -math.inf
        self.tested += 1
        self.largest = max(self.largest, float(value))
        return float(value)

    def is_violated(self, case: Case, value: float) -> bool:
        """Whether `value` is above the tolerance, and far above what rounding does to it."""
        if not value > self.tol:
            return False
        random, values = np.random.default_rng(0), [value]
        for _ in range(_RETRIALS):
            factors = (1 + _JITTER * random.standard_normal(each.shape) for each in case)
            values.append(self(tuple(map(normalised, map(np.multiply, case, factors)))))
        # A simple case may lie on the edge of the premise, so a trial that misses it says nothing.
        least = min(each for each in values if each > -math.inf)
        return least == math.inf or least - self.tol > _MARGIN * (max(values) - least)
