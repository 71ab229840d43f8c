"""A network's true deficiency and rate on a finite set of inputs: sums, quadrature or sampling."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch import distributions as td

import deficiency as dfc
from neural._losses import expected_log_mean
from neural._models import codes
from neural._models.bottleneck import Bottleneck

# Trapezoid nodes per axis of a standard Gaussian on ±6, by the dimension of the code.
_GRID = {1: 601, 2: 45}
_REPLICATES, _DRAWS = 6, 1024


class Integrals(NamedTuple):
    """`deficiency` is at the given M, and `limit` at M = ∞."""

    deficiency: float
    limit: float
    true_rate: float
    standard_error: float = 0.0


def _stochastic(logits: Tensor) -> np.ndarray:
    return logits.double().softmax(-1).cpu().numpy()


def finite_matrices(model: Bottleneck, code: Any) -> tuple[np.ndarray, np.ndarray]:
    prediction: Any = model.decode(code.enumerate_support(expand=False))
    return _stochastic(code.logits), _stochastic(prediction.logits[:, 0])


def by_summation(
    channel: np.ndarray, prior: np.ndarray, encoder: np.ndarray, decoder: np.ndarray, m: int | None
) -> Integrals:
    at_m, limit = (
        dfc.bottleneck_objective(channel, prior, encoder, decoder, beta=0, n_samples=count)
        for count in (m, None)
    )
    return Integrals(at_m, limit, dfc.mutual_information(encoder, prior))


def _nodes(code: td.Distribution) -> tuple[Tensor, Tensor]:
    """Codes (nodes, inputs, K) and their log weights: a grid for a Gaussian of K ≤ 2, else samples.

    The grid is shifted and turned at random, so that replicates reveal what it fails to resolve.
    """
    normal, size = codes.diagonal_gaussian(code), code.event_shape.numel()
    if size not in _GRID or (normal is None and not isinstance(code, td.MultivariateNormal)):
        return code.sample((_DRAWS,)), code.mean.new_zeros(_DRAWS).double().log_softmax(0)
    axis = torch.linspace(-6, 6, _GRID[size]).to(code.mean)
    nodes = torch.cartesian_prod(*[axis] * size).reshape(-1, size)
    turn = torch.linalg.qr(torch.randn(size, size)).Q.to(nodes)
    nodes = (nodes + (axis[1] - axis[0]) * torch.rand(size).to(nodes)) @ turn
    nodes = nodes[nodes.norm(dim=1) <= 6]
    if isinstance(code, td.MultivariateNormal):
        shifts = torch.einsum("xij,nj->nxi", code.scale_tril, nodes)
    else:
        shifts = code.stddev * nodes.reshape(len(nodes), 1, *code.event_shape)
    return code.mean + shifts, (-nodes.double().square().sum(1) / 2).log_softmax(0)


def _at_nodes(
    model: Bottleneck,
    code: td.Distribution,
    joint: Tensor,
    nodes: tuple[Tensor, Tensor],
    m: int | None,
) -> Tensor:
    """(log loss at M, log loss at ∞, I(X;Z)) when each input's code is one of its own nodes."""
    samples, log_weights = nodes
    prior, totals = joint.sum(1), joint.new_zeros(3)
    for x in prior.nonzero()[:, 0].tolist():
        own = samples[:, x : x + 1]
        prediction: Any = model.decode(own)
        needed = joint[x] > 0
        logs = prediction.logits[:, 0, needed].double()
        for slot, count in enumerate((m, None)):
            totals[slot] -= joint[x, needed] @ expected_log_mean(log_weights[:, None], logs, count)
        densities = code.log_prob(own).double()
        surprise = densities[:, x] - (densities + prior.log()).logsumexp(1)
        totals[2] += prior[x] * (log_weights.exp() @ surprise)
    return totals


def by_integration(
    model: Bottleneck, code: td.Distribution, channel: np.ndarray, prior: np.ndarray, m: int | None
) -> Integrals:
    device = code.mean.device
    joint = torch.tensor(prior[:, None] * channel, device=device)
    noise = dfc.entropy(prior @ channel) - dfc.mutual_information(channel, prior)
    replicates = torch.stack(
        [_at_nodes(model, code, joint, _nodes(code), m) for _ in range(_REPLICATES)]
    )
    at_m, limit, true_rate = replicates.mean(0).tolist()
    error = replicates[:, 0].std().item() / math.sqrt(_REPLICATES)
    return Integrals(at_m - noise, limit - noise, true_rate, error)
