"""Devices, precision and seeds, each set for the length of a call and then put back."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

import numpy as np
import torch
from torch import nn

from neural._checks import check_count

# For dense layers with fewer parameters than this, casting to bfloat16 costs more than it saves.
_SMALL_MODEL = 200_000


def chosen_device(device: str | torch.device) -> torch.device:
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        chosen = torch.device(device)
    except RuntimeError:
        raise ValueError(f"device is {device!r}. Use 'auto', 'cpu' or 'cuda'") from None
    if chosen.type == "cuda" and not torch.cuda.is_available():
        raise ValueError(
            f"device is {device!r}, but torch finds no CUDA device. Use 'auto' or 'cpu'"
        )
    return chosen


def placement(model: nn.Module) -> tuple[torch.device, torch.dtype]:
    tensors = (t for t in chain(model.parameters(), model.buffers()) if t.is_floating_point())
    first = next(tensors, torch.empty(0))
    return first.device, first.dtype


def uses_bfloat16(model: nn.Module, precision: str) -> bool:
    device, dtype = placement(model)
    if precision != "auto":
        return precision == "bfloat16"
    convolves = any(isinstance(module, nn.Conv2d) for module in model.modules())
    small = sum(p.numel() for p in model.parameters()) < _SMALL_MODEL and not convolves
    if dtype != torch.float32 or small:
        return False
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


@contextmanager
def seeded(device: torch.device, seed: int, *stream: int) -> Iterator[None]:
    """Random numbers that depend on these integers alone, with the caller's left untouched."""
    check_count(seed, "seed", least=0)
    state = int(np.random.SeedSequence([seed, *stream]).generate_state(1)[0])
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(state)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(state)
        yield


@contextmanager
def in_mode(model: nn.Module, *, training: bool) -> Iterator[None]:
    """Also stops distributions from checking their arguments, which makes the host wait."""
    modes = [(module, module.training) for module in model.modules()]
    validating = torch.distributions.Distribution._validate_args
    torch.distributions.Distribution.set_default_validate_args(False)
    model.train(training)
    for part in model.children():
        # A frozen part must not move its batch statistics either.
        if (weights := list(part.parameters())) and not any(w.requires_grad for w in weights):
            part.eval()
    try:
        with torch.set_grad_enabled(training):
            yield
    finally:
        torch.distributions.Distribution.set_default_validate_args(validating)
        for module, mode in modes:
            module.training = mode
