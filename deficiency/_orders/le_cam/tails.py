"""Where an order that holds within a tolerance fails exactly.

Processing an output cannot raise the largest likelihood ratio between two rows. So if `target` has
a larger one than `given`, no randomizer simulates it, however little mass that ratio carries.
"""

from typing import Any, NamedTuple

import numpy as np

from deficiency._core.labels import name_at
from deficiency._orders.pair import Pair

# More than the log ratio can move when rows that sum to 1 within 1e-5 are normalised.
_CLEARLY_LARGER = 1e-4
# An entry below this may be what is left after underflow, so it shows no larger ratio.
_LEAST_TRUSTED = 1e-300
# Subtractions to spend. With thousands of rows, only the first ones serve as denominators.
_MOST_WORK = 200_000_000


class TailWarning(UserWarning):
    """An order holds within its tolerance, but fails exactly, in a tail of very little mass."""


class Tail(NamedTuple):
    """The largest log(`row` / `other_row`) over the outputs, for each channel."""

    row: Any
    other_row: Any
    target_log_ratio: float
    given_log_ratio: float

    def told(self, given: str = "given", target: str = "target") -> str:
        return (
            f"the log likelihood ratio of row {self.row!r} to row {self.other_row!r} reaches "
            f"{self.target_log_ratio:.5g} in {target}, and only "
            f"{self.given_log_ratio:.5g} in {given}"
        )


def failing_tail(pair: Pair) -> Tail | None:
    """A pair of rows whose likelihood ratio is clearly larger in `target`, or None."""
    if pair.side != "output":
        return None
    with np.errstate(divide="ignore"):
        given, target = np.log(pair.given), np.log(pair.target)
    floored = np.maximum(target, np.log(_LEAST_TRUSTED))
    for other in range(min(len(given), max(2, _MOST_WORK // (given.size + target.size)))):
        with np.errstate(invalid="ignore"):  # fmax passes over the NaN of 0 / 0.
            reached = np.fmax.reduce(given - given[other], axis=1)
            excess = (target - floored[other]).max(axis=1) - reached
            row = int(excess.argmax())
            if excess[row] > _CLEARLY_LARGER:
                needed = np.fmax.reduce(target[row] - target[other])
                names = name_at(pair.rows, row), name_at(pair.rows, other)
                return Tail(*names, float(needed), float(reached[row]))
    return None
