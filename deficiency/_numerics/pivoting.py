"""Solve A x = b, x ≥ 0 exactly, or prove that nothing does, by pivoting on whole numbers."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np


class Feasibility(NamedTuple):
    """A solution x or else, by Farkas's lemma, a refutation y with y A ≤ 0 and y b > 0."""

    solution: Any = None
    refutation: Any = None


class _Tableau:
    """The rows [A, I, b], each scaled to whole numbers. The middle records how a row was made."""

    def __init__(self, matrix: Any, goal: Any, report: Callable[[int], object]) -> None:
        self.n_variables, self.report = matrix.shape[1], report
        rows = np.hstack([matrix, np.eye(len(matrix), dtype=object), goal[:, None]])
        for row in rows:
            scale = math.lcm(*(entry.denominator for entry in row))
            row[:] = [entry.numerator * (scale // entry.denominator) for entry in row]
        self.rows = rows
        # The row that defines each basic variable.
        self.basis: dict[int, int] = {}

    def pivot(self, row: int, variable: int) -> None:
        rows = self.rows
        if rows[row, variable] < 0:
            rows[row] = -rows[row]
        for other in np.flatnonzero(rows[:, variable]):
            if other != row:
                mixed = rows[row, variable] * rows[other] - rows[other, variable] * rows[row]
                rows[other] = mixed // math.gcd(*mixed)
        self.basis[variable] = row
        self.report(1)

    def refutation(self, row: int) -> Feasibility:
        sign = 1 if self.rows[row, -1] > 0 else -1
        return Feasibility(refutation=sign * self.rows[row, self.n_variables : -1])

    def solution(self) -> Feasibility:
        values = np.full(self.n_variables, Fraction(0))
        for variable, row in self.basis.items():
            values[variable] = Fraction(self.rows[row, -1], self.rows[row, variable])
        return Feasibility(solution=values)


def feasible(matrix: Any, goal: Any, report: Callable[[int], object] = int) -> Feasibility:
    """For arrays of Fractions. It is quickest if the columns of a likely basis come first.

    `report` is told of each pivot.
    """
    tableau, unused = _Tableau(matrix, goal, report), list(range(len(matrix)))
    rows = tableau.rows
    for variable in range(tableau.n_variables):
        if (row := next((row for row in unused if rows[row, variable]), None)) is not None:
            tableau.pivot(row, variable)
            unused.remove(row)
    for row in unused:
        if rows[row, -1]:
            return tableau.refutation(row)
    # The dual simplex method. Taking the least index each time is Bland's rule, which cannot cycle.
    while negative := [variable for variable, row in tableau.basis.items() if rows[row, -1] < 0]:
        row = tableau.basis.pop(min(negative))
        helpful = np.flatnonzero(rows[row, : tableau.n_variables] < 0)
        if len(helpful) == 0:
            return tableau.refutation(row)
        tableau.pivot(row, int(helpful[0]))
    return tableau.solution()
