"""A warning for data whose variation is lost in float32."""

import warnings
from typing import Any

import torch
from torch import Tensor

# As a share of a column's standard deviation.
_MOST_ROUNDING = 0.01


def warn_if_unresolved(values: Tensor, names: Any) -> None:
    """Seven digits may miss the spread of timestamps. `names` is one name, or each column's."""
    if values.dtype == torch.float64 and len(values) > 1 and values.numel():
        rounding = (values - values.float()).abs().amax(0)
        lost = (rounding > _MOST_ROUNDING * values.std(0)) & (values != values[0]).any(0)
        if lost.any():
            name = names if isinstance(names, str) else repr(names[int(lost.nonzero()[0, 0])])
            warnings.warn(
                f"{name} varies so little beside its size that training, in float32, blurs it. "
                "Subtract its mean first",
                stacklevel=3,
            )
