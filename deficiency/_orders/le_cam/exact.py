"""Decide the Blackwell order exactly: solve in floats, round, and pivot where rounding fails."""

import numbers
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from deficiency._core.checks import check_choice, check_size
from deficiency._core.errors import InputError
from deficiency._core.fractions import DENOMINATORS
from deficiency._core.labels import as_pandas, attach, axis_labels, frozen, name_at, reorder
from deficiency._core.progress import progress_bar
from deficiency._core.types import Array, Side
from deficiency._numerics.pivoting import feasible
from deficiency._orders.le_cam.rational import ExactComparison, earnings, simulates
from deficiency._orders.loss import DecisionProblem
from deficiency._orders.pair import Pair, checked_pair

_MOST_ENTRIES = 1000
# A randomizer with at most this many entries is searched for a small common denominator.
_SEARCHED_ENTRIES, _SMALL, _SEARCHED_NODES = 40, 12, 100


def _fraction(value: Any, place: str) -> Fraction:
    if isinstance(value, numbers.Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    if isinstance(value, float | np.floating) and not float(value).is_integer():
        raise InputError(
            f"{place} is the float {value}, which need not be the number that was meant",
            "With exact=True give Fractions, counts, or text such as '1/5' or '0.2'",
        )
    try:
        return Fraction(value if isinstance(value, str | Decimal) else int(value))
    except (TypeError, ValueError, ArithmeticError):
        raise InputError(f"{place} is {value!r}, not a fraction such as '1/5'") from None


def _rational_channel(table: Any, name: str) -> Any:
    """Rows of whole numbers are counts. Any other row must sum to 1."""
    cells, labels = (
        np.array(as_pandas(table), dtype=object),
        [axis_labels(table, a) for a in (0, 1)],
    )
    if cells.ndim != 2 or cells.size == 0:
        raise InputError(f"{name} must be a non-empty matrix, but it has shape {cells.shape}")
    check_size("an exact verdict", f"the size of {name}", cells.size, _MOST_ENTRIES**2 // 4)
    for x, y in np.ndindex(cells.shape):
        place = f"{name}[{name_at(labels[0], x)!r}, {name_at(labels[1], y)!r}]"
        cells[x, y] = _fraction(cells[x, y], place)
        if cells[x, y] < 0:
            raise InputError(f"{place} is negative")
    counts = all(cell.denominator == 1 for cell in cells.flat)
    for x, total in enumerate(cells.sum(axis=1)):
        if total == 0 or (total != 1 and not counts):
            raise InputError(
                f"{name} row {name_at(labels[0], x)!r} sums to {total}, not 1",
                "Write its entries as exact fractions, or give counts",
            )
        cells[x] /= total
    return attach(cells, *labels)


def _rational_pair(given: Any, target: Any, side: Side) -> Pair:
    check_choice(side, "side", ("input", "output"))
    given, target = _rational_channel(given, "given"), _rational_channel(target, "target")
    pair, shared = checked_pair(given, target, "worst", side), int(side == "input")
    size = pair.target.size + int(np.prod(pair.randomizer_shape))
    check_size("an exact verdict", "the entries of target and the randomizer", size, _MOST_ENTRIES)
    given = reorder(given, shared, axis_labels(target, shared), "given", "target")
    return pair._replace(given=frozen(np.array(given)), target=frozen(np.array(target)))


def _equations(pair: Pair) -> tuple[Any, Any]:
    """A and b for a flattened randomizer: the entries of `target`, and then each row's sum."""
    height, width = pair.randomizer_shape
    each_row, each_column = np.eye(height, dtype=object), np.eye(width, dtype=object)
    parts = (each_row, pair.given.T) if pair.side == "input" else (pair.given, each_column)
    matrix = np.vstack([np.kron(*parts), np.kron(each_row, np.ones(width, dtype=object))])
    return matrix, np.concatenate([pair.target.ravel(), np.ones(height, dtype=object)])


def _in_floats(matrix: Array, goal: Array, n_cells: int) -> tuple[Array, Array]:
    """A vertex with the least total shortfall, and its dual: the stakes of a decision problem."""
    from scipy.optimize import linprog

    n_variables, shortfalls = matrix.shape[1], np.eye(len(matrix), n_cells)
    columns, costs = np.hstack([matrix, shortfalls]), np.repeat([0, 1], [n_variables, n_cells])
    rows = -columns[:n_cells], -goal[:n_cells], columns[n_cells:], goal[n_cells:]
    found = linprog(costs, *rows, method="highs-ds")
    if not found.success:
        return np.zeros(n_variables), np.zeros(n_cells)
    return found.x[:n_variables], -found.ineqlin.marginals


def _plainest_stakes(pair: Pair, stakes: Any) -> Any:
    """The coarsest rounding of `stakes` at which `target` still earns more, or None."""
    stakes = stakes - stakes.min(axis=1, keepdims=True)
    if (top := stakes.max()) == 0:
        return None
    rounded = np.frompyfunc(
        lambda stake, steps: round(Fraction(stake) / Fraction(top) * steps), 2, 1
    )
    for candidate in (rounded(stakes, steps) for steps in DENOMINATORS):
        own, rival = earnings(pair, candidate)
        if own > rival:
            return candidate
    return None


def _refuted(pair: Pair, stakes: Any) -> ExactComparison:
    stakes = (stakes - stakes.min(axis=1, keepdims=True)) * Fraction(1)
    peaks = stakes.max(axis=1)
    prior, utility = peaks / peaks.sum(), stakes / np.where(peaks > 0, peaks, 1)[:, None]
    task = DecisionProblem(
        attach(prior, pair.rows),
        attach(utility, pair.rows, pair.columns),
        *earnings(pair, prior[:, None] * utility),
    )
    return ExactComparison(False, None, task, pair)


def _plainest_randomizer(pair: Pair, found: Any, matrix: Array, goal: Array) -> Any:
    """One with a smaller common denominator than `found`, if a short integer search meets it."""
    from scipy.optimize import milp

    if found.size > _SEARCHED_ENTRIES or np.linalg.matrix_rank(matrix) == found.size:
        return found
    largest = max(entry.denominator for entry in found.flat)
    for steps in range(1, min(largest, _SMALL + 1)):
        equations, options = (matrix, steps * goal, steps * goal), {"node_limit": _SEARCHED_NODES}
        whole = milp(np.zeros(found.size), integrality=1, constraints=equations, options=options).x
        if whole is not None:
            candidate = np.array([Fraction(round(n), steps) for n in whole]).reshape(found.shape)
            if simulates(pair, candidate):
                return candidate
    return found


def exact_order(given: Any, target: Any, side: Side, progress: bool) -> ExactComparison:
    pair = _rational_pair(given, target, side)
    (matrix, goal), cells = _equations(pair), pair.target.size
    floats = matrix.astype(float), goal.astype(float)
    guess, stakes = _in_floats(*floats, cells)
    if (plain := _plainest_stakes(pair, stakes.reshape(pair.target.shape))) is not None:
        return _refuted(pair, plain)
    order = np.argsort(-guess, kind="stable")
    with progress_bar("Exact verdict", progress, unit="pivots") as advance:
        solution, refutation = feasible(matrix[:, order], goal, advance)
    if solution is None:
        stakes = refutation[:cells].reshape(pair.target.shape)
        plain = _plainest_stakes(pair, stakes)
        return _refuted(pair, stakes if plain is None else plain)
    randomizer = solution[np.argsort(order)].reshape(pair.randomizer_shape)
    randomizer = _plainest_randomizer(pair, randomizer, *floats)
    return ExactComparison(True, attach(randomizer, *pair.randomizer_labels), None, pair)
