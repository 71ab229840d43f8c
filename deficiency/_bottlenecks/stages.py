"""Prove a code as near to optimal as a budget allows, taking up any better code that is met.

A stage claims that no code beats the present one by more than some slack. A search then proves
that, refutes it with a new code, or runs out of cells.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple, Protocol

from deficiency._core.cover import Outcome
from deficiency._core.types import Array

_MOST_REFUTATIONS = 200
# The share of the tolerance by which the offsets are lowered, to give the search room.
_SLACK = 0.7
# Each later stage aims to cost this many times the one before.
_GROWTH = 5
# The share of the gap that a stage aims to leave, before and after the growth is known.
_FIRST_STEPS, _BOLDEST_STEP = 0.8, 0.2
# A leap that fails leaves the rest of the budget for more stages.
_LEAP_SHARE = 0.75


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


class Candidate(Protocol):
    """The best code so far."""

    # The most by which any known new code could improve it.
    height: float

    @property
    def value(self) -> float: ...

    def take_up(self, row: Array) -> None:
        """Improve, given a decoder row that has refuted a claim."""


class Prover(ABC):
    def __init__(self, candidate: Candidate, known: float) -> None:
        """`known` is the lower bound that is proved already."""
        self.candidate, self.known = candidate, known
        self.stages: list[Stage] = []
        self.refutations = 0

    @abstractmethod
    def attempt(self, slack: float, most_cells: int) -> Outcome:
        """Search, and keep the certificate if the claim is proved."""

    @property
    def gap(self) -> float:
        return self.candidate.value - self.known

    def least_slack(self, tol: float) -> float:
        height = self.candidate.height
        return _SLACK * tol + (height if height > 0.2 * tol else 0)

    def first_slack(self, tol: float) -> float:
        return max(self.least_slack(tol), _FIRST_STEPS * self.gap)

    def _stage(self, slack: float, most_cells: int) -> tuple[bool, int]:
        """Whether the search came to an end, by a proof or a better code, and the cells spent."""
        outcome = self.attempt(slack, most_cells)
        if outcome.proved:
            self.known = self.candidate.value - slack
            self.stages.append(Stage(slack, outcome.cells))
        elif outcome.refutation is not None and self.refutations < _MOST_REFUTATIONS:
            self.refutations += 1
            self.candidate.take_up(outcome.refutation)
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
