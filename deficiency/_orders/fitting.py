"""Run the interior-point method for a loss, and keep the best bracket among its iterates."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from deficiency._core.information import normalised
from deficiency._core.types import Array
from deficiency._numerics.interior import Program, iterates
from deficiency._numerics.mixture import NEGLIGIBLE
from deficiency._orders.loss import Loss
from deficiency._orders.pair import Pair

_BATCH_CELLS = 2_000_000
# The worst case on the output side factors a matrix with a row for each input that it considers.
_FIRST_ROWS = 200


class Fit(NamedTuple):
    randomizer: Array
    certificate: Array


class Fitter(ABC):
    """What differs between losses, and the two sides' loops that do not."""

    loss: Loss
    # Whether the program fits by KL, and not by total variation.
    smooth: bool

    @abstractmethod
    def certificate(self, duals: Array) -> Array:
        """The nearest dual point that the loss admits."""

    @abstractmethod
    def row_brackets(
        self, given: Array, target: Array, weights: Array, duals: Array
    ) -> tuple[Array, Array]:
        """(proved, achieved) for each row on the input side, up to a constant for the row."""

    def input_side(self, given: Array, target: Array, tol: float) -> Fit:
        """Fit each row of `target`, a batch of rows at a time."""
        size = max(1, min(1000, _BATCH_CELLS // given.size))
        fits = [self._rows(given, target[i : i + size], tol) for i in range(0, len(target), size)]
        return Fit(*map(np.concatenate, zip(*fits, strict=True)))

    def _rows(self, given: Array, target: Array, tol: float) -> Fit:
        best = Fit(np.full((len(target), len(given)), 1 / len(given)), np.ones(target.shape))
        upper, lower = np.full(len(target), np.inf), np.full(len(target), -np.inf)
        for point in iterates(Program(given, target, self.smooth)):
            weights, duals = normalised(point["R"]), self.certificate(point["U"])
            proved, achieved = self.row_brackets(given, target, weights, duals)
            best.randomizer[achieved < upper] = weights[achieved < upper]
            best.certificate[proved > lower] = duals[proved > lower]
            upper, lower = np.fmin(upper, achieved), np.fmax(lower, proved)
            if (upper - lower).max() <= tol / 4:
                break
        return best

    def output_side(self, pair: Pair, tol: float) -> tuple[Fit, Array]:
        """The fit and its prior. For the worst case, a working set of costly rows is grown."""
        if pair.prior is not None:
            return self._columns(pair, tol)
        given, target = pair.given, pair.target
        rows = np.sort(np.argsort(-target.max(axis=1), kind="stable")[:_FIRST_ROWS])
        while True:
            fit, weights = self._columns(Pair(given[rows], target[rows], None, "output"), tol)
            losses = self.loss.by_row(target, given @ fit.randomizer)
            worse = np.flatnonzero(losses > losses[rows].max() + tol / 4)
            if len(worse) == 0:
                break
            rows = np.union1d(rows, worse[np.argsort(-losses[worse])[: _FIRST_ROWS // 2]])
        certificate, prior = np.ones(target.shape), np.zeros(len(target))
        certificate[rows], prior[rows] = fit.certificate, weights
        return Fit(fit.randomizer, certificate), prior

    def _columns(self, pair: Pair, tol: float) -> tuple[Fit, Array]:
        prior = pair.prior
        floored = None if prior is None else np.maximum(prior, NEGLIGIBLE / len(prior))
        program = Program(pair.given.T, pair.target.T, self.smooth, across=True, prior=floored)
        upper, lower = np.inf, -np.inf
        for point in iterates(program):
            scale = point["prior"][0] if floored is None else floored
            weights = normalised(scale) if prior is None else prior
            candidate, duals = normalised(point["R"].T), self.certificate((point["U"] / scale).T)
            achieved = pair.total(self.loss.by_row(pair.target, pair.simulate(candidate)))
            proved = self.loss.bound(pair, weights, duals)
            if achieved < upper:
                upper, randomizer = achieved, candidate
            if proved > lower:
                lower, certificate, least_favourable = proved, duals, weights
            if upper - lower <= tol / 4:
                break
        return Fit(randomizer, certificate), least_favourable
