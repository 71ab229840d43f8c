"""Prove the best offsets that a budget allows, taking up any better code that the search meets."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from deficiency._bottlenecks.ib.box_search import BoxSearch
from deficiency._bottlenecks.ib.certificate import Account, IbCertificate
from deficiency._bottlenecks.ib.columns import Columns
from deficiency._bottlenecks.ib.core import Core
from deficiency._bottlenecks.ib.simplex_search import SimplexSearch
from deficiency._core.bracket import REPORT, SolverError
from deficiency._core.cover import Batch, is_covered
from deficiency._core.labels import frozen
from deficiency._core.types import Array
from deficiency._numerics.search import Outcome

_MOST_REFUTATIONS = 200
# A search is checked at once if that takes at most this many operations, some 50 ms. A cell takes
# one for each entry of the table, and more for each number that describes it.
_CHECKED_AT_ONCE, _CHECK_PER_NUMBER = 10_000_000, 30
# Boxes keep the products of each row's entries, and so need few outputs.
_MOST_BOX_OUTPUTS, _MOST_BOX_PRODUCTS = 32, 40_000_000
# The share of the tolerance by which the offsets are lowered, to give the search room.
_SLACK = 0.7
# Each later stage aims to cost this many times the one before.
_GROWTH = 5
# The share of the gap that a stage aims to leave, before and after the growth is known.
_FIRST_STEPS, _BOLDEST_STEP = 0.8, 0.2
# A leap that fails leaves the rest of the budget for more stages.
_LEAP_SHARE = 0.75


def search_for(core: Core) -> type[BoxSearch] | type[SimplexSearch]:
    n_rows, width = core.rows.shape
    too_wide = width > _MOST_BOX_OUTPUTS or n_rows * width**2 > _MOST_BOX_PRODUCTS
    # Simplices have as many dimensions as there are rows, but their bound is the looser.
    few_rows = width > min(2 * n_rows, n_rows + 9)
    return SimplexSearch if too_wide or few_rows else BoxSearch


def attempt(
    core: Core, offsets: Array, beta: float, most_cells: int, report: Callable[[int], object]
) -> tuple[Outcome, Account | None]:
    """Try to show that `offsets` are feasible."""
    search = search_for(core)(core, offsets, beta)
    if not np.isfinite(search.domain.scores).all():  # The kernels' exp would read NaN as 0.
        return Outcome(False, 0), None
    check_cost = core.rows.size + _CHECK_PER_NUMBER * search.domain.whole.size
    outcome = search.run(most_cells, _CHECKED_AT_ONCE // check_cost, report)
    if not outcome.proved:
        return outcome, None
    if outcome.batches is not None and not is_covered(search.domain, outcome.batches):
        raise SolverError(f"the IB's search failed its check. {REPORT}")
    replay = partial(_replay, core, offsets, beta, most_cells)
    return outcome, Account(search.shape, replay, checked=outcome.batches is not None)


def _replay(core: Core, offsets: Array, beta: float, most_cells: int) -> Iterator[Batch]:
    return search_for(core)(core, offsets, beta).replay(most_cells)


class Stage(NamedTuple):
    slack: float
    cells: int


def _growth_rate(stages: list[Stage]) -> float:
    """p, where the cells have lately grown as slack to the power −p."""
    before, last = stages[-2:]
    return math.log(last.cells / before.cells) / math.log(before.slack / last.slack)


def cells_to_close(stages: list[Stage], slack: float) -> float:
    """An estimate that errs high, since the rate of growth falls as the peaks come apart."""
    if len(stages) < 2:
        return math.inf
    last, rate = stages[-1], max(_growth_rate(stages), 0.1)
    depth = math.log(last.slack / slack)
    if rate < 1:  # Only the cells around each peak are left, and each halving costs the same.
        return last.cells * (1 + 1.3 * rate * depth)
    return last.cells * math.exp(min(rate * depth, 100))


def _next_slack(stages: list[Stage], gap: float, least: float, most_cells: int) -> float | None:
    """The slack of the next stage, or None if the budget would not buy a smaller one."""
    if len(stages) < 2:
        return max(least, _FIRST_STEPS * gap)
    growth = 0.9 * most_cells / stages[-1].cells
    if growth < 1.2:
        return None
    if growth > 2 * _GROWTH:  # Keep most of the budget for the last stage.
        growth = min(_GROWTH, growth / _GROWTH)
    factor = growth ** (-1 / max(_growth_rate(stages), 0.1))
    # Tiny searches say little of the next one.
    boldest = _FIRST_STEPS if stages[-1].cells < 100 else _BOLDEST_STEP
    return max(least, max(factor, boldest) * gap)


class Prover:
    """Lowers the slack in stages, each proved in full, so that it can stop at any of them."""

    def __init__(
        self,
        columns: Columns,
        certificate: IbCertificate,
        known: float,
        report: Callable[[int], object],
    ) -> None:
        """`known` is the bound that `certificate` already gives on the core."""
        self.columns, self.report = columns, report
        self.certificate, self.known = certificate, known
        self.stages: list[Stage] = []
        self.refutations = 0

    @property
    def gap(self) -> float:
        return self.columns.value - self.known

    def least_slack(self, tol: float) -> float:
        height = self.columns.height
        return _SLACK * tol + (height if height > 0.2 * tol else 0)

    def _stage(self, slack: float, most_cells: int) -> tuple[bool, int]:
        """Whether the search came to an end, by a proof or a better code, and the cells spent."""
        columns = self.columns
        offsets = frozen(columns.offsets - slack)
        outcome, account = attempt(columns.core, offsets, columns.beta, most_cells, self.report)
        if outcome.proved:
            self.known = columns.value - slack
            self.stages.append(Stage(slack, outcome.cells))
            self.certificate = replace(
                self.certificate, offsets=offsets, cells=outcome.cells, account=account
            )
        elif outcome.refutation is not None and self.refutations < _MOST_REFUTATIONS:
            self.refutations += 1
            columns.add(columns.peaks(outcome.refutation[None])[0])
            columns.improve()
        else:
            return False, outcome.cells
        return True, outcome.cells

    def directly(self, tol: float, most_cells: int) -> int:
        """Aim at `tol` at once. Return the cells spent."""
        spent, ended = 0, True
        while ended and spent < most_cells and self.gap > 1.1 * self.least_slack(tol):
            ended, cells = self._stage(self.least_slack(tol), most_cells - spent)
            spent += cells
        return spent

    def in_stages(self, tol: float, most_cells: int) -> None:
        """Lower the slack step by step, with one leap to `tol` once that looks affordable."""
        ended, leapt = True, False
        while ended and most_cells > 0 and self.gap > 1.1 * (least := self.least_slack(tol)):
            if not leapt and cells_to_close(self.stages, least) <= most_cells:
                leapt = True
                most_cells -= self.directly(tol, int(_LEAP_SHARE * most_cells))
                continue
            slack = _next_slack(self.stages, self.gap, least, most_cells)
            if slack is None:
                break
            # A first stage that needs much of the budget shows that the search is hopeless.
            ended, cells = self._stage(slack, most_cells if self.stages else most_cells // 3)
            most_cells -= cells
