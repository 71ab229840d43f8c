"""The best value that descent finds for a family of codes, where no solver proves the optimum."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch import distributions as td

import deficiency as dfc
from neural._core.runtime import copied, in_mode, seeded
from neural._models import marginals
from neural._models.bottleneck import Bottleneck
from neural._models.codes import pooled_rate
from neural._models.losses import expected_log_mean
from neural._validation.integrals import by_integration
from neural.tasks import Task

_MOST_STEPS, _LEAST_STEPS = 120, 15
_FRESH_STARTS = 2
# The steps of a descent times the numbers in its objective, which is a few seconds' work.
_WORK = 5e8
# What a finite M multiplies that work by: the nodes of `expected_log_mean`.
_LOG_NODES = 100
# Gauss-Hermite nodes per axis by the code's dimension, and quasi-random nodes beyond.
_HERMITE_NODES, _SOBOL_NODES = {1: 40, 2: 14}, 256


def _descend(weights: list[Tensor], objective: Callable[[], Tensor], steps: int) -> None:
    optimiser = torch.optim.LBFGS(weights, max_iter=steps, line_search_fn="strong_wolfe")

    def evaluated() -> Tensor:
        optimiser.zero_grad()
        (value := objective()).backward()
        return value

    optimiser.step(evaluated)


def best_finite(task: Task, start: dfc.BottleneckPoint, m: int, fixed_decoder: bool) -> float:
    """For a table too large for the M-sample proof: descent from near the DB's optimum."""
    prior, channel = torch.tensor(task.prior), torch.tensor(task.channel)
    table = torch.tensor(np.asarray(start.decoder))
    encoder = (torch.tensor(np.asarray(start.encoder)) + 0.01).log().requires_grad_()
    decoder = (table + 0.01).log().requires_grad_()

    def predictions() -> Tensor:
        return table if fixed_decoder else decoder.softmax(1)

    def objective() -> Tensor:
        codes, logs = encoder.log_softmax(1), predictions().clamp(min=1e-30).log()
        fits = expected_log_mean(codes.T[:, :, None], logs[:, None], m)
        return prior @ (start.beta * pooled_rate(codes, prior) - (channel * fits).sum(1))

    _descend([encoder, decoder], objective, _MOST_STEPS)
    codec = encoder.detach().softmax(1).numpy(), predictions().detach().numpy()
    return dfc.bottleneck_objective(task.channel, task.prior, *codec, beta=start.beta, n_samples=m)


class _FreeGaussians(nn.Module):
    """An encoder with nothing in the way: each row of the channel has a Gaussian of its own."""

    def __init__(self, means: Tensor, scales: Tensor, full: bool) -> None:
        super().__init__()
        self.means, self.log_scales = nn.Parameter(means), nn.Parameter(scales.log())
        self.shears = nn.Parameter(means.new_zeros(*means.shape, means.shape[-1])) if full else None

    def _factor(self, shears: Tensor) -> Tensor:
        return self.log_scales.exp()[..., None] * (shears.tril(-1) + torch.eye(shears.shape[-1]))

    def forward(self, _: Any) -> td.Distribution:
        if self.shears is None:
            return td.Normal(self.means, self.log_scales.exp())
        return td.MultivariateNormal(self.means, scale_tril=self._factor(self.shears))

    def at(self, nodes: Tensor) -> Tensor:
        if self.shears is None:
            return self.means + self.log_scales.exp() * nodes.reshape(-1, 1, *self.means.shape[1:])
        return self.means + torch.einsum("xij,nj->nxi", self._factor(self.shears), nodes)


def _standard_nodes(size: int) -> tuple[Tensor, Tensor]:
    """Fixed nodes of N(0, I), and their log weights."""
    if size not in _HERMITE_NODES:
        uniform = torch.quasirandom.SobolEngine(size, scramble=True).draw(_SOBOL_NODES // 2)
        half = torch.special.ndtri(uniform.double().clamp(1e-6, 1 - 1e-6))
        return torch.cat([half, -half]), torch.zeros(_SOBOL_NODES).double().log_softmax(0)
    axis, weights = map(torch.tensor, np.polynomial.hermite_e.hermegauss(_HERMITE_NODES[size]))
    nodes, logs = (
        torch.cartesian_prod(*[v] * size).reshape(-1, size) for v in (axis, weights.log())
    )
    inner = nodes.norm(dim=1) <= 5
    return nodes[inner], logs.sum(1)[inner].log_softmax(0)


def _start(model: Bottleneck, code: Any, rows: np.ndarray, fresh: bool) -> Bottleneck:
    """The model's decoder and marginal behind free Gaussians: as they are, or drawn afresh."""
    decoder, marginal = copied((model.decoder, model.marginal))
    shares = nn.functional.one_hot(torch.tensor(rows).long()).double().T
    shares /= shares.sum(1, keepdim=True)
    means, scales = (
        torch.tensordot(shares, part.detach().cpu().double(), 1)
        for part in (code.mean, code.stddev)
    )
    if fresh:
        means, scales = torch.randn_like(means), torch.full_like(scales, 0.5)
        parts: list[Any] = list(decoder.modules())
        for part in parts:
            if hasattr(part, "reset_parameters") and all(
                w.requires_grad for w in part.parameters()
            ):
                part.reset_parameters()
    free = _FreeGaussians(means, scales, isinstance(code, td.MultivariateNormal))
    return Bottleneck(free, decoder, marginal).to("cpu", torch.float64)


def _descended(free: Any, task: Task, beta: float, m: int | None) -> float:
    prior, channel = torch.tensor(task.prior), torch.tensor(task.channel)
    nodes, log_weights = _standard_nodes(free.encoder.means[0].numel())

    def objective() -> Tensor:
        code, samples = free.encode(None), free.encoder.at(nodes)
        fits = expected_log_mean(log_weights[:, None, None], free.decode(samples).logits, m)
        if free.marginal is None:
            rates = free.rate(code)
        else:
            marginal = marginals.fitted_to(code, free.marginal)
            rates = -code.entropy() - log_weights.exp() @ marginal.log_prob(samples)
        return prior @ (beta * rates - (channel * fits).sum(1))

    numbers = len(nodes) * channel.numel() * (1 if m in (1, None) else _LOG_NODES)
    steps = int(np.clip(_WORK / numbers, _LEAST_STEPS, _MOST_STEPS))
    with torch.enable_grad():
        _descend([w for w in free.parameters() if w.requires_grad], objective, steps)
    if not all(weight.isfinite().all() for weight in free.parameters()):
        return np.inf
    # On new nodes, so that fitting the old ones earns nothing.
    found = by_integration(free, free.encode(None), task.channel, task.prior, m, beta)
    return found.deficiency + beta * float(task.prior @ found.rates)


def best_gaussian(
    model: Bottleneck,
    code: Any,
    rows: np.ndarray,
    task: Task,
    beta: float,
    m: int | None,
    seed: int,
) -> float:
    """Over Gaussian codes of this size and covariance, with this form of decoder and marginal."""
    values = []
    for start in range(1 + _FRESH_STARTS):
        with seeded(torch.device("cpu"), seed, start):
            free = _start(model, code, rows, fresh=start > 0)
            with in_mode(free, training=False):
                values.append(_descended(free, task, beta, m))
    return float(np.nanmin([*values, np.inf]))
