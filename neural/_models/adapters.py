"""A user's own encode and decode, which return tensors, as the parts of a `Bottleneck`."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch import distributions as td

from deficiency import InputError
from neural._core.checks import check_choice
from neural._data.examples import Inputs
from neural._models.bottleneck import Bottleneck
from neural._models.losses import widened


class Adapter(nn.Module):
    """Holds the module that owns a function, so that its weights are trained, moved and copied."""

    def __init__(self, function: Any, name: str, spread: str) -> None:
        super().__init__()
        self.spread = spread
        if isinstance(function, nn.Module):
            self.owner, self.method = function, "__call__"
        elif isinstance(getattr(function, "__self__", None), nn.Module):
            self.owner, self.method = function.__self__, function.__name__
        else:
            raise InputError(
                f"{name} is a {type(function).__name__}, whose weights cannot be found",
                f"Pass a module, or a module's method such as model.{name}",
            )

    def call(self, argument: Any) -> Any:
        return getattr(self.owner, self.method)(argument)

    def check(self, argument: Any) -> None:
        """Check what `forward` cannot, since under `vmap` or export it may not branch on values."""
        raise NotImplementedError

    def gaussian(self, mean: Tensor, spread: Tensor) -> td.Normal:
        spread = widened(spread)
        scale = spread if self.spread == "std" else (spread / 2).exp()
        return td.Normal(widened(mean), scale, validate_args=False)


def _is_pair(outputs: Any) -> bool:
    is_sequence = isinstance(outputs, tuple | list)
    return is_sequence and len(outputs) == 2 and all(isinstance(each, Tensor) for each in outputs)


def _described(outputs: Any) -> str:
    count = f" of {len(outputs)}" if isinstance(outputs, tuple | list) else ""
    return f"a {type(outputs).__name__}{count}"


class EncodeAdapter(Adapter):
    def forward(self, inputs: Inputs) -> td.Distribution:
        outputs = self.call(inputs)
        if not _is_pair(outputs):
            raise InputError(
                f"encode returned {_described(outputs)}", "It must return tensors (mean, spread)"
            )
        return self.gaussian(*outputs)

    def check(self, inputs: Inputs) -> None:
        if self.spread == "std" and (self.call(inputs)[1] < 0).any():
            raise InputError(
                "encode returned a negative standard deviation",
                "If it is a log variance, pass spread='log_variance'",
            )


class DecodeAdapter(Adapter):
    def forward(self, codes: Tensor) -> td.Distribution:
        # Codes come as (samples, batch, ...), and a user's decode expects one batch axis.
        outputs, batch_axes = self.call(codes.flatten(0, 1)), codes.shape[:2]
        if _is_pair(outputs):
            parts = torch.broadcast_tensors(*outputs)
            return self.gaussian(*(part.unflatten(0, batch_axes) for part in parts))
        if not isinstance(outputs, Tensor):
            raise InputError(
                f"decode returned {_described(outputs)}",
                "It must return logits or, for real targets, (mean, spread)",
            )
        logits = widened(outputs[:, None] if outputs.ndim == 1 else outputs)
        if logits.shape[-1] == 1:
            logits = torch.cat([torch.zeros_like(logits), logits], dim=-1)
        return td.Categorical(logits=logits.unflatten(0, batch_axes), validate_args=False)

    def check(self, codes: Tensor) -> None:
        outputs = self.call(codes.flatten(0, 1))
        if isinstance(outputs, Tensor) and outputs.ndim == 2 and outputs.min() >= 0:
            totals = outputs.sum(1)
            if torch.allclose(totals, torch.ones_like(totals), atol=1e-4):
                warnings.warn(
                    "decode returns rows that sum to 1, but they are read as logits. "
                    "If they are probabilities, leave out the softmax",
                    stacklevel=2,
                )


def from_torch(encode: Callable, decode: Callable, *, spread: str = "log_variance") -> Bottleneck:
    """A network in plain torch as a `Bottleneck`, with a Gaussian code and the marginal N(0, I).

    The two share their weights, so `fit` trains your own modules.

    Args:
        encode: A module, or a module's method, that maps a batch of inputs to `(mean, spread)`.
        decode: Likewise, from a batch of codes to logits. A single logit is that of the second
            of two classes. For real targets it returns a Gaussian's `(mean, spread)`.
        spread: What a spread is: `"log_variance"`, or `"std"` for a standard deviation.

    Examples:
        >>> import torch
        >>> import neural
        >>> class VIB(torch.nn.Module):
        ...     def __init__(self):
        ...         super().__init__()
        ...         self.body, self.head = torch.nn.Linear(2, 6), torch.nn.Linear(3, 2)
        ...     def encode(self, inputs):
        ...         return self.body(inputs).chunk(2, dim=1)
        >>> network = VIB()
        >>> model = neural.from_torch(network.encode, network.head)
        >>> neural.rates(model, torch.eye(2)).shape
        torch.Size([2])
    """
    check_choice(spread, "spread", ("log_variance", "std"))
    return Bottleneck(
        EncodeAdapter(encode, "encode", spread), DecodeAdapter(decode, "decode", spread)
    )
