"""The IB at each β: column generation for the encoder, and a search for the proof."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from deficiency._bottlenecks.family import Family, Line
from deficiency._bottlenecks.ib.certificate import (
    Chain,
    IbCertificate,
    IbProblem,
    chain_betas,
    chain_parts,
    core_of,
)
from deficiency._bottlenecks.ib.columns import Columns
from deficiency._bottlenecks.ib.proof import CLOSABLE_CORNERS, prove
from deficiency._bottlenecks.problem import Code
from deficiency._bottlenecks.source import Source, posterior_decoder
from deficiency._core.checks import as_count
from deficiency._core.information import normalised, safe_log
from deficiency._core.types import Array

_MOST_CHAINED_OUTPUTS = 100
# The lossless code has a column for each distinct row, and is built only up to this size.
_MOST_LOSSLESS_CELLS = 60_000_000
# Default budgets, in evaluations of one row at one vertex.
_CLOSING_WORK = 30_000_000_000


@dataclass
class Ib(Family):
    source: Source
    tol: float
    max_cells: int | None
    large_work: int

    def __post_init__(self) -> None:
        self.problem = IbProblem(self.source)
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
        code = self.problem.code(encoder, posterior_decoder(source, encoder))
        return code, Line(certificate, certificate.bound(self.problem, core))

    def _search(self, beta: float, columns: Columns) -> tuple[Array, IbCertificate]:
        core, certificate = self.core, IbCertificate(beta)

        def known() -> float:
            return certificate.bound(self.problem, core) / core.share

        def is_open() -> bool:
            return columns.value - known() > columns.tol

        # Offsets found at another β prove nothing at this one.
        cells = self.cells if columns.beta == beta / core.share else 0
        if core.n_corners > CLOSABLE_CORNERS and is_open():
            certificate = replace(certificate, chain=self._chain(beta, len(columns.codes) == 1))
        offsets, used = prove(columns, known(), cells)
        certificate = replace(certificate, offsets=offsets, cells=used)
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
        return (
            self.problem.code(encoder, np.vstack([low.decoder, high.decoder])) if share > 0 else low
        )

    def local_step(self, beta: float, encoder: Array, decoder: Array) -> tuple[Array, Array]:
        """Blahut and Arimoto's update."""
        source = self.source
        scores = safe_log(source.prior @ encoder) + source.channel @ safe_log(decoder).T / beta
        encoder = normalised(np.exp(scores - scores.max(axis=1, keepdims=True)))
        return encoder, posterior_decoder(source, encoder)

    def advice(self) -> str:
        return " Raise max_cells to narrow it"
