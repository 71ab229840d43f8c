"""Record a training step once and replay it, but only where that gives what running it gives."""

import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, Protocol

import torch
from torch import Tensor

from neural._data.examples import Examples, mapped, tensors
from neural._training.step import Step

# Real steps that run first, so that handles and optimiser state exist before the recording.
_WARM_UP = 3
# Each recording keeps its own activations, so batches of ever-changing shape must not each get one.
_MOST_RECORDINGS = 6
# Kernels that add in any order differ by rounding. A wrong replay differs by the whole update.
_AGREEMENT = 0.02


class NotReplayable(Exception):
    """Its message says why."""


class ReplayWarning(UserWarning):
    """Steps were to be replayed, and are run eagerly instead."""


class Recorder(Protocol):
    def rehearse(self, work: Callable[[], None], *, watch: bool) -> None:
        """Run `work`. If `watch`, then raise `NotReplayable` if it did what cannot be recorded."""

    def record(self, work: Callable[[], None]) -> Callable[[], None]:
        """What replays `work`, which is not itself carried out."""

    def same_random_numbers(self) -> AbstractContextManager[Any]:
        """After it, the generator is as it was before."""


def _flat(parts: list[Tensor]) -> Tensor:
    return torch.cat([part.flatten().double() for part in parts])


class ReplayedStep:
    """A `Step` that is recorded for each shape of batch, and falls back with one warning."""

    def __init__(self, step: Step, recorder: Recorder) -> None:
        self.step, self.recorder, self.usable = step, recorder, True
        self.calls: Counter[Any] = Counter()
        self.recordings: dict[Any, tuple[Callable[[], None], Examples]] = {}

    def __call__(self, batch: Examples, with_decoder: bool) -> None:
        key = *(part.shape for part in tensors(batch)), with_decoder
        self.calls[key] += 1
        full = key not in self.recordings and len(self.recordings) == _MOST_RECORDINGS
        if not self.usable or full:
            self.step(batch, with_decoder)
        elif self.calls[key] > _WARM_UP + 1:
            self._replay(key, batch)
        else:
            try:
                self._prepare(key, batch, with_decoder)
            except NotReplayable as reason:
                self.usable = False
                self.recordings.clear()
                message = f"training goes on without CUDA graphs: {reason}"
                warnings.warn(message, ReplayWarning, stacklevel=2)

    def _prepare(self, key: Any, batch: Examples, with_decoder: bool) -> None:
        """Whatever this raises, the batch has been trained on exactly once."""
        work = partial(self.step, batch, with_decoder)
        if self.calls[key] > _WARM_UP:
            self._check(key, batch, work)
            return
        # A first step sets things up, and may wait for that.
        self.recorder.rehearse(work, watch=self.calls[key] > 1)
        if self.calls[key] == _WARM_UP:
            held = mapped(torch.clone, batch)
            self.recordings[key] = (
                self.recorder.record(partial(self.step, held, with_decoder)),
                held,
            )

    def _replay(self, key: Any, batch: Examples) -> None:
        replay, held = self.recordings[key]
        mapped(Tensor.copy_, held, batch)
        replay()

    def _check(self, key: Any, batch: Examples, work: Callable[[], None]) -> None:
        """Replay on a new batch, undo that, run the step itself, and compare the two updates."""
        state = {kind: parts for kind, parts in self.step.changed_tensors().items() if parts}
        before = {kind: [part.clone() for part in parts] for kind, parts in state.items()}
        with self.recorder.same_random_numbers():
            self._replay(key, batch)
        replayed = {kind: _flat(parts) for kind, parts in state.items()}
        for kind, parts in state.items():
            for part, old in zip(parts, before[kind], strict=True):
                part.copy_(old)
        self.recorder.rehearse(work, watch=False)
        for kind, parts in state.items():
            now = _flat(parts)
            allowed = _AGREEMENT * (now - _flat(before[kind])).norm()
            if not (replayed[kind] - now).norm() <= allowed:
                raise NotReplayable(f"a replayed step differs from a real one in its {kind}")
