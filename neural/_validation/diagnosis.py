"""Say in sentences why a model is, or is not, at its optimum."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from torch import distributions as td

from neural._validation.gradients import Population
from neural._validation.hypotheses import Hypothesis, hypotheses
from neural._validation.report import Validation

# A hypothesis fits the gradients if its cost is below this.
_FITS = 16
# A fault is named only if it fits, and costs this much less than the claimed loop.
_CLEARLY_BETTER = 16
# Two faults whose costs are this close are both named, and the finding is "undecided".
_TIE = 1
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


def _objective(count: int | None) -> str:
    if count == 1:
        return "the VIB (objective='vib')"
    return f"the VDB with M = {count or '∞'} (n_samples={count})"


def _explanation(hypothesis: Hypothesis, report: Validation, size: int) -> str:
    """What is wrong if the hypothesis is right, as a clause."""
    beta, count = report.exact.beta, hypothesis.loop.n_samples
    other = f"it fits {_objective(count)}, and not {_objective(report.n_samples)} as claimed"
    clause = {
        "other objective": other,
        "other beta": (
            f"it was trained at about β = {hypothesis.beta:.2g}, and not {beta:g}: check the "
            "units of the loss and the rate, and how each is summed or averaged"
        ),
        "averaged rate": (
            f"it was trained at about β = {hypothesis.beta:.2g}, which is {beta:g} over the code's "
            f"{size} dimensions: the KL is averaged over them, where it should be summed"
        ),
        "variance as deviation": (
            "the variance is used as a standard deviation: the noise should be multiplied by "
            "exp(log_variance / 2), the square root of the variance that the KL uses"
        ),
    }[hypothesis.fault]
    return clause if count == report.n_samples or clause == other else f"{clause}; and {other}"


def _named(claimed: Hypothesis, others: list[Hypothesis]) -> list[Hypothesis]:
    """The best hypothesis of each fault that clearly beats the claimed loop, and ties for first."""
    ranked = sorted(others, key=lambda each: each.cost)
    if not ranked[0].cost < min(_FITS, claimed.cost - _CLEARLY_BETTER):
        return []
    best: dict[str, Hypothesis] = {}
    for each in ranked:
        if each.cost <= ranked[0].cost + _TIE:
            best.setdefault(each.fault, each)
    return list(best.values())


def _without_a_fault(report: Validation, claimed: Hypothesis | None) -> tuple[str, str]:
    if report.above_reference <= report.tolerance:
        return "sound", "The model is at its optimum, and no fault in its training is seen."
    if claimed is None:
        return "undecided", "The model misses its optimum. Its gradients cannot say why."
    # On the way to an optimum, the loss still asks for a code that carries more.
    on_its_way = claimed.gradients.beta(0) > 0 and report.sufficiency > 0
    if claimed.cost < _FITS or on_its_way:
        return "undertrained", (
            "The model looks undertrained: it misses its optimum, and no faulty loop explains it "
            "better than the claimed one. Try more steps, a step size that falls, more data, or "
            "another start."
        )
    return "undecided", (
        "The evidence does not decide: the model fits none of the loops that were tried. Either "
        "training has barely begun, or it minimised another loss."
    )


def diagnosed(
    report: Validation, code: td.Distribution, population: Population, baseline: Baseline
) -> Validation:
    """The report with its `informative`, `effective_beta`, `finding` and `diagnosis`."""
    beta, information = report.exact.beta, report.exact.sufficiency + report.exact.deficiency
    informative = baseline.collapsed_value > report.reference + report.tolerance
    collapsed = (
        report.rate < _COLLAPSED_RATE and report.sufficiency < _COLLAPSED_SHARE * information
    )
    listed = []
    if not collapsed and math.isfinite(report.value):
        listed = hypotheses(report.model, code, population, beta, report.n_samples)
    claimed = listed[0] if listed else None
    named = _named(listed[0], listed[1:]) if listed and beta else []
    clauses = [_explanation(each, report, code.event_shape.numel()) for each in named]
    if collapsed and informative:
        finding = "collapsed"
        sentence = (
            f"The code has collapsed: its rate is {report.rate:.1g} nats, and it ignores its "
            "input. The KL may be summed over the batch while the loss is averaged, β may be "
            "larger than claimed, or training may have barely begun."
        )
    elif len(named) == 1:
        finding, sentence = named[0].fault, f"The model's gradients say that {clauses[0]}."
    elif named:
        finding = "undecided"
        sentence = f"The evidence does not decide. Either {'. Or '.join(clauses)}."
    else:
        finding, sentence = _without_a_fault(report, claimed)
    sentences = [sentence]
    if not informative:
        sentences.append(_shows_nothing(baseline, beta))
        if finding == "sound":
            finding, sentences = "undecided", sentences[1:]
    return replace(
        report,
        informative=informative,
        effective_beta=(named or listed)[0].beta if listed else math.nan,
        finding=finding,
        diagnosis=tuple(sentences),
    )
