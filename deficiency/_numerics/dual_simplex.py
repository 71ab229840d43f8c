"""Many tiny linear programs: the least c·x with A x ≥ b and x ≥ 0, for costs c ≥ 0.

At x = 0 no cost can be lowered, so the dual simplex method starts there, and mends the most
violated constraint at each pivot. It only proposes: its callers' certificates judge the result.
"""

import numpy as np

from deficiency._core.types import Array, Indices
from deficiency._numerics.compilation import bare, kernel
from deficiency._numerics.lanes import each

_LEAST_PIVOT, _ROUNDING = 1e-9, 1e-13
# Costs are raised by about this much, each differently, so that ties do not make the method cycle.
_NUDGE = 1e-11


@bare
def _exchange(table: Array, row: int, column: int) -> None:
    """Solve a row's equation for a column's variable, and put that into the other rows."""
    inverse = 1 / table[row, column]
    table[row, column] = -1.0
    for j in each(table.shape[1]):
        table[row, j] *= -inverse
    for i in range(len(table)):
        if i != row and table[i, column] != 0:
            factor, table[i, column] = table[i, column], 0.0
            for j in each(table.shape[1]):
                table[i, j] += factor * table[row, j]


@kernel(compiling=1, foreseen=lambda tables, _: 1e-6 * tables.size)
def _pivot(tables: Array, names: Indices) -> None:
    """A row gives a variable from the columns' and a constant, and the last row gives the cost.

    `names` has the variable of each column, and then of each row.
    """
    n_rows, n_columns = tables.shape[1] - 1, tables.shape[2] - 1
    for k in range(len(tables)):
        table = tables[k]
        for _ in range(10 * n_rows):
            row, column, least = 0, -1, np.inf
            for i in range(n_rows):
                row = i if table[i, -1] < table[row, -1] else row
            for j in range(n_columns if table[row, -1] < -_ROUNDING else 0):
                if table[row, j] > _LEAST_PIVOT and table[-1, j] < least * table[row, j]:
                    column, least = j, table[-1, j] / table[row, j]
            if column < 0:
                break
            _exchange(table, row, column)
            names[k, column], names[k, n_columns + row] = (
                names[k, n_columns + row],
                names[k, column],
            )


def solve(matrices: Array, bounds: Array, costs: Array) -> tuple[Array, Array]:
    """x, and the constraints' multipliers, for each program along the first axis."""
    count, n_rows, n_columns = matrices.shape
    tables = np.zeros((count, n_rows + 1, n_columns + 1))
    tables[:, :-1, :-1], tables[:, :-1, -1] = matrices, -bounds
    tables[:, -1, :-1] = costs + _NUDGE * np.sqrt(np.linspace(1, 3, n_columns))
    names = np.tile(np.arange(n_columns + n_rows), (count, 1))
    _pivot(tables, names)
    values, prices = np.zeros((2, *names.shape))
    np.put_along_axis(values, names[:, n_columns:], tables[:, :-1, -1], axis=1)
    np.put_along_axis(prices, names[:, :n_columns], tables[:, -1, :-1], axis=1)
    return values[:, :n_columns].clip(min=0), prices[:, n_columns:].clip(min=0)
