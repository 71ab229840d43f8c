"""Devices, precision and seeds, each set for the length of a call and then put back."""

import copy
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Distribution
from torch.overrides import TorchFunctionMode

from deficiency import InputError
from neural._core.checks import check_count

Copied = TypeVar("Copied")

# For dense layers with fewer parameters than this, casting to bfloat16 costs more than it saves.
_SMALL_MODEL = 200_000
# Torch's generator and its argument checks belong to the whole process, so threads take turns.
_GLOBAL_STATE = threading.RLock()


def chosen_device(device: str | torch.device) -> torch.device:
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        chosen = torch.device(device)
    except RuntimeError:
        raise InputError(f"device is {device!r}", "Use 'auto', 'cpu' or 'cuda'") from None
    if chosen.type == "mps":
        raise InputError("device is 'mps', which lacks the float64 that is needed", "Use 'cpu'")
    if chosen.type == "cuda" and not torch.cuda.is_available():
        raise InputError(
            f"device is {device!r}, but torch finds no CUDA device", "Use 'auto' or 'cpu'"
        )
    if chosen.type == "cuda" and (chosen.index or 0) >= (count := torch.cuda.device_count()):
        raise InputError(f"device is {device!r}, but torch finds {count}", "They count from cuda:0")
    return chosen


def placement(model: nn.Module) -> tuple[torch.device, torch.dtype]:
    tensors = (t for t in chain(model.parameters(), model.buffers()) if t.is_floating_point())
    first = next(tensors, torch.empty(0))
    return first.device, first.dtype


class _DetachingCopies(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return func(*args, **(kwargs or {}))


def copied(value: Copied) -> Copied:
    """A deep copy, even of a model that keeps its last activations, which torch would refuse."""
    with _DetachingCopies():
        return copy.deepcopy(value)


def uses_bfloat16(model: nn.Module, precision: str) -> bool:
    device, dtype = placement(model)
    if precision != "auto":
        return precision == "bfloat16"
    convolves = any(isinstance(module, nn.Conv2d) for module in model.modules())
    small = sum(p.numel() for p in model.parameters()) < _SMALL_MODEL and not convolves
    if dtype != torch.float32 or small:
        return False
    if device.type == "cuda":
        with torch.cuda.device(device):  # Torch answers for the current device.
            return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def mixed_precision(model: nn.Module, precision: str) -> Callable[[], torch.autocast]:
    """What makes the context in which the model multiplies at that precision."""
    device, bfloat16 = placement(model)[0], uses_bfloat16(model, precision)
    return partial(
        torch.autocast, device.type, torch.bfloat16, enabled=bfloat16, cache_enabled=False
    )


@contextmanager
def generator_at(device: torch.device, state: int) -> Iterator[None]:
    """Torch's generators seeded with `state`, and the caller's put back afterwards."""
    state = int(state)
    others = [] if device.type == "cpu" else [device]
    with _GLOBAL_STATE, torch.random.fork_rng(others, device_type=device.type):
        torch.default_generator.manual_seed(state)
        if others:
            module = torch.get_device_module(device)
            with module.device(device):
                module.manual_seed(state)
        yield


def seeded(device: torch.device, seed: int, *stream: int) -> AbstractContextManager[None]:
    """Random numbers that depend on these integers alone."""
    check_count(seed, "seed", least=0)
    return generator_at(device, int(np.random.SeedSequence([seed, *stream]).generate_state(1)[0]))


@contextmanager
def kept_buffers(model: nn.Module) -> Iterator[None]:
    """Undo what a trial pass in training mode does to batch statistics and other buffers."""
    before = {name: buffer.clone() for name, buffer in model.named_buffers()}
    try:
        yield
    finally:
        for name, value in before.items():
            model.get_buffer(name).data.copy_(value)


def _held_still(model: nn.Module) -> list[nn.Module]:
    """The parts that are frozen, and those whose statistics their owner has switched off."""
    still = []
    for part in model.modules():
        weights = list(part.parameters())
        frozen = weights and not any(weight.requires_grad for weight in weights)
        switched_off = model.training and not part.training
        if frozen or (switched_off and getattr(part, "track_running_stats", False)):
            still.append(part)
    return still


def _dropped(layer: nn.Dropout, inputs: Tensor) -> Tensor:
    """Dropout as a CPU draws it. A GPU's fused kernel draws other masks than it does under vmap."""
    if not (layer.training and 0 < layer.p < 1):
        return nn.Dropout.forward(layer, inputs)
    kept = torch.empty(inputs.shape, dtype=inputs.dtype, device=inputs.device)
    return inputs * kept.bernoulli_(1 - layer.p).div_(1 - layer.p)


def _set_training(model: nn.Module, undo: ExitStack) -> None:
    still = _held_still(model)
    model.train()
    for part in still:
        part.eval()
    on_cpu = placement(model)[0].type == "cpu"
    for part in model.modules():
        if type(part) is nn.Dropout and not on_cpu and "forward" not in vars(part):
            undo.callback(vars(part).pop, "forward")
            vars(part)["forward"] = partial(_dropped, part)
        # cuDNN has no backward pass through a recurrent layer in eval mode.
        if isinstance(part, nn.RNNBase) and not part.training:
            undo.callback(setattr, part, "dropout", part.dropout)
            part.training, part.dropout = True, 0.0


@contextmanager
def unchecked_distributions() -> Iterator[None]:
    """Checking arguments reads their values, which stalls a GPU and cannot be exported."""
    checking = Distribution._validate_args
    Distribution.set_default_validate_args(False)
    try:
        yield
    finally:
        Distribution.set_default_validate_args(checking)


@contextmanager
def in_mode(model: nn.Module, *, training: bool) -> Iterator[None]:
    """The model in training or evaluation mode, with unchecked distributions."""
    with _GLOBAL_STATE, ExitStack() as undo, torch.set_grad_enabled(training):
        for module in model.modules():
            undo.callback(setattr, module, "training", module.training)
        undo.enter_context(unchecked_distributions())
        if training:
            _set_training(model, undo)
        else:
            model.eval()
        yield
