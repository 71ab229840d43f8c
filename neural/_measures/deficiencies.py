"""Exact deficiencies as differentiable torch functions. They are solved on the CPU, in float64."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor

import deficiency as dfc
from deficiency import InputError
from neural._data.examples import as_array

# The slope at a zero of the target is −∞, which a softmax would multiply by 0. This is log 1e-300.
_STEEPEST = -690.0


class _Deficiency(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, solve: Callable[..., Any], *arguments: Tensor) -> Tensor:
        ctx.found = solve(*arguments)
        ctx.save_for_backward(*arguments)
        dtype = reduce(torch.promote_types, (each.dtype for each in arguments))
        return torch.tensor(ctx.found.upper).to(arguments[0].device, dtype)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, of_value: Tensor) -> tuple[Tensor | None, ...]:
        gradients = []
        for argument, slopes in zip(ctx.saved_tensors, ctx.found.gradient, strict=False):
            slope = torch.tensor(np.where(slopes == -np.inf, _STEEPEST, slopes)).to(argument)
            # Rows are divided by their sums, so scaling one changes nothing.
            slope = slope - torch.where(argument > 0, argument * slope, 0).sum(-1, keepdim=True)
            factor = of_value.reshape(*of_value.shape, *[1] * (slope.ndim - of_value.ndim))
            # A member that the loss does not use passes nothing back, even if it is infinite.
            gradients.append(
                torch.where(factor == 0, 0, factor * slope).sum_to_size(argument.shape)
            )
        return None, *gradients


def _applied(solve: Callable[..., Any], given: Any, target: Any, prior: Any) -> Tensor:
    arguments = [given, target] if isinstance(prior, str) else [given, target, prior]
    tensors = [each for each in arguments if isinstance(each, Tensor) and each.is_floating_point()]
    if not tensors:
        raise InputError("no argument is a tensor of floats", "For arrays, use deficiency.batch")
    if len({each.device for each in tensors}) > 1:
        raise InputError("given, target and prior lie on different devices")
    arguments = [
        each
        if any(each is tensor for tensor in tensors)
        else torch.tensor(as_array(each)).to(tensors[0])
        for each in arguments
    ]
    return _Deficiency.apply(
        partial(solve, prior=prior) if isinstance(prior, str) else solve, *arguments
    )


def kl_deficiency(
    given: Any, target: Any, prior: Any = "uniform", *, side: Any, tol: float = 1e-8
) -> Tensor:
    """`deficiency.kl_deficiency` over any leading dimensions, with a gradient for each argument.

    The result is each bracket's upper end, on the tensors' device and in their dtype. The gradient
    is `Deficiency.gradient`, but finite at a zero of `target`. There is no second derivative.

    Examples:
        >>> import torch
        >>> import neural
        >>> from deficiency.channels import bsc
        >>> logits = torch.tensor([[1.0, 0], [0, 1]], requires_grad=True)
        >>> neural.kl_deficiency(logits.softmax(-1), bsc(0.1), side="input").backward()
        >>> round(logits.grad[0, 0].item(), 3)
        -0.084
    """
    solve = partial(dfc.batch.kl_deficiency, side=side, tol=tol, progress=False)
    return _applied(solve, given, target, prior)


def le_cam_deficiency(
    given: Any, target: Any, prior: Any = "worst", *, side: Any, tol: float = 1e-8
) -> Tensor:
    """`deficiency.le_cam_deficiency` as a torch function, like `neural.kl_deficiency`.

    Examples:
        >>> import torch
        >>> import neural
        >>> from deficiency.channels import bsc
        >>> given = torch.tensor(bsc(0.3))
        >>> round(neural.le_cam_deficiency(given, bsc(0.1), side="output").item(), 6)
        0.2
    """
    solve = partial(dfc.batch.le_cam_deficiency, side=side, tol=tol, progress=False)
    return _applied(solve, given, target, prior)
