"""The deficiency bottleneck."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from deficiency._bottleneck.constraints import checked_request, mixed_to_rate, solve_point
from deficiency._bottleneck.family import Code, Family, Line, checked_source
from deficiency._bottleneck.tracing import checked_betas, point_tolerance, trace
from deficiency._certificates.bottleneck import DbCertificate, Source
from deficiency._certificates.comparison import best_row_scores
from deficiency._checks import as_channel, as_count, as_number, check_choice, check_size
from deficiency._information import normalised
from deficiency._labels import axis_labels, reorder
from deficiency._results.curve import Curve
from deficiency._results.point import BottleneckPoint
from deficiency._solvers import db_decoder, db_newton, randomizers
from deficiency._types import Array, Labels, Solver

# Outside this range float64 cannot resolve a step. From a large β on, the constant code competes.
_LEAST_BETA, _LARGE_BETA, _GREATEST_BETA = 1e-13, 1e6, 1e12
_MOST_CELLS = 50_000_000
_MOST_OUTPUTS = 4096
_MOST_DECODER_VOLUME = 30_000_000


@dataclass
class Db(Family):
    source: Source
    tol: float
    solver: Solver = "auto"
    fixed_decoder: Array | None = None
    code_labels: Labels = None

    method = "db"

    def __post_init__(self) -> None:
        rows, outputs = self.source.channel.shape
        check_size("the DB", "|X|·|Y|", rows * outputs, _MOST_CELLS)
        check_size("the DB", "|Y|", outputs, _MOST_OUTPUTS)
        if self.fixed_decoder is None:
            self.decoder, self.code_labels = np.eye(outputs), self.source.columns
        else:
            self.decoder = self.fixed_decoder

    def solve(self, beta: float) -> tuple[Code, Line]:
        found = [] if beta == math.inf else [self._iterated(min(beta, _GREATEST_BETA))]
        if beta > _LARGE_BETA:
            found.append(self._constant(beta))
        codes = [self.code(encoder, self.decoder) for encoder, _ in found]
        # A dual point found at one β is a certificate at any other.
        duals = [replace(certificate, beta=beta) for _, certificate in found]
        lines = [Line(dual, dual.bound(self.source, self.fixed_decoder)) for dual in duals]
        best = min(codes, key=lambda code: code.deficiency + beta * code.rate)
        return best, max(lines, key=lambda line: line.bound)

    def _iterated(self, beta: float) -> tuple[Array, DbCertificate]:
        source, fixed = self.source, self.fixed_decoder
        if self.solver == "cvxpy":
            from deficiency._solvers import reference

            return reference.db_fit(source, fixed, beta)
        if beta < _LEAST_BETA:
            return self._unconstrained(beta)
        if fixed is not None:
            return db_decoder.solve(source, fixed, beta, self.tol)
        encoder, ratios, offsets = db_newton.solve(source.channel, source.prior, beta, self.tol)
        return encoder, DbCertificate(beta, ratios, offsets)

    def _unconstrained(self, beta: float) -> tuple[Array, DbCertificate]:
        """With the rate free, each row is projected onto the decoder's hull."""
        channel = self.source.channel
        if self.fixed_decoder is None:
            return channel, DbCertificate(beta, np.ones(channel.shape), np.ones(len(channel)))
        encoder, ratios = randomizers.input_kl(self.decoder, channel, self.tol)
        return encoder, DbCertificate(beta, ratios, best_row_scores(self.decoder, ratios))

    def _constant(self, beta: float) -> tuple[Array, DbCertificate]:
        """At rate 0, only the distribution of Y is projected."""
        channel, prior = self.source.channel, self.source.prior
        mean = normalised(prior @ channel + 1e-300)[None]
        weights, ratios = mean, np.ones(mean.shape)
        if self.fixed_decoder is not None:
            weights, ratios = randomizers.input_kl(self.decoder, mean, self.tol)
        ratios = np.minimum(channel / mean, 1e300 / np.maximum(ratios, 1)) * ratios
        certificate = DbCertificate(beta, ratios, np.ones(len(channel)))
        return np.repeat(weights, len(channel), axis=0), certificate

    def blend(self, low: Code, high: Code, rate: float) -> Code:
        encoder = mixed_to_rate(low.encoder, high.encoder, self.source.prior, rate)
        return self.code(encoder, self.decoder)


