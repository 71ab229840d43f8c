"""Find the prior under which `target` gains most over `given`, and prove that none gains more."""

import math
from functools import partial

import numpy as np

from deficiency._core.bracket import rounded_up
from deficiency._core.information import information, row_dot, safe_log
from deficiency._core.labels import attach
from deficiency._core.types import Array
from deficiency._orders.capacity import solve as capacity
from deficiency._orders.capacity.certificate import radius
from deficiency._orders.noise.ascent import good_priors
from deficiency._orders.noise.cells import (
    capability_work,
    distinct_rows,
    first_rows,
    prove_capability,
)
from deficiency._orders.noise.certificate import (
    CapabilityGap,
    Contraction,
    Cover,
    Radius,
    from_contraction,
)
from deficiency._orders.noise.contraction import contraction
from deficiency._orders.pair import Pair

# Multiply-adds for the tightest claim, and the share of that for each looser one.
_WORK, _LOOSER_SHARE = 1e9, 0.1
_FIRST_CELLS = 5000
_MARGINS = (1e-4, 1e-3, 1e-2, 0.03, 0.1, 0.3)


def _gains(given: Array, target: Array, priors: Array) -> tuple[Array, Array]:
    wanted, seen = (
        row_dot(channel, safe_log(channel)) - safe_log(priors @ channel) @ channel.T
        for channel in (target, given)
    )
    return row_dot(priors, wanted - seen), wanted - seen


class _Search:
    """The best prior so far. A cell's centre that beats a claim becomes a better one."""

    def __init__(self, pair: Pair) -> None:
        self.pair, self.distinct = pair, distinct_rows(pair.given, pair.target)
        self.gain, self.prior = 0.0, np.eye(len(pair.given))[0]
        self._climb(None)

    def _climb(self, start: Array | None) -> None:
        given, target = self.pair.given, self.pair.target
        objective, work = partial(_gains, given, target), given.size + target.size
        for prior in good_priors(objective, len(given), work, start):
            if (gain := information(target, prior) - information(given, prior)) > self.gain:
                self.gain, self.prior = gain, prior

    def prove(self, margin: float, most_cells: int) -> tuple[float, Cover] | None:
        while True:
            claim = self.gain + margin
            outcome = prove_capability(*self.distinct, claim, most_cells)
            if outcome.proved:
                return claim, Cover(outcome.cells)
            if outcome.refutation is None:
                return None
            start = np.zeros(len(self.prior))
            start[first_rows(self.pair.given, self.pair.target)] = outcome.refutation
            self._climb(start)
            if self.gain + margin <= claim:
                return None


def _upper(search: _Search, tol: float) -> tuple[float, Cover | Contraction | Radius]:
    pair, budget = search.pair, int(_WORK / capability_work(*search.distinct))
    if found := search.prove(0.9 * tol, min(budget, _FIRST_CELLS)):
        return found
    centre = np.maximum(capacity.best_prior(pair.target, tol)[1] @ pair.target, 1e-300)
    best: tuple[float, Contraction | Radius] = radius(pair.target, centre), Radius(centre)
    if search.gain <= tol:
        # No search closes on a difference that is zero everywhere, but a stronger order does.
        stronger = contraction(pair, tol / math.log(2 + len(pair.given)))
        if from_contraction(stronger) < best[0]:
            best = from_contraction(stronger), stronger
    for margin in (0.9 * tol, *(each for each in _MARGINS if each > tol)):
        if best[0] <= search.gain + max(margin, tol):
            break
        if found := search.prove(margin, int(budget * (1 if margin < tol else _LOOSER_SHARE))):
            return found
    return best


def capability_gap(pair: Pair, tol: float) -> CapabilityGap:
    search = _Search(pair)
    upper, proof = _upper(search, tol)
    return CapabilityGap(
        lower=search.gain,
        upper=rounded_up(upper, search.gain),
        tol=tol,
        prior=attach(search.prior, pair.rows),
        certificate=proof,
        _pair=pair,
    )
