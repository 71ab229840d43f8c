"""The information bottleneck."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from deficiency._bottleneck.constraints import checked_request, solve_point
from deficiency._bottleneck.family import Code, Family, Line, checked_source
from deficiency._bottleneck.tracing import checked_betas, point_tolerance, trace
from deficiency._certificates.bottleneck import DbCertificate, Source
from deficiency._certificates.information_bottleneck import (
    Chain,
    IbCertificate,
    chain_betas,
    chain_parts,
    core_of,
)
from deficiency._checks import as_count, as_number, check_size
from deficiency._results.curve import Curve
from deficiency._results.point import BottleneckPoint
from deficiency._solvers import db_newton
from deficiency._solvers.few_codes import posterior_decoder
from deficiency._solvers.ib_columns import Columns
from deficiency._solvers.ib_global import CLOSABLE_CORNERS, prove
from deficiency._types import Array

_MOST_CELLS = 2_000_000
_MOST_OUTPUTS = 4096
_MOST_CHAINED_OUTPUTS = 100
# The lossless code has a column for each distinct row, and is built only up to this size.
_MOST_LOSSLESS_CELLS = 60_000_000
# Default budgets, in evaluations of one row at one vertex.
_CLOSING_WORK = 30_000_000_000
_POINT_WORK, _CURVE_WORK = 500_000_000, 10_000_000


@dataclass
class Ib(Family):
    source: Source
    tol: float
    max_cells: int | None
    large_work: int

    method = "ib"

    def __post_init__(self) -> None:
        check_size("the IB", "|X|·|Y|", self.source.channel.size, _MOST_CELLS)
        check_size("the IB", "|Y|", self.source.channel.shape[1], _MOST_OUTPUTS)
        self.core = core = core_of(self.source)
        corners, (rows, outputs) = core.n_corners, core.rows.shape
        if self.max_cells is None:
            closable = corners <= 2 or (corners <= CLOSABLE_CORNERS and max(rows, outputs) <= 64)
            cost = corners * (rows + (rows + corners) * outputs // 10 + 20)
            # In many dimensions the search gains little, and the chain rule gives the bound.
            work = self.large_work // 20 if corners > 8 else self.large_work
            self.cells = (_CLOSING_WORK if closable else work) // cost
        else:
            self.cells = as_count(self.max_cells, "max_cells", least=0)

    def solve(self, beta: float) -> tuple[Code, Line]:
        source, core, certificate = self.source, self.core, IbCertificate(beta)
        scaled, tol = beta / core.share, min(self.tol / core.share, 1e-2)
        if scaled >= 1 or len(core.rows) == 1:
            encoder = np.ones((len(source.channel), 1))
        elif scaled < 1e-3 * tol and len(source.channel) * len(core.rows) <= _MOST_LOSSLESS_CELLS:
            encoder = np.zeros((len(source.channel), len(core.rows)))
            encoder[np.arange(len(encoder)), core.origin] = 1
        else:
            encoder, certificate = self._search(beta, Columns(core, max(scaled, 1e-3 * tol), tol))
        code = self.code(encoder, posterior_decoder(source, encoder))
        return code, Line(certificate, certificate.bound(source, core))

    def _search(self, beta: float, columns: Columns) -> tuple[Array, IbCertificate]:
        source, core, certificate = self.source, self.core, IbCertificate(beta)

        def known() -> float:
            return certificate.bound(source, core) / core.share

        def is_open() -> bool:
            return columns.value - known() > columns.tol

        # Offsets found at another β prove nothing at this one.
        cells = self.cells if columns.beta == beta / core.share else 0
        if core.n_corners > CLOSABLE_CORNERS and is_open():
            certificate = replace(certificate, chain=self._chain(beta, len(columns.codes) == 1))
        offsets, used = prove(columns, known(), cells)
        certificate = replace(certificate, offsets=offsets, cells=used)
        if is_open() and beta >= 1e-12:
            db = DbCertificate(beta, *db_newton.solve(source.channel, source.prior, beta, 1e-8)[1:])
            certificate = replace(certificate, db=db)
        return columns.encoder()[core.origin], certificate

    def _chain(self, beta: float, may_close: bool) -> Chain | None:
        """Split the outputs into three groups, whose smaller problems the search can close."""
        source, width = self.source, self.source.channel.shape[1]
        if width > _MOST_CHAINED_OUTPUTS or self.max_cells == 0:
            return None
        groups = np.arange(width) * 3 // width
        parts = [part for _, part in chain_parts(source, groups)]
        inner = beta * min(max(1 - parts[0].information / max(source.information, 1e-300), 0), 1)
        tol = self.tol / 2 if may_close else max(self.tol, 0.01 * source.information)
        solvers = (Ib(part, tol, None, self.large_work) for part in parts)
        betas = chain_betas(beta, inner, len(parts))
        lines = (solver.solve(b)[1] for solver, b in zip(solvers, betas, strict=True))
        return Chain(groups, inner, tuple(cast(IbCertificate, line.certificate) for line in lines))

    def blend(self, low: Code, high: Code, rate: float) -> Code:
        """Time sharing: a coin that is part of the code picks one of the two encoders."""
        share = (rate - low.rate) / (high.rate - low.rate)
        encoder = np.hstack([(1 - share) * low.encoder, share * high.encoder])
        return self.code(encoder, np.vstack([low.decoder, high.decoder])) if share > 0 else low


def information_bottleneck(
    channel: ArrayLike,
    prior: Any = "uniform",
    *,
    beta: float | None = None,
    rate: float | None = None,
    n_codes: int | None = None,
    tol: float = 1e-6,
    max_cells: int | None = None,
    seed: int = 0,
) -> BottleneckPoint:
    """The global min over encoders of I(X;Y) − I(Z;Y) + β I(X;Z), in nats.

    By default the gap closes when min(|X|, |Y|) ≤ 5 and the other side is at most 64, or when
    either side is binary. A larger problem gets the best encoder found and a valid but wider
    bracket. Size limits: |X|·|Y| ≤ 2e6 and |Y| ≤ 4096.

    Args:
        channel: κ, with `channel[x, y] = P(y given x)`.
        prior: π, or `"uniform"`.
        beta: The price of rate, the reciprocal of Tishby's. Pass this or `rate`.
        rate: Minimise I(X;Y) − I(Z;Y) subject to I(X;Z) ≤ rate. The encoder time-shares to reach
            exactly this rate, unless the curve has saturated before it.
        n_codes: Use at most this many codes. If the optimum needs more, the result is the best
            found and its bracket may stay open.
        tol: The widest acceptable bracket.
        max_cells: The budget of the branch and bound for each β. More costs time, but no memory.
        seed: For the restarts that `n_codes` needs.
    """
    request = checked_request(beta, rate, n_codes)
    tol, seed = as_number(tol, "tol", positive=True), as_count(seed, "seed", least=0)
    work = _POINT_WORK if rate is None else _POINT_WORK // 10
    return solve_point(Ib(checked_source(channel, prior), tol, max_cells, work), *request, seed)


def ib_curve(
    channel: ArrayLike,
    prior: Any = "uniform",
    *,
    betas: ArrayLike | None = None,
    band: float = 1e-3,
    tol: float = 1e-6,
    max_cells: int | None = None,
    progress: bool = True,
) -> Curve:
    """The best I(Z;Y) at each rate. Arguments are `information_bottleneck`'s and `db_curve`'s.

    A curve that chooses its own betas also narrows each of its `transitions` to 1% in β.
    """
    wanted, band = checked_betas(betas), as_number(band, "band", positive=True)
    tol, source = as_number(tol, "tol", positive=True), checked_source(channel, prior)
    if wanted is None:
        tol = point_tolerance(tol, band, source.information)
    return trace(Ib(source, tol, max_cells, _CURVE_WORK), wanted, (0.0, 1.0), band, progress)
