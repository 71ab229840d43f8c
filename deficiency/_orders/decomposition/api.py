"""`partial_information`."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from deficiency._core.bracket import REPORT, SolverError, warned
from deficiency._core.checks import as_number, as_weights, check_choice, check_size
from deficiency._core.errors import InputError
from deficiency._core.labels import frozen
from deficiency._core.progress import progress_bar
from deficiency._core.types import Array
from deficiency._orders.decomposition.broja import best_coupling
from deficiency._orders.decomposition.certificate import (
    Coupling,
    Decomposition,
    Deficiencies,
    Evidence,
    Part,
    comparison,
)
from deficiency._orders.kl.solve import solve as solve_kl
from deficiency._orders.pair import MOST_OUTPUT_CODES, checked_pair
from deficiency._orders.result import Deficiency

_MOST_MARGINAL_CELLS, _MOST_CELLS = 5000, 2_000_000


def _check_limits(shape: tuple[int, ...], measure: str) -> None:
    if len(shape) == 3:
        y, z, s = shape
        check_size("a decomposition", "|S|·(|Y| + |Z|)", s * (y + z), _MOST_MARGINAL_CELLS)
        check_size("a decomposition", "|Y|·|Z|·|S|", y * z * s, _MOST_CELLS)
        if measure == "output":
            remedy = "Merge some of its values, or use measure='broja' or 'input'"
            check_size(
                "measure='output'", "the larger source", max(y, z), MOST_OUTPUT_CODES, remedy
            )


def _checked_joint(joint: Any, measure: str) -> Array:
    _check_limits(getattr(joint, "shape", ()), measure)
    values = as_weights(joint, "joint", 3)
    _check_limits(values.shape, measure)
    if not values.any():
        raise InputError("joint holds only zeros", "Give probabilities or counts")
    values /= values.max()
    return frozen(values / values.sum())


def _deficiency(joint: Array, measure: Any, tol: float, progress: bool) -> Deficiency:
    pair = checked_pair(*comparison(joint, measure), measure)
    return solve_kl(pair, tol, progress)


def partial_information(
    joint: ArrayLike, *, measure: str = "broja", tol: float = 1e-8, progress: bool = True
) -> Decomposition:
    """Split what sources Y and Z tell about a target S into unique, shared and synergistic parts.

    Size limits: |S|·(|Y| + |Z|) ≤ 5,000 and |Y|·|Z|·|S| ≤ 2e6. With `measure="output"`, also
    |Y| ≤ 2,000 and |Z| ≤ 2,000.

    Args:
        joint: `joint[y, z, s]`, as probabilities or counts.
        measure: `"broja"` takes Y's unique information to be the least I(S;Y|Z) over joints that
            keep P(y, s) and P(z, s). `"output"` and `"input"` build it from that side's KL
            deficiency of each source for the other.
        tol: The widest acceptable bracket on each part.
        progress: Show a bar on a terminal when the work takes more than a second.

    Examples:
        >>> import deficiency as dfc
        >>> exclusive_or = [[[1, 0], [0, 1]], [[0, 1], [1, 0]]]
        >>> round(dfc.partial_information(exclusive_or).in_bits().synergy.value, 6)
        1.0
    """
    check_choice(measure, "measure", ("broja", "output", "input"))
    values, tol = _checked_joint(joint, measure), as_number(tol, "tol", positive=True)
    proof: Coupling | Deficiencies
    if measure == "broja":
        with progress_bar("Decomposing", progress, total=1) as advance:
            proof = Coupling(*map(frozen, best_coupling(values, tol, advance)))
    else:
        proof = Deficiencies(
            *(_deficiency(j, measure, tol, progress) for j in (values, np.swapaxes(values, 0, 1)))
        )
    evidence = Evidence(values, measure, proof)
    if (brackets := evidence.brackets()) is None:
        raise SolverError(f"a bound on the shared information contradicts its witness. {REPORT}")
    first, second, shared, synergy = (
        Part(lower=lower, upper=upper, tol=tol, name=name, _evidence=evidence)
        for name, (lower, upper) in brackets.items()
    )
    return Decomposition((first, second), warned(shared), synergy)
