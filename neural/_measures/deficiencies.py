"""Exact deficiencies as differentiable torch functions. They are solved on the CPU, in float64."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor

import deficiency as dfc
from deficiency import InputError

# The slope at a zero of the target is −∞, which a softmax would multiply by 0. This is log 1e-300.
_STEEPEST = -690.0


def _has_gradient(argument: Any) -> bool:
    if isinstance(argument, list | tuple):
        return any(map(_has_gradient, argument))
    return isinstance(argument, Tensor) and argument.requires_grad


def _is_float_tensor(argument: Any) -> bool:
    return isinstance(argument, Tensor) and argument.is_floating_point()


def _in_float64(rows: Tensor) -> Tensor:
    """Rows whose sums are 1 but for their dtype's rounding are made to sum to 1."""
    wide = rows.cpu().double()
    sums = wide.sum(-1, keepdim=True)
    return torch.where((sums - 1).abs() <= 2 * torch.finfo(rows.dtype).eps, wide / sums, wide)


class _Deficiency(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, solve: Callable[..., Any], *arguments: Any) -> Tensor:
        tensors = [each for each in arguments if _is_float_tensor(each)]
        ctx.found = solve(*(_in_float64(a) if _is_float_tensor(a) else a for a in arguments))
        ctx.save_for_backward(*(a if _is_float_tensor(a) else None for a in arguments))
        dtype = reduce(torch.promote_types, (each.dtype for each in tensors))
        return torch.tensor(ctx.found.upper).to(tensors[0].device, dtype)

    @staticmethod
    def backward(ctx: Any, of_value: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise InputError("a deficiency has no second derivative", "Leave create_graph off")
        pairs = zip(ctx.saved_tensors, ctx.found.gradient, strict=True)
        return None, *(None if a is None else _chained(of_value, a, slopes) for a, slopes in pairs)


def _chained(of_value: Tensor, argument: Tensor, slopes: np.ndarray) -> Tensor:
    slope = torch.tensor(np.where(slopes == -np.inf, _STEEPEST, slopes)).to(argument)
    # Rows are divided by their sums, so scaling one changes nothing.
    slope = slope - torch.where(argument > 0, argument * slope, 0).sum(-1, keepdim=True)
    factor = of_value.reshape(*of_value.shape, *[1] * (slope.ndim - of_value.ndim))
    # A member that the loss does not use passes nothing back, even if it is infinite.
    return torch.where(factor == 0, 0, factor * slope).sum_to_size(argument.shape)


def _applied(solve: Callable[..., Any], *arguments: Any) -> Tensor:
    devices = {each.device for each in arguments if _is_float_tensor(each)}
    if any(_has_gradient(each) for each in arguments if not isinstance(each, Tensor)):
        raise InputError("a list of tensors would pass no gradient", "Join them with torch.stack")
    if not devices:
        raise InputError("no argument is a tensor of floats", "For arrays, use deficiency.batch")
    if len(devices) > 1:
        raise InputError("given, target and prior lie on different devices")
    return _Deficiency.apply(solve, *arguments)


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
