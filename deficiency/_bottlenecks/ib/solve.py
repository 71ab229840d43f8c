"""The IB at each β: column generation for the encoder, and a search for the proof."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from deficiency._bottlenecks.curve import Transition
from deficiency._bottlenecks.family import Family
from deficiency._bottlenecks.ib.certificate import (
    Chain,
    IbCertificate,
    IbProblem,
    chain_betas,
    chain_parts,
)
from deficiency._bottlenecks.ib.columns import Columns
from deficiency._bottlenecks.ib.proof import IbProver, search_for
from deficiency._bottlenecks.ib.transitions import locate
from deficiency._bottlenecks.point import BottleneckPoint, Line
from deficiency._bottlenecks.problem import Code
from deficiency._bottlenecks.source import Source, posterior_decoder
from deficiency._bottlenecks.stages import cells_to_close
from deficiency._core.checks import as_count
from deficiency._core.information import normalised, safe_log
from deficiency._core.labels import frozen
from deficiency._core.types import Array

# The default budget of a search, in the units of `Search.cost`: some 13 s on two slow cores.
_BUDGET = 12e9
# The cost, in those units, of a unit of `Columns.work`.
_WORK_COST = 0.09
# The first try aims at the tolerance with this share of the budget. Most problems end there.
_FIRST_SHARE = 1 / 10
# A point that may settle for less gives up the tolerance sooner.
_FIRST_SHARE_WITH_FALLBACK = 1 / 200
# The chain rule beats a search only in many dimensions, and splits at most this many outputs.
_LEAST_CHAINED, _MOST_CHAINED = 7, 100
# The lossless code has a column for each distinct row, and is built only up to this size.
_MOST_LOSSLESS_CELLS = 60_000_000
# A larger budget is advised if this many times the present one would close or halve a gap.
_ADVISED_GROWTH = 30
_SMALL_TABLE = 40


def usually_closes(shape: tuple[int, ...]) -> bool:
    rows, outputs = shape
    short, long = sorted(shape)
    return short <= 3 or long <= 10 or (outputs <= 6 and rows <= 64) or (rows <= 5 and long <= 64)


class Ib(Family):
    def __init__(
        self,
        source: Source,
        tol: float,
        max_cells: int | None = None,
        share: float = 1.0,
        fallback_tol: float = 0.0,
    ) -> None:
        """Each β gets `share` of the default budget, unless the problem usually closes.

        A point that does not close to `tol` at the first try settles for `fallback_tol`.
        """
        self.problem: IbProblem = IbProblem(source)
        self.source, self.core = source, self.problem.core
        self.tol, self.fallback_tol, self.share = tol, max(tol, fallback_tol), share
        if max_cells is None:
            budget = _BUDGET * (1 if usually_closes(self.core.rows.shape) else share)
            self.cells = int(budget / search_for(self.core).cell_cost(self.core))
        else:
            self.cells = as_count(max_cells, "max_cells", least=0)
        self.worth_threads = self.core.rows.size > _SMALL_TABLE
        self._worth_more = False

    def _plain_encoder(self, beta: float) -> Array | None:
        """The constant or the lossless code, where it needs no search to be near enough."""
        core, n_rows = self.core, len(self.source.channel)
        if beta >= core.share * core.contraction or len(core.rows) == 1:
            return np.ones((n_rows, 1))
        if beta < self._least_beta and n_rows * len(core.rows) <= _MOST_LOSSLESS_CELLS:
            encoder = np.zeros((n_rows, len(core.rows)))
            encoder[np.arange(n_rows), core.origin] = 1
            return encoder
        return None

    @property
    def _least_beta(self) -> float:
        return 1e-3 * min(self.tol, 1e-2 * self.core.share)

    def _columns(self, beta: float, neighbours: Sequence[Array] = ()) -> Columns:
        share = self.core.share
        columns = Columns(
            self.core, max(beta, self._least_beta) / share, min(self.tol / share, 1e-2)
        )
        joint = self.source.prior[:, None] * self.core.rows[self.core.origin]
        columns.solve([normalised(encoder.T @ joint + 1e-300) for encoder in neighbours])
        return columns

    def _code(self, encoder: Array) -> Code:
        return self.problem.code(encoder, posterior_decoder(self.source, encoder))

    def draft(self, beta: float, neighbours: Sequence[Array] = ()) -> Code | None:
        if self._plain_encoder(beta) is not None:
            return None
        return self._code(self._columns(beta, neighbours).encoder()[self.core.origin])

    def best_use(self, encoder: Array) -> tuple[Code, float]:
        return self._code(encoder), 0.0

    def transitions(self, points: Sequence[BottleneckPoint]) -> tuple[Transition, ...]:
        return locate(self.core, points)

    def certified(
        self, beta: float, neighbours: Sequence[Array] = ()
    ) -> tuple[Array, IbCertificate]:
        encoder, certificate = self._plain_encoder(beta), IbCertificate(beta)
        if encoder is None:
            columns = self._columns(beta, neighbours)
            if beta >= self._least_beta:  # Offsets found at another β prove nothing at this one.
                certificate = self._proof(beta, columns)
            encoder = columns.encoder()[self.core.origin]
        return encoder, certificate

    def solve(self, beta: float) -> tuple[Code, Line]:
        return self.solve_near(beta, ())

    def solve_near(self, beta: float, neighbours: Sequence[Array]) -> tuple[Code, Line]:
        encoder, certificate = self.certified(beta, neighbours)
        return self._code(encoder), Line(certificate, certificate.bound(self.problem))

    def _proof(self, beta: float, columns: Columns) -> IbCertificate:
        share, fallback = self.core.share, max(self.fallback_tol / self.core.share, columns.tol)

        def prover(certificate: IbCertificate) -> IbProver:
            known = certificate.bound(self.problem) / share
            return IbProver(columns, certificate, known, lambda n: self.report(n / self.cells))

        found, spent = prover(IbCertificate(beta)), 0
        if not (usually_closes(self.core.rows.shape) or found.can_narrow(fallback, self.cells)):
            return replace(found.certificate, chain=self._chain(beta, len(columns.codes) == 1))
        if fallback > columns.tol:
            spent = found.directly(columns.tol, math.ceil(self.cells * _FIRST_SHARE_WITH_FALLBACK))
        spent += found.directly(fallback, math.ceil(self.cells * _FIRST_SHARE))
        if found.gap > fallback and (chain := self._chain(beta, len(columns.codes) == 1)):
            found = prover(replace(found.certificate, chain=chain))
        if not usually_closes(self.core.rows.shape):  # The encoder's time comes out of the budget.
            spent += int(self.cells * min(columns.work * _WORK_COST / _BUDGET, 0.4))
        found.in_stages(fallback, self.cells - spent)
        if found.gap > fallback and columns.height < found.gap / 4:
            wanted = max(found.gap / 2, fallback)
            reachable = cells_to_close(found.stages, wanted) <= _ADVISED_GROWTH * self.cells
            self._worth_more |= reachable or usually_closes(self.core.rows.shape)
        return found.certificate

    def _chain(self, beta: float, may_close: bool) -> Chain | None:
        """Split the outputs into three groups, whose smaller problems the search can close."""
        source, width = self.source, self.source.channel.shape[1]
        if min(self.core.rows.shape) < _LEAST_CHAINED or width > _MOST_CHAINED or not self.cells:
            return None
        groups = np.arange(width) * 3 // width
        parts = [part for _, part in chain_parts(source, groups)]
        inner = beta * min(max(1 - parts[0].information / max(source.information, 1e-300), 0), 1)
        tol = self.tol / 2 if may_close else max(self.tol, 0.01 * source.information)
        solvers = (Ib(part, tol, share=self.share / 12) for part in parts)
        betas = chain_betas(beta, inner, len(parts))
        certificates = (solver.certified(b)[1] for solver, b in zip(solvers, betas, strict=True))
        return Chain(frozen(groups), inner, tuple(certificates))

    def local_step(self, beta: float, encoder: Array, decoder: Array) -> tuple[Array, Array]:
        """Blahut and Arimoto's update."""
        source = self.source
        scores = safe_log(source.prior @ encoder) + source.channel @ safe_log(decoder).T / beta
        encoder = normalised(np.exp(scores - scores.max(axis=1, keepdims=True)))
        return encoder, posterior_decoder(source, encoder)

    def advice(self) -> str:
        return f" Raise `max_cells` above {self.cells:,} to narrow it" if self._worth_more else ""
