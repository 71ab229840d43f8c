"""Hypotheses about how a model was trained, each with a cost: how badly its gradients fit.

A cost is a sum of squared deviations, each divided by its usual size in a correct loop that has
converged. Those sizes come from `examples/benchmarks/planted_bugs.py`, on other seeds than it
reports. A cost ranks hypotheses; it is not a probability.
"""

import math
from typing import NamedTuple

from torch import distributions as td

from neural._models import codes
from neural._models.bottleneck import Bottleneck
from neural._validation.gradients import Gradients, Loop, Population, gradients

_OTHER_SAMPLES = (1, 2, 4, 8, 16, 32, None)
# The usual size of each deviation. `Gradients` defines the terms.
_LOG_RATIO = 0.12  # log(β from the variances / true β)
_MISFIT = 0.3  # The variances' misfit.
_MEANS_ERROR = 0.5  # |β from the means / true β − 1|
_IMBALANCE = 0.25
# The means follow the noise of the labels and of the last steps, so their evidence is capped.
_MOST_MEANS_ERROR = 1.5
# What is added for a β that is free to fit the gradients, and for two faults at once.
_FREE_BETA, _SECOND_FAULT = 6, 4


class Hypothesis(NamedTuple):
    """`fault` is one of `Validation.finding`'s values, or `""` for the loop that was claimed."""

    fault: str
    loop: Loop
    gradients: Gradients
    cost: float

    @property
    def beta(self) -> float:
        """From a Gaussian code's variances, which depend far less on noise than its means do."""
        return self.gradients.beta(-1)


def _cost(found: Gradients, beta: float) -> float:
    if not (beta > 0 and found.beta(-1) > 0):
        return math.inf
    deviations = [
        math.log(found.beta(-1) / beta) / _LOG_RATIO,
        found.misfit(-1, beta) / _MISFIT,
        found.imbalance / _IMBALANCE,
    ]
    if len(found.loss) > 1:
        deviations.append(min(_MOST_MEANS_ERROR, abs(found.beta(0) / beta - 1)) / _MEANS_ERROR)
    return sum(each**2 for each in deviations)


def hypotheses(
    model: Bottleneck, code: td.Distribution, population: Population, beta: float, m: int | None
) -> list[Hypothesis]:
    """The claimed loop, and then the others. There are none unless the code's kind is known."""
    candidates = [("", Loop(m), beta)]
    candidates += [("other objective", Loop(other), beta) for other in _OTHER_SAMPLES if other != m]
    size = code.event_shape.numel()
    # Most hand-written loops are VIBs, so each fault is also tried with one sample.
    for count in dict.fromkeys((m, 1)):
        if codes.is_gaussian(code) and size > 1:
            candidates.append(("averaged rate", Loop(count), beta / size))
        if codes.diagonal_gaussian(code) is not None:
            # The spread may have been declared as the KL reads it, or as the noise does.
            candidates.append(("variance as deviation", Loop(count, noise_power=2), beta))
            candidates.append(("variance as deviation", Loop(count, rate_power=0.5), beta))
    found = gradients(
        model, code, population, list(dict.fromkeys(loop for _, loop, _ in candidates))
    )
    if not found:
        return []
    listed = []
    for fault, loop, price in candidates:
        two_faults = fault != "other objective" and loop.n_samples != m
        cost = _cost(found[loop], price) + two_faults * _SECOND_FAULT
        listed.append(Hypothesis(fault, loop, found[loop], cost))
    claimed = found[Loop(m)]
    free = Hypothesis("other beta", Loop(m), claimed, _cost(claimed, claimed.beta(-1)) + _FREE_BETA)
    return [*listed, free]
