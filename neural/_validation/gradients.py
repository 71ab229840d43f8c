"""The β at which a code is stationary, under each training loop that might have made it.

At an optimum of loss + β · rate, no small change to the code helps: ∇loss + β ∇rate = 0. So

    β = −⟨∇loss, ∇rate⟩ / |∇rate|²

is the price at which the code was trained, and |∇loss + β ∇rate| / |β ∇rate| says how far it is
from stationary at a given β. The gradients are of the true expected loss, with the decoder held.
They are taken with respect to the code's own distribution, and not the network's weights, in
units of its Fisher information: a mean moves by one standard deviation. Near an optimum the
objective's curvature is about β times that information, so noisy directions count for little.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch import distributions as td

from neural._models import codes
from neural._models.bottleneck import Bottleneck
from neural._models.losses import expected_log_mean
from neural._validation.integrals import grouped_log_mean, quasi_normal, rates_on_nodes

# The codes that are decoded in all, and the least for each input.
_CODES, _LEAST_CODES = 2**17, 64


class Loop(NamedTuple):
    """A way to train: M, and the powers of the encoder's σ that the noise and the rate use."""

    n_samples: int | None
    noise_power: float = 1
    rate_power: float = 1


class Population(NamedTuple):
    """Weighted inputs, their targets, and the ways in which their codes may be changed.

    Attributes:
        weights: P(input), of shape (inputs,).
        targets: P(target given input), of shape (inputs, targets).
        log_likelihood: From the decoder's distribution to (samples, inputs, targets).
        basis: Functions of the input, (inputs, functions), orthonormal under `weights`.
    """

    weights: Tensor
    targets: Tensor
    log_likelihood: Callable[[Any], Tensor]
    basis: Tensor


class Gradients(NamedTuple):
    """A Gaussian code's have a row for the means and one for the variances; others, one row.

    `imbalance` is the evidence from the decoder. Scaling a coordinate of the code, and undoing that
    in the decoder's first layer, leaves the loss as it is. So at an optimum the rate is stationary
    under that change, whatever β and M are: against N(0, I), E μ² + E σ² = 1. This is how far that
    is from true, relative to the size of its terms.
    """

    loss: np.ndarray
    rate: np.ndarray
    imbalance: float = 0.0

    def beta(self, row: int) -> float:
        squares = float(self.rate[row] @ self.rate[row])
        return -float(self.loss[row] @ self.rate[row]) / squares if squares else math.nan

    def misfit(self, row: int, beta: float) -> float:
        """0 at a stationary point, and 1 if the loss does not pull against the rate at all."""
        pull = beta * self.rate[row]
        size = float(np.linalg.norm(pull))
        return float(np.linalg.norm(self.loss[row] + pull)) / size if size else math.inf


def _loss(logs: Tensor, population: Population, n_samples: int | None) -> Tensor:
    fits = grouped_log_mean(logs, n_samples)
    return -population.weights @ (population.targets * fits).sum(1)


def _noise(code: td.Distribution) -> Tensor:
    """Quasi-random N(0, I) as (samples, inputs, K), shuffled so that groups are independent."""
    n_inputs, size = code.batch_shape[0], code.event_shape.numel()
    count = max(_LEAST_CODES, 2 ** int(math.log2(max(1, _CODES / n_inputs))))
    half = quasi_normal(n_inputs * count // 2, size).reshape(n_inputs, -1, size)
    noise = torch.cat([half, -half], dim=1).transpose(0, 1)
    return noise[torch.randperm(count)].to(code.mean)


def _moved(code: Any, shift: Tensor, stretch: Tensor, power: float) -> td.Distribution:
    """The Gaussian code after a change to its means and scales, with σ raised to `power`."""
    factor = (stretch / math.sqrt(2)).exp()  # The Fisher information of log σ is 2.
    if isinstance(code, td.MultivariateNormal):
        mean = code.mean + torch.einsum("xij,xj->xi", code.scale_tril, shift)
        return td.MultivariateNormal(mean, scale_tril=code.scale_tril * factor[:, None])
    mean = code.mean + code.stddev * shift.reshape(code.mean.shape)
    scale = (code.stddev * factor.reshape(mean.shape)) ** power
    return td.Independent(td.Normal(mean, scale), len(code.event_shape))


def _gradient(value: Tensor, change: Tensor) -> np.ndarray:
    (found,) = torch.autograd.grad(value, change, retain_graph=True)
    return found.flatten(1).double().cpu().numpy()


def _imbalance(code: Any, weights: Tensor, loop: Loop) -> float:
    squares = weights @ code.mean.flatten(1).double().square()
    shortfall = 1 - weights @ code.variance.flatten(1).double() ** loop.rate_power
    slope = squares - shortfall * loop.rate_power / loop.noise_power
    return float(slope.norm() / torch.hypot(squares, shortfall).norm().clamp(min=1e-30))


def _of_gaussian(
    model: Bottleneck, code: Any, population: Population, loops: Sequence[Loop]
) -> dict[Loop, Gradients]:
    noise, basis = _noise(code), population.basis.to(code.mean)
    change = basis.new_zeros(2, basis.shape[1], noise.shape[-1], requires_grad=True)
    shift, stretch = basis @ change
    logs, rates = {}, {}
    for power in {loop.noise_power for loop in loops}:
        samples = codes.at_noise(_moved(code, shift, stretch, power), noise)
        logs[power] = population.log_likelihood(model.decode(samples))
    for power in {loop.rate_power for loop in loops}:
        moved = _moved(code, shift, stretch, power)
        equal = population.weights.new_full((len(noise),), 1 / len(noise))
        each = rates_on_nodes(model, moved, codes.at_noise(moved, noise), equal)
        rates[power] = _gradient(population.weights @ each, change)
    return {
        loop: Gradients(
            _gradient(_loss(logs[loop.noise_power], population, loop.n_samples), change),
            rates[loop.rate_power],
            _imbalance(code, population.weights, loop) if model.marginal is None else 0.0,
        )
        for loop in loops
    }


def _of_categorical(
    model: Bottleneck, code: Any, population: Population, loops: Sequence[Loop]
) -> dict[Loop, Gradients]:
    weights, basis = population.weights, population.basis
    start = codes.finite_log_weights(code).double()
    change = basis.new_zeros(1, basis.shape[1], start.shape[1], requires_grad=True)
    # The Fisher information of a logit is its probability. The floor keeps the change finite.
    log_weights = (start + basis @ change[0] * (-start.clamp(min=-40) / 2).exp()).log_softmax(1)
    if model.marginal is None:
        rates = codes.pooled_rate(log_weights, weights)
    else:
        rates = model.rate(type(code)(logits=log_weights))
    rate = _gradient(weights @ rates, change)
    logs = population.log_likelihood(model.decode(code.enumerate_support(expand=False))).double()
    found = {}
    for loop in loops:
        fits = expected_log_mean(log_weights.T[:, :, None], logs, loop.n_samples)
        loss = -weights @ (population.targets * fits).sum(1)
        found[loop] = Gradients(_gradient(loss, change), rate)
    return found


def gradients(
    model: Bottleneck, code: td.Distribution, population: Population, loops: Sequence[Loop]
) -> dict[Loop, Gradients]:
    """For each loop. It is empty unless the code is Gaussian or categorical."""
    with torch.enable_grad():
        if codes.is_finite(code):
            return _of_categorical(model, code, population, loops)
        return _of_gaussian(model, code, population, loops) if codes.is_gaussian(code) else {}
