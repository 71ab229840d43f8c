"""Encoders and decoders: modules that return torch distributions, in at least float32."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch import distributions as td

from deficiency import InputError
from neural._core.checks import check_choice, check_count
from neural._data.examples import as_array
from neural._models.losses import widened

# Keeps log σ finite when the softplus underflows.
_LEAST_SCALE = 1e-8
_MOST_FULL_SIZE = 64


class GaussianEncoder(nn.Module):
    """e(z|x) = N(μ(x), Σ(x)), from a linear layer on the backbone's features.

    Args:
        backbone: Any module that maps a batch of inputs to (batch, features).
        features: The width of the backbone's output.
        size: K, the dimension of the code.
        covariance: `"diagonal"`, `"full"` (for K ≤ 64), or `"none"` for a deterministic network.
        scale_shift: σ = softplus(ρ − scale_shift). The default starts codes nearly noiseless, as in
            Alemi et al.'s deep VIB. Use 0 when β is near 1, or the first rates swamp the loss.
    """

    def __init__(
        self,
        backbone: nn.Module,
        features: int,
        size: int,
        covariance: str = "diagonal",
        scale_shift: float = 5.0,
    ) -> None:
        super().__init__()
        check_count(size, "size")
        check_choice(covariance, "covariance", ("diagonal", "full", "none"))
        if covariance == "full" and size > _MOST_FULL_SIZE:
            raise InputError(
                f"size is {size}, but full covariance allows at most {_MOST_FULL_SIZE}"
            )
        self.backbone, self.covariance, self.scale_shift = backbone, covariance, scale_shift
        self.parts = [size] if covariance == "none" else [size, size]
        if covariance == "full":
            self.parts.append(size * size)
        self.head = nn.Linear(features, sum(self.parts))

    def forward(self, inputs: Tensor) -> td.Distribution:
        mean, *rest = widened(self.head(self.backbone(inputs))).split(self.parts, dim=-1)
        spread = (
            nn.functional.softplus(rest[0] - self.scale_shift) if rest else torch.zeros_like(mean)
        )
        scale = spread + _LEAST_SCALE
        if self.covariance != "full":
            return td.Independent(
                td.Normal(mean, scale, validate_args=False), 1, validate_args=False
            )
        # Shears are relative to the scales, so that a narrow Gaussian is not also ill-conditioned.
        shears = rest[1].unflatten(-1, (mean.shape[-1], -1)).tril(-1)
        factor = scale[..., None] * shears + torch.diag_embed(scale)
        return td.MultivariateNormal(mean, scale_tril=factor, validate_args=False)


class CategoricalEncoder(nn.Module):
    """e(z|x) over `size` one-hot codes, from a linear layer on the backbone's `features`."""

    def __init__(self, backbone: nn.Module, features: int, size: int) -> None:
        super().__init__()
        check_count(size, "size")
        self.backbone, self.head = backbone, nn.Linear(features, size)

    def forward(self, inputs: Tensor) -> td.Distribution:
        logits = widened(self.head(self.backbone(inputs)))
        return td.OneHotCategorical(logits=logits, validate_args=False)


class SoftmaxDecoder(nn.Module):
    """d(y|z) = softmax of a linear layer on the code, or on `backbone(code)` if there is one."""

    def __init__(self, features: int, n_classes: int, backbone: nn.Module | None = None) -> None:
        super().__init__()
        check_count(n_classes, "n_classes")
        self.backbone, self.head = backbone, nn.Linear(features, n_classes)

    def forward(self, codes: Tensor) -> td.Distribution:
        logits = self.head(_features(self.backbone, codes))
        return td.Categorical(logits=widened(logits), validate_args=False)


class GaussianDecoder(nn.Module):
    """d(y|z) = N(μ(z), σ²) for `size` real targets, with μ linear and one learned σ for each.

    μ acts on the code, or on `backbone(code)`. The buffers `centre` and `spread` hold the targets'
    scale: set them if it is far from 0 ± 1. `fit` gives log σ longer steps than the other weights,
    so that it keeps up with the errors; in your own loop, give it a learning rate near 0.1.
    """

    centre: Tensor
    spread: Tensor

    def __init__(self, features: int, size: int, backbone: nn.Module | None = None) -> None:
        super().__init__()
        check_count(size, "size")
        self.backbone, self.head = backbone, nn.Linear(features, size)
        self.log_scale = nn.Parameter(torch.zeros(size))
        self.register_buffer("centre", torch.zeros(size))
        self.register_buffer("spread", torch.ones(size))

    def forward(self, codes: Tensor) -> td.Distribution:
        mean = self.centre + self.spread * widened(self.head(_features(self.backbone, codes)))
        normal = td.Normal(mean, self.spread * self.log_scale.exp(), validate_args=False)
        return td.Independent(normal, 1, validate_args=False)


class BernoulliDecoder(nn.Module):
    """d(x|z) for binary inputs of the given `shape`: independent bits, for autoencoders."""

    def __init__(
        self, features: int, shape: tuple[int, ...], backbone: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.backbone, self.shape = backbone, tuple(shape)
        self.head = nn.Linear(features, int(np.prod(shape)))

    def forward(self, codes: Tensor) -> td.Distribution:
        logits = widened(self.head(_features(self.backbone, codes))).unflatten(-1, self.shape)
        bits = td.Bernoulli(logits=logits, validate_args=False)
        return td.Independent(bits, len(self.shape), validate_args=False)


class TableDecoder(nn.Module):
    """A fixed d(y|z) for one-hot codes, from a matrix whose rows sum to 1."""

    logits: Tensor

    def __init__(self, table: Any) -> None:
        super().__init__()
        rows = torch.tensor(as_array(table).astype(np.float32))
        if rows.ndim != 2 or not (rows.min() >= 0 and (rows.sum(1) - 1).abs().max() < 1e-4):
            raise InputError("table must be a matrix of probabilities whose rows sum to 1")
        self.register_buffer("logits", rows.log().clamp(min=-700))

    def forward(self, codes: Tensor) -> td.Distribution:
        return td.Categorical(logits=self.logits[codes.argmax(-1)], validate_args=False)


def _features(backbone: nn.Module | None, codes: Tensor) -> Tensor:
    """A backbone sees one batch axis, though codes come as (samples, batch, K)."""
    if backbone is None:
        return codes
    return backbone(codes.reshape(-1, codes.shape[-1])).reshape(*codes.shape[:-1], -1)
