"""From two arguments to a checked pair, and from a solver's fit to a bracket."""

from typing import Any, Literal

import numpy as np

from deficiency._certificates import comparison as bounds
from deficiency._checks import as_channel, as_prior, check_choice, check_size
from deficiency._labels import attach, axis_labels, reorder
from deficiency._results.bracket import rounded_down, warn_open
from deficiency._results.comparison import DecisionProblem, Deficiency, Pair
from deficiency._solvers.randomizers import Fit
from deficiency._types import Array, Side

_MOST_INPUT_CELLS = 100_000_000
_MOST_GIVEN_CELLS = 4_000_000
_MOST_OUTPUT_VOLUME = 30_000_000
_MOST_OUTPUT_CODES = 2_000


def checked_pair(
    given: Any, target: Any, prior: Any, side: Side, names: tuple[str, str] = ("given", "target")
) -> Pair:
    check_choice(side, "side", ("input", "output"))
    shared = 1 if side == "input" else 0
    given = reorder(given, shared, axis_labels(target, shared), *names)
    if hasattr(given, "shape") and hasattr(target, "shape"):
        _check_limits(given.shape, target.shape, side)  # Before anything is copied.
    first, second = as_channel(given, names[0]), as_channel(target, names[1])
    if first.shape[shared] != second.shape[shared]:
        other = "output" if side == "input" else "input"
        fits = first.shape[1 - shared] == second.shape[1 - shared]
        raise ValueError(
            f"side={side!r} needs the same number of {('rows', 'columns')[shared]}, but "
            f"{names[0]} has shape {first.shape} and {names[1]} has shape {second.shape}"
            + (f". These shapes fit side={other!r}" if fits else "")
        )
    _check_limits(first.shape, second.shape, side)
    labels = [axis_labels(target, 0), axis_labels(target, 1)]
    if labels[shared] is None:
        labels[shared] = axis_labels(given, shared)
    worst = isinstance(prior, str) and prior == "worst"
    weights = None if worst else as_prior(prior, len(second), labels[0], names[1])
    return Pair(first, second, weights, side, labels[0], labels[1], axis_labels(given, 1 - shared))


def _check_limits(given: tuple[int, ...], target: tuple[int, ...], side: Side) -> None:
    if len(given) != 2 or len(target) != 2:
        return
    x, y = target
    if side == "input" and given[1] == y:
        check_size("the input side", "|X|·(|Z| + 4|Y|)", x * (given[0] + 4 * y), _MOST_INPUT_CELLS)
        check_size("the input side", "|Z|·|Y|", given[0] * y, _MOST_GIVEN_CELLS)
    elif side == "output" and given[0] == x:
        check_size("the output side", "|X|·|Z|·|Y|", x * given[1] * y, _MOST_OUTPUT_VOLUME)
        check_size("the output side", "|Z|", given[1], _MOST_OUTPUT_CODES)


def bracket(
    pair: Pair, loss: Literal["kl", "le_cam"], fit: Fit, prior: Array | None, tol: float
) -> Deficiency:
    """`prior` is None for the worst case of the input side, which is its costliest row."""
    given, target, side, kl = pair.given, pair.target, pair.side, loss == "kl"
    approximation = bounds.simulate(given, fit.randomizer, side)
    by_row = bounds.row_losses(target, approximation, kl)
    if prior is None:
        prior = np.zeros(len(target))
        prior[by_row.argmax()] = 1
    upper = pair.total(by_row)
    shown_prior = attach(prior, pair.rows)
    certificate = attach(fit.certificate, pair.rows, pair.columns)
    task = None
    if not kl:
        earned = bounds.utilities(given, target, prior, fit.certificate, side)
        task = DecisionProblem(shown_prior, certificate, *earned)
    return Deficiency(
        lower=rounded_down(
            bounds.lower_bound(given, target, prior, fit.certificate, side, kl), upper
        ),
        upper=upper,
        tol=tol,
        unit="nats" if kl else "",
        loss=loss,
        randomizer=attach(fit.randomizer, *pair.randomizer_labels),
        approximation=attach(approximation, pair.rows, pair.columns),
        by_row=attach(by_row, pair.rows),
        prior=shown_prior,
        certificate=certificate,
        decision_problem=task,
        _pair=pair,
    )


def warned(found: Deficiency) -> Deficiency:
    if not found.converged:
        warn_open(f"the bracket is valid, but its gap {found.gap:.2g} exceeds tol={found.tol:g}")
    return found
