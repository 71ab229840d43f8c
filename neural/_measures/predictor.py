"""A trained model as a plain module from tensors to tensors, for export and serving."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor, nn

from deficiency import InputError
from neural._core.checks import check_count
from neural._core.runtime import copied, unchecked_distributions
from neural._data.examples import Inputs, mapped
from neural._measures.prediction import mean_outputs
from neural._models import codes
from neural._models.bottleneck import Bottleneck
from neural._models.probe import check_model


def _as_float32(part: Tensor) -> Tensor:
    """Wider integers may be an embedding's indices."""
    return part.float() if part.is_floating_point() or part.dtype == torch.uint8 else part


class Predictor(nn.Module):
    """The mean of the decoder's output over the code, with the same noise for every input."""

    def __init__(self, model: Bottleneck, n_samples: int, seed: int) -> None:
        super().__init__()
        self.model, self.n_samples, self.seed = model, n_samples, seed

    def forward(self, inputs: Inputs) -> Tensor:
        if torch.compiler.is_compiling() and not getattr(self.model.decoder, "checked", True):
            raise InputError("this network is not yet checked", "Call it once before the export")
        inputs = mapped(_as_float32, inputs)
        # A user's own distributions may check values, which a tracing export cannot. The switch
        # belongs to the whole process, so it is left alone when serving.
        if torch.compiler.is_compiling() and not torch.compiler.is_dynamo_compiling():
            with unchecked_distributions():
                return self._mean_output(inputs)
        return self._mean_output(inputs)

    def _mean_output(self, inputs: Inputs) -> Tensor:
        code: Any
        try:
            code = self.model.encode(inputs)
        except RuntimeError:  # Any integers are features, as `predict` finds too.
            code = self.model.encode(mapped(Tensor.float, inputs))
        if codes.is_finite(code):
            by_code = mean_outputs(self.model, code.enumerate_support(expand=False))[:, 0]
            return torch.tensordot(code.probs, by_code, dims=1)
        if codes.is_gaussian(code):
            noise = codes.fixed_noise(self.n_samples, math.prod(code.event_shape), self.seed)
            samples = codes.at_noise(code, noise)
        else:
            samples = code.sample((self.n_samples,))
        return mean_outputs(self.model, samples).mean(0)


def predictor(model: Bottleneck, *, n_samples: int = 64, seed: int = 0) -> nn.Module:
    """A float32 copy on the CPU that maps inputs to probabilities, or to a regressor's means.

    `torch.export` takes it with a dynamic batch. A categorical code is summed exactly, and a
    Gaussian one is averaged over `n_samples` fixed points, so equal inputs give equal outputs.
    Any other code is sampled afresh. The result differs from `predict`'s by sampling error.

    Examples:
        >>> import torch
        >>> import neural
        >>> model = neural.Architecture((2,), 3, widths=(8,), code_size=2).build()
        >>> shapes = [{0: torch.export.Dim("batch")}]
        >>> module, example = neural.predictor(model), (torch.eye(2),)
        >>> program = torch.export.export(module, example, dynamic_shapes=shapes)
        >>> program.module()(torch.zeros(5, 2)).shape
        torch.Size([5, 3])
    """
    check_model(model)
    check_count(n_samples, "n_samples")
    check_count(seed, "seed", least=0)
    module = Predictor(copied(model), int(n_samples), int(seed))
    return module.to("cpu", torch.float32).eval().requires_grad_(False)
