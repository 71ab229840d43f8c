"""Predictions and held-out figures. Every one averages over samples of the code."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch import distributions as td

from neural._batches import Batches, as_tensor
from neural._checks import check_count
from neural._losses import log_mean_exp
from neural._models import codes
from neural._models.bottleneck import Bottleneck
from neural._models.probe import fitted_batches
from neural._runtime import in_mode, seeded

_BATCH = 1000
# Samples times inputs that are decoded at once.
_DRAWS = 20_000


class Estimate(NamedTuple):
    """A mean over examples, and its standard error."""

    value: float
    standard_error: float


@dataclass(frozen=True)
class Evaluation:
    """Means over a data set, in nats, each with its standard error (`_se`).

    Attributes:
        error: The fraction misclassified; NaN without class labels.
        sufficiency: J = H(Y) − log_loss, with H(Y) from these labels; NaN without class labels.
        rate: The mean of D(e(Z|x) ‖ r(Z)), an upper bound on I(X;Z).
        log_loss: The mean of −log (1/M) Σⱼ d(y|zⱼ).
        size: The number of examples.
        n_samples: M.
    """

    error: float
    error_se: float
    sufficiency: float
    sufficiency_se: float
    rate: float
    rate_se: float
    log_loss: float
    log_loss_se: float
    size: int
    n_samples: int | None
    unit: str = "nats"

    def in_bits(self) -> "Evaluation":
        """A copy in bits."""
        if self.unit == "bits":
            return self
        names = [name + end for name in ("sufficiency", "rate", "log_loss") for end in ("", "_se")]
        return replace(self, unit="bits", **{n: getattr(self, n) / math.log(2) for n in names})


class Prediction(NamedTuple):
    """The most probable class of each input, and every class's probability."""

    labels: Tensor
    probabilities: Tensor


def estimate(values: Tensor) -> Estimate:
    values = values.double()
    spread = values.std().item() if len(values) > 1 else math.nan
    return Estimate(values.mean().item(), spread / math.sqrt(len(values)))


def _log_mean(draw: Callable[[int], Tensor], n_samples: int, batch: int) -> Tensor:
    """log of the mean of exp over `n_samples` draws, made a few at a time."""
    step = max(1, _DRAWS // batch)
    counts = [min(step, n_samples - start) for start in range(0, n_samples, step)]
    sums = torch.stack([log_mean_exp(draw(count)) + math.log(count) for count in counts])
    return sums.logsumexp(0) - math.log(n_samples)


def _log_prediction(
    model: Bottleneck, code: td.Distribution, n_samples: int | None, targets: Tensor | None
) -> Tensor:
    """log of the mean over Z of d(targets|Z) or, for None, of every class's probability."""

    def scores(samples: Tensor) -> Tensor:
        prediction: Any = model.decode(samples)
        return prediction.logits if targets is None else prediction.log_prob(targets)

    if n_samples is not None:
        check_count(n_samples, "n_samples")
        return _log_mean(lambda n: scores(code.sample((n,))), n_samples, code.batch_shape[0])
    if not codes.is_finite(code):
        raise ValueError(
            "n_samples is None, the exact sum, but the code is continuous. Give a count"
        )
    weights = codes.finite_log_weights(code).T
    by_code = scores(code.enumerate_support(expand=False))
    return (by_code + (weights[..., None] if targets is None else weights)).logsumexp(0)


def _encoded(
    model: Bottleneck, batches: Batches, size: int = _BATCH, most: int | None = None
) -> Iterator[tuple[td.Distribution, Tensor]]:
    for inputs, labels in batches.each(size, most=most):
        inputs = batches.as_model_input(inputs)
        yield model.encode(inputs), batches.as_targets(inputs, labels)


def measure(
    model: Bottleneck, batches: Batches, n_samples: int | None, seed: int, most: int | None = None
) -> Evaluation:
    losses, rates, mistakes, classes, pooled = [], [], [], [], False
    with in_mode(model, training=False), seeded(batches.device, seed):
        for code, targets in _encoded(model, batches, most=most):
            pooled = model.marginal is None and codes.is_finite(code)
            rates.append(codes.finite_log_weights(code) if pooled else model.rate(code))
            if batches.n_classes is None:
                losses.append(-_log_prediction(model, code, n_samples, targets))
                continue
            logs = _log_prediction(model, code, n_samples, None)
            losses.append(-logs.gather(1, targets[:, None])[:, 0])
            mistakes.append(logs.argmax(1) != targets)
            classes.append(targets)
    loss, rate = torch.cat(losses), torch.cat(rates)
    error = sufficiency = Estimate(math.nan, math.nan)
    if classes:
        labels = torch.cat(classes)
        surprise = -(labels.bincount().double() / len(labels)).log()[labels]
        error, sufficiency = estimate(torch.cat(mistakes)), estimate(surprise - loss)
    mean_rate = estimate(codes.pooled_rate(rate) if pooled else rate)
    return Evaluation(*error, *sufficiency, *mean_rate, *estimate(loss), len(loss), n_samples)


def evaluate(model: Bottleneck, data: Any, *, n_samples: int | None, seed: int = 0) -> Evaluation:
    """Error, sufficiency and rate on `data`, with standard errors.

    `n_samples` codes are drawn for each input; None sums a categorical code exactly. More samples
    carry more information, so compare models at equal `n_samples`.
    """
    return measure(model, fitted_batches(model, data), n_samples, seed)


def predict(
    model: Bottleneck, inputs: Any, *, n_samples: int | None = 12, seed: int = 0
) -> Prediction:
    """Classify new inputs by the mean of the decoder's probabilities over samples of the code."""
    data = (as_tensor(inputs, "inputs"),) if isinstance(inputs, list) else inputs
    batches = fitted_batches(model, data, labelled=False)
    if batches.n_classes is None:
        raise ValueError("predict needs a decoder that returns a Categorical distribution")
    with in_mode(model, training=False), seeded(batches.device, seed):
        logs = [_log_prediction(model, c, n_samples, None) for c, _ in _encoded(model, batches)]
    probabilities = torch.cat(logs).softmax(1).cpu()
    return Prediction(probabilities.argmax(1), probabilities)


def log_likelihood(
    model: Bottleneck, data: Any, *, n_samples: int = 5000, seed: int = 0
) -> Estimate:
    """An autoencoder's log p(x), by importance sampling from its encoder: a lower bound in mean."""
    check_count(n_samples, "n_samples")
    batches = fitted_batches(model, data)

    def bound(code: td.Distribution, targets: Tensor) -> Tensor:
        return _log_mean(lambda n: model.log_weights(code, targets, n), n_samples, len(targets))

    with in_mode(model, training=False), seeded(batches.device, seed):
        return estimate(torch.cat([bound(*pair) for pair in _encoded(model, batches, 100)]))
