"""Le Cam's output deficiency for two states, by sorting (Torgersen 1970).

Let Δ(p) be the Bayes error of `given` less that of `target`, when row 1 has weight p. Rows 0 and 1
of `target` can be simulated to within ε₀ and ε₁ just when (1 − p) ε₀ + p ε₁ ≥ Δ(p) for every p.
So the worst-row deficiency is the largest Δ, and under a prior it is the height there of the
lowest line that is nowhere below Δ. docs/mathematics.md has the proof.
"""

from typing import Any, NamedTuple

import numpy as np

from deficiency._core.types import Array
from deficiency._orders.le_cam.coupling import garbling
from deficiency._orders.pair import Pair
from deficiency._orders.tradeoff import Gains, Ranked, gains_over, ranked, sums_before, sums_from

# Each row is allowed this much more error, so that rounding cannot undo the order that is used.
_SLACK = 4e-15
# The line's slope lies in [−1, 1], and this many halvings find it to the last bit.
_HALVINGS = 54


class _Line(NamedTuple):
    """A line over Δ: its heights (ε₀, ε₁) at p = 0 and 1, and the points at which it touches.

    The prior is the mean of those points' priors, with these shares.
    """

    allowances: Array
    touching: list[int]
    shares: Array


def two_states(pair: Pair) -> tuple[Any, Array, Array]:
    """The best randomizer, and the utilities and prior of the decision problem that proves it."""
    given, target = ranked(pair.given), ranked(pair.target)
    gains = gains_over(given, target)
    if pair.prior is None:
        line = _level_line(gains)
    else:
        line = tangent_line(gains.priors, gains.gains, pair.prior[1])
    utility, prior = _decision_problem(pair, target, gains, line)
    reachable = _least_favourable(target, np.maximum(line.allowances, 0) + _SLACK)
    randomizer = garbling(given, target.columns, reachable, pair)
    return randomizer, utility, prior if pair.prior is None else pair.prior


def _level_line(found: Gains) -> _Line:
    top = int(found.gains.argmax())
    return _Line(np.full(2, found.gains[top]), [top], np.ones(1))


def tangent_line(priors: Array, gains: Array, p: float) -> _Line:
    """Bisect on the slope: a line that touches to the right of p is lowered by tilting it up."""
    least, most, right, left = -1.0, 1.0, 0, len(priors) - 1
    for _ in range(_HALVINGS):
        slope = (least + most) / 2
        touching = int((gains - slope * priors).argmax())
        if priors[touching] > p:
            least, right = slope, touching
        else:
            most, left = slope, touching
    at_zero = gains[touching] - slope * priors[touching]
    width = priors[right] - priors[left]
    share = (p - priors[left]) / width if width > 0 else 0.0
    return _Line(np.array([at_zero, at_zero + slope]), [left, right], np.array([1 - share, share]))


def _decision_problem(pair: Pair, target: Ranked, found: Gains, line: _Line) -> tuple[Array, Array]:
    """Guess the state once for each touching point, with that point's prior as the stakes."""
    stakes, prior = np.zeros(pair.target.shape), np.zeros(2)
    for point, share in zip(line.touching, line.shares, strict=True):
        weights = share * np.array([1 - found.priors[point], found.priors[point]])
        guesses_one = np.zeros(pair.target.shape[1], dtype=bool)
        guesses_one[target.columns] = target.log_ratios > found.log_odds[point]
        stakes[0] += weights[0] * ~guesses_one
        stakes[1] += weights[1] * guesses_one
        prior += weights
    return stakes / np.where(prior > 0, prior, 1)[:, None], prior


def _least_favourable(target: Ranked, allowances: Array) -> Array:
    """The least informative pair of rows within these distances of `target`'s (Huber 1965).

    Row 0 moves ε₀ from the columns of lowest likelihood ratio to those of highest, and row 1 moves
    ε₁ the other way, so that the ratio is clipped at both ends.
    """
    zero, one = target.rows
    if np.abs(one - zero).sum() / 2 <= allowances.sum():
        return np.tile(zero + (one - zero) * allowances[0] / allowances.sum(), (2, 1))
    high = _clipping_shares(
        zero, one, target.false_alarms + allowances[0], sums_from(one) - allowances[1]
    )
    low = _clipping_shares(
        one, zero, target.misses + allowances[1], sums_before(zero) - allowances[0]
    )
    moved = high - low
    return np.maximum([zero + allowances[0] * moved, one - allowances[1] * moved], 0)


def _clipping_shares(lesser: Array, greater: Array, raised: Array, lowered: Array) -> Array:
    """How one tail's columns share the mass that moves, so that all end at one ratio.

    `raised` and `lowered` are what each tail of the two rows would sum to after the move.
    """
    ratio = (lowered / raised).max()
    excess = np.maximum(greater - ratio * lesser, 0)
    total = excess.sum()
    return excess / total if total > 0 else excess
