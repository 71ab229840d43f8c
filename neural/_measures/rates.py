"""Each example's rate."""

from __future__ import annotations

import warnings
from typing import Any

import torch
from torch import Tensor
from torch import distributions as td

from neural._core.runtime import in_mode, seeded
from neural._measures.evaluation import BATCH, in_parts
from neural._models import codes, marginals
from neural._models.bottleneck import Bottleneck
from neural._models.probe import input_batches

# Samples of the code for a rate that has no closed form.
_SAMPLES = 256


def _rate(model: Bottleneck, code: td.Distribution, seed: int) -> Tensor:
    if model.marginal is None:
        return model.rate(code)
    marginal = marginals.fitted_to(code, model.marginal)
    if (rate := marginals.closed_form_rate(code, marginal)) is not None:
        return rate
    total = torch.zeros(())
    for part in in_parts(_SAMPLES, code.batch_shape[0]):
        if codes.is_gaussian(code):
            noise = codes.fixed_noise(_SAMPLES, code.event_shape.numel(), seed)
            samples = codes.at_noise(code, noise[part.start : part.stop])
        else:
            samples = code.sample((len(part),))
        total = total + (code.log_prob(samples) - marginal.log_prob(samples)).sum(0)
    return total / _SAMPLES


def _by_batch(model: Bottleneck, inputs: Any, seed: int) -> Tensor:
    """The rates or, where the marginal is still to be pooled, each row's log e(z|x)."""
    batches, found = input_batches(model, inputs), []
    with in_mode(model, training=False), seeded(batches.device, seed):
        for batch in batches.each(BATCH):
            code = model.encode(batches.as_model_input(batch.inputs))
            pooled = model.marginal is None and codes.is_finite(code)
            found.append(codes.finite_log_weights(code) if pooled else _rate(model, code, seed))
    return torch.cat(found).cpu()


def rates(model: Bottleneck, inputs: Any, *, reference: Any = None, seed: int = 0) -> Tensor:
    """D(e(Z|x) ‖ r(Z)) for each input x, in nats. `evaluate` gives their mean.

    Args:
        model: The encoder e and the marginal r.
        inputs: As for `predict`.
        reference: For a categorical code with no marginal of its own, r is the mean of e over
            these inputs. Give the training inputs, or else r is the mean over `inputs`, and a
            row's rate depends on the other rows.
        seed: For a rate with no closed form, which is a mean over 256 samples of the code.

    Examples:
        >>> import torch
        >>> import neural
        >>> model = neural.Architecture((2,), 2, widths=(8,), code_size=2).build()
        >>> found = neural.rates(model, torch.eye(2))  # High, as it starts nearly noiseless.
        >>> [round(rate, 1) for rate in found.tolist()]
        [9.6, 9.7]
    """
    found = _by_batch(model, inputs, seed)
    if found.ndim == 1:
        return found
    if reference is None:
        warnings.warn(
            "a categorical code's rates are measured against the mean code of these inputs, so "
            "each depends on the others. Pass the training inputs as reference=",
            stacklevel=2,
        )
    pool = found if reference is None else _by_batch(model, reference, seed)
    log_marginal = pool.log_softmax(1).logsumexp(0).log_softmax(0)
    return (found.exp() * (found - log_marginal)).sum(1)