def checked_decoder(decoder: Any, source: Source) -> Array:
    values = as_channel(reorder(decoder, 1, source.columns, "decoder", "channel"), "decoder")
    if values.shape[1] != source.channel.shape[1]:
        raise ValueError(
            f"decoder has {values.shape[1]} columns but channel has {source.channel.shape[1]}. "
            "It needs one row per code and one column per output"
        )
    return values


def deficiency_bottleneck(
    channel: ArrayLike,
    prior: Any = "uniform",
    *,
    beta: float | None = None,
    rate: float | None = None,
    decoder: ArrayLike | None = None,
    n_codes: int | None = None,
    tol: float = 1e-8,
    solver: Solver = "auto",
    seed: int = 0,
) -> BottleneckPoint:
    """min over encoders e and decoders d of D(π×κ ‖ π×e d) + β I(X;Z), in nats.

    Size limits: |X|·|Y| ≤ 5e7 and |Y| ≤ 4096; with a decoder, |X|·|Z|·|Y| ≤ 3e7 and |Z| ≤ 4096.

    Args:
        channel: κ, with `channel[x, y] = P(y given x)`.
        prior: π, or `"uniform"`.
        beta: The price of rate. Pass this or `rate`.
        rate: Minimise the deficiency subject to I(X;Z) ≤ rate. The encoder has exactly this rate,
            unless the curve has saturated before it.
        decoder: Hold d fixed. At β = 0 this is the input KL deficiency.
        n_codes: Use at most this many codes. Below |Y| the problem is not convex, so the result
            is the best found and its bracket may stay open.
        tol: The widest acceptable bracket.
        solver: `"cvxpy"` solves the same program with Clarabel, as an independent reference.
        seed: For the restarts that `n_codes` needs.
    """
    request = checked_request(beta, rate, n_codes)
    tol, seed = as_number(tol, "tol", positive=True), as_count(seed, "seed", least=0)
    check_choice(solver, "solver", ("auto", "cvxpy"))
    source, fixed = checked_source(channel, prior), None
    if decoder is not None:
        fixed = checked_decoder(decoder, source)
        if n_codes not in (None, len(fixed)):
            raise ValueError(
                f"n_codes is {n_codes}, but decoder has {len(fixed)} rows. Pass only one"
            )
        volume = source.channel.size * len(fixed)
        check_size("a fixed decoder", "|X|·|Z|·|Y|", volume, _MOST_DECODER_VOLUME)
        check_size("a fixed decoder", "|Z|", len(fixed), _MOST_OUTPUTS)
    return solve_point(Db(source, tol, solver, fixed, axis_labels(decoder, 0)), *request, seed)


def db_curve(
    channel: ArrayLike,
    prior: Any = "uniform",
    *,
    betas: ArrayLike | None = None,
    band: float = 1e-3,
    tol: float = 1e-8,
    solver: Solver = "auto",
    progress: bool = True,
) -> Curve:
    """The best DB sufficiency at each rate. Other arguments are `deficiency_bottleneck`'s.

    Args:
        betas: One point for each, in order. By default the curve chooses its own.
        band: Choose betas until the curve's two bounds are within `band` · I(X;Y) at every rate.
        progress: Show a bar on a terminal when the work takes more than a second.
    """
    wanted, band = checked_betas(betas), as_number(band, "band", positive=True)
    tol = as_number(tol, "tol", positive=True)
    check_choice(solver, "solver", ("auto", "cvxpy"))
    source = checked_source(channel, prior)
    if wanted is None:
        tol = point_tolerance(tol, band, source.information)
    return trace(Db(source, tol, solver), wanted, (0.0, 1.0), band, progress)
