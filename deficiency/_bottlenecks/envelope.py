"""The two piecewise-linear curves between which a bottleneck's curve lies."""

from typing import NamedTuple

import numpy as np

from deficiency._core.types import Array, Indices


def rising_hull(x: Array, y: Array) -> Indices:
    """The corners, left to right, of the least concave non-decreasing function above the points."""
    corners: list[int] = []
    for new in np.lexsort((-y, x)):
        if corners and y[new] <= y[corners[-1]]:
            continue
        while len(corners) > 1:
            a, b = corners[-2:]
            if (y[b] - y[a]) * (x[new] - x[a]) > (y[new] - y[a]) * (x[b] - x[a]):
                break
            corners.pop()
        corners.append(new)
    return np.array(corners, dtype=np.intp)


class Envelope(NamedTuple):
    """Chords between achieved points below, and lines intercept + slope · rate above."""

    rates: Array
    sufficiencies: Array
    slopes: Array
    intercepts: Array

    @classmethod
    def of(
        cls, information: float, rates: Array, sufficiencies: Array, betas: Array, bounds: Array
    ) -> "Envelope":
        """`bounds` are lower bounds on the objective at `betas`."""
        rates, sufficiencies = np.append(rates, 0.0), np.append(sufficiencies, 0.0)
        betas, bounds = np.append(betas, 0.0), np.append(bounds, 0.0)
        corners, lines = rising_hull(rates, sufficiencies), rising_hull(betas, bounds)
        return cls(
            rates[corners], sufficiencies[corners], betas[lines], information - bounds[lines]
        )

    def lower(self, rate: Array) -> Array:
        return np.interp(rate, self.rates, self.sufficiencies)

    def upper(self, rate: Array) -> Array:
        with np.errstate(over="ignore"):
            lines = (self.intercepts + self.slopes * rate[..., None]).min(axis=-1)
        # No code of rate 0 carries anything, though no line of finite slope shows it for the DB.
        return np.where(rate > 0, np.maximum(lines, self.lower(rate)), self.lower(rate))

    def knots(self) -> Array:
        """The rates at which either curve bends, among which the band is widest."""
        crossings = -np.diff(self.intercepts) / np.diff(self.slopes)
        return np.unique(np.concatenate([self.rates, crossings, [1e-300]]))

    def widths(self, rate: Array) -> Array:
        return self.upper(rate) - self.lower(rate)
