"""A network's true deficiency and rate on a finite set of inputs: sums, quadrature or sampling."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch import distributions as td

import deficiency as dfc
from neural._measures.information import log_densities
from neural._models import codes, marginals
from neural._models.bottleneck import Bottleneck
from neural._models.losses import expected_log_mean

# Trapezoid nodes per axis of a standard Gaussian on ±6, by the dimension of the code.
_GRID = {1: 601, 2: 45}
_REPLICATES, _DRAWS = 6, 1024


class Integrals(NamedTuple):
    """`deficiency` is at the given M, and `limit` at M = ∞. The arrays have an entry an input."""

    deficiency: float
    limit: float
    true_rate: float
    losses: np.ndarray
    rates: np.ndarray
    standard_error: float = 0.0


def _stochastic(logits: Tensor) -> np.ndarray:
    return logits.double().softmax(-1).cpu().numpy()


def finite_matrices(model: Bottleneck, code: Any) -> tuple[np.ndarray, np.ndarray]:
    prediction: Any = model.decode(code.enumerate_support(expand=False))
    return _stochastic(code.logits), _stochastic(prediction.logits[:, 0])


def by_summation(
    model: Bottleneck, code: td.Distribution, channel: np.ndarray, prior: np.ndarray, m: int | None
) -> Integrals:
    encoder, decoder = finite_matrices(model, code)
    at_m, limit = (
        dfc.bottleneck_objective(channel, prior, encoder, decoder, beta=0, n_samples=count)
        for count in (m, None)
    )
    log_weights, logs = (torch.tensor(each).clamp(min=1e-300).log() for each in (encoder, decoder))
    fits = torch.stack([expected_log_mean(row[:, None], logs, m) for row in log_weights])
    if model.marginal is None:
        rates = codes.pooled_rate(log_weights, torch.tensor(prior))
    else:
        rates = model.rate(code).to("cpu", torch.float64)
    losses = -(channel * fits.numpy()).sum(1)
    return Integrals(at_m, limit, dfc.mutual_information(encoder, prior), losses, rates.numpy())


def quasi_normal(count: int, size: int) -> Tensor:
    """`count` scrambled Sobol points of N(0, I) in `size` dimensions, from torch's generator."""
    uniform = torch.quasirandom.SobolEngine(size, scramble=True).draw(count)
    return torch.special.ndtri(uniform.clamp(1e-7, 1 - 1e-7))


def grouped_log_mean(logs: Tensor, n_samples: int | None) -> Tensor:
    """An estimate of E log (1/M) Σⱼ d(zⱼ), from log d at samples along the first axis.

    The samples must be in random order, since each run of M is taken as independent draws.
    """
    size = min(n_samples or len(logs), len(logs))
    groups = logs[: len(logs) // size * size].unflatten(0, (-1, size))
    return (groups.logsumexp(1) - math.log(size)).mean(0)


def _nodes(code: td.Distribution) -> tuple[Tensor, Tensor]:
    """Codes (nodes, inputs, K) and their log weights.

    A Gaussian code gets a grid if K ≤ 2, and else Sobol points. Any other code is sampled. The grid
    is shifted and turned at random, so that replicates reveal what it fails to resolve.
    """
    size = code.event_shape.numel()
    equal = code.mean.new_zeros(_DRAWS).double().log_softmax(0)
    if not codes.is_gaussian(code):
        return code.sample((_DRAWS,)), equal
    if size not in _GRID:
        return codes.at_noise(code, quasi_normal(_DRAWS, size)), equal
    axis = torch.linspace(-6, 6, _GRID[size]).to(code.mean)
    nodes = torch.cartesian_prod(*[axis] * size).reshape(-1, size)
    turn = torch.linalg.qr(torch.randn(size, size)).Q.to(nodes)
    nodes = (nodes + (axis[1] - axis[0]) * torch.rand(size).to(nodes)) @ turn
    nodes = nodes[nodes.norm(dim=1) <= 6]
    return codes.at_noise(code, nodes), (-nodes.double().square().sum(1) / 2).log_softmax(0)


def rates_on_nodes(
    model: Bottleneck, code: td.Distribution, samples: Tensor, weights: Tensor
) -> Tensor:
    """The model's own rate, on the nodes if it has no closed form."""
    if model.marginal is not None:
        marginal = marginals.fitted_to(code, model.marginal)
        if marginals.closed_form_rate(code, marginal) is None:
            ratios = [code.log_prob(z) - marginal.log_prob(z) for z in samples.split(64)]
            return weights @ torch.cat(ratios).double()
    return model.rate(code).double()


def _at_nodes(
    model: Bottleneck, code: td.Distribution, channel: Tensor, prior: Tensor, m: int | None
) -> Tensor:
    """For each input: its log loss at M and at ∞, its share of I(X;Z), and its own rate."""
    samples, log_weights = _nodes(code)
    terms = channel.new_zeros(4, len(prior))
    for x in prior.nonzero()[:, 0].tolist():
        prediction: Any = model.decode(samples[:, x : x + 1])
        needed = channel[x] > 0
        logs = prediction.logits[:, 0, needed].double()
        for slot, count in enumerate((m, None)):
            fits = expected_log_mean(log_weights[:, None], logs, count)
            terms[slot, x] = -channel[x, needed] @ fits
        densities = log_densities(code, samples[:, x])
        surprise = densities[:, x] - (densities + prior.log()).logsumexp(1)
        terms[2, x] = log_weights.exp() @ surprise
    terms[3] = rates_on_nodes(model, code, samples, log_weights.exp())
    return terms


def by_integration(
    model: Bottleneck,
    code: td.Distribution,
    channel: np.ndarray,
    prior: np.ndarray,
    m: int | None,
    beta: float,
) -> Integrals:
    tables = [torch.tensor(each, device=code.mean.device) for each in (channel, prior)]
    noise = dfc.entropy(prior @ channel) - dfc.mutual_information(channel, prior)
    replicates = [_at_nodes(model, code, tables[0], tables[1], m) for _ in range(_REPLICATES)]
    terms = torch.stack(replicates).cpu().numpy()
    values = (terms[:, 0] + beta * terms[:, 3]) @ prior
    error = float(values.std(ddof=1)) / math.sqrt(_REPLICATES)
    losses, limits, surprises, rates = terms.mean(0)
    at_m, limit, true_rate = (float(prior @ each) for each in (losses, limits, surprises))
    return Integrals(at_m - noise, limit - noise, true_rate, losses, rates, error)
