"""Checks on data that float32, in which models train, cannot hold."""

from typing import Any

import torch
from torch import Tensor

from deficiency import InputError

# As a share of a column's standard deviation.
_MOST_ROUNDING = 0.01
# A column that varies by less than this share of its size is constant but for rounding.
_FLOAT64_NOISE = 1e-13
# A column's largest value must lie between the reciprocal of this and this. Float32 ends near 1e38,
# and a decoder squares the spread of its targets.
_LARGEST_FEATURE, LARGEST_TARGET = 1e30, 1e18


def blurred(values: Tensor) -> Tensor:
    """For each column, whether float32's seven digits miss its spread, and float64's do not."""
    spread, rounding = values.std(0, correction=0), (values - values.float()).abs().amax(0)
    return (rounding > _MOST_ROUNDING * spread) & (spread > _FLOAT64_NOISE * values.abs().amax(0))


def check_resolution(values: Tensor, names: Any, limit: float = _LARGEST_FEATURE) -> None:
    """Refuse numbers that are out of range, or blurred.

    `names` is one name for all the values, or a list with each column's.
    """
    if values.dtype != torch.float64 or not values.numel():
        return

    def first(faulty: Tensor) -> str:
        return names if isinstance(names, str) else repr(names[int(faulty.nonzero()[0, 0])])

    # Among an array's many inputs, one that is nearly 0 throughout does no harm.
    sizes = values.abs().max()[None] if isinstance(names, str) else values.abs().amax(0)
    out_of_range = sizes.isfinite() & (sizes > 0) & ((sizes > limit) | (sizes < 1 / limit))
    if out_of_range.any():
        raise InputError(
            f"{first(out_of_range)} has values near {sizes[out_of_range][0]:.0e}, which training, "
            "in float32, cannot hold",
            "Rescale them, or take their logarithms",
        )
    if (lost := blurred(values) & (values.abs().amax(0) > 1 / limit)).any():
        raise InputError(
            f"{first(lost)} varies so little beside its size that training, in float32, blurs it",
            "Subtract its mean first",
        )
