"""Say in sentences what was measured of a model that is, or is not, at its optimum."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from neural._validation.report import Validation

# A code's noise is scaled by 1 ± this, to find the slope at which it trades distortion for rate.
_NUDGE = 0.02
# A change of rate in nats that may be no more than rounding.
_LEAST_CHANGE = 1e-6
# A collapsed code has less than this rate in nats, and less than this share of I(X;Y).
_COLLAPSED_RATE, _COLLAPSED_SHARE = 0.01, 0.1
# A better β is sought by halving, until a collapsed code misses by this many tolerances.
_HALVINGS, _CLEAR_MARGIN = 10, 3


class Baseline(NamedTuple):
    """The value of a collapsed code, and the verdict's (reference, tolerance) at any β."""

    collapsed_value: float
    reference_at: Callable[[float], tuple[float, float]]


def _informative_beta(baseline: Baseline, beta: float) -> float | None:
    for halvings in range(1, _HALVINGS + 1) if beta else ():
        smaller = float(f"{min(beta, 1) / 2**halvings:.2g}")
        reference, tolerance = baseline.reference_at(smaller)
        if baseline.collapsed_value > reference + _CLEAR_MARGIN * tolerance:
            return smaller
    return None


def _shows_nothing(baseline: Baseline, beta: float) -> str:
    better = _informative_beta(baseline, beta)
    remedy = "Use a task with more information, or a smaller tolerance"
    if better is not None:
        remedy = f"Train and audit at β = {better:g}, where a collapsed code fails"
    return (
        f"At β = {beta:g} a collapsed code, which ignores its input, is within the tolerance, so "
        f"passing shows nothing. {remedy}."
    )


def _slope(with_noise: Callable[[float], tuple[float, float]]) -> float:
    """−d distortion / d rate, as the code's noise changes. At an optimum it is β."""
    (low, more), (high, less) = with_noise(1 - _NUDGE), with_noise(1 + _NUDGE)
    return (high - low) / (more - less) if abs(more - less) > _LEAST_CHANGE else math.nan


def diagnosed(
    report: Validation,
    baseline: Baseline,
    with_noise: Callable[[float], tuple[float, float]] | None,
) -> Validation:
    """The report with its `informative`, `effective_beta`, `finding` and `diagnosis`.

    `with_noise` gives the distortion and the rate once the code's noise is scaled by a factor.
    """
    beta, information = report.exact.beta, report.exact.sufficiency + report.exact.deficiency
    informative = baseline.collapsed_value > report.reference + report.tolerance
    collapsed = (
        report.rate < _COLLAPSED_RATE and report.sufficiency < _COLLAPSED_SHARE * information
    )
    if report.above_reference <= report.tolerance:
        finding = "sound" if informative else "undecided"
        sentences = ["The model is at its optimum."] if informative else []
    else:
        finding, seen = "undecided", "The model misses its optimum"
        if collapsed:
            finding, seen = "collapsed", f"The code has collapsed to {report.rate:.1g} nats"
        sentences = [
            f"{seen}. An audit cannot tell a wrong loss from training that has not converged: "
            "neural.check_loss tests the loss alone."
        ]
    if not informative:
        sentences.append(_shows_nothing(baseline, beta))
    return replace(
        report,
        informative=informative,
        effective_beta=math.nan if collapsed or with_noise is None else _slope(with_noise),
        finding=finding,
        diagnosis=tuple(sentences),
    )
