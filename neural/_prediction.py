"""Predictions, in which a row's samples depend on that row and the seed alone."""

import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch import distributions as td

from neural._checks import check_count
from neural._evaluation import BATCH, draw_counts
from neural._examples import Inputs, mapped, tensors
from neural._models import codes
from neural._models.bottleneck import Bottleneck
from neural._models.probe import input_batches
from neural._runtime import in_mode, seeded


class Prediction(NamedTuple):
    """The most probable class of each input, and every class's probability.

    For real targets `labels` holds the predicted means, and `probabilities` has no columns.
    """

    labels: Tensor
    probabilities: Tensor


def _row_digests(inputs: Inputs) -> list[int]:
    parts = [
        part.reshape(len(part), -1).float().cpu().contiguous().numpy() for part in tensors(inputs)
    ]
    # A sum, so that the order of a dict's keys is immaterial.
    return [sum(map(zlib.crc32, row)) for row in zip(*parts, strict=True)]


def _gaussian_draws(code: Any, streams: list[np.random.Generator], count: int) -> Tensor:
    shape = (count, *code.event_shape)
    noise = np.stack([stream.standard_normal(shape, np.float32) for stream in streams], axis=1)
    standard = torch.from_numpy(noise).to(code.mean)
    if isinstance(code, td.MultivariateNormal):
        return code.mean + torch.einsum("bij,mbj->mbi", code.scale_tril, standard)
    return code.mean + code.stddev * standard


def _finite_draws(code: Any, streams: list[np.random.Generator], count: int) -> Tensor:
    uniform = torch.from_numpy(np.stack([stream.random(count) for stream in streams]))
    steps = code.probs.double().cumsum(1)[:, :-1].contiguous()
    chosen = torch.searchsorted(steps, uniform.to(steps.device), right=True)
    return code.enumerate_support(expand=False)[chosen.T, 0]


def _outputs(model: Bottleneck, samples: Tensor) -> Tensor:
    prediction = model.decode(samples)
    return prediction.probs if isinstance(prediction, td.Categorical) else prediction.mean


def _row_by_row(model: Bottleneck, inputs: Inputs, n_samples: int, seed: int) -> Iterator[Tensor]:
    """For a code that only its own `sample` can draw."""
    for i, digest in enumerate(_row_digests(inputs)):
        code = model.encode(mapped(lambda part, i=i: part[i : i + 1], inputs))
        with seeded(tensors(inputs)[0].device, seed, digest):
            yield _outputs(model, code.sample((n_samples,))).mean(0)


def _mean_output(model: Bottleneck, inputs: Inputs, n_samples: int | None, seed: int) -> Tensor:
    code: Any = model.encode(inputs)
    finite = codes.is_finite(code)
    if n_samples is None:
        codes.check_summable(code)
        by_code = _outputs(model, code.enumerate_support(expand=False))[:, 0]
        return torch.tensordot(code.probs.to(by_code), by_code, dims=1)
    counts = draw_counts(n_samples, code.batch_shape[0])
    if not (finite or codes.is_gaussian(code)):
        return torch.cat(list(_row_by_row(model, inputs, n_samples, seed)))
    streams = [np.random.default_rng([seed, digest]) for digest in _row_digests(inputs)]
    draw = _finite_draws if finite else _gaussian_draws
    sums = [_outputs(model, draw(code, streams, count)).sum(0) for count in counts]
    return torch.stack(sums).sum(0) / n_samples


def predict(
    model: Bottleneck, inputs: Any, *, n_samples: int | None = 12, seed: int = 0
) -> Prediction:
    """The mean of the decoder's predictions over samples of the code.

    A row's result does not depend on the other rows. If the model was trained on a table, a
    DataFrame's columns are matched by name.
    """
    check_count(seed, "seed", least=0)
    batches = input_batches(model, inputs)
    with in_mode(model, training=False), seeded(batches.device, seed):
        parts = (batches.as_model_input(batch.inputs) for batch in batches.each(BATCH))
        means = torch.cat([_mean_output(model, part, n_samples, seed) for part in parts]).cpu()
    if batches.n_classes is None:
        return Prediction(means, means.new_empty(len(means), 0))
    return Prediction(means.argmax(1), means)
