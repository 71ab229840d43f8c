"""Judge a model of a Gaussian regression task against the closed form."""

import math

import torch
from torch import Tensor
from torch import distributions as td

import deficiency as dfc
from neural._core.runtime import in_mode, seeded
from neural._models.bottleneck import Bottleneck
from neural._validation.audit import flag
from neural._validation.report import Excess, Validation
from neural.tasks import GaussianTask

_SHARE, _LEAST_TOLERANCE = 0.01, 1e-4
_REPLICATES, _NODES = 6, 2**16


def _on_nodes(model: Bottleneck, task: GaussianTask) -> Tensor:
    """(log loss, rate, the rate's slack), on quasi-random nodes of x, y and z."""
    width = task.n_features
    size = model.encode(torch.zeros(1, width)).event_shape.numel()
    uniform = torch.quasirandom.SobolEngine(2 * width + size, scramble=True).draw(_NODES)
    normal = torch.special.ndtri(uniform.clamp(1e-7, 1 - 1e-7))
    inputs, noise, code_noise = normal.split([width, width, size], dim=1)
    correlations = torch.tensor(task.correlations).float()
    targets = correlations * inputs + (1 - correlations**2).sqrt() * noise
    code = model.encode(inputs)
    samples = code.mean + code.stddev * code_noise
    loss = -model.decode(samples[None]).log_prob(targets).double().mean()
    # The slack is D(P(Z) ‖ N(0, I)). A linear encoder's P(Z) is the Gaussian with these moments.
    moments = samples.double().mean(0), samples.double().T.cov().reshape(size, size)
    standard = td.MultivariateNormal(torch.zeros(size).double(), torch.eye(size).double())
    slack = td.kl_divergence(td.MultivariateNormal(*moments), standard)
    return torch.stack([loss, model.rate(code).double().mean(), slack])


def judge_regression(
    model: Bottleneck,
    task: GaussianTask,
    exact: dfc.GaussianPoint,
    tolerance: float | None,
    seed: int,
) -> Validation:
    with in_mode(model, training=False), seeded(torch.device("cpu"), seed):
        replicates = torch.stack([_on_nodes(model, task) for _ in range(_REPLICATES)])
    loss, rate, slack = replicates.mean(0).tolist()
    beta, target_entropy = exact.beta, task.n_features * math.log(2 * math.pi * math.e) / 2
    sufficiency = target_entropy - loss
    value = task.information - sufficiency + beta * rate
    error = (replicates[:, 0] + beta * replicates[:, 1]).std().item() / math.sqrt(_REPLICATES)
    return Validation(
        exact=exact,
        value=value,
        standard_error=error,
        rate=rate,
        true_rate=rate - slack,
        sufficiency=sufficiency,
        parts=Excess(beta * slack, 0.0, value - exact.value - beta * slack),
        reference=exact.value,
        tolerance=max(_SHARE * exact.value, _LEAST_TOLERANCE) if tolerance is None else tolerance,
        flags=tuple(flag("the network's value", value, error, exact)),
        n_samples=1,
        model=model,
        encoder=None,
        decoder=None,
    )
