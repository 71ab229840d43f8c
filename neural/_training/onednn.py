"""Send large float32 linear layers to oneDNN, where torch would use its BLAS.

On AMD processors that BLAS leaves AVX-512 unused. On Intel's it is faster than oneDNN.
"""

from collections.abc import Callable
from typing import Any

import torch
from llvmlite.binding import get_host_cpu_features
from torch import Tensor
from torch.nn.functional import linear
from torch.overrides import TorchFunctionMode

# With fewer weights than this, changing the layout costs more than it saves.
_LEAST_WEIGHTS = 200_000


def _is_large_matrix(weight: Tensor) -> bool:
    return weight.ndim == 2 and weight.numel() >= _LEAST_WEIGHTS


def _suits(inputs: Tensor, weight: Tensor) -> bool:
    dense = all(t.dtype == torch.float32 and t.layout == torch.strided for t in (inputs, weight))
    return dense and inputs.ndim == 2 and _is_large_matrix(weight)


def _is_amd_with_avx512() -> bool:
    features = get_host_cpu_features()
    return all(features.get(name) for name in ("sse4a", "avx512f"))  # Only AMD has SSE4a.


def gains_from_onednn(model: torch.nn.Module) -> bool:
    large = any(p.is_cpu and _is_large_matrix(p) for p in model.parameters())
    has_both = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()
    return large and has_both and _is_amd_with_avx512()


class OneDnnLayers(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is linear and not kwargs and _suits(*args[:2]):
            return linear(args[0].to_mkldnn(), *args[1:]).to_dense()
        return func(*args, **(kwargs or {}))
